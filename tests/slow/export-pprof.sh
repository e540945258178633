#!/bin/bash
# Go's pprof reads each kind of profile, and finds the totals that report and why give.
source "$(dirname "$0")/../lib.sh"
source "$NT_SOURCE/tests/support/exports.bash"
need jq go

"$NT_BUILD/bench/generate" nanotrail.ntr 50000 2 4 >/dev/null
top() {
    export_as pprof profile.pb.gz "$@"
    go tool pprof -top -unit=ns -nodefraction=0 profile.pb.gz >top.txt
}
flat() {
    awk -v name="$1" '$6 == name { print $1 }' top.txt
}

top
expect_equal "$(flat write)" "$(row syscall write self_ns)ns"
expect_equal "$(flat user)" "$(row user user self_ns)ns"
top --profile off-cpu
expect_equal "$(flat runqueue)" "$(row runqueue runqueue total_ns)ns"
top --profile critical --slowest
expect_match top.txt "of $(nanotrail why --slowest --json | jq .duration_ns)ns total"

expect_status 0 nanotrail import "$NT_SOURCE/tests/samples/perf.txt"
top
expect_equal "$(flat main)" 250000ns
