nanotrail-recover(1)

# NAME

nanotrail-recover - make a sound trace from a damaged or unfinished one

# SYNOPSIS

*nanotrail recover* [*-o* _OUTPUT_] [*--json*] [_FILE_...]

# DESCRIPTION

Writes every intact segment of _FILE_ (default _nanotrail.ntr_) to a finished
trace that passes *nanotrail-check*(1). What is missing becomes gaps, so reports
still show it as unknown. Checkpoints and summaries are made anew. Several pieces
of one recording are joined into one file.

Every verb can read a damaged file as it is. Recovery makes it quick to open, and
ends the warnings.

A file with blocks or events from a later nanotrail is refused, since they would
be dropped.

_FILE_ may also be the ring that a killed flight recorder left, or that recorder's
folder.

# OPTIONS

*-o*, *--output* _OUTPUT_
	The trace to write. Without it _FILE_ is replaced, and the original becomes
	_FILE.old_. A file that is still being written needs this option.

*--json*
	Print one object, with *output*, *events*, *lost_events*, *entries* and
	*lost_entries*. The lost are those known of: a truncated file does not say
	how much followed.

# SEE ALSO

*nanotrail*(1), *nanotrail-check*(1), *nanotrail-record*(1)
