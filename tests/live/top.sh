#!/bin/bash
# `top`, limited to a pipeline's last stage, follows the bottleneck from stage to stage: by itself,
# and joined to a recorder. A process beside the pipeline burns more CPU than a stage on the disk.
# shellcheck disable=SC2016 # The variables in single quotes are those of jq.
source "$(dirname "$0")/../lib.sh"
source "$NT_SOURCE/tests/support/recording.bash"
need_recorder

window_ms=300
steps=(1cpu 2disk 3cpu 1disk 2cpu)
if [[ $(stat -f -c %T .) == tmpfs ]]; then
    echo "SKIP: the steps on the disk, since TMPDIR is in memory"
    steps=(1cpu 3cpu 2cpu)
fi

reaches() {
    jq -se --argjson time "$1" 'last.wall_start_ns > $time' windows.json >/dev/null 2>&1
}

# follow TOP-OPTION...: checks the second whole window after each move, at the latest.
follow() {
    rm -f windows.json
    nanotrail top --json --window "${window_ms}ms" --comm third "$@" >windows.json 2>top.log &
    local top=$!
    wait_until test -s windows.json
    "$NT_BUILD/workloads/stages" $((window_ms * 4)) "${steps[@]}" >steps.txt
    wait_until reaches "$(tail -n 1 steps.txt | cut -d' ' -f1)"
    kill -INT "$top"
    wait "$top" || fail "top exited with $?: $(<top.log)"
    expect_json windows.json -s 'all(.idle or (([.activity[].cp] | add) - 1 | fabs) < 1e-9)'

    local time_ns stage how
    while read -r time_ns stage how && [[ $stage != end ]]; do
        jq -s --argjson moved "$time_ns" \
            '[.[] | select(.wall_start_ns + .end_ns - .start_ns > $moved)][1]' windows.json >second.json
        jq -r --arg step "$stage on the $how" \
            '.straggler[0] | "\($step): \(.name), CP \(.cp), CPU \(.cpu_share), \(.doing)"' second.json
        expect_json second.json --arg stage "$stage" '.straggler[0].name == $stage'
        [[ $how != disk ]] || expect_json second.json '.straggler[0] as $top |
            any(.straggler[]; .name == "burner" and .cpu_share > $top.cpu_share) and
            any(.activity[]; .name == "disk" and .cp > 0)'
    done <steps.txt
}

follow --standalone

steps=(2cpu 1cpu)
nanotrail record --flight 16M --control "$PWD/control" -o snapshots 2>recorder.log &
recorder=$!
wait_until grep -qs Listening recorder.log
follow --control control

# The recorder's end ends top too.
nanotrail top --control control --window 20ms >plain.txt 2>top.log &
top=$!
wait_until grep -q '%' plain.txt
stop_recorder
wait "$top"
expect_match plain.txt '^ +START +STRAGGLER'
expect_match top.log 'recorder has stopped'
