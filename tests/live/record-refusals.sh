#!/bin/bash
# Without privilege or BTF, or with a full disk, the recorder says what to do.
source "$(dirname "$0")/../lib.sh"
source "$NT_SOURCE/tests/support/recording.bash"
need_recorder
need setpriv unshare

expect_status 0 nanotrail doctor --json
expect_json out '.can_record and .event_cost_ns > 0 and
    (.features[] | select(.name == "syscalls").status == "ok")'

for verb in record doctor; do
    expect_status 1 setpriv --bounding-set -all --inh-caps -all nanotrail $verb
    expect_match err 'needs CAP_BPF and CAP_PERFMON, which this root lacks'
done
[[ ! -e nanotrail.ntr ]] || fail "a recording that could not start left a file"

# Linux 5.10 counts the rings as locked memory; guest/obstacles.sh tests what is said about that.
[[ ${NT_GUEST:-} != 5.10 ]] || ulimit -l unlimited
expect_status 0 setpriv --bounding-set -all,+bpf,+perfmon --inh-caps -all \
    nanotrail record -e syscall -- "$crossings" count 10
expect_equal "$(syscall_count getppid --pid "$(command_pid)")" 100 "calls seen with two capabilities"

unshare --mount true || skip "the rest needs a mount namespace"
expect_status 1 unshare --mount bash -c 'mount -t tmpfs none /sys/kernel/btf && nanotrail record'
expect_match err 'CONFIG_DEBUG_INFO_BTF'

mkdir small
# shellcheck disable=SC2016
expect_status 1 unshare --mount bash -c '
    mount -t tmpfs -o size=1m none small
    nanotrail record -o small/full.ntr --duration 200s &
    until [[ -s small/full.ntr ]]; do sleep 0.05; done
    while kill -0 $! 2>/dev/null; do "$crossings" storm 100 >/dev/null; done
    cp small/full.ntr .
    wait $!'
expect_match err 'No space left'
nanotrail info --json full.ntr >info.json 2>/dev/null
expect_json info.json '.complete == false and .counts.syscall_enter > 50000'
# However early it ends, it knows the threads that were there at its start.
nanotrail dump full.ntr >events 2>/dev/null
expect_match events " thread tid=$$ "
