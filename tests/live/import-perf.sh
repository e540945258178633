#!/bin/bash
# One workload, recorded by perf and by nanotrail at once, gives the same counts and first cause.
source "$(dirname "$0")/../lib.sh"
need_recorder
need jq perf unshare

# perf mounts tracefs, which is kept from the rest of the machine.
unshare --mount perf list tracepoint | grep -c raw_syscalls:sys_enter >/dev/null ||
    skip "perf cannot record tracepoints here"
events='raw_syscalls:*,sched:sched_switch,sched:sched_waking,sched:sched_process_*,task:*'
# The culprit outlives its parent by a moment, and perf would stop with the parent.
expect_status 0 nanotrail record -o ours.ntr -- unshare --mount \
    perf record -q -B -N -o perf.data --switch-events -e "$events" -- sh -c "'$NT_BUILD/workloads/waits' pipe | cat"
expect_status 0 nanotrail import perf.data -o theirs.ntr --json
expect_json out '.bad_lines == 0 and .lost_events == 0'
expect_status 0 nanotrail check theirs.ntr

tid=$(nanotrail report theirs.ntr --by thread --comm waits --json | jq '[.rows[] | select(.comm == "waits").tid] | min')
culprit=$(nanotrail report theirs.ntr --by thread --comm culprit --json | jq '.rows[0].tid')
syscalls() {
    nanotrail dump "$1" --tid "$tid,$culprit" |
        awk '$3 == "syscall_enter" { print $4 }' | sort | uniq -c
}
syscalls ours.ntr >ours.txt
expect_match ours.txt name=pipe
syscalls theirs.ntr | diff ours.txt - || fail "the syscall counts differ"

for trace in ours.ntr theirs.ntr; do
    expect_status 0 nanotrail why "$trace" --tid "$tid" --json
    # Other work here may hold the CPU, and perf, following only the workload, cannot say whose.
    expect_json out '[.causes[] | select(.kind != "runqueue" and .kind != "unknown")][0] |
        .comm == "culprit" and .kind == "user" and .ns > 400e6'
done
