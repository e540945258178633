#!/bin/bash
# One workload, recorded by perf and by nanotrail at once, gives the same counts and first cause.
source "$(dirname "$0")/../lib.sh"
need_recorder
need jq perf unshare

# perf mounts tracefs, which is kept from the rest of the machine.
unshare --mount perf list tracepoint | grep -c raw_syscalls:sys_enter >/dev/null ||
    skip "perf cannot record tracepoints here"
events='raw_syscalls:*,sched:sched_switch,sched:sched_waking,sched:sched_process_*,task:*'
expect_status 0 nanotrail record -o ours.ntr -- unshare --mount \
    perf record -q -B -N -o perf.data -e "$events" -- "$NT_BUILD/workloads/waits" pipe
expect_status 0 nanotrail import perf.data -o theirs.ntr --json
expect_json out '.bad_lines == 0 and .lost_events == 0'
expect_status 0 nanotrail check theirs.ntr

# perf starts to count inside execve, when the thread has just got its name.
syscalls() {
    nanotrail dump "$1" --comm waits --comm culprit |
        awk '$3 == "syscall_enter" { print $4 }' | sort | uniq -c
}
syscalls ours.ntr >ours.txt
expect_match ours.txt name=pipe
syscalls theirs.ntr | diff ours.txt - || fail "the syscall counts differ"

tid=$(nanotrail dump theirs.ntr | awk '$3 == "exec" { print substr($4, 5) }')
for trace in ours.ntr theirs.ntr; do
    expect_status 0 nanotrail why "$trace" --tid "$tid" --json
    # Under perf the thread first waits for perf itself, and other work here may hold its CPU.
    expect_json out '[.causes[] | select(.comm == "waits" or .comm == "culprit") |
        select(.kind != "runqueue" and .kind != "unknown")][0] |
        .comm == "culprit" and .kind == "user" and .ns > 120e6'
done
