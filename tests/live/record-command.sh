#!/bin/bash
# The recorded command: its status, streams, user and signals; and the choice of events and CPUs.
source "$(dirname "$0")/../lib.sh"
source "$NT_SOURCE/tests/support/recording.bash"
need_recorder

echo in | expect_status 7 nanotrail record -e sched -- bash -c 'cat; echo problem >&2; exit 7'
expect_equal "$(<out)" in "the command's output"
expect_match err '^problem$'
expect_match err '^Next: nanotrail why$'
expect_equal "$(stat -c %a nanotrail.ntr)" 600 "the trace's mode"
nanotrail info --json >info.json
expect_json info.json '.complete and .counts.switch > 0 and (.counts.syscall_enter // 0) == 0'

# Neither a mistyped command nor an unwritable output displaces a trace or runs anything.
cp nanotrail.ntr first.ntr
expect_status 1 nanotrail record -- no-such-program
expect_match err 'cannot run no-such-program: it is not on the PATH'
cmp nanotrail.ntr first.ntr
expect_status 1 nanotrail record -e sched -o no-such-directory/trace.ntr -- touch ran
expect_match err 'no-such-directory'
[[ ! -e ran ]] || fail "the command ran without a recording"
expect_status 1 nanotrail record -e sched,tracepoint:no_such_tracepoint -- true
expect_match err "no tracepoint 'no_such_tracepoint'"

# Under sudo the command and the file are the invoking user's. With -o - its output moves aside.
SUDO_UID=65534 SUDO_GID=65534 expect_status 0 nanotrail record -e sched -o sudo.ntr -- id -u
expect_equal "$(<out) $(stat -c %u sudo.ntr)" "65534 65534" "the command's user and the file's"
SUDO_UID=65534 SUDO_GID=65534 expect_status 0 nanotrail record -q -o - --user 0 -C 0 \
    -e sched,tracepoint:raw_syscalls:sys_exit -- taskset 1 id -u
expect_equal "$(<err)" 0 "the user given by --user"
mv out piped.ntr
nanotrail info --json piped.ntr >info.json
expect_json info.json '.complete and .cpus == 1'
own_events piped.ntr >events
expect_match events ' tracepoint name=sys_exit'

# A signal reaches the command, and the file is finished.
nanotrail record -e -syscall -- bash -c 'touch started; exec sleep 60' 2>err &
wait_until test -e started
kill -TERM $!
status=0
wait $! || status=$?
expect_equal "$status" 143 "the status after a signal"
nanotrail check >/dev/null
cmp nanotrail.ntr.old first.ntr

# Command lines are kept for the launched tree alone.
start_recorder -e sched
bash -c 'true a-private-word'
stop_recorder
nanotrail dump >dump.txt
expect_no_match dump.txt 'a-private-word| command '
expect_match dump.txt " thread tid=$$ "
