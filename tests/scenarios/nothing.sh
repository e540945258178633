#!/bin/bash
# redis-server with no fault. Its tail is the machine's own noise, and nothing else may be blamed.
source "$(dirname "$0")/lib.sh"

start_redis
load_redis
judge '.excess_ns >= 0' 'map(select(.ns > 0))
    | all(.kind | IN("disk", "timer", "stopped", "throttled", "network") | not)
    and all((.serving.comm // "paced_client") == "paced_client")
    and all(select(.kind | IN("user", "syscall")) | .comm == "redis-server")'
