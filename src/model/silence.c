/* Settles a silent CPU as feed.c would at its next event, but only up to the model's present. */
#include "model/silence.h"

#include "format/kinds.h"
#include "model/feed.h"

static bool is_open(const struct nt_silence *silence, const struct cpu *cpu)
{
    return cpu && cpu->current && cpu->settled_ns < silence->end_ns;
}

static bool is_awaited(const struct nt_silence *silence, const struct nt_model *model,
                       const struct cpu *cpu, uint64_t time_ns)
{
    if (!is_open(silence, cpu))
        return cpu && cpu->stall_end_ns > model->from_ns && cpu->stall_start_ns < silence->end_ns &&
               time_ns <= cpu->stall_end_ns + NT_STEAL_NOTICED_WITHIN_NS;
    if (cpu->current->public.idle)
        return silence->events_left && silence->awaits_idle;
    return silence->events_left ||
           (silence->awaits_stalls && silence->end_ns - cpu->event_ns > cpu->quiet_limit_ns);
}

static void end_silence(struct nt_model *model, struct cpu *cpu, uint32_t activity,
                        uint64_t time_ns)
{
    settle(model, cpu, activity);
    cpu->event_ns = model->now_ns;
    if (cpu->stall_end_ns == model->now_ns)
        cpu->stall_end_ns = time_ns;
}

/* Follows a CPU past the range. Returns whether the event ends a stall. */
static bool ends_stall(struct cpu *cpu, const struct nt_event *event)
{
    if (!cpu->skimmed_ns) {
        cpu->skimmed_ns = cpu->event_ns;
        cpu->skimmed_idle = !cpu->current || cpu->current->public.idle;
    }
    uint64_t silent_ns = event->time_ns - NT_MIN(cpu->skimmed_ns, event->time_ns);
    bool stalls = !cpu->skimmed_idle && silent_ns > cpu->quiet_limit_ns;
    cpu->skimmed_ns = event->time_ns;
    if (event->kind == NT_EVENT_SWITCH || event->kind == NT_EVENT_RUNNING)
        cpu->skimmed_idle = event->id == 0;
    return stalls;
}

static void skim_own(const struct nt_silence *silence, struct nt_model *model, struct cpu *cpu,
                     const struct nt_event *event)
{
    /* Steal counts only for the last stall. */
    if (ends_stall(cpu, event))
        cpu->stall_end_ns = 0;
    if (is_open(silence, cpu))
        end_silence(model, cpu, activity_before(model, cpu, event), event->time_ns);
    if (event->kind == NT_EVENT_STEAL)
        nt_cpu_see_steal(model, cpu, event->a, event->time_ns);
}

/* An event shows whether a thread that the model holds on a silent CPU had stayed there. */
static void see_thread(const struct nt_silence *silence, struct nt_model *model, uint64_t tid,
                       bool stayed, uint64_t time_ns)
{
    const struct thread *thread = acting(model, find_thread(model, (uint32_t)tid));
    bool runs = thread && thread->public.state == NT_THREAD_RUNNING;
    struct cpu *cpu = runs ? find_cpu(model, thread->public.cpu) : NULL;
    if (is_open(silence, cpu))
        end_silence(model, cpu, stayed ? cpu_activity(model, cpu) : ACTIVITY_UNKNOWN, time_ns);
}

static void end_as_they_stand(const struct nt_silence *silence, struct nt_model *model,
                              size_t first, size_t limit, uint64_t time_ns)
{
    for (size_t i = first; i < NT_MIN(limit, model->cpus.count); i++) {
        struct cpu *cpu = model->cpus.items[i];
        if (is_open(silence, cpu))
            end_silence(model, cpu, cpu_activity(model, cpu), time_ns);
    }
}

/* The events that settle a CPU other than their own. */
static void skim_for_others(const struct nt_silence *silence, struct nt_model *model,
                            const struct nt_event *event)
{
    switch (event->kind) {
    case NT_EVENT_SWITCH:
    case NT_EVENT_EXEC:
        see_thread(silence, model, event->a, false, event->time_ns);
        /* fall through */
    case NT_EVENT_RUNNING:
    case NT_EVENT_FORK:
        see_thread(silence, model, event->id, false, event->time_ns);
        break;
    case NT_EVENT_GROUPS:
        if (event->a != model->groups)
            end_as_they_stand(silence, model, 0, SIZE_MAX, event->time_ns);
        break;
    case NT_EVENT_HOST_END:
        end_as_they_stand(silence, model, (uint16_t)event->a, (uint16_t)(event->a >> 16),
                          event->time_ns);
        break;
    case NT_EVENT_TASK_RUN:
    case NT_EVENT_TASK_STOP:
        see_thread(silence, model, event->a, true, event->time_ns);
        /* fall through */
    default:
        if (nt_kinds[event->kind].marker)
            see_thread(silence, model, event->id, true, event->time_ns);
    }
}

void nt_silence_skim(struct nt_silence *silence, struct nt_model *model,
                     const struct nt_event *events, size_t count)
{
    for (const struct nt_event *event = events; event < events + count; event++) {
        while (silence->first_cpu < model->cpus.count &&
               !is_awaited(silence, model, model->cpus.items[silence->first_cpu], event->time_ns))
            silence->first_cpu++;
        silence->done = silence->first_cpu == model->cpus.count;
        if (silence->done)
            return;
        silence->events_left -= silence->events_left ? 1 : 0;
        struct cpu *cpu = find_cpu(model, event->cpu);
        if (cpu && is_sign_of_life(event))
            skim_own(silence, model, cpu, event);
        skim_for_others(silence, model, event);
    }
}
