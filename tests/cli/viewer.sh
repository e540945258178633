#!/bin/bash
# The timeline in Chromium.
source "$(dirname "$0")/../lib.sh"
source "$NT_SOURCE/tests/support/viewer.sh"
[[ -z $NT_SANITIZE || -n ${NT_BROWSER:-} ]] ||
    skip "the plain build runs this, and cli/view covers the server; NT_BROWSER=1 runs it here"
need_browser

node --test-reporter=spec "$NT_SOURCE/viewer/tests/viewer.test.js"
