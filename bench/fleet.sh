#!/bin/bash
# What one host's tables cost, from a loaded redis-server, and DuckDB's speed over copies of them.
source "$(dirname "$0")/lib.sh"
source "$NT_SOURCE/tests/support/fleet.bash"
need_recorder
need jq redis-server redis-benchmark
need_engines
hosts=${NT_HOSTS:-100}

port=$(free_port)
redis-server --bind 127.0.0.1 --port "$port" --save '' >/dev/null &
wait_until listening "$port"
expect_status 0 nanotrail record -- redis-benchmark -h 127.0.0.1 -p "$port" -t get -c 10 -n 100000 -q
events=$(nanotrail info --json 2>/dev/null | jq .events)
requests=$(nanotrail requests --port "$port" --json 2>/dev/null | jq .count)

report() { cpu_seconds nanotrail report; }
tables() { cpu_seconds nanotrail export --format tables -o one --port "$port" --date 2026-03-14; }
rounds 3 report tables
figure events "$events"
figure requests "$requests"
figure "the trace" "$(calculate "$(stat -c %s nanotrail.ntr) / 1e3")" kB
ratio "CPU time of the export against report" tables report
for file in one/*/*/*/*.gz; do
    figure "$(cut -d/ -f2 <<<"$file")" "$(calculate "$(stat -c %s "$file") / 1e3")" kB
    for ((host = 0; host < hosts; host++)); do
        for date in 2026-03-13 2026-03-14; do
            echo "fleet/$(cut -d/ -f2 <<<"$file")/host=$host/date=$date"
        done
    done >folders
    xargs mkdir -p <folders
    xargs -n1 ln "$file" <folders
done

for query in worst-tail changes; do
    figure "DuckDB's CPU time for $query, $hosts hosts" \
        "$(cpu_seconds "$NT_SOURCE/examples/fleet/query" duckdb fleet "$query")" s
done
