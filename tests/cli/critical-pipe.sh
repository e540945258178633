#!/bin/bash
# `critical -` prints a Barrelfish dump's windows before the next dump has been written.
source "$(dirname "$0")/../lib.sh"

# dump START: `ping` works for 4 us and sends to `pong`, which was blocked and then works for 5 us.
dump() {
    cat <<END
# Start $1 Duration 10000 Stop $(($1 + 10000))
# DCB 0 ffffff8000001000 ping
# DCB 1 ffffff8000002000 pong
# Core 0 LOG DUMP ==================================================
0 0 ffffcccc00001000
0 4000 ea00010000000001
0 4000 bbbb
# Core 1 LOG DUMP ==================================================
1 0 ffffcccc00002000
1 0 bbbb
1 5000 aaaa
1 5000 eb00010000000001
1 10000 bbbb
END
}

has_lines() {
    (($(grep -c "$1" windows.txt || true) == $2))
}

mkfifo dumps
nanotrail critical - --json <dumps >windows.txt &
reader=$!
exec 3>dumps
dump 1000000 >&3
wait_until has_lines start_ns 1
dump 60000000000 >&3
wait_until has_lines start_ns 2
exec 3>&-
wait "$reader"

expect_json windows.txt '.windows | length == 2 and .[1].start_ns > 5e10 and all(
    [.straggler[], .communication[] | .name, (.cp * 100 | round)] ==
    ["pong", 50, "ping", 40, "ping -> pong", 10])'
