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

/* The CPU on which the model holds this thread to be running, or NULL. */
static struct cpu *cpu_running(const struct nt_model *model, uint32_t tid)
{
    const struct thread *thread = acting(model, find_thread(model, tid));
    bool runs = thread && thread->public.state == NT_THREAD_RUNNING;
    return runs ? find_cpu(model, thread->public.cpu) : NULL;
}

static void skim(const struct nt_silence *silence, struct nt_model *model,
                 const struct nt_event *event)
{
    struct cpu *cpu = find_cpu(model, event->cpu);
    if (is_open(silence, cpu) && is_sign_of_life(event))
        end_silence(model, cpu, activity_before(model, cpu, event), event->time_ns);
    if (cpu && event->kind == NT_EVENT_STEAL)
        nt_cpu_see_steal(model, cpu, event->a, event->time_ns);
    /* A thread that marks was still on its CPU. One that gets another had left unseen. */
    bool moves = event->kind == NT_EVENT_SWITCH || event->kind == NT_EVENT_RUNNING;
    bool marks = event->cpu == NT_NO_CPU && nt_kinds[event->kind].marker;
    cpu = moves || marks ? cpu_running(model, event->id) : NULL;
    if (is_open(silence, cpu))
        end_silence(model, cpu, moves ? ACTIVITY_UNKNOWN : cpu_activity(model, cpu),
                    event->time_ns);
}

void nt_silence_skim(struct nt_silence *silence, struct nt_model *model,
                     const struct nt_event *events, size_t count)
{
    for (const struct nt_event *event = events; event < events + count; event++) {
        while (silence->first_cpu < model->cpus.count &&
               !is_awaited(silence, model, model->cpus.items[silence->first_cpu], event->time_ns))
            silence->first_cpu++;
        /* A change of what is recorded settles every CPU as it stands. */
        silence->done = silence->first_cpu == model->cpus.count ||
                        (event->kind == NT_EVENT_GROUPS && event->a != model->groups);
        if (silence->done)
            return;
        silence->events_left -= silence->events_left ? 1 : 0;
        skim(silence, model, event);
    }
}
