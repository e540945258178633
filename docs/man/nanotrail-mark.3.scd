nanotrail-mark(3)

# NAME

nanotrail-mark - add regions, requests, counters and messages to traces

# SYNOPSIS

*#include <nanotrail/mark.h>*

*void nt_region_begin(const char \**_name_*);*++
*void nt_region_end(void);*++
*void nt_request_begin(const char \**_name_*, uint64_t* _id_*);*++
*void nt_request_pause(uint64_t* _id_*);*++
*void nt_request_resume(uint64_t* _id_*);*++
*void nt_request_end(uint64_t* _id_*);*++
*void nt_counter(const char \**_name_*, int64_t* _value_*);*++
*void nt_mark(const char \**_format_*, ...);*++
*void nt_snapshot(const char \**_reason_*);*++
*int nt_mark_enabled(void);*

Build with *pkg-config --cflags --libs nanotrail-mark*.

# DESCRIPTION

With no recorder running, a marker tests one variable. Within a second of the
start of *nanotrail-record*(1), markers write to memory that the recorder reads.
None waits for a recorder, fails or changes _errno_. Markers that are lost are
counted in the trace.

A region is a stretch of one thread, and regions nest. A request may move
between threads: one pauses it and another resumes it, while its clock keeps
running. Its _id_ differs from that of every other open request of the process.
Give the name of either to *--region* of *nanotrail-requests*(1) and
*nanotrail-why*(1).

*nt_mark* records a message in the notation of *printf*(3), which is formatted
only when the trace is read. It is a macro, and may not evaluate its arguments.

*nt_snapshot* fires flight recorders that run with *--trigger app*.

*nt_mark_enabled* is nonzero if a marker might be recorded.

The first marker of a process starts a thread that looks for recorders. Neither
it nor the first of each thread may come from a signal handler. A forked child
starts afresh at its first marker.

# ENVIRONMENT

*NANOTRAIL_MARK*
	With the value *off*, no thread is started and markers stay off.

*NANOTRAIL_MARK_BUFFER*
	The size of each thread's ring, from 16K to 64M. The default is 1M.

*NANOTRAIL_MARK_DIR*
	Where recorders listen, in place of _/run/nanotrail-mark_. A container needs
	that directory mounted into it.

# SEE ALSO

*nanotrail*(1), *nanotrail-record*(1), *nanotrail-why*(1)
