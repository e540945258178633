#!/bin/bash
# `why` finds the planted cause of each kind of wait, beside a busy process that does not matter.
source "$(dirname "$0")/../lib.sh"
need_recorder
need jq

cp "$(command -v sh)" bystander
./bystander -c 'while :; do :; done' &

# The bystander, and whatever else runs here, may hold a CPU; it must be nothing more.
# shellcheck disable=SC2016
common='def first: [.causes[] | select(.kind != "runqueue" and .kind != "stall")][0];
    ([.causes[].ns] | add) == .duration_ns and
    all(.causes[]; .comm != "bystander" or .kind == "runqueue" or .kind == "stall") and '

explain() {
    expect_status 0 nanotrail why --json -- "$NT_BUILD/workloads/waits" "$1"
}

for kind in pipe futex socket child; do
    explain "$kind"
    expect_json out "$common"'(first | .comm == "culprit" and .kind == "user" and .ns > 400e6)'
    nanotrail report --comm waits --json >report.json
    # shellcheck disable=SC2016
    expect_json report.json --arg reason "$kind" \
        'any(.rows[]; .kind == "wait" and .name == $reason and .total_ns > 340e6)'
done

explain timer
expect_json out "$common"'(first | .comm == "waits" and .kind == "timer" and .ns > 499e6)'

explain cpu
expect_json out "$common"'any(.causes[]; .comm == "culprit" and .kind == "runqueue" and .ns > 400e6)'

explain disk
if [[ $(stat -c %Hd .) == 0 ]]; then
    echo "SKIP the disk: $PWD is not on a block device"
else
    expect_json out "$common"'(first | .kind == "disk")'
fi

expect_status 3 nanotrail why -- sh -c 'exit 3'
expect_match out '^Why sh '
