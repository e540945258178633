#!/bin/bash
# What a storm of getppid pays under --budget 1% once the recorder has adapted, and while paused.
source "$(dirname "$0")/lib.sh"
source "$NT_SOURCE/tests/support/flight.sh"

storm_ms=${NT_STORM_MS:-1000}
storm() {
    taskset -c 0 incident storm storm "$storm_ms"
}

untraced() {
    storm
}

under() {
    start --flight 64M --ring-dir rings -o out.d "$@"
}

full() {
    under
    storm
    stop
}

budgeted() {
    under --budget 1%
    incident storm storm 400 >/dev/null
    storm
    status_is '.state == "reduced"' || fail "the recorder did not adapt"
    stop
}

paused() {
    under
    ctl pause >/dev/null
    storm
    stop
}

read -ra contenders <<<"${NT_CONTENDERS:-untraced budgeted paused full}"
rounds 9 "${contenders[@]}"
for contender in "${contenders[@]:1}"; do
    ratio "storm, $contender" "$contender" untraced
done

under --budget 1%
storm >/dev/null
status_is '.state == "reduced"' || fail "the recorder did not adapt"
figure "full detail returns after" "$(seconds wait_until status_is '.state == "recording"')" s
stop
