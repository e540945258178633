#!/bin/bash
# What `whatif` and `critical` conclude from real recordings. bench/whatif.sh measures accuracy.
# shellcheck disable=SC2016 # The variables in single quotes are those of jq.
source "$(dirname "$0")/../lib.sh"
need_recorder

record() {
    nanotrail record -- "$NT_BUILD/workloads/speedups" "$1" 0 "$2" >/dev/null
    nanotrail critical --window 5ms --json >critical.json
    expect_json critical.json '[.windows[] | select(.idle | not) | [.activity[].cp] | add - 1 | fabs] |
        length > 10 and max < 1e-9'
}

record phases 30
nanotrail whatif --speedup region:parse=50% --json >whatif.json
expect_json whatif.json '.measure == "run_time" and
    (.baseline_ns - .predicted_ns) / .targets[0].time_ns > 0.49 and
    (.baseline_ns - .predicted_ns) / .targets[0].time_ns < 0.51'

# However fast the longer branch gets, the shorter one and the work after the join remain.
record branches 30
nanotrail whatif --json >ranking.json
expect_json ranking.json '(.targets | map({key: .name, value: .}) | from_entries) as $by |
    $by.long.curve[-1].predicted_ns > $by.short.time_ns'

record server 20
nanotrail whatif --measure latency --comm speedups --speedup region:handle=100% --json >whatif.json
expect_json whatif.json '.requests == 400 and .predicted_ns < .baseline_ns'
