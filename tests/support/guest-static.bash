#!/bin/bash
# Runs in a guest, for tests/guest/static.sh. A case is `alone`, or the name of a live test.
source "$(dirname "$0")/../lib.sh"
[[ -n ${NT_GUEST:-} ]] || skip "this runs only in a guest"

# slow/static.sh runs those that need tools, on the host.
declare -A left_out=(
    [clock-step]="it moves the clock by LD_PRELOAD, which a static program ignores"
    [import-perf]="it needs perf"
    [manual]="the manual shows CTF and OTF2, which the static program lacks"
    [noise]="it needs a compiler; guest/noise.sh has its like"
    [record-network]="it needs nftables; guest/network.sh has its like"
    [runtimes]="it needs Go; guest/runtimes.sh has its like"
    [symbols]="it needs a C++ compiler"
    [top-screen]="it needs tmux"
    [why-build]="it needs a compiler"
)

mkdir root
mount -t tmpfs none root
mkdir -p root/{bin,etc,proc,sys,dev,run,data,tmp,var/tmp}
chmod 1777 root/{data,tmp,var/tmp}
cp "$(type -P busybox)" root/bin
chroot root /bin/busybox --install -s /bin
for folder in proc sys dev data; do mount -o rbind "/$folder" "root/$folder"; done
trap - EXIT

# With nothing but busybox, not even a C library.
alone() {
    cp "$NT_BUILD/static/bin/nanotrail" root/
    expect_status 0 chroot root /nanotrail doctor
    expect_status 0 chroot root /nanotrail why --json -- /bin/sleep 1
    expect_json out '.causes[0] | .comm == "sleep" and .kind == "timer" and .ns > 0.9e9'
    expect_status 0 chroot root /nanotrail view --html page.html
    expect_match root/page.html '<script'
    expect_status 0 chroot root /nanotrail export --format perfetto -o own.pftrace
    expect_status 0 chroot root /nanotrail import own.pftrace -o back.ntr
    expect_status 1 chroot root /nanotrail export --format otf2
    expect_match err 'built without'
    rm root/{nanotrail,*.ntr,page.html,own.pftrace}
}

# The tests' own tools and subjects need libraries. Those go under /harness, where only they look.
add_harness() {
    local folder loader
    mkdir -p "$NT_BUILD/bin"
    cp "$NT_BUILD/static/bin/nanotrail" "$NT_BUILD/bin/nanotrail"
    for folder in "$NT_SOURCE/tests" "$NT_BUILD"; do
        mkdir -p "root$folder"
        mount -o bind "$folder" "root$folder"
    done
    loader=$(compgen -G '/lib64/ld-linux-*' || compgen -G '/lib/ld-linux-*')
    mkdir -p root/{harness,usr/bin} "root${loader%/*}"
    mount -o bind /usr root/harness
    cp -L "$loader" "root$loader"
    ln -s /harness/bin/python3 root/usr/bin
    cp /etc/{passwd,group,hosts} root/etc
}

live() {
    chroot root /bin/env PATH=/harness/bin:/harness/sbin:/bin TMPDIR=/data LOCPATH=/harness/lib/locale \
        LD_LIBRARY_PATH="/harness/lib/$(uname -m)-linux-gnu" bash "$NT_SOURCE/tests/live/$1.sh"
}

failed=()
for case; do
    began=$SECONDS
    if [[ -n ${left_out[$case]:-} ]]; then
        echo "SKIP $case: ${left_out[$case]}"
        continue
    fi
    [[ $case == alone || -d root/harness ]] || add_harness
    # In the background, since `set -e` does not apply to a command whose status is tested.
    if [[ $case == alone ]]; then alone; else live "$case"; fi >"$case.log" 2>&1 &
    if wait $!; then
        grep '^SKIP' "$case.log" || true
        echo "passed: $case, in $((SECONDS - began)) s"
    else
        grep -v guest-static.bash "$case.log" | grep -m 2 -B 6 -A 4 FAIL: | cut -c 1-1500 || true
        echo "FAILED: $case, in $((SECONDS - began)) s"
        failed+=("$case")
    fi
done
((${#failed[@]} == 0)) || fail "${failed[*]}"
