# shellcheck shell=bash
# Sourced first by every shell test:
#
#     source "$(dirname "$0")/../lib.sh"
#
# The test then runs in a scratch directory, removed at exit, and stops at the first failure.
# `nanotrail` is on the PATH. NT_SOURCE is the checkout, NT_BUILD the build directory, and
# NT_SANITIZE is not empty if that was built with sanitizers. NT_KEEP=1 keeps the directory.
set -Eeuo pipefail

NT_SOURCE=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
NT_BUILD=$(realpath -m "${NT_BUILD:-$NT_SOURCE/build}")
NT_SANITIZE=${NT_SANITIZE:-}
NT_SCRATCH=$(mktemp -d "${TMPDIR:-/tmp}/nanotrail-test-XXXXXX")
export NT_SOURCE NT_BUILD NT_SANITIZE PATH="$NT_BUILD/bin:$PATH" LC_ALL=C.UTF-8
# A sanitizer's report must not pass for an ordinary failure, which exits with 1.
export ASAN_OPTIONS="exitcode=99:${ASAN_OPTIONS:-}"
export UBSAN_OPTIONS="exitcode=99:print_stacktrace=1:${UBSAN_OPTIONS:-}"
# A test meets only its own recorders.
export NANOTRAIL_CONTROL_DIR="$NT_SCRATCH/.control"
unset SUDO_UID SUDO_GID SUDO_USER NO_COLOR
cd "$NT_SCRATCH"

nt_cleanups=()

nt_finish() {
    local status=$? pid i
    set +e
    trap - ERR
    for pid in $(jobs -pr); do
        kill "$pid" 2>/dev/null
    done
    for ((i = 0; i < 100 && $(jobs -pr | wc -l) > 0; i++)); do
        sleep 0.05
    done
    for pid in $(jobs -p); do
        kill -KILL "$pid" 2>/dev/null
    done
    for ((i = ${#nt_cleanups[@]} - 1; i >= 0; i--)); do
        eval "${nt_cleanups[i]}"
    done
    cd /
    if [[ -n ${NT_KEEP:-} ]]; then
        echo "kept $NT_SCRATCH" >&2
    else
        rm -rf --one-file-system "$NT_SCRATCH"
    fi
    exit "$status"
}
trap nt_finish EXIT
trap 'exit 130' INT TERM
trap 'echo "FAIL: ${BASH_SOURCE[0]}:$LINENO: $BASH_COMMAND" >&2' ERR

# at_exit COMMAND...: runs at exit, last first, after the test's background jobs have been ended.
at_exit() {
    nt_cleanups+=("$(printf '%q ' "$@")")
}

fail() {
    echo "FAIL: ${BASH_SOURCE[-1]}:${BASH_LINENO[-2]}: $*" >&2
    exit 1
}

skip() {
    echo "SKIP: $*"
    exit 77
}

# need PROGRAM...: skips unless all are installed.
need() {
    local program
    for program; do
        command -v "$program" >/dev/null || skip "$program is not installed"
    done
}

need_root() {
    ((EUID == 0)) || skip "needs root"
}

# Skips where this machine does not let anyone record. Any other failure to record is a failure.
need_recorder() {
    need_root
    [[ -r /sys/kernel/btf/vmlinux ]] || skip "the kernel has no BTF"
    local capabilities
    capabilities=0x$(awk '$1 == "CapEff:" { print $2 }' /proc/self/status)
    ((capabilities >> 21 & 1 || (capabilities >> 38 & 3) == 3)) ||
        skip "needs CAP_SYS_ADMIN, or CAP_BPF and CAP_PERFMON"
}

# expect_status N COMMAND...: leaves the command's output in the files `out` and `err`.
expect_status() {
    local expected=$1 status=0
    shift
    "$@" >out 2>err || status=$?
    ((status == expected)) || fail "'$*' exited with $status, not $expected: $(head -c 4000 err)"
}

# expect_equal ACTUAL EXPECTED [WHAT]
expect_equal() {
    [[ $1 == "$2" ]] || fail "${3:-value} is '$1', not '$2'"
}

# expect_between VALUE LOW HIGH [WHAT]: the bounds are included, and may have fractions.
expect_between() {
    awk -v value="$1" -v low="$2" -v high="$3" \
        'BEGIN { exit !(value ~ /^-?[0-9]/ && value + 0 >= low + 0 && value + 0 <= high + 0) }' ||
        fail "${4:-value} is '$1', not between $2 and $3"
}

# expect_match FILE REGEX, and its opposite.
expect_match() {
    grep -Eq -- "$2" "$1" || fail "$1 does not match '$2': $(head -c 4000 "$1")"
}

expect_no_match() {
    [[ -e $1 ]] || fail "$1 does not exist"
    ! grep -Eq -- "$2" "$1" || fail "$1 matches '$2': $(grep -E -m5 -- "$2" "$1")"
}

# expect_json FILE [JQ-OPTION...] CONDITION
expect_json() {
    local file=$1
    shift
    if [[ ! -s $file ]] || ! jq -e "$@" "$file" >/dev/null; then
        fail "$file does not satisfy '${*: -1}': $(head -c 4000 "$file")"
    fi
}

# wait_until COMMAND...: retries every NT_POLL seconds, for up to NT_PATIENCE.
wait_until() {
    local deadline=$((SECONDS + ${NT_PATIENCE:-20}))
    until "$@"; do
        ((SECONDS < deadline)) || fail "timed out waiting for '$*'"
        sleep "${NT_POLL:-0.02}"
    done
}

# Prints a TCP port that nothing on this machine listens on, below the ephemeral range.
free_port() {
    local port
    while port=$((20000 + RANDOM % 12000)); do
        grep -qs ":$(printf %04X "$port") " /proc/net/tcp /proc/net/tcp6 || break
    done
    echo "$port"
}

# listening PORT: for wait_until. It does not connect.
listening() {
    grep -Eqs ":$(printf %04X "$1") [0-9A-F:]+ 0A " /proc/net/tcp /proc/net/tcp6
}
