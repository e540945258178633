#!/bin/bash
# nginx shares a quota of 20 ms in 200 ms with a program that now and then uses it up.
source "$(dirname "$0")/lib.sh"

make_cgroup cpu cpu
if [[ -e $cgroup/cpu.max ]]; then
    echo 20000 200000 >"$cgroup/cpu.max"
else
    echo 200000 >"$cgroup/cpu.cfs_period_us"
    echo 20000 >"$cgroup/cpu.cfs_quota_us"
fi
start_nginx
hog &
echo "$!" >"$cgroup/cgroup.procs"
echo "$server" >"$cgroup/cgroup.procs"
load_http
judge '.kind == "throttled" and .comm == "nginx"'
