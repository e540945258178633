#!/bin/bash
# The demo records a real server, and ends by naming its fault.
source "$(dirname "$0")/../lib.sh"
need_recorder
need redis-server redis-benchmark

expect_status 0 "$NT_SOURCE/scripts/demo" result
expect_no_match out 'Cannot record'
expect_match <(tail -n 1 out) 'The fault: .*redis-server .* for session-cleaner'
expect_match out 'dictNext|keysCommand|stringmatchlen'
expect_match result/slowest.html '</html>'
