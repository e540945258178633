#!/bin/bash
# Each way to a snapshot, what a snapshot holds, and the history of a killed recorder.
# shellcheck disable=SC2016 # jq has variables of its own
source "$(dirname "$0")/../lib.sh"
source "$NT_SOURCE/tests/support/flight.sh"

incident "elder$$" sleep 600000 &
options=(--flight 16M --ring-dir rings -o out.d --before 100ms --after 50ms)
start "${options[@]}" --trigger "syscall:clock_nanosleep>100ms,comm=victim$$" \
    --trigger "region:slow>50ms,comm=marked$$" --trigger "signal:SEGV,comm=victim$$" --trigger app
incident "victim$$" sleep 1
incident "other$$" sleep 150
expect_equal "$(ls -A out.d)" "" "what is on disk before any trigger"

incident "victim$$" sleep 200
sleep 0.1
incident "marked$$" region 80
sleep 0.1
(incident "victim$$" crash || true) 2>/dev/null
sleep 0.1
incident "asker$$" ask
kill -USR2 "$recorder"
asked=$(ctl snapshot --reason "by hand")
incident "victim$$" sleep 600000 &
wait_until at_least 7 'out.d/*.txt'
expect_equal "$(files 'out.d/*.ntr')" 7 "the number of snapshots"
whole out.d/*.ntr

slow=(out.d/*-syscall.ntr)
nanotrail why "${slow[0]}" --json >why.json 2>/dev/null
expect_json why.json --arg comm "victim$$" '.duration_ns >= 200e6 and
    (.causes[0] | .kind == "timer" and .comm == $comm)'
nanotrail info "${slow[0]}" --json >info.json 2>/dev/null
expect_json info.json --slurpfile why why.json '.duration_ns - $why[0].duration_ns |
    . > 120e6 and . <= 150e6'
expect_match "${slow[0]%.ntr}.txt" "victim$$ slept on a timer"
expect_match "${slow[1]%.ntr}.txt" "had not ended after"
expect_match out.d/*-region.txt "region slow in marked$$"
expect_match out.d/*-signal.txt "signal SEGV in victim$$"
expect_match out.d/*-app.txt planted
expect_match "${asked%.ntr}.txt" "by hand"
nanotrail dump "$asked" >dump.txt 2>/dev/null
expect_match dump.txt "thread .*name=elder$$"

incident "last$$" sleep 1100
# Between two answers the recorder takes a whole step, even if it had been held up.
status_is true
status_is true
kill -KILL "$recorder"
wait "$recorder" 2>/dev/null || true
start "${options[@]}"
expect_match log "nanotrail recover rings/"
stop
expect_status 0 nanotrail recover rings -o history.ntr
whole history.ntr
nanotrail report history.ntr --comm "last$$" --json >report.json 2>/dev/null
expect_json report.json 'any(.rows[]; .name == "clock_nanosleep")'
expect_equal "$(ls rings)" "" "the rings left"
