#!/bin/bash
# Mistakes in -F, -g, --probe and their scope are caught before anything is recorded.
source "$(dirname "$0")/../lib.sh"

# refused STATUS MESSAGE OPTION...
refused() {
    expect_status "$1" nanotrail record "${@:3}"
    expect_match err "$2"
    [[ ! -e nanotrail.ntr ]] || fail "'${*:3}' left a trace"
}

echo text >plain
refused 2 'say which' -F 99
refused 2 'above 0' -F 0 -- true
refused 2 'at most' -F 1M -- true
refused 2 'only one of' -g --pid $$ --cgroup none
refused 1 'no process' -g --pid 2147483000
refused 1 'no cgroup' -g --cgroup no/such/cgroup
refused 2 'BINARY:FUNCTION' --probe main -- true
refused 1 'cannot open ./absent' --probe ./absent:main -- true
refused 1 'not an ELF' --probe ./plain:main -- true
refused 1 'no function absent' --probe libc:absent -- true
