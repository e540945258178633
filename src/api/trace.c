/* The public way to read a trace. Its handles are the store's reader and cursor by other names. */
#include <nanotrail/store.h>

#include "format/schema.h"
#include "store/entries.h"

struct nt_trace *nt_trace_open(const char *location, const struct nt_trace_options *options,
                               struct nt_error *error)
{
    struct nt_trace_options given;
    if (!nt_copy_sized(&given, sizeof given, options, error))
        return NULL;
    return (struct nt_trace *)nt_reader_open_with(&location, 1, given.token, error);
}

void nt_trace_close(struct nt_trace *trace)
{
    nt_reader_close((struct nt_reader *)trace);
}

const char *nt_trace_info(const struct nt_trace *trace, const char *key)
{
    return nt_reader_info((const struct nt_reader *)trace, key);
}

const char *nt_trace_name(const struct nt_trace *trace, enum nt_name_space space, uint32_t key,
                          size_t *size)
{
    const struct nt_name *name =
        nt_names_get(nt_reader_names((const struct nt_reader *)trace), space, key);
    if (size)
        *size = name ? name->size : 0;
    return name ? name->text : NULL;
}

bool nt_trace_problem(struct nt_trace *trace, size_t index, struct nt_error *problem)
{
    return nt_reader_problem((struct nt_reader *)trace, index, problem);
}

struct nt_trace_events *nt_trace_events_open(struct nt_trace *trace, uint64_t from_ns,
                                             struct nt_error *error)
{
    return (struct nt_trace_events *)nt_cursor_open((struct nt_reader *)trace, from_ns, error);
}

bool nt_trace_events_next(struct nt_trace_events *cursor, const struct nt_event **events,
                          size_t *count, struct nt_error *error)
{
    struct nt_batch batch;
    bool ok = nt_cursor_next((struct nt_cursor *)cursor, &batch, error);
    *events = batch.events;
    *count = ok ? batch.count : 0;
    return ok;
}

void nt_trace_events_close(struct nt_trace_events *cursor)
{
    nt_cursor_close((struct nt_cursor *)cursor);
}

const struct nt_stream_facts *nt_trace_stream(const struct nt_trace *trace, size_t index)
{
    return nt_reader_stream((const struct nt_reader *)trace, index);
}

bool nt_trace_find_stream(const struct nt_trace *trace, const char *name, size_t *index,
                          struct nt_error *error)
{
    return nt_reader_find_stream((const struct nt_reader *)trace, name, index, error);
}

struct nt_entries *nt_entries_open(struct nt_trace *trace, const size_t *streams, size_t count,
                                   struct nt_error *error)
{
    return nt_reader_entries((struct nt_reader *)trace, streams, count, error);
}
