/* Critical participation of events that arrive in batches, from an importer or a recorder. */
#ifndef NT_ANALYSIS_CRITICAL_STREAM_H
#define NT_ANALYSIS_CRITICAL_STREAM_H

#include "analysis/critical/critical.h"

/* Set the first three members; the rest start as zeroes. */
struct nt_critical_stream {
    struct nt_model *model; /* borrowed */
    const struct nt_filter *filter;
    struct nt_critical_options options;
    struct nt_critical *critical; /* from the first event on */
    uint64_t next_ns;             /* the end of the present window */
    uint64_t flushed_ns;          /* not 0 while the next window has not started */
};

/* Windows count from the first event. Only those that need no more looking ahead are delivered. */
bool nt_critical_stream_feed(struct nt_critical_stream *stream, const struct nt_event *events,
                             size_t count, struct nt_error *error);

/* No event before `time_ns` is to come: delivers the windows that ended `lag_ns` before then. */
bool nt_critical_stream_advance(struct nt_critical_stream *stream, uint64_t time_ns,
                                uint64_t lag_ns, struct nt_error *error);

/* Delivers everything up to the last event. The next window starts when events resume. */
bool nt_critical_stream_flush(struct nt_critical_stream *stream, struct nt_error *error);

/* Free the model first, or at least feed it no more. */
void nt_critical_stream_free(struct nt_critical_stream *stream);

#endif
