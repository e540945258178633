#!/bin/bash
# info, check and recover, on sound and unsound files. The golden files must never be rewritten.
# shellcheck disable=SC2016 # jq has variables of its own
source "$(dirname "$0")/../lib.sh"
need jq
golden=$NT_SOURCE/tests/golden
streams=$NT_BUILD/workloads/streams

# spoil FILE OFFSET
spoil() {
    printf 'spoilt' | dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

nanotrail dump "$golden/events.ntr" 2>/dev/null | cmp - "$golden/events.txt"
expect_equal "$("$streams" verify "$golden/streams.ntr" 5)" 3000 "golden entries"
expect_status 0 nanotrail check "$golden/events.ntr"
expect_status 0 nanotrail info --json - < <(cat "$golden/events.ntr")
expect_json out '.complete and .cpus == 2 and .lost_events == 7 and .counts.syscall_enter == 220
    and ([.streams[].name] == ["state", "cpu0", "cpu1", "markers"])'

expect_status 0 "$NT_BUILD/examples/streams"
expect_match out '^entry 499997: cycle 4999970, sensor 1, level -3$'

"$NT_BUILD/bench/generate" whole.ntr 500k 2 8
expect_status 0 nanotrail check --json whole.ntr
expect_json out '.ok and all(.checks[]; .result == "ok")'
total=$(nanotrail info --json whole.ntr 2>/dev/null | jq .events)
size=$(stat -c %s whole.ntr)

head -c $((size * 3 / 4)) whole.ntr >cut.ntr
expect_status 0 nanotrail info --json cut.ntr
expect_json out --argjson total "$total" '(.complete | not) and .events > $total / 2'
expect_match err 'truncated'
kept=$(jq .events out)
# With no standard error, a warning must not land in the output.
expect_status 0 nanotrail export cut.ntr --format perfetto -o usual.pftrace
nanotrail export cut.ntr --format perfetto -o closed.pftrace <&- 2>&-
cmp usual.pftrace closed.pftrace
expect_status 1 nanotrail check cut.ntr
expect_match err 'Next: nanotrail recover cut.ntr'
expect_status 0 nanotrail recover cut.ntr
expect_equal "$(stat -c %s cut.ntr.old)" $((size * 3 / 4)) "the original's size"
expect_status 0 nanotrail check cut.ntr
expect_status 0 nanotrail info --json cut.ntr
expect_json out --argjson kept "$kept" '.complete and .events == $kept'

cp whole.ntr spoilt.ntr
spoil spoilt.ntr $((size / 2))
expect_status 1 nanotrail check --json spoilt.ntr
expect_json out '[.checks[] | select(.result == "failed") | .name] == ["storage"]'
expect_status 0 nanotrail report --json spoilt.ntr
expect_match err 'checksum'
expect_json out 'any(.rows[]; .kind == "unknown" and .self_ns > 1000000)'
expect_status 0 nanotrail recover --json spoilt.ntr -o mended.ntr
expect_json out --argjson total "$total" '.lost_events > 0 and .events + .lost_events >= $total'
expect_status 0 nanotrail check mended.ntr

"$streams" write typed.ntr 1 2000000 100000
spoil typed.ntr $(($(stat -c %s typed.ntr) / 3))
expect_status 1 nanotrail check typed.ntr
expect_status 0 nanotrail recover --json typed.ntr
expect_json out '.lost_entries > 0 and .entries + .lost_entries == 2002000'
expect_status 0 nanotrail check typed.ntr
expect_status 0 nanotrail info --json typed.ntr
expect_json out --argjson left "$("$streams" verify typed.ntr 1)" \
    '.streams[0] | .entries - .lost_entries == $left and $left >= 1800000'

for verb in info check recover; do
    : >empty.ntr
    expect_status 1 nanotrail $verb empty.ntr
    expect_match err 'empty'
    expect_status 1 nanotrail $verb "$golden/events.txt"
    expect_match err 'not a nanotrail trace'
    expect_status 1 nanotrail $verb "$golden/too-new.ntr"
    expect_match err 'version 2.*upgrade'
    expect_status 1 nanotrail $verb absent.ntr
    expect_match err 'No such file'
done
expect_status 1 nanotrail recover whole.ntr -o /dev/full
expect_match err 'No space left'
