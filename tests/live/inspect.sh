#!/bin/bash
# --inspect names the functions of waits and of their wakers, inlined calls, lines and files.
source "$(dirname "$0")/../lib.sh"
need_recorder
need flock

# line TEXT: where the subject's source has it.
line() {
    echo "holder.c:$(grep -nF -- "$1" "$NT_SOURCE/tests/inspect/holder.c" | cut -d: -f1)"
}

cp "$NT_BUILD/workloads/holder" program
head -c 4M /dev/urandom >cold
sync cold
dd if=cold iflag=nocache count=0 status=none

while :; do sleep 0.01; done &
bystander=$!
nanotrail record --inspect -- sh -c './program "sync é" cold; true'
nanotrail dump >events
expect_match events " wait_stack .*;usleep;doze;hold;main;.* line=$(line usleep)$"
expect_match events " wait_stack .*pthread_mutex_lock;want;.* line=$(line wants)$"
expect_match events " waker_stack .*;hold;main;.* line=$(line unlock)$"
if [[ $(stat -f -c %T .) != tmpfs && $(stat -f -c %T .) != overlayfs ]]; then
    expect_match events " file path=\"$PWD/sync é\""
    # A fault's file takes a tracepoint of x86's, and a helper of Linux 5.17.
    if [[ $(uname -m) == x86_64 ]] && grep -qa bpf_find_vma /sys/kernel/btf/vmlinux; then
        expect_match events " file path=$PWD/cold"
    fi
fi
nanotrail dump --pid "$bystander" >events
expect_match events ' switch '
expect_no_match events ' (sample|wait_stack|waker_stack|file) '
nanotrail check

nanotrail why --json -- sh -c 'flock deploy.lock sh -c ": >held; exec sleep 0.2" &
    until [ -e held ]; do sleep 0.01; done; flock deploy.lock true' >why.json
expect_json why.json 'any(.causes[]; .comm == "sleep" and (.file // "" | endswith("/deploy.lock")))'

expect_status 2 nanotrail record --inspect --duration 1s
expect_match err 'say which'
expect_status 1 nanotrail record --inspect --port "$(free_port)" --duration 1s
expect_match err 'no process listens on TCP port'
