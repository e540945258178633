#!/bin/bash
# A recording goes to a storage server, and reads back from it.
source "$(dirname "$0")/../lib.sh"
source "$NT_SOURCE/tests/support/recording.bash"
need_recorder

export NANOTRAIL_SOCKET=$PWD/socket
expect_status 1 nanotrail record -e sched -o ntr:counts -- touch ran
[[ ! -e ran ]] || fail "the command ran with no server to record to"

nanotrail serve --dir traces --listen "$NANOTRAIL_SOCKET" 2>server.log &
wait_until test -S socket
expect_status 0 nanotrail record -o ntr:counts -- "$crossings" count 10
expect_match err '^Next: nanotrail why ntr:counts$'
nanotrail check ntr:counts >/dev/null
expect_equal "$(syscall_count getppid --pid "$(command_pid ntr:counts)" ntr:counts)" 100 "calls"
