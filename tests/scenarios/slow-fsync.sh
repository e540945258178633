#!/bin/bash
# PostgreSQL: the disk that holds its log now and then completes nothing for 100 ms.
source "$(dirname "$0")/lib.sh"

need fsfreeze
make_disk outer 256M
make_disk disk 128M outer/image
start_postgres --waldir "$PWD/disk/wal"

# The disk's image is on the outer filesystem, so freezing that holds up the disk's requests.
stall_disk() {
    fsfreeze --freeze outer
    sleep 0.1
    fsfreeze --unfreeze outer
}
at_exit eval "fsfreeze --unfreeze '$PWD/outer' 2>/dev/null"
repeat 0.3 stall_disk
judge '$first | .kind == "disk" and .comm == "postgres"'
