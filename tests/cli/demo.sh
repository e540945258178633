#!/bin/bash
# Without the privilege to record, the demo says so, and explains the trace that comes with it.
source "$(dirname "$0")/../lib.sh"

# Whoever runs this, the recorder is refused and there is no sudo.
mkdir -p build/bin
cat >build/bin/nanotrail <<END
#!/bin/sh
[ "\$1" != record ] || { echo "not permitted" >&2 && exit 1; }
exec "$NT_BUILD/bin/nanotrail" "\$@"
END
chmod +x build/bin/nanotrail
ln -s /bin/false build/bin/sudo

NT_BUILD=$PWD/build expect_status 0 "$NT_SOURCE/scripts/demo" result
expect_match out 'Cannot record here: not permitted'
expect_match <(tail -n 1 out) 'The fault: .*redis-server .* for session-cleaner'
expect_match result/slowest.html '</html>'
