#!/bin/bash
# On a real static program, first-level data misses come within 2% of cachegrind's.
source "$(dirname "$0")/../lib.sh"
need valgrind busybox
seq 1 3000 | rev >input

valgrind -q --tool=lackey --trace-mem=yes --log-file=trace busybox gzip -c input >/dev/null
nanotrail import trace
nanotrail export --format lackey -o - | cmp - <(grep -v '^==' trace)
for shape in 32768,8,64 8192,2,32; do
    valgrind --tool=cachegrind --cache-sim=yes --D1=$shape --cachegrind-out-file=/dev/null \
        --log-file=log busybox gzip -c input >/dev/null
    theirs=$(awk '$2 == "D1" && $3 == "misses:" { gsub(",", "", $4); print $4 }' log)
    ours=$(nanotrail mem cache --cache $shape --json | jq '.levels[0].misses')
    echo "$shape: $ours misses; cachegrind has $theirs"
    expect_between "$ours" $((theirs * 98 / 100)) $((theirs * 102 / 100)) "the count of misses"
done
