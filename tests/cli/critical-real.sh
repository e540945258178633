#!/bin/bash
# CP sums to 1 in each window of every real trace, stored or piped, and the other analyses run.
source "$(dirname "$0")/../lib.sh"
data=${NT_DATA:-$NT_SOURCE/../shared/data}
[[ -d $data ]] || skip "the real traces are not at ../shared/data"

sums_to_one='[.windows[] | select(.idle | not) | [.activity[].cp] | add - 1 | fabs] |
    length > 0 and max < 1e-9'
checked=0
for source in "$data"/barrelfish/*.{log,trc} "$data"/ftrace/*trace* "$data"/kutrace/*.json \
    "$data"/ctf/*/; do
    if ! nanotrail import "$source" -o trace.ntr 2>err; then
        expect_match err 'built without'
        continue
    fi
    duration_ns=$(nanotrail info --json trace.ntr 2>err | jq .duration_ns)
    for parts in 1 50; do
        options=(--json --limit 1 --window "$((duration_ns / parts + 1))ns")
        expect_status 0 nanotrail critical trace.ntr "${options[@]}"
        expect_json out "$sums_to_one"
    done
    if [[ $source == */barrelfish/* ]]; then
        expect_status 0 nanotrail critical - "${options[@]}" <"$source"
        expect_json out "$sums_to_one"
    fi
    expect_status 0 nanotrail whatif trace.ntr --json
    expect_json out '.predicted_ns <= .baseline_ns and .baseline_ns > 0'
    expect_status 0 nanotrail hist trace.ntr
    checked=$((checked + 1))
done
expect_between "$checked" 11 99 "the number of traces checked"
