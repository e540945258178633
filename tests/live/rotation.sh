#!/bin/bash
# Pieces read alone, lose nothing between them, and stay within their limit.
source "$(dirname "$0")/../lib.sh"
source "$NT_SOURCE/tests/support/flight.sh"

calls() {
    nanotrail report "$@" --comm "paced$$" --json 2>/dev/null |
        jq '[.rows[] | select(.name == "getppid").count] | add // 0'
}

nanotrail record -q --rotate-time 200ms --ring-dir rings -o timed --profile-every 1h \
    --profile-of "paced$$" -- incident "paced$$" paced 1800 10000
expect_between "$(files 'timed/trace-*.ntr')" 6 12 "the number of pieces"
whole timed/*.ntr
total=$(jq '[.rows[] | select(.name == "getppid").count] | add' timed/profile-*.json)
# The leak checker of a sanitized workload makes two calls of its own.
expect_between "$total" 10000 18002 "calls made"
expect_equal "$(calls timed)" "$total" "calls in the folder"
expect_equal "$(calls timed/*.ntr)" "$total" "calls in the listed pieces"
sum=0
for piece in timed/*.ntr; do
    sum=$((sum + $(calls "$piece")))
done
expect_equal "$sum" "$total" "calls in the pieces, one by one"

start --rotate-size 100M --keep-time 200ms --ring-dir rings -o timed
only_the_open_piece() {
    (($(files "timed/trace-*") == 1))
}
wait_until only_the_open_piece
stop

start --rotate-size 256K --keep 1M --ring-dir rings -o sized
incident paced paced 600000 200000 &
wait_until status_is '.pieces.begun > 5'
stop
whole sized/*.ntr
expect_between "$(cat sized/* | wc -c)" 300000 $((1 << 20)) "the folder's size"
