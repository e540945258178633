#!/bin/bash
# tracefs, trace-cmd, perf and nanotrail record the whole of a guest at once, and must agree.
source "$(dirname "$0")/../lib.sh"
need jq perf trace-cmd

cat >inside.sh <<'END'
set -e
tracing=/sys/kernel/tracing
[[ -e $tracing/trace ]] || mount -t tracefs none $tracing
events=$(echo raw_syscalls:sys_{enter,exit} task:task_{newtask,rename} irq:softirq_{entry,exit} \
    sched:sched_{switch,waking,wakeup,process_fork,process_exec,process_exit} \
    irq:irq_handler_{entry,exit} irq_vectors:local_timer_{entry,exit} \
    timer:hrtimer_expire_{entry,exit} workqueue:workqueue_{queue_work,execute_start,execute_end})
echo 0 >$tracing/tracing_on
echo 4096 >$tracing/buffer_size_kb
echo 1 >$tracing/options/record-tgid
echo "$events" >$tracing/set_event
nanotrail record -o nanotrail.ntr -- \
    perf record -q -B -N -a -m 8M --no-bpf-event -o perf.data -e "${events// /,}" -- \
    bash -c "echo 1 >$tracing/tracing_on; '$1' pipe | cat; echo 0 >$tracing/tracing_on"
cat $tracing/trace >tracefs.txt
trace-cmd extract -o trace.dat >/dev/null
END
"$NT_SOURCE/tests/boot-guest" --memory 2G --program perf --program trace-cmd --results . \
    inside.sh "$NT_BUILD/workloads/waits"

for source in tracefs.txt trace.dat perf.data; do
    expect_status 0 nanotrail import "$source" -o "$source.ntr" --json
    expect_json out '.bad_lines == 0 and .lost_events == 0'
    expect_status 0 nanotrail check "$source.ntr"
done

nanotrail report nanotrail.ntr --by thread --json >threads.json
tid=$(jq 'first(.rows[] | select(.comm == "waits")).tid' threads.json)
culprit=$(jq 'first(.rows[] | select(.comm == "culprit")).tid' threads.json)
syscalls() {
    nanotrail dump "$1" --tid "$tid,$culprit" |
        awk '$3 == "syscall_enter" { print $4 }' | sort | uniq -c
}
syscalls nanotrail.ntr >ours.txt
expect_match ours.txt name=pipe
for trace in *.ntr; do
    syscalls "$trace" | diff ours.txt - || fail "the syscall counts of $trace differ"
    expect_status 0 nanotrail why "$trace" --tid "$tid" --json
    expect_json out '.causes[0] | .comm == "culprit" and .kind == "user"'
done
