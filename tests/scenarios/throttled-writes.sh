#!/bin/bash
# redis-server syncs each write, in a cgroup limited to 8 MiB/s; one client writes 2 MiB values.
source "$(dirname "$0")/lib.sh"

make_disk disk 1G
make_cgroup blkio io
start_redis --dir disk --appendonly yes --appendfsync always --auto-aof-rewrite-percentage 0
echo "$server" >"$cgroup/cgroup.procs"
if [[ -e $cgroup/io.max ]]; then
    echo "$device wbps=$((8 << 20))" >"$cgroup/io.max"
else
    echo "$device $((8 << 20))" >"$cgroup/blkio.throttle.write_bps_device"
fi
head -c 2M /dev/zero >value
write_value() { redis -x set large <value; }
load_redis
repeat 0.3 write_value
judge '.kind == "throttled" and .comm == "redis-server"'
