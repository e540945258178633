#!/bin/bash
# The recorder on Debian's kernels: the live tests, and what only a guest may do.
# recorder.sh [KERNEL [CASE...]] runs less.
source "$(dirname "$0")/../lib.sh"
need setpriv unshare taskset bpftool

for kernel in ${1:-6.1 6.12}; do
    echo "Linux $kernel"
    "$NT_SOURCE/tests/boot-guest" --kernel "$kernel" --cpus 3 --disk 200M --timeout 1500 \
        --append "preempt=full tsc=reliable" --program setpriv --program unshare --program taskset \
        --module mq-deadline --program bpftool --program dd --program grep --program awk \
        "$NT_SOURCE/tests/support/guest-recorder.bash" "${@:2}" 2>&1 |
        sed -u '/^Next: /d' || exit
done
