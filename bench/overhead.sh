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

slowdown() {
    local before traced cpu_ns
    before=$(loop 20000 "$steps")
    start_nanotrail
    cpu_ns=$(tracer_cpu_ns)
    traced=$(loop $calls "$steps")
    calculate "100 * ($(tracer_cpu_ns) - $cpu_ns) / ($calls * $traced)" >>recorder.samples
    stop_tracer
    expect_no_overflow
    calculate "2e9 / $traced" >>rate.samples
    calculate "100 * (2 * $traced / ($before + $(loop 20000 "$steps")) - 1)"
}

rounds 15 slowdown
start_nanotrail
cpu_ns=$(tracer_cpu_ns)
sleep 3
idle=$(calculate "100 * ($(tracer_cpu_ns) - $cpu_ns) / 3e9")
stop_tracer

figure "events a second" "$(median rate)"
figure "slowdown of the traced thread" "$(median slowdown)" \
    "% ($(spread <slowdown.samples | awk '{ printf "%.2g to %.2g", $2, $3 }'))"
figure "the recorder's own use of a core" "$(median recorder)" %
figure "the same with the machine idle" "$idle" %
figure "events a second that slow a thread by 1%" "$(calculate "$(median rate) / $(median slowdown)")"
