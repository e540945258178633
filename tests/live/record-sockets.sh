#!/bin/bash
# Every call that writes to or reads from a socket is recorded, with its arrival, and ends are paired.
source "$(dirname "$0")/../lib.sh"
source "$NT_SOURCE/tests/support/recording.bash"
need_recorder

# shellcheck disable=SC2016
expect_status 0 nanotrail record -- bash -c '
    for job in tcp4 tcp6 unix "tcp4 0" "tcp4 8 defer"; do
        "$NT_BUILD/workloads/transfers" $job >port &
        wait $!
        echo "${job%% *} $! $? $(<port)"
    done'
own_events >own-events
nanotrail dump | grep ' socket' >all-events

while read -r protocol pid status port; do
    if ((status == 77)); then
        echo "SKIP: $protocol, which this machine lacks"
        continue
    fi
    if [[ $protocol == unix ]] && nanotrail info | grep 'Unix.* are not seen' >/dev/null; then
        echo "SKIP: unix, which this kernel cannot show"
        continue
    fi
    expect_equal "$status" 0 "the status of $protocol"
    grep "^$pid socket" own-events >events
    # A busy kernel hands TCP's arrivals to another thread, so follow the connection instead.
    if [[ $protocol != unix ]]; then
        awk -v port="port=$port" '
            $3 == "socket" && ($5 == port || $6 == port || $6 == "peer_" port || $7 == "peer_" port) {
                followed[$4] = 1
            }
            followed[$4]
            $3 == "socket_close" { followed[$4] = 0 }' all-events >events
    fi
    # The text form leaves out what is 0, as TCP over IPv4 and a Unix socket's port are.
    case $protocol in
    tcp4) description="port=$port peer_port=[0-9]+" ;;
    tcp6) description="protocol=tcp6 port=$port peer_port=[0-9]+" ;;
    unix) description="protocol=unix" ;;
    esac
    read -r server client < <(sed -En \
        "s/.* socket socket=([0-9]+) $description accepted=1 local=1 peer=([0-9]+)$/\1 \2/p" events) ||
        fail "no accepted $protocol socket in: $(<events)"
    expect_match events "socket socket=$client .*local=1 peer=$server$"
    expect_no_match events "socket socket=$client .*accepted"
    expect_lines events "socket_arrive socket=$server$" 6
    for kind in "write socket=$client" "read socket=$server"; do
        expect_equal "$(sed -n "s/.* socket_$kind bytes=//p" events | xargs)" \
            "101 102 103 104 105 106" "$protocol: $kind"
    done
done <out
