#!/bin/bash
# PostgreSQL: the disk that holds its log now and then completes nothing for 100 ms.
source "$(dirname "$0")/lib.sh"

make_stalling_disk disk 128M
start_postgres --waldir "$PWD/disk/wal"
repeat 0.3 stall_disk
judge '.kind == "disk" and .comm == "postgres"'
