#!/bin/bash
# Five seconds of getppid on every CPU: nothing is lost, and timer interrupts match the kernel's count.
source "$(dirname "$0")/../lib.sh"
source "$NT_SOURCE/tests/support/recording.bash"
need_recorder
[[ -z $NT_SANITIZE ]] || skip "a sanitized recorder cannot keep up"

# The command reads the kernel's count, so that both of its readings lie inside the recording.
# shellcheck disable=SC2016
expect_status 0 nanotrail record -- bash -c '
    timer_interrupts() {
        awk "/LOC:|arch_timer/ { for (i = 2; \$i ~ /^[0-9]+$/; i++) sum += \$i } END { print sum }" \
            /proc/interrupts
    }
    before=$(timer_interrupts)
    "$crossings" storm 5000 >calls &
    wait
    echo "$! $(<calls) $(($(timer_interrupts) - before))"'
read -r pid calls interrupts <out
recorded=$(nanotrail report --json |
    jq '[.rows[] | select(.kind == "irq" and (.name | test("^(local|arch)_timer$"))).count] | add')
echo "$calls calls, $(lost_events) events lost; $recorded timer interrupts, the kernel has $interrupts"
expect_equal "$(lost_events)" 0 "lost events"
expect_equal "$(syscall_count getppid --pid "$pid")" "$calls" "getppid calls"
# An emulated guest takes long to start and end the command, and ticks meanwhile.
allowed=$((interrupts / 100))
[[ -z ${NT_GUEST:-} ]] || allowed=$((interrupts / 10))
expect_between "$recorded" "$interrupts" $((interrupts + allowed)) "timer interrupts"
