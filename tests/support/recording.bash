# shellcheck shell=bash
# For tests of the recorder. They assert only on what their own commands did.

crossings=$NT_BUILD/workloads/crossings
export crossings

# start_recorder [OPTION...]: returns once it records, with its process id in `recorder`.
# shellcheck disable=SC2120 # its arguments are optional
start_recorder() {
    rm -f recorder.log
    nanotrail record "$@" 2>recorder.log &
    recorder=$!
    wait_until grep -qs Recording recorder.log
}

stop_recorder() {
    kill -INT "$recorder"
    wait "$recorder" || fail "the recorder exited with $?: $(<recorder.log)"
}

# own_events [FILE]: prints the events during which the recorded command or a descendant was
# running, as "TID KIND FIELDS...".
# shellcheck disable=SC2120 # its arguments are optional
own_events() {
    nanotrail dump "$@" | awk '
        function field(name,    i) {
            for (i = 4; i <= NF; i++)
                if (index($i, name "=") == 1)
                    return substr($i, length(name) + 2)
        }
        $1 == "info" && $2 == "command_pid" { own[$3] = 1 }
        $1 !~ /^[0-9]/ { next }
        { cpu = $2; kind = $3 }
        kind == "running" || kind == "exec" { current[cpu] = field("tid") }
        { tid = current[cpu] }
        kind == "fork" { own[field("tid")] = own[tid] }
        kind == "switch" { current[cpu] = field("next") }
        own[tid] { line = $0; sub(/^[^ ]+ [^ ]+/, tid, line); print line }'
}

# expect_lines FILE REGEX COUNT
expect_lines() {
    expect_equal "$(grep -Ec -- "$2" "$1")" "$3" "the number of lines like '$2'"
}

# shellcheck disable=SC2120 # its arguments are optional
lost_events() {
    nanotrail info --json "$@" | jq .lost_events
}

# syscall_count NAME [READER-OPTION...]
syscall_count() {
    nanotrail report --json "${@:2}" |
        jq --arg name "$1" '[.rows[] | select(.kind == "syscall" and .name == $name).count] | add // 0'
}

# shellcheck disable=SC2120 # its arguments are optional
command_pid() {
    nanotrail dump "$@" | awk '$1 == "info" && $2 == "command_pid" { print $3 }'
}
