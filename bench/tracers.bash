# shellcheck shell=bash
# For benchmarks that run something beside a tracer. The tracer is on CPU 0 unless TRACER_CPUS says.

# start_nanotrail [OPTION...]: returns once it records, with its process id in `tracer`.
# shellcheck disable=SC2120 # its arguments are optional
start_nanotrail() {
    rm -f trace.ntr tracer.log
    taskset -c "${TRACER_CPUS:-0}" nanotrail record -o trace.ntr "$@" 2>tracer.log &
    tracer=$!
    wait_until grep -qs Recording tracer.log
}

# start_perf OPTION...: the same for `perf record` of the whole machine.
start_perf() {
    rm -f perf.data tracer.log
    taskset -c "${TRACER_CPUS:-0}" perf record -a -B -N --no-bpf-event -D 1 -o perf.data "$@" \
        2>tracer.log &
    tracer=$!
    wait_until grep -qs 'Events enabled' tracer.log
}

stop_tracer() {
    kill -TERM "$tracer"
    wait "$tracer" || (($? == 143))
}

# Fails the benchmark if nanotrail dropped events, since dropping one is cheaper than recording it.
expect_no_overflow() {
    expect_no_match tracer.log 'raise --buffer-size'
}

# The CPU time of all the tracer's threads so far, in ns.
tracer_cpu_ns() {
    cat /proc/"$tracer"/task/*/schedstat | awk '{ sum += $1 } END { printf "%.0f\n", sum }'
}

# perf and ftrace need tracefs. It is mounted where only this benchmark sees it.
mount_tracefs_privately() {
    if [[ -z ${NT_PRIVATE_MOUNTS:-} ]]; then
        NT_PRIVATE_MOUNTS=1 unshare --mount bash "$NT_SOURCE/bench/$(basename "$0")"
        exit
    fi
    [[ -d /sys/kernel/tracing/instances ]] || mount -t tracefs tracefs /sys/kernel/tracing ||
        skip "tracefs cannot be mounted"
}

# best CONTENDER: its least figure. A virtual machine's speed can halve from one second to the next,
# which swamps a difference of two medians; the best times are steady.
best() {
    spread <"$1.samples" | cut -d' ' -f2
}
