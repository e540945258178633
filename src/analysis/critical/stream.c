/* Feeds a model window by window, so that a large batch holds no more windows than a small one. */
#include "analysis/critical/stream.h"

#include "base/macros.h"

static void start_window(struct nt_critical_stream *stream, uint64_t time_ns)
{
    stream->next_ns = time_ns + NT_MIN(stream->options.window_ns, UINT64_MAX - time_ns);
    stream->flushed_ns = 0;
}

static bool step_to(struct nt_critical_stream *stream, uint64_t time_ns, struct nt_error *error)
{
    while (stream->next_ns <= time_ns && stream->next_ns != UINT64_MAX) {
        if (!nt_critical_trim(stream->critical, stream->next_ns, error))
            return false;
        start_window(stream, stream->next_ns);
    }
    return true;
}

bool nt_critical_stream_feed(struct nt_critical_stream *stream, const struct nt_event *events,
                             size_t count, struct nt_error *error)
{
    if (count && !stream->critical) {
        stream->critical = nt_critical_new(stream->model, stream->filter, events[0].time_ns,
                                           &stream->options, error);
        if (!stream->critical)
            return false;
        start_window(stream, events[0].time_ns);
    }
    for (size_t taken = 0; count; events += taken, count -= taken) {
        if (stream->flushed_ns && events[0].time_ns > stream->flushed_ns &&
            events[0].kind != NT_EVENT_GAP) {
            nt_critical_skip_to(stream->critical, events[0].time_ns);
            start_window(stream, events[0].time_ns);
        }
        if (!stream->flushed_ns && !step_to(stream, events[0].time_ns, error))
            return false;
        uint64_t last_ns = stream->flushed_ns ? stream->flushed_ns : stream->next_ns - 1;
        taken = events[count - 1].time_ns <= last_ns ? count : 1;
        while (taken < count && events[taken].time_ns <= last_ns)
            taken++;
        if (!nt_model_feed(stream->model, events, taken, error))
            return false;
    }
    return true;
}

bool nt_critical_stream_advance(struct nt_critical_stream *stream, uint64_t time_ns,
                                uint64_t lag_ns, struct nt_error *error)
{
    if (!stream->critical || stream->flushed_ns)
        return true;
    return step_to(stream, time_ns, error) && nt_model_advance(stream->model, time_ns, error) &&
           nt_critical_deliver(stream->critical, time_ns - NT_MIN(lag_ns, time_ns), error);
}

bool nt_critical_stream_flush(struct nt_critical_stream *stream, struct nt_error *error)
{
    if (!stream->critical || stream->flushed_ns)
        return true;
    stream->flushed_ns = nt_model_now(stream->model);
    return nt_critical_flush(stream->critical, error);
}

void nt_critical_stream_free(struct nt_critical_stream *stream)
{
    nt_critical_free(stream->critical);
    stream->critical = NULL;
}
