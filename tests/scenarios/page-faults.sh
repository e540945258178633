#!/bin/bash
# In a server with a thread for each connection, some requests touch 256 MiB of new memory.
source "$(dirname "$0")/lib.sh"

serve "$port" faulty_server "$port" threads faults
load_http "$port" 1 5
# Where the kernel gives faults no duration, their number is given with the user code.
judge '.comm == "handler" and (.kind == "fault" or .kind == "user" and .faults > 10000)'
