#!/bin/bash
# Each verb's CPU time and memory on a generated trace ten times as long as a usual one.
source "$(dirname "$0")/lib.sh"
need /usr/bin/time

usual=${NT_EVENTS:-3000000}
for size in 1 10; do
    mkdir $size
    "$NT_BUILD/bench/generate" $size/nanotrail.ntr $((size * usual)) 4 64 >/dev/null
    nanotrail dump $size/nanotrail.ntr >$size/events.txt
    awk -v count=$((size * usual)) 'BEGIN { for (i = 0; i < count; i += 2)
        printf "I  %x,4\n L %x,8\n", 4194304 + i % 4096 * 4, 16777216 + i * 4168 % 67108864 }' |
        nanotrail import - -o $size/memory.ntr 2>/dev/null
done

# measure SIZE: prints the CPU time, and keeps the memory.
measure() {
    (cd "$1" && rm -rf out* &&
        /usr/bin/time -f %M -o ../.kib bash -c 'TIMEFORMAT="%3U + %3S"; time "$@" &>/dev/null' - \
            nanotrail "${words[@]}" 2>../.time) || fail "nanotrail ${words[*]} failed"
    cat .kib >>"memory$1.samples"
    calculate "$(<.time) + 0.001"
}
short() { measure 1; }
long() { measure 10; }

printf '%-44s %9s %7s %10s %7s\n' VERB TIME RATIO MEMORY RATIO
while read -ra words; do
    rm -f memory*.samples
    rounds 3 short long </dev/null
    printf '%-44s %7.2f s %7.1f %6.0f MiB %7.2f\n' "${words[*]}" "$(median long)" \
        "$(calculate "$(median long) / $(median short)")" "$(calculate "$(median memory10) / 1024")" \
        "$(calculate "$(median memory10) / $(median memory1)")"
done <<'END'
info
check
recover -o out
dump
import events.txt -o out
report
requests
why --tid 1000
why --tail 1%
critical
whatif
hist
diff nanotrail.ntr nanotrail.ntr
view --svg out
export --format perfetto -o out
export --format tables -o out
export --format folded -o out
mem stats memory.ntr
mem cache memory.ntr
END
