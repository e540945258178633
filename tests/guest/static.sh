#!/bin/bash
# The live tests with the static program, on each kernel and on arm64, in a root of busybox.
# static.sh [GUEST [CASE...]] runs less; support/guest-static.bash says which are left out.
source "$(dirname "$0")/../lib.sh"
tools=(awk bpftool cat cp cut date dd find flock grep gzip head ls mkfifo mount readlink redis-benchmark
    redis-cli redis-server sed setpriv sh sleep sort stat sync tail taskset timeout truncate unshare wc xargs)
need "${tools[@]}" /usr/bin/python3

# These judge durations, so they run where an instruction takes a nanosecond. That clock needs a
# guest with one CPU. The others get two CPUs and the real clock.
timed_cases=' budget diff flight-redis inspect inspect-port redis-requests rotation top why '

# boot GUEST timed|plain [CASE...]
boot() {
    (($# > 2)) || return 0
    local options=(--kernel "${1#arm64-}" --disk 1G --memory 2G --timeout 7200)
    [[ $2 == plain ]] || options+=(--cpus 1 --count --skip-idle --read-rate 20)
    local NT_BUILD=$NT_BUILD root=${XDG_CACHE_HOME:-$HOME/.cache}/nanotrail/arm64
    if [[ $1 == arm64-* ]]; then
        "$NT_SOURCE/scripts/build-static" arm64 >log 2>&1 || fail "$(<log)"
        NT_BUILD=$NT_SOURCE/build/static-arm64
        options+=(--arm64 "$root")
    else
        options+=(--append tsc=reliable --python "${tools[@]/#/--program=}")
    fi
    cmake --build "$NT_BUILD" --target nanotrail_static subjects -- --quiet >log || fail "$(<log)"
    "$NT_SOURCE/tests/boot-guest" "${options[@]}" --file "$NT_BUILD/static/bin/nanotrail" \
        "$NT_SOURCE/tests/support/guest-static.bash" "${@:3}"
}

cases=("${@:2}") timed=() plain=() failed=()
((${#cases[@]} > 0)) || mapfile -t cases < <(echo alone && basename -s .sh "$NT_SOURCE"/tests/live/*.sh)
for case in "${cases[@]}"; do
    if [[ $timed_cases == *" $case "* ]]; then timed+=("$case"); else plain+=("$case"); fi
done

for guest in ${1:-5.10 6.1 6.12 arm64-5.10 arm64-6.12}; do
    echo "== $guest"
    boot "$guest" plain "${plain[@]}" &
    wait $! || failed+=("$guest")
    boot "$guest" timed "${timed[@]}" &
    wait $! || failed+=("$guest (timed)")
done
((${#failed[@]} == 0)) || fail "${failed[*]}"
