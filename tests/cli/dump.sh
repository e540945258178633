#!/bin/bash
# The text form makes a round trip, and `dump` cuts traces and prints typed streams.
source "$(dirname "$0")/../lib.sh"
need jq

"$NT_BUILD/bench/generate" nanotrail.ntr 150000 3 6 >/dev/null
nanotrail dump >first.txt
expect_status 0 nanotrail import first.txt -o again.ntr
nanotrail dump again.ntr | cmp - first.txt

nanotrail dump --time 5ms,9ms --state | expect_status 0 nanotrail import - -o part.ntr
syscalls() {
    nanotrail report --json "$@" | jq -c '[.rows[] | select(.kind == "syscall") | [.name, .count]] | sort'
}
expect_equal "$(syscalls part.ntr)" "$(syscalls --time 5ms,9ms)" "the syscalls of a part"

nanotrail dump --cpu 1 --time 0,1ms --json >out
expect_json out '(.events | length) > 10 and all(.events[]; .cpu == 1)'
expect_status 2 nanotrail dump --limit 3

echo '0 0 switch prev=0 next=x' | expect_status 1 nanotrail import - --format text
expect_match err 'line 1'

printf 'I  400000,4\n L 7000,8\nI  400004,4\n S 7008,8\n' | expect_status 0 nanotrail import - -o m.ntr
expect_status 0 nanotrail dump m.ntr --from-entry 1 --limit 2
expect_equal "$(cut -d' ' -f1-5 out)" "memory 1 cycle=1 pc=0x400000 address=0x7000
memory 2 cycle=2 pc=0x400004 address=0x400004"
expect_status 0 nanotrail dump m.ntr --stream memory --from-time 2 --json
expect_json out '[.entries[] | [.entry, .fields.address]] == [[2, "0x400004"], [3, "0x7008"]]'
expect_status 1 nanotrail dump m.ntr --stream absent
expect_status 2 nanotrail dump m.ntr --pid 1
