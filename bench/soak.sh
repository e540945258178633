#!/bin/bash
# Twenty minutes (or NT_SOAK_MINUTES) of process churn, snapshots, rotation and requests. Compares
# the recorder's memory and descriptors at the end with those at minute 2, and fails if they grew.
source "$(dirname "$0")/lib.sh"
source "$NT_SOURCE/tests/support/flight.sh"

minutes=${NT_SOAK_MINUTES:-20}
start --flight 16M --ring-dir rings -o out.d --rotate-time 10s --keep 16M --budget 50% \
    --trigger "syscall:clock_nanosleep>100ms,comm=victim$$" --trigger 'request:1>1s' \
    --max-snapshots 3600 --before 1s --after 200ms --metrics metrics.prom --profile-every 10s

churn() {
    local i=0
    while :; do
        incident "job$((i++ % 1000))" region 1
        sleep 0.02
    done
}

incidents() {
    while :; do
        incident "victim$$" sleep 150
        "$NT_BUILD/examples/own_profile" >/dev/null
        ctl profile >/dev/null
        ctl status >/dev/null
        sleep 4
    done
}

# The churn rests meanwhile, since each marked process holds descriptors until just after its exit.
# The least of several looks counts, since a snapshot or a client holds a little for a moment.
measure() {
    local look
    kill -STOP "$churner"
    sleep 2
    for ((look = 0; look < 10; look++)); do
        awk '$1 == "RssAnon:" { printf "%s ", $2 } $1 == "VmRSS:" { printf "%s ", $2 }' \
            "/proc/$recorder/status"
        files "/proc/$recorder/fd/*"
        sleep 0.23
    done | awk '{ for (i = 1; i <= 3; i++) if (NR == 1 || $i < least[i]) least[i] = $i }
        END { print least[1], least[2], least[3] }'
    kill -CONT "$churner"
}

churn &
churner=$!
incidents &
planter=$!
SECONDS=0
for ((minute = 1; minute <= minutes; minute++)); do
    sleep $((minute * 60 > SECONDS ? minute * 60 - SECONDS : 0))
    read -r resident heap descriptors < <(measure)
    echo "minute $minute: $resident KiB resident, $heap KiB private, $descriptors descriptors" >&2
    ((minute != 2)) || early=("$resident" "$heap" "$descriptors")
done
kill "$churner" "$planter"
ctl status --json >status.json
stop
whole out.d/*.ntr

figure "events" "$(jq .events status.json)"
figure "snapshots" "$(jq .snapshots.written status.json)"
figure "pieces" "$(jq .pieces.begun status.json)"
figure "resident memory, end over minute 2" "$(calculate "$resident / ${early[0]}")" x
figure "private memory, end less minute 2" $((heap - early[1])) KiB
figure "descriptors, end less minute 2" $((descriptors - early[2]))
expect_json status.json '.snapshots.failed == 0 and .pieces.failed == 0'
expect_between "$resident" 0 $((early[0] * 102 / 100)) "resident memory in KiB"
expect_between "$descriptors" 0 "${early[2]}" "descriptors"
