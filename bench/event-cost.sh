#!/bin/bash
# What a thread pays for each event: nanotrail beside an empty BPF program, ftrace and perf record.
source "$(dirname "$0")/lib.sh"
source "$NT_SOURCE/bench/tracers.bash"
need_recorder
need perf taskset unshare
(($(nproc) >= 2)) || skip "needs two CPUs"
mount_tracefs_privately

calls=500000
instance=/sys/kernel/tracing/instances/nanotrail-bench-$$
mkdir "$instance"
at_exit rmdir "$instance"

loop() {
    taskset -c 1 "$NT_BUILD/bench/syscall_loop" "${1:-plain}" "${2:-$calls}"
}

# added TRACED BEFORE: ns for each of a call's two events, over the untraced loops on either side.
added() {
    calculate "($1 - ($2 + $(loop plain 100000)) / 2) / 2"
}

empty() {
    local before
    before=$(loop plain 100000)
    added "$(loop empty)" "$before"
}

ours() {
    local before traced cpu_ns
    before=$(loop plain 100000)
    start_nanotrail
    cpu_ns=$(tracer_cpu_ns)
    traced=$(loop)
    sleep 0.05
    calculate "($(tracer_cpu_ns) - $cpu_ns) / (2 * $calls)" >>draining.samples
    stop_tracer
    expect_no_overflow
    added "$traced" "$before"
}

# Nothing reads the instance, so this is ftrace at its cheapest.
ftrace() {
    local before traced
    before=$(loop plain 100000)
    echo 1 >"$instance/events/raw_syscalls/enable"
    traced=$(loop)
    echo 0 >"$instance/events/raw_syscalls/enable"
    added "$traced" "$before"
}

perf_record() {
    local before traced
    before=$(loop plain 100000)
    start_perf -e 'raw_syscalls:*'
    traced=$(loop plain $((calls / 2)))
    stop_tracer
    added "$traced" "$before"
}

rounds 11 empty ours ftrace perf_record
ratio "ns an event, to an empty BPF program" ours empty
ratio "ns an event, to ftrace" ours ftrace
ratio "ns an event, to perf record" ours perf_record
ratio "draining and compressing, to the event's cost" draining ours
