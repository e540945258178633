#!/bin/bash
# PostgreSQL's processes are now and then stopped for 100 ms.
source "$(dirname "$0")/lib.sh"

need pgrep
start_postgres
sleep 0.5

stop_a_while() {
    local children
    mapfile -t children < <(pgrep -P "$server" || true)
    kill -STOP "${children[@]}" 2>/dev/null || true
    sleep 0.1
    kill -CONT "${children[@]}" 2>/dev/null || true
}
repeat 0.3 stop_a_while
judge '.kind == "stopped" and .comm == "postgres"'
