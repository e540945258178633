#!/bin/bash
# critical's speed against report's, and its memory on a trace ten times as long.
source "$(dirname "$0")/lib.sh"

report() { cpu_seconds nanotrail report "$trace"; }
critical() { cpu_seconds nanotrail critical "$trace" "${options[@]}"; }

compare() {
    rounds 3 report critical
    ratio "$1: critical's speed over report's" report critical
    figure "$1: critical" "$(calculate \
        "$(nanotrail info --json "$trace" 2>/dev/null | jq .events) / $(median critical) / 1e6")" \
        "M events/s"
}

for shape in servers pipes; do
    trace=$shape.ntr
    "$NT_BUILD/bench/generate" "$trace" 10M 4 64 "$shape" >/dev/null
    options=()
    compare "$shape"
    options=(--tid 1000)
    compare "$shape, one thread"
done

"$NT_BUILD/bench/generate" long.ntr 100M 4 64 servers >/dev/null
short() { peak_kib nanotrail critical servers.ntr; }
long() { peak_kib nanotrail critical long.ntr; }
NT_ROUNDS=1 rounds 1 short long
ratio "memory, 100 M events over 10 M (KiB)" long short
