#!/bin/bash
# Each export of a generated trace: its CPU time against report's, its size and its memory.
source "$(dirname "$0")/lib.sh"
need jq /usr/bin/time

"$NT_BUILD/bench/generate" nanotrail.ntr "${NT_EVENTS:-3000000}" 4 64 >/dev/null
events=$(nanotrail info --json | jq .events)
figure events "$events"

report() { cpu_seconds nanotrail report; }
ours() { rm -rf out out.old && cpu_seconds nanotrail export --format "$format" -o out; }
for format in perfetto ctf otf2 tau tau-trace snailtrail pprof folded tables; do
    rounds 3 report ours
    ratio "$format: CPU time against report" ours report
    figure "$format: size" "$(calculate "$(du -sb out | cut -f1) / $events")" "bytes an event"
    figure "$format: peak memory" \
        "$(calculate "$(peak_kib nanotrail export --format "$format" -o out) / 1024")" MiB
done
