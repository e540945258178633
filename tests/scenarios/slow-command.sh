#!/bin/bash
# redis-server: another client runs a script that computes for about 100 ms.
source "$(dirname "$0")/lib.sh"

start_redis
load_redis
repeat 0.3 redis eval 'for i = 1, 2e7 do end' 0
judge '.kind == "user" and .comm == "redis-server" and .serving.comm == "redis-cli"'
