nanotrail-ctl(1)

# NAME

nanotrail-ctl - ask or control a running recorder

# SYNOPSIS

*nanotrail ctl* [_OPTIONS_] *status*|*snapshot*|*pause*|*resume*|*profile*|*stop*

# DESCRIPTION

Every *nanotrail record* listens on a socket. Without *--control*, *ctl* talks to
the recorder that runs with *--flight*, rotation or *--profile*, or else to the
only one there is.

Root and the recorder's own user may do everything. Any other user gets a
shorter status and the profiles of their own running processes.

# COMMANDS

*status*
	Events, losses, estimated overhead, the probes that are attached, the ring,
	snapshots, the latest problem, and for each trigger how often it fired and
	whether it is blind.

*snapshot*
	Writes the flight ring to the recorder's folder, and prints the file's path
	once it is whole. The recorder's *--before* and *--after* apply if it was
	given them; its rate limit does not.

*pause*, *resume*
	Detach every probe, and attach them again. The trace marks the interval.

*profile*
	Counts and times for each process since the recorder started. A plain recording
	counts from a second before its first answer. For several processes, text
	shows only the busiest rows.

*stop*
	Ends the recording, and returns once its files are whole.

# OPTIONS

*--control* _SOCKET_
	The recorder's socket.

*-p*, *--pid* _PID_, *--comm* _NAME_
	For *profile*: only these processes.

*--recent*
	For *profile --pid*: its latest 256 calls, interrupts, waits and regions.

*--reason* _TEXT_
	For *snapshot*: a note to keep in the file, of at most 111 bytes.

*--timeout* _TIME_
	How long to wait for an answer. The default is 5s, and 5m once a recorder
	that answers has begun a snapshot or a stop.

*--json*, *--csv*
	Output for programs. *--csv* is for *profile*.

# ENVIRONMENT

*NANOTRAIL_CONTROL_DIR*
	The folder of sockets, in place of _/run/nanotrail_.

# EXIT STATUS

0 on success. 1 if there is no recorder, it does not answer or it refuses. 2 on
misuse.

# EXAMPLES

```
nanotrail report "$(sudo nanotrail ctl snapshot --reason 'deploy felt slow')"
nanotrail ctl profile --pid "$(pidof -s redis-server)"
sudo nanotrail ctl status --json | jq '.triggers[] | select(.blind)'
```

# SEE ALSO

*nanotrail*(1), *nanotrail-record*(1), *nanotrail-recover*(1), and
_production.md_ in nanotrail's documentation.
