#!/bin/bash
# `view` with no browser: who it answers, what it refuses, and the files that it writes.
source "$(dirname "$0")/../lib.sh"
source "$NT_SOURCE/tests/support/viewer.sh"
need curl

"$NT_BUILD/bench/generate" nanotrail.ntr 20000 2 4 >/dev/null

nanotrail view --slowest --svg slow.svg
expect_match slow.svg '>critical path<'
expect_match slow.svg '>CPU 1<'
expect_equal "$(stat -c %a slow.svg)" 600
nanotrail view --cpu 0 --svg - >one.svg
expect_no_match one.svg '>CPU 1<'
expect_status 2 nanotrail view --svg nanotrail.ntr
expect_status 2 nanotrail view --time 1h,2h --svg late.svg
expect_status 2 nanotrail view --svg a.svg --listen 8080
expect_status 1 nanotrail view --request none --svg none.svg
expect_status 1 nanotrail view --svg no/such/folder.svg
[[ ! -e late.svg && ! -e none.svg ]] || fail "a failure left a file"

need_viewer
for address in 0.0.0.0:0 '[::]:0' 127.0.0.1:65536 127.0.0.1:x; do
    expect_status 2 nanotrail view --listen "$address"
    expect_match err 'only on loopback|not an address'
done

nanotrail view >address 2>log &
server=$!
wait_until test -s address
expect_match address '^http://127\.0\.0\.1:[0-9]+/\?token=[0-9a-f]{32}$'
IFS='?' read -r site token <address
port=${site//*:/}
expect_status 1 nanotrail view --listen "${port%/}"
expect_match err 'cannot listen.*in use'

# answers STATUS-PATTERN PATH-AND-QUERY [CURL-OPTION...]
answers() {
    local status
    status=$(curl -s --noproxy '*' -o body -w '%{http_code}' "${@:3}" "$site$2")
    [[ $status =~ ^$1$ ]] || fail "the answer to $2 ${*:3} is $status, not $1"
}
answers 200 "?$token"
expect_match body "default-src 'none'"
expect_no_match body '(src|href)="(https?:)?//'
answers 200 "api/trace?$token" -H 'Host: localhost:9'
expect_json body '.trace.cpus == 2'
for path in '' api/trace 'api/trace?token=' "api/trace?${token%?}" "api/trace?${token%?}g"; do
    answers 403 "$path"
done
for host in other.invalid localhost.other.invalid; do
    answers 403 "api/trace?$token" -H "Host:$host"
done
# From version 1.0, libmicrohttpd refuses a malformed host itself.
refusal=403
! pkg-config --atleast-version=1.0 libmicrohttpd || refusal='40[03]'
for host in 127.0.0.1:80@other.invalid ''; do
    answers "$refusal" "api/trace?$token" -H "Host:$host"
done
answers 405 "api/trace?$token" -d x -D headers
expect_match headers '^Allow: GET, HEAD'
expect_match headers '^X-Content-Type-Options: nosniff'
answers 414 "api/search?$token&text=$(printf '%040000d' 0)"
answers 404 "api/nothing?$token"
answers 404 "api/heat?$token"
answers 404 "api/why?$token&request=none"
for query in tracks?from=x 'tracks?from=9&to=1' 'tracks?to=99999999&shift=0' tracks?shift=64 \
    tracks?names=c tracks?names=c1.99999999 arrows?tids=0 profile?tids=a search?min=-1 \
    profile?from=99999999999999 critical?from=99999999999999; do
    answers 400 "api/$query&$token"
done
answers 200 "api/tracks?$token&names=c0,c0,z7,t4294967295&to=18446744073709551615&shift=62"
expect_json body '[.tracks[].name] | sort == ["c0", "t4294967295", "z7"]'
for query in rows? findings? verdict? why? profile?cpus=1 critical? 'search?text=read&thread=server' \
    'wakeup?tids=1000&time=900000' 'arrows?tids=1000&to=900000' 'sketch?names=a0,o0,c0&to=900000&shift=12' \
    'tracks?names=o0,c0,t1000,s1000,p1000,q8000&from=500000&to=501000'; do
    answers 200 "api/$query&$token"
    expect_json body 'length > 0'
done
kill -TERM "$server"
wait "$server"

# A range that is too large for a file is refused, with one that fits.
"$NT_BUILD/bench/generate" large.ntr 700000 2 4 >/dev/null
expect_status 1 nanotrail view large.ntr --html large.html
[[ ! -e large.html ]] || fail "a refusal left a file"
nanotrail view large.ntr --html large.html --time "$(grep -Eo '[0-9.]+s,[0-9.]+s' err)"
expect_match large.html '<script id="data"'
