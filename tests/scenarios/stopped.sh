#!/bin/bash
# PostgreSQL's processes are now and then stopped for 100 ms.
source "$(dirname "$0")/lib.sh"

need pgrep
start_postgres
sleep 0.5

stop_a_while() {
    local children
    mapfile -t children < <(pgrep -P "$server")
    kill -STOP "${children[@]}" || true
    sleep 0.1
    kill -CONT "${children[@]}" || true
}
repeat 0.3 stop_a_while
judge '.kind == "stopped" and .comm == "postgres"'
