#!/bin/bash
# redis-server forks with a heap of 4 GiB.
source "$(dirname "$0")/lib.sh"

need pgrep
(($(awk '$1 == "MemAvailable:" { print $2 }' /proc/meminfo) > 6 << 20)) || skip "needs 6 GiB"
start_redis
for key in {1..8}; do
    redis setrange "$key" $(((512 << 20) - 64)) x >/dev/null
done

# The child is ended before it writes the heap out.
fork_once() {
    local child
    redis bgsave
    child=$(pgrep -n -P "$server") || return 0
    kill -USR1 "$child" 2>/dev/null || true
}
load_redis
repeat 0.3 fork_once
judge '.kind == "syscall" and (.name | test("clone|fork")) and .comm == "redis-server"'
