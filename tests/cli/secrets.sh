#!/bin/bash
# Plants secrets and foreign names in a trace, decodes every kind of output, and finds none.
source "$(dirname "$0")/../lib.sh"
source "$NT_SOURCE/tests/support/viewer.sh"
need node

# `server` (100) waits for a CPU that `FOREIGNhog` holds, and for `FOREIGNdb`. Its child 150 becomes
# another program. Every foreign id starts with 7777, and all that is foreign says so.
cat >trace.txt <<'END'
info command "FOREIGNlauncher postgres://u:SECRET@db plan.c"
info command_pid 777701
info recorder_pid 777709
info trigger syscall:FOREIGNtrigger
info trigger_tid 777702
0 - thread tid=100 pid=100 name=server
0 - command pid=100 line="/opt/SECRET/server -H Authorization: SECRET --key=SECRET.c feed.c"
0 - thread_state tid=100 state=sleeping
0 - thread tid=777701 pid=777701 name=FOREIGNlauncher
0 - command pid=777701 line="FOREIGNlauncher postgres://u:SECRET@db FOREIGN.c"
0 - thread tid=777702 pid=777702 name=FOREIGNhog
0 - thread_info tid=777702 uid=777705 parent=777701 cgroup=/FOREIGNgroup container=FOREIGNbox
0 - thread tid=777704 pid=777703 name=FOREIGNdb
0 - thread_state tid=777704 state=sleeping
0 - in_syscall name=FOREIGNasleep tid=777704
0 - socket socket=1 protocol=tcp4 port=8000 peer_port=5555 accepted=1 local=1 peer=2
0 - socket socket=2 protocol=tcp4 port=5555 peer_port=8000 local=1 peer=1
0 0 running tid=777702
0 1 running tid=777701
1us - region_begin tid=777702 name=FOREIGNregion
2us - mark tid=777702 format=FOREIGNmark
3us - counter tid=777702 name=FOREIGNcounter value=1
4us - request_begin tid=777702 name=FOREIGNrequest request=1
10us 1 syscall_enter name=FOREIGNsend
11us 1 socket_write socket=2 bytes=9
12us 1 socket_arrive socket=1
13us 1 wakeup tid=100
14us 1 syscall_exit name=FOREIGNsend result=777706
15us 1 switch prev=777701 state=sleeping next=0
20us 0 syscall_enter name=FOREIGNcall arg=777707
30us 0 sample stack="FOREIGNfunction;main" period_ns=1000
31us 0 tracepoint name=FOREIGNpoint
300us 0 syscall_exit name=FOREIGNcall
301us - request_end tid=777702 request=1
310us 0 switch prev=777702 state=runnable next=100
311us 0 socket_read socket=1 bytes=9
312us - region_begin tid=100 name=handle
313us 0 syscall_enter name=mmap2
314us 0 syscall_exit name=mmap2 result=777708
315us 0 syscall_enter name=futex
316us 0 wakeup tid=777704
317us 0 switch prev=100 state=sleeping next=777704
320us 0 syscall_enter name=FOREIGNsync
321us 0 block_issue request=1 device=vda operation=write
322us 0 file path=/FOREIGNfile
322us 0 stack stack="FOREIGNsave;main"
323us 0 switch prev=777704 state=io next=0
600us 0 irq_enter name=virtio0
601us 0 block_complete request=1
602us 0 wakeup tid=777704
603us 0 irq_exit name=virtio0
604us 0 switch prev=0 next=777704
604us 0 wait_stack stack="FOREIGNwaiter;main"
605us 0 syscall_exit name=FOREIGNsync
606us 0 signal_send tid=777702 signal=10
610us 0 waker_stack stack="FOREIGNwaker;main"
610us 0 wakeup tid=100
611us 0 switch prev=777704 state=sleeping next=100
612us 0 syscall_exit name=futex
613us 0 sample stack="answer;main" period_ns=1000
614us - region_end tid=100
615us 0 socket_write socket=1 bytes=5
620us 0 fork tid=150 pid=150
630us 0 switch prev=100 state=sleeping next=150
640us 0 rename tid=150 name=FOREIGNchild
641us 0 exec tid=150
642us 0 command pid=150 line="FOREIGNchild FOREIGN.c"
650us 0 syscall_enter name=FOREIGNlater
660us 0 syscall_exit name=FOREIGNlater
700us 0 switch prev=150 state=sleeping next=0
END
expect_status 0 nanotrail import trace.txt -o nanotrail.ntr

# Prints all that the files hold: their bytes, what is compressed in them, and ids stored in binary.
decode() {
    node "$NT_SOURCE/viewer/tests/decode.js" "$1" {777701..777709}
}

# write_all FOLDER OPTION...
write_all() {
    mkdir "$1"
    local outputs=("view --svg $1/svg" "view --slowest --svg $1/slowest.svg") format output
    if has_viewer; then
        outputs+=("view --html $1/html" "view --slowest --html $1/slowest.html")
    fi
    for format in perfetto ctf otf2 tau tau-trace snailtrail pprof folded; do
        outputs+=("export -f $format -o $1/$format")
    done
    outputs+=("export -f tables --tables all --host h --date 2020-01-01 -o $1/tables"
        "export -f perfetto --slowest -o $1/slowest.pftrace"
        "export -f pprof --profile off-cpu -o $1/off-cpu"
        "export -f folded --profile critical --slowest -o $1/critical")
    for output in "${outputs[@]}"; do
        # shellcheck disable=SC2086 # it is a list of words
        if ! nanotrail $output "${@:2}" 2>err; then
            expect_match err 'was built without'
            continue
        fi
        expect_match err "It may hold this text: .*; of functions; .*command lines.*; markers' strings"
    done
    decode "$1" >"$1.txt"
}

write_all whole
expect_no_match whole.txt 'SECRET|777708'
for planted in FOREIGN{hog,db,call,region,mark,function,save} 777702 'server feed\.c'; do
    expect_match whole.txt "$planted"
done

for filter in --pid=100 --tid=100 --comm=server; do
    write_all "only$filter" "$filter"
    expect_no_match "only$filter.txt" 'SECRET|FOREIGN|7777[0-9][0-9]'
    expect_no_match "only$filter.txt" 'another process.\((hidden|sending|connections)\)'
    expect_match "only$filter.txt" 'server feed\.c'
    expect_match "only$filter/slowest.svg" 'another process held the CPU'
    expect_match "only$filter/slowest.svg" 'another process waited for disk vda'
done

if has_viewer; then
    mkdir asked
    expect_status 0 nanotrail view --pid 100 --command-lines --html asked/html
    expect_match err 'whole command lines, with any secrets'
    decode asked >asked.txt
    expect_match asked.txt 'Authorization: SECRET'
    expect_no_match asked.txt FOREIGN
fi

# The last news of any thread is a new name, and a barrier's group is another process's id.
nanotrail import - -o renamed.ntr 2>/dev/null <<'END'
0 - thread tid=777701 pid=777701 name=FOREIGNlauncher
0 - thread tid=5 pid=5 name=mine
0 0 running tid=5
1ms - barrier_arrive tid=5 name=meeting group=777701
2ms 0 rename tid=5 name=FOREIGNname
4ms 0 switch prev=5 state=sleeping next=0
END
mkdir renamed
for format in perfetto ctf otf2 tau; do
    nanotrail export renamed.ntr --comm mine -f $format -o renamed/$format 2>err ||
        expect_match err 'was built without'
done
decode renamed >renamed.txt
expect_match renamed.txt meeting
expect_no_match renamed.txt 'FOREIGN|7777[0-9][0-9]'

for filter in --pid=99 --comm=nobody --cpu=9; do
    expect_status 1 nanotrail view "$filter" --svg none.svg
    expect_match err 'no thread matches|no CPU'
    expect_status 1 nanotrail export -f folded "$filter" -o none.folded
done
[[ ! -e none.svg && ! -e none.folded ]] || fail "a filter that matches nothing left a file"
