#!/bin/bash
# What a marker costs its thread, off and on, beside an LTTng-UST event with the same fields.
source "$(dirname "$0")/lib.sh"
need_recorder
need cc lttng lttng-sessiond
pkg-config --exists lttng-ust || skip "liblttng-ust-dev is not installed"

flags=(-O2 -D_GNU_SOURCE -I"$NT_SOURCE"/{bench,include,src} "$NT_SOURCE/bench/markers/loop.c")
cc "${flags[@]}" -o marked -L"$NT_BUILD/lib" -Wl,-rpath,"$NT_BUILD/lib" -lnanotrail-mark
cc "${flags[@]}" -o traced -DWITH_LTTNG -llttng-ust -ldl

# LTTng runs as nobody, with a daemon of its own in this directory: root's would be the machine's.
chmod 755 .
install -d -o 65534 home
export LTTNG_HOME=$PWD/home NANOTRAIL_MARK_DIR=$PWD/marks
as_nobody=(setpriv --reuid 65534 --regid 65534 --clear-groups)
control() { "${as_nobody[@]}" lttng --no-sessiond "$@" >lttng.log 2>&1; }
"${as_nobody[@]}" lttng-sessiond --no-kernel &>sessiond.log &
wait_until control list

bursts=100
ours_off() { ./marked "$kind" 100 1000000 0; }
lttng_off() { "${as_nobody[@]}" ./traced "$kind" 100 1000000 0; }

ours_on() {
    nanotrail record -e marker -- ./marked "$kind" "$bursts" 5000 5000 2>record.log
    nanotrail info --json >info.json 2>info.log
    expect_json info.json ".lost_events == 0 and .events >= $bursts * 5000"
}

lttng_on() {
    control create bench --output home/trace
    control enable-channel -u --subbuf-size 1M --num-subbuf 8 channel
    control enable-event -u -c channel 'bench:*'
    control start
    "${as_nobody[@]}" ./traced "$kind" "$bursts" 5000 5000
    control stop
    expect_no_match lttng.log 'discarded|lost'
    control destroy
    expect_between "$(du -sk home/trace | cut -f1)" 2000 1e9 "the size in KiB of LTTng's trace"
    rm -r home/trace
}

for kind in region counter message; do
    rounds 5 ours_off lttng_off ours_on lttng_on
    figure "$kind, off" "$(median ours_off)" "ns (LTTng-UST $(median lttng_off))"
    ratio "$kind, on, against LTTng-UST (ns)" ours_on lttng_on
done
