#!/bin/bash
# Runs every scenario of tests/scenarios, and prints the table of docs/scenarios.md.
source "$(dirname "$0")/../lib.sh"
need_recorder

failed=()
for scenario in "$NT_SOURCE"/tests/scenarios/*.sh; do
    [[ $scenario != */lib.sh ]] || continue
    status=0
    bash "$scenario" || status=$?
    ((status == 0 || status == 77)) || failed+=("$(basename "$scenario" .sh)")
done
((${#failed[@]} == 0)) || fail "failed: ${failed[*]}"
