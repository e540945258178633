#!/bin/bash
# `diff` finds no change between two runs of one workload, and ranks a planted regression first.
# shellcheck disable=SC2016 # The variables in single quotes are those of jq.
source "$(dirname "$0")/../lib.sh"
need_recorder

chores=$NT_BUILD/workloads/chores
nanotrail record -o before.ntr -- "$chores"
nanotrail record -o again.ntr -- "$chores"
nanotrail diff before.ntr again.ntr --json >diff.json
# If something else took the CPUs during one run, then the run queue really did change.
expect_json diff.json '.compared >= 4 and all(.rows[]; .kind == "runqueue")'

for planted in read:read nanosleep:clock_nanosleep tail:lookup; do
    nanotrail record -o after.ntr -- "$chores" "${planted%:*}"
    expect_status 1 nanotrail diff before.ntr after.ntr --json --exit-code
    expect_json out --arg name "${planted#*:}" \
        '.rows[0] | .name == $name and .verdict == "slower"'
done

nanotrail hist after.ntr --operation region:lookup --comm chores --json >hist.json
expect_json hist.json '.operations[0] | .count == 1000 and
    ([.peaks[] | select(.cpu_ns / .count > 500000).count] | add | . >= 40 and . < 50)'
