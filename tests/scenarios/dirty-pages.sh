#!/bin/bash
# redis-server appends without syncing, to a disk that may have 1 MiB dirty and now and then stalls.
source "$(dirname "$0")/lib.sh"

make_stalling_disk disk 2G
limits=/sys/class/bdi/$device
[[ -e $limits/strict_limit ]] || skip "needs Linux 6.2, to limit one disk's dirty pages"
start_redis --dir disk --appendonly yes --appendfsync no --auto-aof-rewrite-percentage 0
at_exit eval "echo 100 >$limits/max_ratio; echo 0 >$limits/strict_limit"
echo 1 >"$limits/strict_limit"
echo $((1 << 20)) >"$limits/max_bytes"
head -c 2M /dev/zero >value
write_value() { redis -x set large <value; }
load_redis
repeat 0.3 stall_disk write_value
judge '.kind == "throttled" and .comm == "redis-server"'
