#!/bin/bash
# whatif's predictions against speed-ups that are then really made. Needs root and two idle CPUs.
# Both runs are recorded, so that they carry the same overhead; each times itself.
source "$(dirname "$0")/lib.sh"
need_recorder

speedups=$NT_BUILD/workloads/speedups

recorded() {
    nanotrail record -o before.ntr -- "$speedups" "$workload" 0 2>/dev/null
}

predicted() {
    recorded >>baseline.samples
    nanotrail whatif before.ntr --speedup "$target=$percent%" "${options[@]}" --json 2>/dev/null |
        jq .predicted_ns
}

measured() {
    nanotrail record -o after.ntr -- "$speedups" "$workload" "$percent" 2>/dev/null
}

row() {
    awk -v name="$1" -v change="$2" -v baseline="$(median baseline)" \
        -v predicted="$(median predicted)" -v measured="$(median measured)" 'BEGIN {
            printf "%-10s %-20s %9.2f ms %9.2f ms %9.2f ms %+7.1f%%\n", name, change, baseline / 1e6,
                predicted / 1e6, measured / 1e6, 100 * (predicted / measured - 1) }'
    rm baseline.samples
}

printf '%-10s %-20s %12s %12s %12s %8s\n' WORKLOAD SPEED-UP BEFORE PREDICTED MEASURED ERROR
while read -r workload target percent rest; do
    read -ra options <<<"$rest"
    rounds 3 predicted measured
    row "$workload" "$target=$percent%"
done <<'END'
phases region:parse 50
branches comm:long 80
pipeline comm:producer 80
barrier comm:heavy 40
bystander comm:cruncher 50
copying syscall:read 50
syncing syscall:fsync 100
server region:handle 50 --measure latency --comm speedups
END

# Real programs: gzip -1 in place of gzip -6. Its speed-up is what their own CPU times show.
compress() {
    nanotrail record -o "gzip$1.ntr" -- bash -c "start=\$EPOCHREALTIME
        seq 3000000 | gzip -$1 | sha256sum >/dev/null
        echo \$((\${EPOCHREALTIME/./}000 - \${start/./}000))" 2>/dev/null
}

gzip_ns() {
    nanotrail whatif "gzip$1.ntr" --speedup comm:gzip=1% --json 2>/dev/null | jq '.targets[0].time_ns'
}

rm ./*.samples
for ((round = 0; round < ${NT_ROUNDS:-3}; round++)); do
    compress 6 >>baseline.samples
    compress 1 >>measured.samples
    percent=$(calculate "int(100.5 - 100 * $(gzip_ns 1) / $(gzip_ns 6))")
    nanotrail whatif gzip6.ntr --speedup "comm:gzip=$percent%" --json 2>/dev/null |
        jq .predicted_ns >>predicted.samples
done
row gzip "comm:gzip=$percent%"
