#!/bin/bash
# A seek in a billion entries decodes one segment of each stream that is read.
source "$(dirname "$0")/../lib.sh"
need jq

"$NT_BUILD/workloads/streams" write billion.ntr 1 1000000000 262144
nanotrail info --json billion.ntr >info.json
expect_json info.json '.streams[0].entries == 1000000000 and .streams[1].segments > 1'
expect_equal "$("$NT_BUILD/workloads/streams" seek billion.ntr 1)" "1 2" \
    "segments decoded for one stream and for two"
