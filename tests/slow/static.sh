#!/bin/bash
# The static program on this machine, in the live tests whose tools guest/static.sh cannot offer.
source "$(dirname "$0")/../lib.sh"
need_recorder
need cmake

cmake --build "$NT_BUILD" --target nanotrail_static >build.log 2>&1 || fail "$(<build.log)"
chmod 755 .
mkdir -p build/bin
ln -s "$NT_BUILD"/{workloads,examples,lib,CMakeCache.txt} build
cp "$NT_BUILD/static/bin/nanotrail" build/bin

for name in import-perf noise record-network runtimes symbols top-screen why-build; do
    status=0
    NT_BUILD=$PWD/build bash "$NT_SOURCE/tests/live/$name.sh" >log 2>&1 || status=$?
    grep '^SKIP' log || true
    ((status == 0 || status == 77)) || fail "$name: $(<log)"
    ((status != 0)) || echo "passed: $name"
done
