/* Feeds a model from a reader's cursor. */
#include "model/scan.h"

#include "base/units.h"
#include "format/info.h"
#include "model/patience.h"
#include "model/state.h"
#include "store/ahead.h"
#include "store/merge.h"
#include "store/pool.h"

struct stepper {
    uint64_t next_ns;
    uint64_t step_ns;
    uint64_t to_ns;
    bool (*step)(void *context, uint64_t time_ns, struct nt_error *error); /* NULL once done */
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
    model->now_ns = NT_MAX(model->now_ns, time_ns);
    if (!stepper->step(stepper->context, time_ns, error))
        return false;
    if (time_ns == stepper->to_ns)
        stepper->step = NULL;
    stepper->next_ns += NT_MIN(stepper->step_ns, stepper->to_ns - time_ns);
    return true;
}

static bool feed_in_steps(struct nt_model *model, const struct nt_event *events, size_t count,
                          struct stepper *stepper, struct nt_error *error)
{
    while (count && stepper->step && stepper->next_ns < model->to_ns &&
           stepper->next_ns < stepper->to_ns) {
        size_t before = nt_events_before(events, count, stepper->next_ns);
        if (before == count)
            break;
        if (!nt_model_feed(model, events, before, error) || !take_step(model, stepper, error))
            return false;
        events += before;
        count -= before;
    }
    if (stepper->step && stepper->next_ns == model->to_ns) {
        size_t before = nt_events_before(events, count, model->to_ns);
        if (before < count)
            return nt_model_feed(model, events, before, error) &&
                   take_step(model, stepper, error) &&
                   nt_model_feed(model, events + before, count - before, error);
    }
    return nt_model_feed(model, events, count, error);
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

static bool feed_all(const struct nt_scan *scan, struct nt_model *model, struct stepper *stepper,
                     struct nt_error *error)
{
    uint64_t start_ns = NT_MAX(model->from_ns, scan->skip_to_ns);
    uint64_t stop_ns = model->to_ns + NT_MIN(NT_LOOK_AHEAD_NS, UINT64_MAX - model->to_ns);
    double length_ns = (double)(stepper->to_ns - model->from_ns);
    bool threaded = nt_scan_cores(scan) > 1;
    struct nt_ahead *ahead =
        find_start(scan, &start_ns, error)
            ? nt_ahead_open(scan->reader, start_ns, scan->patient ? UINT64_MAX : stop_ns, threaded,
                            error)
            : NULL;
    bool ok = ahead != NULL;
    struct nt_patience patience = {.patient = scan->patient};
    struct nt_batch batch;
    while (ok && (ok = nt_ahead_next(ahead, &batch, error)) && batch.count) {
        size_t count = nt_events_before(batch.events, batch.count, stop_ns);
        ok = feed_in_steps(model, batch.events, count, stepper, error);
        if (!batch.checkpoint)
            patience.events_in_range +=
                count - nt_events_before(batch.events, count, model->from_ns);
        if (ok && count < batch.count) {
            ok = nt_patience_feed(&patience, model, batch.events + count, batch.count - count,
                                  error);
            if (patience.done)
                break;
            nt_ahead_read_on(ahead);
        }
        if (ok && scan->progress && model->now_ns > model->from_ns) {
            double done = (double)(model->now_ns - model->from_ns) / NT_MAX(length_ns, 1);
            ok = scan->progress(scan->progress_context, NT_MIN(done, 1)) ||
                 nt_fail(error, NT_ERROR_INTERRUPTED, "interrupted");
        }
    }
    nt_ahead_close(ahead);
    return ok;
}

bool nt_scan_run_steps(const struct nt_scan *scan, struct nt_model *model, uint64_t step_ns,
                       bool (*step)(void *context, uint64_t time_ns, struct nt_error *error),
                       void *context, struct nt_error *error)
{
    const struct nt_trace_facts *facts = nt_reader_facts(scan->reader);
    struct stepper stepper = {.step_ns = NT_MAX(step_ns, 1), .step = step, .context = context};
    if (!nt_scan_range(scan, &stepper.next_ns, &stepper.to_ns, error))
        return false;
    stepper.next_ns += NT_MIN(stepper.step_ns, stepper.to_ns - stepper.next_ns);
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
