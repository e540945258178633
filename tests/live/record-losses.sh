#!/bin/bash
# Losses are counted and shown, and a killed recorder leaves a readable trace and no probe.
source "$(dirname "$0")/../lib.sh"
source "$NT_SOURCE/tests/support/recording.bash"
need_recorder

# With the recorder stopped, a tiny ring must overflow. What it kept and lost adds up.
start_recorder --buffer-size 16K
kill -STOP "$recorder"
"$crossings" count 2000 &
workload=$!
wait $workload
kill -CONT "$recorder"
sleep 0.1
"$crossings" count32 0
stop_recorder
expect_match recorder.log 'events were lost.*raise --buffer-size'
kept=$(syscall_count getppid --pid $workload 2>/dev/null)
expect_between "$kept" 0 19999 "calls kept"
expect_between "$((2 * kept + $(lost_events 2>/dev/null)))" 39990 1e9 "events kept and lost"
nanotrail report >report.txt 2>&1
expect_match report.txt 'lost'
nanotrail dump >dump.txt 2>/dev/null
expect_match dump.txt ' gap lost=[0-9]+ ns=[0-9]+'
nanotrail check >/dev/null 2>&1

start_recorder -o killed.ntr
links=$(cat /proc/"$recorder"/fdinfo/* 2>/dev/null | awk '$1 == "link_id:" { print $2 }') || true
expect_between "$(wc -w <<<"$links")" 30 200 "attached probes"
"$crossings" count 100 &
workload=$!
wait $workload
is_written() {
    [[ $(syscall_count getppid --pid $workload killed.ntr 2>/dev/null) == 1000 ]]
}
wait_until is_written
kill -KILL "$recorder"
wait "$recorder" 2>/dev/null || true
is_written || fail "the killed recorder's trace lacks what it had"
nanotrail info --json killed.ntr >info.json 2>/dev/null
expect_json info.json '.complete == false'

if command -v bpftool >/dev/null; then
    bpftool link show >links.txt
    expect_no_match links.txt "^($(xargs <<<"$links" | tr ' ' '|')):"
else
    echo "SKIP: the check for probes left attached, which needs bpftool"
fi
