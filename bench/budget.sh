#!/bin/bash
# What a storm of getppid pays under --budget 1% once the recorder has adapted, and while paused.
# Its CPU time shows the probes' cost with less noise; its wall time includes the recorder's too.
# The fastest thousand calls show what every call pays, with less noise still.
source "$(dirname "$0")/lib.sh"
source "$NT_SOURCE/tests/support/flight.sh"

storm() {
    taskset -c 0 incident storm storm "$1"
}

sample() {
    local wall cpu
    read -r wall cpu < <(storm "${NT_STORM_MS:-1100}")
    echo "$cpu" >>"$1_cpu.samples"
    taskset -c 0 "$NT_BUILD/bench/syscall_loop" plain 200000 >>"$1_fastest.samples"
    echo "$wall"
}

under() {
    start --flight 16M --ring-dir rings -o out.d "$@"
}

untraced() {
    sample untraced
}

full() {
    under
    sample full
    stop
}

budgeted() {
    under --budget 1%
    storm 400 >/dev/null
    sample budgeted
    status_is '.budget_exceeded > 0' || fail "the recorder did not adapt"
    stop
}

paused() {
    under
    ctl pause >/dev/null
    sample paused
    stop
}

read -ra contenders <<<"${NT_CONTENDERS:-untraced budgeted paused full}"
rounds 15 "${contenders[@]}"
for contender in "${contenders[@]:1}"; do
    ratio "storm's wall time, $contender" "$contender" untraced
    ratio "storm's CPU time, $contender" "${contender}_cpu" untraced_cpu
    ratio "its fastest thousand calls, $contender" "${contender}_fastest" untraced_fastest
done

under --budget 1%
storm 500 >/dev/null
ctl status --json >early.json
storm 8000 >/dev/null
ctl status --json >late.json
figure "probes and recorder, by its own account" "$(jq --slurp --argjson cpus "$(nproc)" '
    (map(.overhead_ppm * .duration_ns) | last - first) / (map(.duration_ns) | last - first) *
    $cpus / 1e4' early.json late.json)" "% of one CPU"
: >log
figure "full detail returns after" "$(seconds await_detail)" s
stop
