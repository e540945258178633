#!/bin/bash
# The triggers that need a machine to spoil (oom, block, runqueue, irq, cgroup=), on each of Debian's
# kernels, from a recorder with only the capabilities of the systemd unit.
source "$(dirname "$0")/../lib.sh"

if [[ -z ${NT_GUEST:-} ]]; then
    for kernel in ${NT_GUEST_KERNEL:-6.1 6.12}; do
        "$NT_SOURCE/tests/boot-guest" --kernel "$kernel" --disk 64M --program setpriv \
            --program grep "$NT_SOURCE/tests/guest/triggers.sh" || exit
    done
    exit
fi
source "$NT_SOURCE/tests/support/flight.sh"
export NT_PATIENCE=120

echo +memory >/sys/fs/cgroup/cgroup.subtree_control
mkdir -p /sys/fs/cgroup/service/child
echo 16M >/sys/fs/cgroup/service/memory.max
inside() {
    bash -c 'echo $$ >/sys/fs/cgroup/service/child/cgroup.procs; exec "$@"' - "$@"
}

setpriv --bounding-set -all,+bpf,+perfmon --no-new-privs nanotrail record --flight 16M \
    --ring-dir rings -o out.d --before 100ms --after 0 --trigger oom,cgroup=service \
    --trigger 'syscall:clock_nanosleep>300ms,cgroup=service' --trigger 'block:vdb>1us,comm=dd' \
    --trigger 'runqueue>1ms,comm=queued' --trigger 'irq:local_timer>1ns,comm=ticked' \
    --max-snapshots 10k --no-explain 2>log &
recorder=$!
wait_until answers

incident outsider sleep 400
inside incident insider sleep 400
inside dd if=/dev/zero of=/dev/null bs=64M count=1 2>/dev/null || true
dd if=/dev/zero of=/data/file bs=4k count=1 oflag=direct 2>/dev/null
taskset -c 0 incident hog storm 300 >/dev/null &
taskset -c 0 incident queued storm 100 >/dev/null
incident ticked storm 10 >/dev/null
wait_until status_is 'all(.triggers[]; .fired > 0)'
stop

expect_no_match log outsider
expect_match log 'syscall.ntr: syscall clock_nanosleep in insider'
expect_match log 'oom.ntr: OOM kill in dd'
expect_match log 'block.ntr: block vdb in dd'
expect_match log 'runqueue.ntr: runqueue in queued'
expect_match log 'irq.ntr: irq local_timer in ticked'
for kind in syscall oom block runqueue irq; do
    snapshots=(out.d/*-"$kind".ntr)
    whole "${snapshots[0]}"
    nanotrail why "${snapshots[0]}" --json >"$kind.json" 2>/dev/null
done
expect_json syscall.json '.causes[0].kind == "timer"'
expect_json oom.json 'any(.causes[]; .comm == "dd")'
expect_json block.json '.subject | test("dd .*block:vdb")'
expect_json runqueue.json '.causes[0].kind == "runqueue"'
expect_json irq.json '.causes[0] | .kind == "irq" and .name == "local_timer"'
