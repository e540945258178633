#!/bin/bash
# `diff` on written traces: its distances, its ranking, and what it takes for no change.
source "$(dirname "$0")/../lib.sh"

# calls FILE NAME:COUNT:NS...: one thread makes these calls, one after another.
calls() {
    awk 'BEGIN {
        print "0 - thread tid=1 name=app\n0 0 running tid=1"
        for (i = 1; i < ARGC; i++) {
            split(ARGV[i], part, ":")
            for (n = 0; n < part[2]; n++)
                printf "%d 0 syscall_enter name=%s\n%d 0 syscall_exit name=%s\n",
                    ++time, part[1], time += part[3], part[1]
        }
    }' "${@:2}" | nanotrail import - -o "$1" 2>/dev/null
}

# expect_changes AFTER EXPECTED [OPTION...]
expect_changes() {
    expect_status 0 nanotrail diff before.ntr "$1" --json "${@:3}"
    expect_equal "$(jq -r '[.rows[] | "\(.name) \(.verdict) \(.distance)"] | join(", ")' out)" "$2" \
        "the changes in $1"
}

calls before.ntr read:400:8100 write:400:8100 open:400:8100 getpid:10:100 sync:1:500000

calls after.ntr read:400:64800 write:200:8100 write:200:129600 open:800:8100 getpid:10:3000 sync:1:5000000
expect_changes after.ntr 'read slower 3, write slower 2'
expect_changes after.ntr 'read slower 3' --threshold 2.5
expect_changes after.ntr 'read slower 3, write slower 2, open same 0, sync too_few 4' --all
expect_status 1 nanotrail diff before.ntr after.ntr --exit-code
expect_match out '^2 of the 4 operations'
expect_match out '^syscall +read +slower +3\.0+ +400 +8\.10 us +400 +64\.8 us +\+22\.7 ms'
expect_match err 'nanotrail why after.ntr --tid 1 --time'
expect_status 0 nanotrail diff after.ntr before.ntr --exit-code --csv
expect_match out '^syscall,read,faster,3,'

# 3% slower crosses a bucket's edge, and is no change.
calls drift.ntr read:400:8300 write:400:8300 open:400:8300
expect_changes drift.ntr ''
expect_status 0 nanotrail diff before.ntr drift.ntr --exit-code
expect_match out '^No change'

calls tail.ntr read:384:8100 read:16:1036800 write:400:8100 close:400:8100
expect_status 0 nanotrail diff before.ntr tail.ntr --json
expect_json out '[.rows[] | .name, .verdict] == ["read", "slower", "close", "new", "open", "gone"]'

calls both.ntr read:1000:999 read:1000:7999
expect_status 0 nanotrail diff both.ntr --before 0,1ms --after 1001us, --json
expect_json out '.changed == 1 and .rows[0].distance == 3'
expect_status 0 nanotrail diff - --before 0,1ms --after 1001us, --json <both.ntr
expect_json out '.changed == 1'

expect_status 2 nanotrail diff before.ntr
expect_status 2 nanotrail diff before.ntr after.ntr --threshold none
expect_status 1 nanotrail diff before.ntr missing.ntr
