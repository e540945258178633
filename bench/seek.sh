#!/bin/bash
# What reading a 10 ms range costs against a full scan, and a reader's memory on 256 CPUs.
source "$(dirname "$0")/lib.sh"
need jq

# Opening counts too: each read is a whole run of the program.
"$NT_BUILD/bench/generate" large.ntr "${NT_EVENTS:-100M}" 2 16
middle=$(($(nanotrail info --json large.ntr 2>/dev/null | jq .duration_ns) / 2))
range() { cpu_seconds nanotrail report --time "${middle}ns,$((middle + 10000000))ns" large.ntr; }
scan() { cpu_seconds nanotrail report large.ntr; }
rounds 3 range scan
ratio "report on 10 ms against all, CPU seconds" range scan

"$NT_BUILD/bench/generate" wide.ntr "${NT_EVENTS:-100M}" 256 1024
figure "reading 256 CPUs" "$(calculate "$(peak_kib "$NT_BUILD/bench/codec" wide.ntr decode) / 1024")" MiB
