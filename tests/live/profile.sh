#!/bin/bash
# Live profiles: from record --profile, from ctl, from the library, and as another user sees them.
# shellcheck disable=SC2016 # jq has variables of its own
source "$(dirname "$0")/../lib.sh"
source "$NT_SOURCE/tests/support/flight.sh"
need setpriv

chmod 755 .
cp "$NT_BUILD"/{bin/nanotrail,examples/own_profile} "$(command -v sleep)" .
nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)

start --profile --profile-every 100ms --profile-of own_profile -o profiles.json --metrics m.prom
"${nobody[@]}" ./own_profile >own.txt
expect_match own.txt '^syscall getppid: 1000 times'
expect_match own.txt '^slow lately: syscall clock_nanosleep'

incident "roots$$" sleep 600000 &
roots=$!
"${nobody[@]}" ./sleep 600 &
theirs=$!
asleep() {
    ctl profile --pid "$1" --json | jq -e 'any(.rows[]; .name == "clock_nanosleep")' >/dev/null
}
wait_until asleep "$roots"
wait_until asleep "$theirs"
ctl profile --pid "$roots" --recent >recent.txt
expect_match recent.txt 'syscall +prctl'

"${nobody[@]}" ./nanotrail ctl profile --json >seen.json 2>/dev/null
expect_json seen.json --argjson own "$theirs" --argjson other "$roots" \
    'any(.rows[]; .pid == $own) and all(.rows[]; .pid != $other and .pid != 0)'
expect_status 1 "${nobody[@]}" ./nanotrail ctl profile --pid "$roots"
for command in snapshot pause resume stop; do
    expect_status 1 "${nobody[@]}" ./nanotrail ctl "$command"
    expect_match err "only root"
done
expect_status 1 nanotrail ctl snapshot
expect_match err "--flight"
status_is '.state == "recording"' || fail "another user changed the recorder"
stop

expect_json profiles.json --slurp 'length >= 2 and (last.rows | all(.comm == "own_profile") and
    any(.name == "getppid" and .count == 1000))'
expect_match m.prom '^nanotrail_latency_seconds_count\{kind="syscall",name="getppid"\} [0-9]{4}'
expect_no_match m.prom '^[^#n]|^$'
expect_equal "$(files '*.ntr')" 0 "traces written"

start -o plain.ntr
ctl profile --json >first.json
expect_json first.json '.duration_ns > 0.9e9 and (.rows | length) > 0'
./own_profile >own.txt
expect_match own.txt '^syscall getppid: 1000 times'
stop
whole plain.ntr
expect_equal "$(ls "$NANOTRAIL_CONTROL_DIR")" "" "the sockets left"
