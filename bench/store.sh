#!/bin/bash
# The size of a redis-benchmark recording, and the kernel codec against zstd -3 on the same events.
source "$(dirname "$0")/lib.sh"
need jq redis-server redis-benchmark
need_recorder

port=$(free_port)
redis-server --port "$port" --bind 127.0.0.1 --save '' >/dev/null &
server=$!
wait_until listening "$port"
nanotrail record -- redis-benchmark -p "$port" -q -n 50000 -t set,get >/dev/null 2>&1
kill "$server"
nanotrail info --json >info.json 2>/dev/null
figure "events" "$(jq .events info.json)"
figure "whole file" "$(jq '.file_bytes / .events' info.json)" "bytes an event"
figure "checkpoints" "$(jq '100 * .checkpoint_bytes / .file_bytes' info.json)" "%"
figure "summaries" "$(jq '100 * .summary_bytes / .file_bytes' info.json)" "%"

codec() { "$NT_BUILD/bench/codec" nanotrail.ntr "$1"; }
figure "zstd -3 on 32-byte events" "$(codec zstd-size)" "bytes an event"
encode() { codec encode; }
decode() { codec decode; }
zstd_in() { codec zstd; }
zstd_out() { codec unzstd; }
rounds 5 encode zstd_in decode zstd_out
ratio "encoding, ns of CPU an event" encode zstd_in
ratio "decoding and merging, ns of CPU an event" decode zstd_out
