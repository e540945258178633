/* Where it stops depends on the events alone, and not on how they come in batches. */
#include "model/patience.h"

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

/* Threads keep the names that they had in the range. */
static bool renames(const struct nt_event *event)
{
    return event->kind == NT_EVENT_RENAME || event->kind == NT_EVENT_COMMAND ||
           event->kind == NT_EVENT_THREAD_INFO;
}

bool nt_patience_feed(struct nt_patience *patience, struct nt_model *model, struct nt_batch *batch,
                      struct nt_error *error)
{
    for (; batch->count && !patience->done; batch->events++, batch->count--) {
        while (patience->first_sleeper < model->threads.count &&
               !is_awaited(model, model->threads.items[patience->first_sleeper]))
            patience->first_sleeper++;
        patience->done =
            patience->first_sleeper == model->threads.count || patience->events_left-- == 0;
        if (patience->done)
            return true;
        if (!renames(batch->events) && !nt_model_feed(model, batch->events, 1, error))
            return false;
    }
    return true;
}
