#!/bin/bash
# redis-server with no fault. Its tail is the machine's own noise, and nothing else may be blamed.
source "$(dirname "$0")/lib.sh"

start_redis
load_redis
judge '.duration_ns as $all
    | ([.causes[] | select(.kind | IN("disk", "timer", "stopped", "throttled", "network"))] == [])
    and ([.causes[].serving.comm // "paced_client"] | unique == ["paced_client"])
    and ([.causes[] | select(.kind | IN("user", "syscall")) | .comm] | unique == ["redis-server"])'
