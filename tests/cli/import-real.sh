#!/bin/bash
# Traces that other projects recorded give the values that were counted without nanotrail.
source "$(dirname "$0")/../lib.sh"
need jq
data=${NT_DATA:-$NT_SOURCE/../shared/data}
[[ -d $data ]] || skip "the real traces are not at $data"

while read -r file events switches sends receives; do
    expect_status 0 nanotrail import "$data/$file" --json
    expect_json out '.bad_lines == 0 and .late_events == 0'
    nanotrail info --json >info.json
    expect_equal "$(jq -r '[.events, .counts.switch, .counts.message_send // 0,
        .counts.message_receive // 0] | join(" ")' info.json)" \
        "$events $switches $sends $receives" "the counts of $file"
    expect_status 0 nanotrail check
    expect_status 0 nanotrail view --svg view.svg
    expect_match view.svg '>CPU [0-9]+<'
    expect_status 0 nanotrail critical --json
    expect_json out 'all(.windows[]; .idle or (([.activity[].cp] | add) - 1 | fabs) < 1e-6)'
    nanotrail report --by thread --json >report.json
    expect_status 0 nanotrail why --json \
        --tid "$(jq '[.rows[] | select(.tid > 0)] | max_by(.self_ns) | .tid' report.json)"
    expect_json out '([.causes[].ns] | add) == .duration_ns'
    cp nanotrail.ntr "${file##*/}.ntr"
done <<'END'
barrelfish/npc_1_1_0_8.0.log 162 24 28 28
barrelfish/demo.1.log 1785 285 201 200
barrelfish/demo.9.log 1324 213 148 146
barrelfish/npc_tput.1.log 3128 33 20 20
barrelfish/span15.0.log 8713 3424 1047 1048
barrelfish/bmp_bench.log 3532 403 0 0
barrelfish/atrace.trc 350 4 0 0
ftrace/trace-critical-path 146 28 0 0
ftrace/ftrace_syscalls.txt 1052 60 0 0
ftrace/trace-android-sched-irq-syscall 143 9 0 0
ctf/bug446190 31556 1052 0 0
ctf/perf-taskset2 1500 562 0 0
kutrace/hello_world_demo.json 27098 472 0 0
END

expect_status 0 nanotrail import "$data/barrelfish/npc_tput.1.log"
expect_match err 'unpaired messages: 8 sent and not received, 8 received and not sent'

nanotrail report hello_world_demo.json.ntr --json >out
expect_json out '[.rows[] | select(.kind == "syscall") | {(.name): .self_ns}] | add |
    [.write, .select, .read] == [705070, 626540, 586320]'

# The Android trace is an x86 emulator's, where 240 is futex and 265 clock_gettime.
nanotrail report trace-android-sched-irq-syscall.ntr --json >out
expect_json out '[.rows[] | select(.kind == "syscall") | .name] | sort ==
    ["clock_gettime", "futex", "getpriority", "gettimeofday", "ioctl", "openat", "prctl",
     "socketcall", "write"]'

nanotrail report trace-critical-path.ntr --by thread --json >out
expect_json out 'any(.rows[]; .comm == "Web Content" and .tid == 2711)'
