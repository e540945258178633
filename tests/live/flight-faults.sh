#!/bin/bash
# A full disk, a deleted folder, a stopped recorder and clients that hang harm nothing.
source "$(dirname "$0")/../support/small-disk.bash"
source "$NT_SOURCE/tests/support/flight.sh"

mount_small_disk 32M
while echo; do sleep 0.01; done >beats &
traced=$!
beats_reach() {
    (($(wc -l <beats) >= $1))
}
unharmed() {
    wait_until beats_reach $(($(wc -l <beats) + 5))
}
start --flight 8M --rotate-time 200ms --ring-dir rings -o disk/out --before 100ms --no-explain \
    --buffer-size 256K --metrics disk/metrics.prom --metrics-every 100ms

first=$(ctl snapshot)
wait_until at_least 2 'disk/out/trace-*'
cat /dev/zero >disk/filler 2>/dev/null || true
expect_status 1 nanotrail ctl snapshot
expect_match err "disk is full|No space"
wait_until status_is '.pieces.failed > 0 and .snapshots.failed == 1'
unharmed
pieces=(disk/out/trace-*)
whole "$first" "${pieces[@]:0:${#pieces[@]}-1}"
expect_equal "$(files 'disk/out/snapshot-*')" 1 "the number of snapshots"
expect_match disk/metrics.prom '^nanotrail_events_total [1-9]'
rm disk/filler
whole "$(ctl snapshot)"
wait_until at_least $((${#pieces[@]} + 1)) 'disk/out/trace-*'

wait_until rm -r disk/out
whole "$(ctl snapshot)"
wait_until at_least 1 'disk/out/trace-*'

incident hanger hang "$NANOTRAIL_CONTROL_DIR/control.sock" 150 >hanging &
wait_until test -s hanging
whole "$(ctl snapshot)"
unharmed

kill -STOP "$recorder"
crossings count 5000
unharmed
expect_status 1 nanotrail ctl stop --timeout 100ms
expect_match err "may be stopped"
kill -CONT "$recorder"
wait_until status_is '.lost_events > 0'
kill "$traced"
stop
whole disk/out/*.ntr
nanotrail info disk/out --json >info.json 2>/dev/null
expect_json info.json '.lost_events > 0 and .complete'
expect_equal "$(find disk -name '.*')" "" "the unfinished files"
