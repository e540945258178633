#!/bin/bash
# Misuse of `record` is told before any privilege is needed, and creates nothing.
source "$(dirname "$0")/../lib.sh"

# refused REGEX ARGUMENT...
refused() {
    expect_status 2 nanotrail record "${@:2}"
    expect_match err "$1"
}

refused "'sycall' is none of all, syscall, irq" -e sched,sycall
refused "'' is none of" -e sched,
refused 'sched cannot be left out' -e -sched
refused 'give a name' -e tracepoint:
refused 'at most 16' -e "$(printf 'tracepoint:t%d,' {1..17})sched"
refused 'not a list of CPUs' -C 1-0
refused 'not a list of CPUs' -C 0,,1
refused 'not a list of CPUs' -C 99999999999999999999
refused 'no CPU 8191' -C 8191
refused 'from 16K to 1G' --buffer-size 1K
refused 'from 16K to 1G' --buffer-size 2G
refused 'must be above 0' --buffer-size 0
refused 'must be above 0' --duration 0
refused 'applies to a command' --user nobody
[[ ! -e nanotrail.ntr ]] || fail "a refused recording left a file"
