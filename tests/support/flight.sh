# shellcheck shell=bash
# For tests and benchmarks of a recorder that runs in the background. Source it after lib.sh.
need_recorder
need jq
PATH=$NT_BUILD/workloads:$PATH
export NANOTRAIL_MARK_DIR=$NT_SCRATCH/.mark
mkdir rings

# start OPTION...: sets `recorder` to its pid, once it answers. What it says goes to `log`.
start() {
    nanotrail record "$@" 2>>log &
    recorder=$!
    wait_until answers
}

answers() {
    kill -0 "$recorder" || fail "the recorder exited: $(<log)"
    nanotrail ctl status >/dev/null 2>&1
}

stop() {
    nanotrail ctl stop >/dev/null
    wait "$recorder" || fail "the recorder failed: $(<log)"
}

ctl() {
    nanotrail ctl "$@" 2>>ctl.log
}

# status_is CONDITION
status_is() {
    ctl status --json | jq -e "$1" >/dev/null
}

# Waits until the syscall probes are back. Polling would itself keep the recorder over its budget.
await_detail() {
    local NT_PATIENCE=${NT_PATIENCE:-60}
    timeout "$NT_PATIENCE" grep -q '^Within budget: restored.*syscall' \
        <(tail --lines=+1 --follow --pid="$recorder" log) || fail "no detail again: $(<log)"
    NT_POLL=0.25 wait_until status_is '.state == "recording" and .budget_exceeded > 0'
}

# files PATTERN: how many there are.
files() {
    { compgen -G "$1" || true; } | wc -l
}

# at_least COUNT PATTERN
at_least() {
    (($(files "$2") >= $1))
}

# whole FILE...
whole() {
    local file
    for file; do
        nanotrail check "$file" >check.out 2>&1 || fail "$file is not whole: $(<check.out)"
    done
}
