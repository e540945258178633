#!/bin/bash
# The share of a core that recording takes at 200,000 events a second, and the rate that takes 1%.
source "$(dirname "$0")/lib.sh"
source "$NT_SOURCE/bench/tracers.bash"
need_recorder
need taskset
(($(nproc) >= 2)) || skip "needs two CPUs"

# loop CALLS STEPS
loop() {
    taskset -c 1 "$NT_BUILD/bench/syscall_loop" plain "$@"
}

# So much arithmetic after each call that the two take 10 us.
bare_ns=$(loop 100000 0)
steps=$(calculate "int(10000 * (10000 - $bare_ns) / ($(loop 20000 10000) - $bare_ns))")
calls=50000

untraced() {
    loop $calls "$steps"
}

traced() {
    local cpu_ns
    start_nanotrail
    cpu_ns=$(tracer_cpu_ns)
    loop $calls "$steps"
    # Each call stands for 10 us.
    calculate "100 * ($(tracer_cpu_ns) - $cpu_ns) / ($calls * 10000)" >>recorder.samples
    stop_tracer
    expect_no_overflow
}

rounds 11 untraced traced
event_ns=$(calculate "($(best traced) - $(best untraced)) / 2")
figure "events a second, untraced" "$(calculate "2e9 / $(best untraced)")"
figure "an event" "$event_ns" ns
figure "slowdown of the thread at 200,000 events a second" "$(calculate "$event_ns * 200000 / 1e7")" %
figure "the recorder's own use of a core" "$(best recorder)" "% (median $(median recorder))"
figure "events a second that slow a thread by 1%" "$(calculate "1e7 / $event_ns")"
