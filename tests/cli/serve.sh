#!/bin/bash
# Many clients at once, and what survives the death of a client or of the server.
source "$(dirname "$0")/../lib.sh"
need jq
export NANOTRAIL_SOCKET=$PWD/socket NANOTRAIL_TOKEN=
streams=$NT_BUILD/workloads/streams
forever=1000000000000

start_server() {
    rm -f log
    nanotrail serve --dir stores --listen "$NANOTRAIL_SOCKET" --listen 127.0.0.1:0 \
        --token-file token 2>log &
    server=$!
    wait_until grep -qs '^Next' log
    tcp=$(grep -o 'ntr://127[0-9.:]*/' log)
}

has_lines() {
    [[ -e $1 ]] && (($(wc -l <"$1") >= $2))
}

expect_status 2 nanotrail serve
expect_status 2 nanotrail serve --dir stores --listen 127.0.0.1:0
expect_match err 'TCP needs a token'
expect_status 1 nanotrail info ntr:early
expect_match err 'no server listens'

NANOTRAIL_TOKEN=open-sesame
echo "$NANOTRAIL_TOKEN" >token
start_server
expect_equal "$(stat -c %a socket)" 600 "the socket's mode"
expect_status 1 nanotrail serve --dir stores
expect_match err 'in use'

# 64 clients, half of them by TCP, all connected before any can finish.
kill -STOP "$server"
clients=()
for i in {1..64}; do
    if ((i % 2)); then prefix=ntr:; else prefix=$tcp; fi
    "$streams" write "${prefix}many$i" "$i" 30000 4096 &
    clients+=($!)
done
kill -CONT "$server"
for pid in "${clients[@]}"; do
    wait "$pid"
done
for i in {1..64}; do
    if ((i % 4 < 2)); then prefix=ntr:; else prefix=$tcp; fi
    expect_equal "$("$streams" verify "${prefix}many$i" "$i")" 30000 "entries of client $i"
done
expect_status 0 nanotrail check "${tcp}many7"
NANOTRAIL_TOKEN=wrong expect_status 1 nanotrail info "${tcp}many7"
expect_match err 'token is wrong'

# A killed client loses nothing acknowledged, and its neighbours go on.
"$streams" write ntr:victim 1 $forever 4096 20000 >victim &
victim=$!
"$streams" write ntr:local 2 $forever 4096 20000 >local.acks 2>local.err &
survivors=($!)
"$streams" write "${tcp}remote" 3 $forever 4096 20000 >remote.acks 2>remote.err &
survivors+=($!)
wait_until has_lines victim 2
kill -KILL "$victim"
wait "$victim" 2>/dev/null || true
wait_until grep -q 'victim: left unfinished' log
expect_between "$("$streams" verify ntr:victim 1)" "$(tail -n 1 victim)" $forever "entries"
wait_until has_lines local.acks $(($(wc -l <local.acks) + 2))
wait_until has_lines remote.acks 2
expect_status 1 nanotrail recover stores/local.ntr
expect_match err 'still being written'

# So does a killed server, and its clients are told.
kill -KILL "$server"
wait "$server" 2>/dev/null || true
for pid in "${survivors[@]}"; do
    ! wait "$pid" || fail "a client did not notice that its server was killed"
done
expect_match local.err 'server has gone'
expect_match remote.err 'server has gone'
start_server
expect_between "$("$streams" verify ntr:local 2)" "$(tail -n 1 local.acks)" $forever "entries"
expect_between "$("$streams" verify ntr:remote 3)" "$(tail -n 1 remote.acks)" $forever "entries"
expect_status 0 nanotrail check ntr:many64
expect_status 1 nanotrail check ntr:local
expect_status 0 nanotrail recover stores/local.ntr
expect_status 0 nanotrail check ntr:local

# Events go to a server as they do to a file.
expect_status 0 nanotrail import "$NT_SOURCE/tests/golden/events.txt" -o ntr:events
nanotrail dump "${tcp}events" 2>/dev/null | cmp - "$NT_SOURCE/tests/golden/events.txt"

kill -TERM "$server"
wait "$server"
[[ ! -e socket ]] || fail "the server left its socket behind"
