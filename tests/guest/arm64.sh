#!/bin/bash
# The recorder's tests on arm64: cross-compiled, and run on Debian's 6.12 kernel.
# arm64.sh [CASE...] runs less.
source "$(dirname "$0")/../lib.sh"
need aarch64-linux-gnu-gcc qemu-system-aarch64

root=${XDG_CACHE_HOME:-$HOME/.cache}/nanotrail/arm64
mkdir -p "$(dirname "$root")"
"$NT_SOURCE/tests/support/arm64-root" "$root" || skip "Debian's arm64 packages cannot be fetched"

export NT_BUILD=$NT_BUILD/arm64 PKG_CONFIG_SYSROOT_DIR=$root
export PKG_CONFIG_LIBDIR=$root/usr/lib/aarch64-linux-gnu/pkgconfig:$root/usr/share/pkgconfig
cmake -S "$NT_SOURCE" -B "$NT_BUILD" -G Ninja --log-level=ERROR -DCMAKE_SYSTEM_NAME=Linux \
    -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_C_COMPILER=aarch64-linux-gnu-gcc \
    -DCMAKE_SYSROOT="$root" -DCMAKE_FIND_ROOT_PATH_MODE_{LIBRARY,INCLUDE}=ONLY \
    -DCMAKE_FIND_ROOT_PATH_MODE_PROGRAM=NEVER -DNANOTRAIL_WERROR=ON -DNANOTRAIL_VIEWER=OFF >/dev/null
cmake --build "$NT_BUILD" --target nanotrail workload_{crossings,transfers,marked,functions} -- --quiet

"$NT_SOURCE/tests/boot-guest" --arm64 "$root" --cpus 3 --disk 200M --timeout 1500 \
    --module mq-deadline --append preempt=full "$NT_SOURCE/tests/support/guest-recorder.bash" "$@" 2>&1 |
    sed -u '/^Next: /d'
