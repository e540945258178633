/* Where it stops depends on the events alone, and not on how they come in batches. */
#include "model/patience.h"

#include "model/scan.h"
#include "model/state.h"

/* A sleep on a timer or the disk, and a stop, have their reason without a wake-up. */
static bool is_awaited(const struct nt_model *model, const struct thread *thread)
{
    if (!thread || !thread->public.selected || thread->public.state != NT_THREAD_SLEEPING ||
        thread->public.since_ns >= model->to_ns)
        return false;
    struct nt_wait wait;
    nt_wait_describe(model, thread, &wait);
    return wait.dependency == NT_DEPENDS_UNKNOWN;
}

static bool awaits_more(struct nt_patience *patience, const struct nt_model *model)
{
    uint64_t most_events = NT_MAX(patience->events_in_range, NT_PATIENCE_EVENTS);
    bool patient = patience->patient && patience->events_past++ < most_events;
    while (
        patience->first_cpu < model->cpus.count &&
        !nt_cpu_is_undecided(model, model->cpus.items[patience->first_cpu], model->to_ns, patient))
        patience->first_cpu++;
    while (patient && patience->first_sleeper < model->threads.count &&
           !is_awaited(model, model->threads.items[patience->first_sleeper]))
        patience->first_sleeper++;
    return patience->first_cpu < model->cpus.count ||
           (patient && patience->first_sleeper < model->threads.count);
}

/* Threads keep the names that they had in the range. */
static bool renames(const struct nt_event *event)
{
    return event->kind == NT_EVENT_RENAME || event->kind == NT_EVENT_COMMAND ||
           event->kind == NT_EVENT_THREAD_INFO;
}

bool nt_patience_feed(struct nt_patience *patience, struct nt_model *model,
                      const struct nt_event *events, size_t count, struct nt_error *error)
{
    for (size_t i = 0; i < count; i++) {
        patience->done = !awaits_more(patience, model);
        if (patience->done)
            return true;
        if (!renames(&events[i]) && !nt_model_feed(model, &events[i], 1, error))
            return false;
    }
    return true;
}
