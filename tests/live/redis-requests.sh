#!/bin/bash
# `requests` agrees with redis-benchmark: on their number within 1%, and on a stall within 5%.
source "$(dirname "$0")/../lib.sh"
need_recorder
need redis-server redis-benchmark

port=$(free_port)
redis-server --port "$port" --bind 127.0.0.1 --save '' >server.log &
server=$!
wait_until listening "$port"

nanotrail record -- redis-benchmark -p "$port" -t set -n 20000 -c 10 -q >/dev/null
nanotrail requests --port "$port" --json >requests.json
count=$(jq .count requests.json)
expect_between "$count" 19800 20200 "the number of requests"

# The script stalls the server, once the benchmark has 1000 of its replies.
cat >stall.lua <<'END'
local function now() local time = redis.call("time") return time[1] * 1e6 + time[2] end
if redis.call("incr", "calls") == 1000 then
    local start = now()
    while now() < start + 200000 do end
end
END
nanotrail record -- redis-benchmark -p "$port" -n 2000 -c 10 --csv eval "$(tr '\n' ' ' <stall.lua)" 0 >client.csv
client_ms=$(tail -n 1 client.csv | awk -F'"' '{ print $(NF - 1) }')
measured_ms=$(nanotrail requests --pid "$server" --json | jq '.max_ns / 1e6')
echo "$count of 20000 requests; a stall of $measured_ms ms, which the client saw as $client_ms ms"
expect_between "$client_ms" 200 1e6 "the client's longest wait"
expect_between "$(jq -n "$measured_ms / $client_ms")" 0.95 1.05 "the stall, against the client's"
