#!/bin/bash
# Runs in a guest, for tests/guest/recorder.sh: what would disturb a real machine.
source "$(dirname "$0")/../lib.sh"
source "$NT_SOURCE/tests/support/recording.bash"
[[ -n ${NT_GUEST:-} ]] || skip "this changes the machine, so it runs only in a guest"

reused_ids() {
    # shellcheck disable=SC2016
    nanotrail record -q -- bash -c '
        for calls in 1 10 100; do
            echo 4999 >/proc/sys/kernel/ns_last_pid
            "$crossings" alone $calls
        done'
    nanotrail report --by thread --tid 5000 --json >report.json
    expect_equal "$(jq -c '[.rows[] | select(.name == "getppid").count] | sort' report.json)" \
        '[1,10,100]' "calls of three threads with one id"
}

pid_namespace() {
    while true; do sleep 0.1; done &
    local outsider=$!
    unshare --pid --fork --mount-proc nanotrail record -q -e -syscall -o quiet.ntr -- sleep 2
    kill $outsider
    nanotrail dump quiet.ntr >dump.txt
    expect_match dump.txt "^info recorder_pid 1$"
    expect_match dump.txt " thread tid=1 pid=1 name=nanotrail"
    expect_match dump.txt " thread tid=1000[0-9]{4} pid=$((10000000 + outsider)) name=bash"
    unshare --pid --fork --mount-proc bash "$NT_SOURCE/tests/live/record-counts.sh"
}

time_namespace() {
    unshare --time --monotonic 86400 --fork nanotrail record -q -- "$crossings" count 10
    expect_equal "$(syscall_count getppid --pid "$(command_pid)")" 100 "calls in a time namespace"
    nanotrail info --json >info.json
    expect_json info.json '.duration_ns < 60e9'
}

hotplug() {
    local switch=/sys/devices/system/cpu/cpu1/online
    echo 0 >$switch
    nanotrail record -q -- taskset -c 2 "$crossings" count 10
    expect_equal "$(syscall_count getppid --pid "$(command_pid)" --cpu 2)" 100 "calls on CPU 2"
    nanotrail info --json >info.json
    expect_json info.json '.cpus == 2'

    nanotrail record -q -- bash -c "
        echo 1 >$switch
        taskset -c 1 $crossings count 10
        echo 0 >$switch
        sleep 2.5
        echo 1 >$switch
        taskset -c 1 $crossings count 20"
    nanotrail check
    expect_equal "$(syscall_count getppid --cpu 1 --comm count-1)" 30 "calls on the CPU that came back"
    expect_equal "$(nanotrail dump | sed -n 's/^[0-9]* 1 cpu online=\(.\).*/\1/p' | xargs)" "1 0 1" \
        "the states of CPU 1"
}

disk() {
    # Overwriting needs no journal, whose commit would carry the flush as part of a write.
    dd if=/dev/zero of=/data/file bs=4096 count=20 conv=fsync
    nanotrail record -q -- dd if=/dev/zero of=/data/file bs=4096 count=20 oflag=direct \
        conv=notrunc,fdatasync
    own_events >events
    expect_between "$(grep -c 'block_issue.*device=vdb operation=write bytes=4096$' events)" 20 25 \
        "direct writes"
    nanotrail dump >dump.txt
    expect_match dump.txt 'block_issue.*device=vdb operation=flush'
    local issued
    issued=$(grep -c ' block_issue ' dump.txt)
    expect_between "$(grep -c ' block_complete ' dump.txt)" $((issued - 2)) "$issued" "completions"
    expect_match events ' switch .*state=io'
    expect_match dump.txt ' work_begin .*function=[a-z]'
    expect_match dump.txt ' timer_enter function=tick_'
    expect_no_match dump.txt 'ffff[0-9a-f]{12}'
}

disk_scheduler() {
    echo mq-deadline >/sys/block/vdb/queue/scheduler
    disk
    echo none >/sys/block/vdb/queue/scheduler
}

memory() {
    local group=/sys/fs/cgroup/small
    echo '+memory +cpu +io' >/sys/fs/cgroup/cgroup.subtree_control
    mkdir $group
    echo 24M >$group/memory.max
    echo '20000 100000' >$group/cpu.max
    echo 2000000 >/proc/sys/vm/dirty_bytes
    nanotrail record -q -e -fault -- bash -c "
        echo \$\$ >$group/cgroup.procs
        dd if=/dev/zero of=/data/large bs=1M count=40
        $crossings faults 20000" 2>/dev/null && fail "nothing was killed for lack of memory"
    own_events >events
    expect_match events ' reclaim_begin cgroup=1'
    expect_match events ' reclaim_end pages='
    expect_match events ' dirty_throttle pause_ns=[0-9]{7,9}$'
    expect_match events " oom_kill tid=$(command_pid)$"
    expect_match events ' switch .*state=throttled'
    nanotrail dump >dump.txt
    expect_match dump.txt " thread_info tid=$(command_pid) .*cgroup=/small$"
}

# As on a hardened kernel. Before Linux 6.3, sockets then have only TCP's own tracepoints.
without_fentry() {
    echo 0 >/proc/sys/kernel/ftrace_enabled
    nanotrail doctor --json >doctor.json
    nanotrail record -q -- "$NT_BUILD/workloads/transfers" tcp4
    echo 1 >/proc/sys/kernel/ftrace_enabled
    own_events >events
    if [[ $(uname -m) == x86_64 ]]; then
        expect_json doctor.json '.features[] | select(.group == "fault").status == "limited"'
        expect_match events ' fault$'
    else
        expect_json doctor.json '.features[] | select(.group == "fault").status == "missing"'
    fi
    local server
    server=$(nanotrail dump | sed -n 's/.* socket \(socket=[0-9]*\) port=.*accepted=1.*/\1/p')
    nanotrail dump | sed -n '/ port=/,$p' >events
    expect_lines events " socket_arrive $server$" 6
    expect_between "$(grep -c " socket_read $server" events)" 6 7 "reads, and perhaps a peek"
    expect_equal "$(sed -n 's/.* socket_write .*bytes=//p' events | xargs)" \
        "101 102 103 104 105 106" "writes"
}

two_recorders() {
    start_recorder -o outer.ntr
    nanotrail record -q -o inner.ntr -- "$crossings" count 50
    stop_recorder
    local pid
    pid=$(command_pid inner.ntr)
    expect_equal "$(syscall_count getppid --pid "$pid" inner.ntr)" 500 "calls in the inner trace"
    expect_equal "$(syscall_count getppid --pid "$pid" outer.ntr)" 500 "calls in the outer trace"
}

nanotrail doctor --json >doctor.json
expect_json doctor.json 'all(.features[]; .status == "ok")'
(($# > 0)) || set -- counts sockets command losses refusals \
    reused_ids pid_namespace time_namespace hotplug disk disk_scheduler memory without_fentry \
    two_recorders
failed=()
for case; do
    # In the background, since `set -e` does not apply to a command whose status is tested.
    if declare -F "$case" >/dev/null; then
        "$case" &
    else
        bash "$NT_SOURCE/tests/live/record-$case.sh" &
    fi
    if wait $!; then
        echo "passed: $case"
    else
        failed+=("$case")
    fi
done
((${#failed[@]} == 0)) || fail "${failed[*]}"
