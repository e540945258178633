#!/bin/bash
# Whether top keeps up with a saturated redis, and critical's speed on such a recording. Needs root.
source "$(dirname "$0")/lib.sh"
need_recorder
need redis-server redis-benchmark

port=$(free_port)
redis-server --port "$port" --bind 127.0.0.1 --save '' >/dev/null &
wait_until listening "$port"
load=(redis-benchmark -p "$port" -t get -n 400000 -c 50 --csv)

# watch LABEL TOP-OPTION...
watch() {
    rm -f windows.json
    nanotrail top --json --window 250ms --comm redis-server "${@:2}" >windows.json 2>top.log &
    local top=$! start=$EPOCHREALTIME ticks
    wait_until test -s windows.json
    ticks=$(awk '{ print $14 + $15 }' "/proc/$top/stat")
    start=$EPOCHREALTIME
    figure "$1: redis" "$("${load[@]}" | awk -F'"' 'END { print $4 / 1000 }')" "k requests/s"
    figure "$1: top's share of one CPU" "$(awk -v before="$ticks" -v hertz="$(getconf CLK_TCK)" \
        -v elapsed="$(calculate "$EPOCHREALTIME - $start")" \
        '{ print 100 * ($14 + $15 - before) / hertz / elapsed }' "/proc/$top/stat")" %
    kill -INT "$top"
    wait "$top"
    figure "$1: events lost" "$(jq -s '[.[].lost_events] | add' windows.json)"
    figure "$1: longest delay of a window" "$(jq -s '[.[].delay_ns] | max / 1e6' windows.json)" ms
}

watch "by itself" --standalone
nanotrail record --flight 64M --control "$PWD/control" -o snapshots 2>/dev/null &
recorder=$!
wait_until test -S control
watch joined --control control
kill -INT "$recorder"
wait "$recorder"

nanotrail record -- "${load[@]}" >/dev/null 2>&1
nanotrail info --json >info.json
figure "recording: events" "$(jq '.events / .duration_ns * 1000' info.json)" "M/s"
report() { cpu_seconds nanotrail report; }
critical() { cpu_seconds nanotrail critical; }
rounds 3 report critical
ratio "recording: critical's speed over report's" report critical
figure "recording: critical" "$(jq ".events / $(median critical) / 1e6" info.json)" "M events/s"
