#!/bin/bash
# How fast `import` reads perf's text, against how fast `perf script` prints it; and its memory.
source "$(dirname "$0")/lib.sh"
need_root
need jq perf unshare /usr/bin/time

# perf mounts tracefs, which is kept from the rest of the machine.
unshare --mount perf record -q -B -N -m 32M -o perf.data \
    -e 'raw_syscalls:*,sched:sched_switch,sched:sched_waking' -- \
    perf bench sched pipe -l 80000 >/dev/null
perf script --ns -i perf.data >perf.txt
events=$(nanotrail import perf.txt --json 2>/dev/null | jq 'select(.bad_lines == 0).events')
expect_equal "$events" "$(wc -l <perf.txt)" "the events imported"

# The same events as tracefs would print them.
sed -E 's/^ *(.*[^ ]) +([0-9]+) (\[[0-9]+\]) +([0-9.]+:) +[a-z_]+:/\1-\2 \3 d..2. \4 /' perf.txt >ftrace.txt

script() { seconds perf script --ns -i perf.data; }
import() { seconds nanotrail import perf.txt; }
ftrace() { seconds nanotrail import ftrace.txt; }
script_cpu() { cpu_seconds perf script --ns -i perf.data; }
import_cpu() { cpu_seconds nanotrail import perf.txt; }
rounds 5 script import ftrace script_cpu import_cpu
figure "events" "$events"
figure "import of perf's text" "$(calculate "$events / $(median import) / 1e6")" "M events/s"
ratio "its speed against perf script" script import
ratio "the same in CPU time" script_cpu import_cpu
ratio "the speed on ftrace's text against perf script" script ftrace

# Copies of the text, each 1,000 s after the last.
longer() {
    for ((copy = 1; copy <= $1; copy++)); do
        awk -v copy="$copy" '{ match($0, /[0-9]+\.[0-9]+:/)
            print substr($0, 1, RSTART - 1) int(substr($0, RSTART)) + 1000 * copy \
                substr($0, RSTART + RLENGTH - 11) }' perf.txt
    done
}
figure "peak memory" "$(calculate "$(peak_kib nanotrail import perf.txt) / 1024")" MiB
figure "peak memory, 10 times as long" \
    "$(calculate "$(longer 10 | peak_kib nanotrail import -) / 1024")" MiB
