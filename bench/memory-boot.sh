#!/bin/bash
# What tracing adds to a boot of Linux: beside a plugin that fills the same entries and throws them
# away, and beside QEMU with no plugin. It needs two idle cores.
source "$(dirname "$0")/lib.sh"
source "$NT_SOURCE/tests/support/memory-guest.sh"
guest_kernel="quiet $guest_shortcuts"
guest_prepare </dev/null
guest+=(-icount "shift=0,sleep=off")

traced() { seconds nanotrail mem record -- "${guest[@]}" </dev/null; }
discarded() { seconds nanotrail mem record --discard -- "${guest[@]}" </dev/null; }
plain() { seconds "${guest[@]}" -accel tcg,thread=single -serial stdio </dev/null; }

rounds 3 traced discarded plain
nanotrail check >/dev/null 2>err || fail "$(<err)"
ratio "boot time, against discarding the entries" traced discarded
ratio "boot time, against plain QEMU" traced plain
