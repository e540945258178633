nanotrail-info(1)

# NAME

nanotrail-info - describe a trace: its length, streams, counts and losses

# SYNOPSIS

*nanotrail info* [*--json*] [_FILE_...]

# DESCRIPTION

Prints what _FILE_ (default _nanotrail.ntr_) holds. It reads only the index, so
it is quick on any size of trace, and does not notice damage inside a segment:
*nanotrail-check*(1) does. Several files, or a folder, are read as the pieces of
one recording.

One event is one probe firing. State events, such as the list of threads, count
among a stream's entries but not among the events.

# OPTIONS

*--json*
	Print one object, with *events*, *lost_events*, *start_ns*, *duration_ns*,
	*cpus*, *complete* (false for an unfinished file), *files*, *file_bytes*,
	*checkpoints*, *checkpoint_bytes*, *summary_bytes*, *name_bytes*, *counts*
	by kind of event, *info* with the trace's own keys, and *streams*, each with
	*name*, *type*, *entries*, *lost_entries*, *segments* and *stored_bytes*.

# SEE ALSO

*nanotrail*(1), *nanotrail-check*(1), *nanotrail-dump*(1)
