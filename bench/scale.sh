#!/bin/bash
# Time and memory of the analyses on generated traces of 10 M and 100 M events.
source "$(dirname "$0")/lib.sh"

# usage ARGUMENT...: prints nanotrail's CPU seconds, its peak MiB, and the bytes it wrote to files.
usage() {
    /usr/bin/time -f '%U %S %M %O' -o .time nanotrail "$@" >/dev/null 2>.stderr || fail "$(<.stderr)"
    awk '{ print $1 + $2, $3 / 1024, $4 * 512 }' .time
}

# compare LABEL ARGUMENT...
compare() {
    local label=$1 small large
    shift
    read -ra small < <(usage "$@" small.ntr)
    read -ra large < <(usage "$@" large.ntr)
    figure "$label: memory at 100 M" "${large[1]}" \
        "$(printf 'MiB (%.2f x that at 10 M; %.1f s of CPU, %.1f x)' \
            "$(calculate "${large[1]} / ${small[1]}")" "${large[0]}" \
            "$(calculate "${large[0]} / ${small[0]}")")"
    if [[ $1 == why ]]; then
        figure "$label: temporary file" "$(calculate "${large[2]} / 1e8")" "bytes an event"
    fi
}

for shape in "2 16 servers" "1 2 pipes" "256 100000 servers"; do
    read -r cpus threads kind <<<"$shape"
    "$NT_BUILD/bench/generate" small.ntr 10M "$cpus" "$threads" "$kind"
    "$NT_BUILD/bench/generate" large.ntr 100M "$cpus" "$threads" "$kind"
    echo "$cpus CPUs, $threads threads, $kind"
    compare report report
    compare "why --tid" why --tid 1000
    if [[ $kind == servers ]]; then
        compare requests requests
        compare "why --tail 1%" why --tail 1%
    fi
    rm -f ./*.ntr ./*.old
done
