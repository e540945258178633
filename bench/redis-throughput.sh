#!/bin/bash
# The throughput that a saturated redis-server loses under nanotrail, and under perf record of the
# same tracepoints. Server and client have a CPU each, which the tracer shares with them.
source "$(dirname "$0")/lib.sh"
source "$NT_SOURCE/bench/tracers.bash"
need_recorder
need perf redis-server redis-benchmark taskset unshare
(($(nproc) >= 2)) || skip "needs two CPUs"
mount_tracefs_privately
TRACER_CPUS=0,1

events=()
for name in raw_syscalls/sys_{enter,exit} irq/{irq_handler,softirq}_{entry,exit} \
    irq_vectors/{local_timer,reschedule,call_function,call_function_single}_{entry,exit} \
    exceptions/page_fault_{user,kernel} signal/signal_{generate,deliver} power/cpu_idle \
    sched/sched_{switch,waking,process_fork,process_exec,process_exit} \
    block/block_rq_{issue,complete} workqueue/workqueue_{queue_work,execute_start,execute_end} \
    timer/{hr,}timer_expire_{entry,exit} lock/contention_{begin,end} \
    sock/{sk_data_ready,sock_recv_length,sock_send_length}; do
    [[ ! -d /sys/kernel/tracing/events/$name ]] || events+=(-e "${name/\//:}")
done

port=$(free_port)
taskset -c 0 redis-server --bind 127.0.0.1 --port "$port" --save '' >/dev/null &
wait_until listening "$port"
requests=40000

load() {
    taskset -c 1 redis-benchmark -h 127.0.0.1 -p "$port" -t set -c 10 -n $requests --csv |
        awk -F'"' '$2 == "SET" { print $4, $14 }' >load.txt
    cut -d' ' -f2 load.txt >>"${FUNCNAME[1]}_p99.samples"
    cut -d' ' -f1 load.txt
}

untraced() {
    load
}

ours() {
    start_nanotrail
    load
    stop_tracer
    expect_no_overflow
}

perf_record() {
    start_perf "${events[@]}"
    load
    stop_tracer
}

rounds 9 untraced ours perf_record
for tracer in ours perf_record; do
    paste untraced.samples $tracer.samples | awk '{ print 100 * (1 - $2 / $1) }' >${tracer}_loss.samples
done
figure "requests a second, untraced" "$(median untraced)"
ratio "% of throughput lost, to perf record" ours_loss perf_record_loss
for tracer in untraced ours perf_record; do
    figure "99th percentile of latency, $tracer" "$(median ${tracer}_p99)" ms
done
