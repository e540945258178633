#!/bin/bash
# nginx shares its CPU with a program of higher priority that computes for 100 ms at a time.
source "$(dirname "$0")/lib.sh"

need taskset chrt
chrt --fifo 1 true || skip "real-time priority is not permitted"
start_nginx
cpu=$(taskset -cp $$ | grep -o '[0-9]*$')
taskset -cp "$cpu" "$server" >/dev/null
taskset -c "$cpu" chrt --fifo 1 hog &
load_http
judge '.kind == "runqueue" and .comm == "hog"'
