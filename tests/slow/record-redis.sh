#!/bin/bash
# On a loaded redis-server, report's syscall counts are those of perf stat.
source "$(dirname "$0")/../lib.sh"
source "$NT_SOURCE/tests/support/recording.bash"
need_recorder
need redis-server redis-benchmark perf unshare
unshare --mount bash -c 'perf list tracepoint' | grep -c syscalls:sys_enter_read >/dev/null ||
    skip "perf cannot count syscalls here"

port=$(free_port)
redis-server --bind 127.0.0.1 --port "$port" --save '' >/dev/null &
server=$!
wait_until listening "$port"

# The server is stopped while the two tools start and end, so that both see just the same calls.
is_stopped() {
    grep -q '^State:.T' /proc/$server/status
}
kill -STOP $server
wait_until is_stopped
names=(read write epoll_wait epoll_ctl accept4 close)
events=$(printf 'syscalls:sys_enter_%s,' "${names[@]}")
start_recorder
# perf mounts tracefs, which is kept from the rest of the machine.
unshare --mount perf stat -x, -o perf.csv -e "${events%,}" -p $server -- bash -c "
    sleep 0.5
    kill -CONT $server
    redis-benchmark -h 127.0.0.1 -p $port -t set,get -c 10 -n 50000 -q >/dev/null
    kill -STOP $server
    sleep 0.5"
stop_recorder
kill -CONT $server

expect_equal "$(lost_events)" 0 "lost events"
for name in "${names[@]}"; do
    theirs=$(awk -F, -v event="syscalls:sys_enter_$name" '$3 == event { print $1 }' perf.csv)
    ours=$(syscall_count "$name" --pid $server)
    echo "$name: $ours, perf stat $theirs"
    expect_between "$theirs" 1 1e9 "perf's count of $name"
    expect_equal "$ours" "$theirs" "$name calls"
done
