#!/bin/bash
# An image from the middle of a trace is compared with the RAM of a second run, stopped there.
source "$(dirname "$0")/../lib.sh"
source "$NT_SOURCE/tests/support/memory-guest.sh"
guest_kernel=nokaslr
guest_prepare </dev/null
guest+=(-icount "shift=0,sleep=off" -rtc "base=2024-01-01,clock=vm" -seed 1)

# real CYCLE: leaves the guest's RAM at that cycle in real.img.
real() {
    nanotrail mem record -o /dev/null --screens 0 --cycles ",$1" --keep-ram real.img -- \
        "${guest[@]}" </dev/null >/dev/null
}

differences() {
    { cmp -l "$1" real.img || (($? == 1)); } | wc -l
}

nanotrail mem record --values stores --snapshots 100M --screens 0 --cycles 50M,200M -- \
    "${guest[@]}" </dev/null >/dev/null
snapshot=$(nanotrail mem image --at 150M --json | jq .snapshot_cycle)
nanotrail mem image --at "$snapshot" -o rebuilt.img --json >image.json
expect_json image.json '.exact and .unseen_bytes == 0'
real "$snapshot"
# The run stops at the instruction's first access, and the image comes after its last.
expect_between "$(differences rebuilt.img)" 0 8 "the count of wrong bytes at a snapshot"

nanotrail mem image --at 150M -o later.img --json >image.json
real 150M
expect_json image.json '.exact | not'
moved=$(differences rebuilt.img)
wrong=$(differences later.img)
echo "since the snapshot $moved bytes changed, of which the image misses $wrong"
expect_between "$moved" 1000000 1e9
expect_between "$wrong" 0 $(($(jq .unseen_bytes image.json) + 8))
