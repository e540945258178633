# shellcheck shell=bash
# For tests of `export`. Source it after tests/lib.sh.

# export_as FORMAT OUTPUT [OPTION...]: skips if this build lacks the format's library.
export_as() {
    nanotrail export --format "$1" -o "$2" "${@:3}" 2>err && return
    ! grep -q 'was built without' err || skip "$(<err)"
    fail "export to $1 failed: $(<err)"
}

# row KIND NAME KEY [FILTER...]: a figure from `report`.
row() {
    nanotrail report --json "${@:4}" | jq --arg kind "$1" --arg name "$2" --arg key "$3" \
        '.rows[] | select(.kind == $kind and .name == $name) | .[$key]'
}

# totals TRACE [FILTER...]: what `report` says of time and losses.
totals() {
    nanotrail report "$@" --json 2>/dev/null | jq -S '{lost_events, mode_ns,
        rows: [.rows[] | select(.total_ns > 0) | {kind, name, total_ns, self_ns}] | sort}'
}

# expect_round_trip TRACE [FILTER...]: leaves the totals that came back in back.json.
expect_round_trip() {
    export_as perfetto own.pftrace "$@"
    expect_status 0 nanotrail import own.pftrace -o back.ntr
    expect_no_match err 'partial|no thread'
    totals back.ntr >back.json
    totals "$@" | diff - back.json || fail "other totals came back from Perfetto's format: $*"
}

decode_perfetto() {
    protoc -I "$NT_SOURCE/src/export" --decode=perfetto.Trace perfetto.proto <"$1"
}

# Prints each record of a SnailTrail log as a line of seven numbers.
decode_snailtrail() {
    od -An -v -tu1 -w1 "$1" | awk '
        function field(value) { printf "%.0f%s", value, ++fields % 7 ? " " : "\n" }
        left { value = value * 256 + $1; if (!--left) field(value); next }
        $1 < 128 { field($1); next }
        $1 == 255 { field(-1); next }
        $1 >= 204 && $1 <= 207 { left = 2 ^ ($1 - 204); value = 0; next }
        { exit 1 }'
}
