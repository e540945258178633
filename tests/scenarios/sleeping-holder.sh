#!/bin/bash
# A pool of workers needs a lock, whose holder now and then sleeps for 100 ms.
source "$(dirname "$0")/lib.sh"

serve "$port" faulty_server "$port" pool lock
load_http
judge '.kind == "timer" and .comm == "flusher"'
