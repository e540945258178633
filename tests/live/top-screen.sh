#!/bin/bash
# Drives `top` in a terminal: its tables, the drill-down, following a process, and leaving.
source "$(dirname "$0")/../lib.sh"
need_recorder
need tmux

terminal() {
    tmux -S "$NT_SCRATCH/tmux" -f /dev/null "$@"
}

shows() {
    terminal capture-pane -p >screen.txt && grep -Eq -- "$1" screen.txt
}

"$NT_BUILD/workloads/stages" 60000 2cpu >/dev/null &
at_exit terminal kill-server
terminal new-session -d -x 80 -y 24 \
    "nanotrail top --standalone --window 100ms --comm third; echo \$? >status; sleep 60"

wait_until shows '^Led by: second'
expect_match screen.txt 'Paths that end in third'
expect_match screen.txt '^OPERATOR'
terminal send-keys Space
wait_until shows PAUSED
until shows '^STRAGGLER' && grep -A1 '^STRAGGLER' screen.txt | grep -q '^second '; do
    terminal send-keys Space
    sleep 0.15
    terminal send-keys Space
    wait_until shows PAUSED
    ((SECONDS < 30)) || fail "the second stage never led: $(<screen.txt)"
done

terminal send-keys Enter Space
wait_until shows '^read +syscall +[0-9]'
expect_match screen.txt '^second \([0-9]+\): CP'
expect_match screen.txt '^WAITS'
terminal send-keys f Left
wait_until shows '^STRAGGLER'
expect_match screen.txt 'Paths that end in second \([0-9]+\)'
terminal send-keys f Tab Tab
wait_until shows '^second -> third'

terminal resize-window -x 20 -y 4
wait_until shows '^nanotrail top'
terminal send-keys q
wait_until test -s status
expect_equal "$(<status)" 0 "top's status"
