/* Feeds a model from a reader's cursor. */
#include "model/scan.h"

#include "base/units.h"
#include "format/info.h"
#include "model/patience.h"
#include "model/silence.h"
#include "model/state.h"
#include "store/ahead.h"
#include "store/merge.h"
#include "store/pool.h"

struct stepper {
    uint64_t next_ns;
    uint64_t step_ns;
    uint64_t to_ns;
    uint64_t stop_ns; /* where ordinary feeding ends */
    uint64_t events_in_range;
    nt_scan_step *step; /* NULL once done */
    void *context;
};

bool nt_scan_range(const struct nt_scan *scan, uint64_t *from_ns, uint64_t *to_ns,
                   struct nt_error *error)
{
    const struct nt_trace_facts *facts = nt_reader_facts(scan->reader);
    uint64_t duration_ns = facts->end_ns - facts->start_ns;
    uint64_t from = scan->filter ? scan->filter->from_ns : 0;
    uint64_t to = scan->filter && scan->filter->to_ns ? scan->filter->to_ns : duration_ns;
    if (from > 0 && from >= duration_ns)
        return nt_fail(error, NT_ERROR_INVALID,
                       "the time range starts at %s, but the trace is only %s long",
                       nt_format_duration(from).text, nt_format_duration(duration_ns).text);
    if (to < from)
        return nt_fail(error, NT_ERROR_INVALID, "the time range ends before it starts");
    *from_ns = facts->start_ns + from;
    *to_ns = facts->start_ns + NT_MIN(to, duration_ns);
    return true;
}

unsigned nt_scan_cores(const struct nt_scan *scan)
{
    return scan->cores ? scan->cores : nt_usable_cores();
}

struct nt_model *nt_scan_model(const struct nt_scan *scan, struct nt_error *error)
{
    struct nt_model_options options = {.names = nt_reader_names(scan->reader),
                                       .filter = scan->filter,
                                       .tick_ns =
                                           nt_reader_info_number(scan->reader, NT_INFO_TICK_NS, 0)};
    options.hosts = nt_reader_facts(scan->reader)->hosts;
    options.forget_dead = scan->forget_dead;
    options.some_cpus = nt_reader_info(scan->reader, NT_INFO_ONLY_CPUS) != NULL;
    if (!nt_scan_range(scan, &options.from_ns, &options.to_ns, error))
        return NULL;
    /* A range leaves out its end, but the trace's last event is part of the trace. */
    if (options.to_ns == nt_reader_facts(scan->reader)->end_ns)
        options.to_ns = 0;
    struct nt_model *model = nt_model_new(&options, error);
    if (model)
        model->started = true;
    return model;
}

static bool take_step(struct nt_model *model, struct stepper *stepper, struct nt_error *error)
{
    uint64_t time_ns = stepper->next_ns;
    bool enough = false;
    model->now_ns = NT_MAX(model->now_ns, time_ns);
    if (!stepper->step(stepper->context, time_ns, &enough, error))
        return false;
    if (enough)
        stepper->to_ns = stepper->stop_ns = time_ns;
    if (time_ns == stepper->to_ns)
        stepper->step = NULL;
    stepper->next_ns += NT_MIN(stepper->step_ns, stepper->to_ns - time_ns);
    return true;
}

static bool feed_before(struct nt_model *model, struct nt_batch *batch, uint64_t time_ns,
                        struct nt_error *error)
{
    const struct nt_event *events = batch->events;
    size_t count = nt_events_before(events, batch->count, time_ns);
    batch->events += count;
    batch->count -= count;
    return nt_model_feed(model, events, count, error);
}

/* Leaves in the batch the events that are past the stop. All steps have then been taken. */
static bool feed_in_steps(struct nt_model *model, struct nt_batch *batch, struct stepper *stepper,
                          struct nt_error *error)
{
    /* The step at the trace's end comes after its last events. */
    while (stepper->step &&
           (stepper->next_ns < stepper->to_ns || stepper->next_ns == model->to_ns)) {
        if (!feed_before(model, batch, stepper->next_ns, error))
            return false;
        if (batch->count == 0)
            return true;
        if (!take_step(model, stepper, error))
            return false;
    }
    return feed_before(model, batch, stepper->stop_ns, error);
}

/* A checkpoint without the model's details gives other answers than a full scan would. */
static bool find_start(const struct nt_scan *scan, uint64_t *from_ns, struct nt_error *error)
{
    struct nt_batch first;
    if (scan->hurried || *from_ns <= nt_reader_facts(scan->reader)->start_ns)
        return true;
    struct nt_cursor *cursor = nt_cursor_open(scan->reader, *from_ns, error);
    bool ok = cursor && nt_cursor_next(cursor, &first, error);
    if (ok && first.checkpoint && !nt_checkpoint_is_whole(first.events, first.count))
        *from_ns = 0;
    nt_cursor_close(cursor);
    return ok;
}

static bool tell_progress(const struct nt_scan *scan, const struct nt_model *model,
                          const struct stepper *stepper, struct nt_error *error)
{
    if (!scan->progress || model->now_ns <= model->from_ns)
        return true;
    double done = (double)(model->now_ns - model->from_ns) /
                  (double)NT_MAX(stepper->to_ns - model->from_ns, 1);
    return scan->progress(scan->progress_context, NT_MIN(done, 1)) ||
           nt_fail(error, NT_ERROR_INTERRUPTED, "interrupted");
}

/* Learns how the sleeps and spans at the range's end ended. `batch` has the first unfed events. */
static bool read_on(const struct nt_scan *scan, struct nt_model *model,
                    const struct stepper *stepper, struct nt_ahead *ahead, struct nt_batch batch,
                    struct nt_error *error)
{
    uint64_t most_events = NT_MAX(stepper->events_in_range, NT_PATIENCE_EVENTS);
    struct nt_patience patience = {.events_left = most_events, .done = !scan->patient};
    struct nt_silence silence = {.end_ns = stepper->to_ns,
                                 .events_left = most_events,
                                 .awaits_idle = scan->patient,
                                 .awaits_stalls = !scan->hurried,
                                 .done = model->on_span.count == 0};
    model->now_ns = NT_MAX(model->now_ns, stepper->to_ns);
    nt_ahead_read_on(ahead);
    while (batch.count) {
        if (!nt_patience_feed(&patience, model, &batch, error))
            return false;
        if (!silence.done)
            nt_silence_skim(&silence, model, batch.events, batch.count);
        if (patience.done && silence.done)
            return true;
        if (!tell_progress(scan, model, stepper, error) || !nt_ahead_next(ahead, &batch, error))
            return false;
    }
    return true;
}

static bool feed_all(const struct nt_scan *scan, struct nt_model *model, struct stepper *stepper,
                     struct nt_error *error)
{
    uint64_t start_ns = NT_MAX(model->from_ns, scan->skip_to_ns);
    uint64_t until_ns = scan->patient ? UINT64_MAX : stepper->stop_ns;
    struct nt_ahead *ahead =
        find_start(scan, &start_ns, error)
            ? nt_ahead_open(scan->reader, start_ns, until_ns, nt_scan_cores(scan) > 1, error)
            : NULL;
    bool ok = ahead != NULL;
    struct nt_batch batch;
    while (ok && (ok = nt_ahead_next(ahead, &batch, error)) && batch.count) {
        size_t from_start =
            batch.count - nt_events_before(batch.events, batch.count, model->from_ns);
        ok = feed_in_steps(model, &batch, stepper, error);
        if (!batch.checkpoint)
            stepper->events_in_range += from_start - batch.count;
        if (batch.count) {
            ok = ok && read_on(scan, model, stepper, ahead, batch, error);
            break;
        }
        ok = ok && tell_progress(scan, model, stepper, error);
    }
    nt_ahead_close(ahead);
    return ok;
}

bool nt_scan_run_steps(const struct nt_scan *scan, struct nt_model *model, uint64_t step_ns,
                       nt_scan_step *step, void *context, struct nt_error *error)
{
    const struct nt_trace_facts *facts = nt_reader_facts(scan->reader);
    struct stepper stepper = {.step_ns = NT_MAX(step_ns, 1), .step = step, .context = context};
    if (!nt_scan_range(scan, &stepper.next_ns, &stepper.to_ns, error))
        return false;
    stepper.next_ns += NT_MIN(stepper.step_ns, stepper.to_ns - stepper.next_ns);
    stepper.stop_ns = model->to_ns + NT_MIN(NT_LOOK_AHEAD_NS, UINT64_MAX - model->to_ns);
    if (!feed_all(scan, model, &stepper, error))
        return false;
    for (size_t i = 0; i < facts->cpu_count; i++)
        nt_cpu_add(model, facts->cpus[i]);
    while (stepper.step) {
        if (!take_step(model, &stepper, error))
            return false;
    }
    return nt_model_finish(model, stepper.to_ns, error);
}

bool nt_scan_run(const struct nt_scan *scan, struct nt_model *model, struct nt_error *error)
{
    return nt_scan_run_steps(scan, model, UINT64_MAX, NULL, NULL, error);
}
