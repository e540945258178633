#!/bin/bash
# `requests` agrees with redis-benchmark: on their number within 1%, and on a stall within 5%.
source "$(dirname "$0")/../lib.sh"
need_recorder
source "$NT_SOURCE/tests/support/stalls.bash"

start_redis

nanotrail record -- redis-benchmark -p "$port" -t set -n 20000 -c 10 -q >/dev/null
nanotrail requests --port "$port" --json >requests.json
count=$(jq .count requests.json)
expect_between "$count" 19800 20200 "the number of requests"

# The script stalls the server, once the benchmark has 1000 of its replies.
script="$lua_now
    if redis.call('incr', 'calls') == 1000 then
        local start = now()
        while now() < start + 200000 do end
    end"
nanotrail record -- redis-benchmark -p "$port" -n 2000 -c 10 --csv eval "${script//$'\n'/ }" 0 >client.csv
client_ms=$(tail -n 1 client.csv | awk -F'"' '{ print $(NF - 1) }')
measured_ms=$(nanotrail requests --pid "$server" --json | jq '.max_ns / 1e6')
echo "$count of 20000 requests; a stall of $measured_ms ms, which the client saw as $client_ms ms"
expect_between "$client_ms" 200 1e6 "the client's longest wait"
expect_between "$(jq -n "$measured_ms / $client_ms")" 0.95 1.05 "the stall, against the client's"
