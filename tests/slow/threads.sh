#!/bin/bash
# The store, the server and the markers under ThreadSanitizer, in a build of their own. It does
# not model fences, which the markers use between processes.
source "$(dirname "$0")/../lib.sh"

build=$NT_BUILD/threads
cmake -S "$NT_SOURCE" -B "$build" -G Ninja --log-level=ERROR -DNANOTRAIL_SANITIZE=thread \
    -DNANOTRAIL_VIEWER=OFF -DCMAKE_C_FLAGS=-Wno-tsan >/dev/null
cmake --build "$build" -- --quiet
# GCC 12's runtime cannot cope with all the addresses that newer kernels choose.
TSAN_OPTIONS="halt_on_error=1 die_after_fork=0" setarch -R ctest --test-dir "$build" \
    --output-on-failure --no-tests=error \
    -R '^(unit/(store/|server/|record/(markers|flight|control))|cli/(serve|store)$)'
