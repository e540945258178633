#!/bin/bash
# A Perfetto export, imported again, has the same totals in `report`.
source "$(dirname "$0")/../lib.sh"
source "$NT_SOURCE/tests/support/exports.bash"
need jq

"$NT_BUILD/bench/generate" own.ntr 6000 2 4 >/dev/null
expect_round_trip own.ntr
expect_json back.json '.rows | length >= 5'
expect_round_trip own.ntr --time 300us,900us

# A thread that only sleeps, and waits whose reasons lie in events that the export does not hold.
nanotrail import - -o own.ntr 2>/dev/null <<'END'
0 - thread tid=5 pid=5 name=parent
0 - thread tid=7 pid=7 name=sleeper
0 - thread_frame tid=7 kind=syscall_enter key=futex
0 - thread_state tid=7 state=sleeping
0 0 running tid=5
1us 0 syscall_enter name=fsync
2us 0 switch prev=5 state=io next=0
4us 0 wakeup tid=5
5us 0 switch prev=0 next=5
6us 0 syscall_exit name=fsync result=0
7us 0 syscall_enter name=read
8us 0 switch prev=5 state=sleeping next=0
10us 0 timer_enter function=hrtimer_wakeup
11us 0 wakeup tid=5
12us 0 timer_exit
13us 0 switch prev=0 next=5
14us 0 syscall_exit name=read result=0
END
expect_round_trip own.ntr
expect_json back.json '[.rows[] | select(.kind == "wait") | [.name, .total_ns]] ==
    [["disk", 2000], ["futex", 14000], ["timer", 3000]]'

# A quota, a long name, a thread's lost markers, a CPU with no event and a quiet end. The range ends
# long before the wake-up that tells what the second sleep was for.
nanotrail import - -o own.ntr 2>/dev/null <<END
1ms - thread tid=5 pid=5 name=limited
1ms - thread tid=6 pid=6 name=spinner
1ms 0 running tid=5
1ms 1 running tid=6
2ms - region_begin tid=6 name=$(printf %0300d 1)
3ms - region_end tid=6
3ms 0 switch prev=5 state=throttled next=0
4ms - gap lost=2 tid=6
5ms 0 switch prev=0 next=5
6ms 0 syscall_enter name=read
7ms 0 switch prev=5 state=sleeping next=0
30ms 0 timer_enter function=hrtimer_wakeup
31ms 0 wakeup tid=5 throttled=1
32ms 0 timer_exit
35ms 0 switch prev=0 next=5
36ms 0 syscall_exit name=read result=0
40ms 0 running tid=5
END
expect_round_trip own.ntr --time 0,39ms
expect_json back.json '.lost_events == 2 and any(.rows[]; .name == "cpu_quota" and .total_ns == 6e6)'
expect_round_trip own.ntr --time 9ms,12ms
expect_json back.json '[.rows[] | select(.kind != "syscall") | [.name, .total_ns]] ==
    [["idle", 3e6], ["user", 3e6], ["timer", 3e6]]'

# A name that changes on a CPU, a waker that is left out, and a range that begins in a gap.
nanotrail import - -o own.ntr 2>/dev/null <<END
0 - thread tid=5 pid=5 name=shell
0 0 running tid=5
1ms 0 fork tid=6 pid=6
2ms 0 switch prev=5 state=sleeping next=6
3ms 0 rename tid=6 name=program
3ms 0 exec tid=6
19ms 0 wakeup tid=5
20ms 0 switch prev=6 state=sleeping next=5
22ms 0 gap lost=5 ns=3ms
25ms 0 running tid=5
29ms 0 fault
END
for part in shell:9e6 program:17e6; do
    export_as perfetto own.pftrace own.ntr --comm "${part%:*}"
    nanotrail import own.pftrace -o back.ntr 2>/dev/null
    nanotrail report back.ntr --json >back.json 2>/dev/null
    expect_json back.json ".mode_ns.user == ${part#*:} and .mode_ns.unknown == 3e6"
    nanotrail dump back.ntr >back.txt 2>/dev/null
    expect_no_match back.txt 'tid=2000000'
done
expect_round_trip own.ntr --time 23ms,28ms
expect_json back.json '.lost_events == 5'

# written NAME: imports the trace of that test, or fails if it has none.
written() {
    sed '/^\$ /,$d' "$NT_SOURCE/tests/traces/$1" >trace.txt
    grep -Eqv '^(#|$)' trace.txt && nanotrail import trace.txt -o own.ntr 2>/dev/null
}

# Ranges that begin in a stall, in a goroutine's turn, and after a main thread has gone.
for part in network/steal:20ms,34ms runtimes/goroutines:1026us,1650us \
    report/main-thread-gone:3500us,6ms; do
    written "${part%:*}.test"
    expect_round_trip own.ntr --time "${part#*:}"
done

count=0
for file in "$NT_SOURCE"/tests/traces/*/*.test; do
    written "${file#*/tests/traces/}" || continue
    echo "${file##*/}"
    expect_round_trip own.ntr
    count=$((count + 1))
done
expect_between "$count" 90 1000 "the number of written traces"
