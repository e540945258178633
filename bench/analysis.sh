#!/bin/bash
# `report` against `perf sched timehist`, and `why --tail` against `report`, on a loaded redis.
source "$(dirname "$0")/lib.sh"
need_recorder
need perf jq redis-server redis-benchmark

port=$(free_port)
redis-server --bind 127.0.0.1 --port "$port" --save '' --appendonly no >/dev/null &
wait_until listening "$port"
load=(redis-benchmark -h 127.0.0.1 -p "$port" -t set -q)

nanotrail record -o redis.ntr -- "${load[@]}" -c 50 -n 1000000 >/dev/null
events=$(nanotrail info redis.ntr --json | jq .events)

# perf needs tracefs, which is mounted only for it. One client makes the most switches.
with_tracefs() {
    unshare -m sh -c 'mount -t tracefs none /sys/kernel/tracing 2>/dev/null; exec "$@"' sh "$@"
}
with_tracefs perf sched record -m 16M -o perf.data -- "${load[@]}" -c 1 -n 100000 >/dev/null 2>&1
perf_events=$(perf report -i perf.data --stats 2>/dev/null | awk '/SAMPLE events/ { print $3; exit }')

report_seconds() { seconds nanotrail report redis.ntr; }
tail_seconds() { seconds nanotrail why redis.ntr --tail 1% --port "$port"; }
report_rate() { calculate "$events / $(report_seconds)"; }
# The summary alone is timehist's fastest mode, and the one that matches `report`.
timehist_rate() { calculate "$perf_events / $(seconds perf sched timehist -s -i perf.data)"; }

rounds 5 report_rate timehist_rate report_seconds tail_seconds
figure "events" "$events"
ratio "events a second, report / perf sched timehist" report_rate timehist_rate
ratio "time, why --tail 1% / report" tail_seconds report_seconds
figure "memory of why --tail 1%" "$(calculate "$(peak_kib nanotrail why redis.ntr --tail 1%) / 1024")" MiB
