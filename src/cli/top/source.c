/* Both sources end in the same model and the same analysis. */
#include "cli/top/source.h"

#include "base/clock.h"
#include "base/macros.h"

#define STEP_MS 20
#define LONGEST_LAG_NS (100 * NT_MILLISECOND)

/* How long a window is held to see what ends the waits across its end. */
static uint64_t lag_ns(const struct nt_top_source *source)
{
    return NT_MIN(source->stream.options.window_ns / 4, LONGEST_LAG_NS);
}

static bool join(struct nt_top_source *source, const char *control, struct nt_error *error)
{
    source->follower = nt_follower_open(control, error);
    if (!source->follower)
        return false;
    struct nt_model_options options = {.names = nt_follower_names(source->follower),
                                       .tick_ns = nt_follower_tick_ns(source->follower),
                                       .forget_dead = true};
    source->stream.model = nt_model_new(&options, error);
    return source->stream.model != NULL;
}

static bool record(struct nt_top_source *source, uint64_t buffer_size, struct nt_error *error)
{
    source->recorder =
        nt_recording_new(&(struct nt_recorder_options){.buffer_size = buffer_size}, error);
    if (!source->recorder || !nt_recorder_start(source->recorder, error))
        return false;
    struct nt_critical_stream *stream = &source->stream;
    stream->model = nt_recorder_model(source->recorder);
    source->origin_ns = nt_recorder_now_ns(source->recorder);
    stream->critical =
        nt_critical_new(stream->model, stream->filter, source->origin_ns, &stream->options, error);
    return stream->critical != NULL;
}

bool nt_top_source_open(struct nt_top_source *source, const struct nt_top_source_options *options,
                        struct nt_error *error)
{
    if (!options->standalone) {
        if (join(source, options->control, error))
            return true;
        if (options->control || source->follower)
            return false;
    }
    return record(source, options->buffer_size, error);
}

static bool step_recorder(struct nt_top_source *source, struct nt_error *error)
{
    if (!nt_recorder_step(source->recorder, error))
        return false;
    struct nt_recorder_stats stats;
    nt_recorder_stats(source->recorder, &stats);
    source->events = stats.events;
    source->lost_events = stats.lost_events;
    uint64_t now_ns = nt_model_now(source->stream.model);
    return nt_critical_deliver(source->stream.critical, now_ns - NT_MIN(lag_ns(source), now_ns),
                               error);
}

bool nt_top_source_step(struct nt_top_source *source, struct nt_error *error)
{
    if (source->recorder)
        return step_recorder(source, error);
    struct nt_followed batch;
    if (!nt_follower_next(source->follower, STEP_MS, &batch, error))
        return false;
    for (size_t i = 0; i < batch.count; i++) {
        source->events += !nt_kinds[batch.events[i].kind].state;
        source->lost_events += batch.events[i].kind == NT_EVENT_GAP ? batch.events[i].a : 0;
    }
    source->ended = batch.ended;
    if (batch.count && !source->stream.critical)
        source->origin_ns = batch.events[0].time_ns;
    return nt_critical_stream_feed(&source->stream, batch.events, batch.count, error) &&
           (!batch.time_ns || nt_critical_stream_advance(&source->stream, batch.time_ns,
                                                         batch.ended ? 0 : lag_ns(source), error));
}

uint64_t nt_top_source_age_ns(const struct nt_top_source *source, uint64_t time_ns)
{
    uint64_t now_ns = source->recorder ? nt_recorder_now_ns(source->recorder) : nt_monotonic_ns();
    return now_ns - NT_MIN(source->origin_ns + time_ns, now_ns);
}

void nt_top_source_close(struct nt_top_source *source)
{
    if (source->follower)
        nt_model_free(source->stream.model);
    nt_follower_close(source->follower);
    nt_recorder_free(source->recorder);
    nt_critical_stream_free(&source->stream);
}
