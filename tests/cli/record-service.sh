#!/bin/bash
# What record and ctl refuse, before they need any privilege.
source "$(dirname "$0")/../lib.sh"

refused() {
    local pattern=$1
    shift
    expect_status 2 nanotrail "$@"
    expect_match err "$pattern"
}

refused "The form is 'syscall:NAME>10ms'" record --flight 8M -o d --trigger syscall:fsync
refused "no syscall fsink" record --flight 8M -o d --trigger 'syscall:fsink>1ms'
refused "'runqueue>5ms'.*'signal:SEGV'" record --flight 8M -o d --trigger slow
refused "twice" record --flight 8M -o d --trigger oom --trigger oom
refused "add --flight" record --trigger oom
refused "-o DIR" record --flight 8M
refused "at least 1.00 MiB" record --flight 1K -o d
refused "room for a piece" record --rotate-size 2M --keep 1M -o d
refused "above 0" record --budget 0
refused "only tables" record --profile --flight 8M -o d
refused "regular file" record --metrics .
refused "is not one of" ctl explode
refused "for profile" ctl status --pid 1
[[ ! -e d ]] || fail "a refused recording made its folder"

expect_status 1 nanotrail ctl status
expect_match err "no recorder listens"
