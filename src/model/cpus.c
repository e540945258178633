/* Each CPU's time: spans, stalls and summaries. */
#include "base/alloc.h"
#include "model/state.h"

void nt_cpu_set_quiet_limit(const struct nt_model *model, struct cpu *cpu)
{
    /* Some machines' ticks have no tracepoint, so one must have been seen. */
    uint64_t tick_ns = model->options.tick_ns;
    bool ticking = tick_ns && (model->groups & NT_GROUP_IRQ) && cpu->flags & NT_CPU_TICK_SEEN &&
                   !(cpu->flags & NT_CPU_TICKLESS);
    cpu->quiet_limit_ns = ticking ? nt_quiet_limit_ns(tick_ns) : UINT64_MAX;
}

struct cpu *nt_cpu_add(struct nt_model *model, uint16_t number)
{
    struct cpu *cpu = find_cpu(model, number);
    if (cpu)
        return cpu;
    if (number < model->cpus.count || nt_array_resize(&model->cpus, (size_t)number + 1))
        cpu = nt_calloc(1, sizeof *cpu);
    if (cpu)
        cpu->idle = nt_thread_add(model, 0);
    if (!cpu || !cpu->idle) {
        free(cpu);
        nt_model_fail_memory(model);
        return NULL;
    }
    cpu->number = cpu->interrupts.cpu = number;
    cpu->flags = NT_CPU_ONLINE;
    cpu->idle->public.cpu = number;
    cpu->idle->public.host = nt_host_of_cpu(model->options.hosts, number);
    cpu->reported_ns = model->from_ns;
    cpu->settled_ns = NT_MIN(model->from_ns, model->now_ns);
    cpu->event_ns = cpu->settled_ns;
    cpu->summary.start_ns = cpu->settled_ns;
    nt_cpu_set_quiet_limit(model, cpu);
    model->cpus.items[number] = cpu;
    return cpu;
}

/* When the CPU's silence became a stall, or `time_ns` if it has not by then. */
static uint64_t stall_start(const struct cpu *cpu, uint32_t activity, uint64_t time_ns)
{
    if (!cpu->current || cpu->current->public.idle || activity == ACTIVITY_UNKNOWN ||
        time_ns - cpu->event_ns <= cpu->quiet_limit_ns)
        return time_ns;
    return NT_MAX(cpu->event_ns + cpu->quiet_limit_ns, cpu->settled_ns);
}

void nt_cpu_settle_slowly(struct nt_model *model, struct cpu *cpu, uint32_t activity)
{
    uint64_t start_ns = stall_start(cpu, activity, model->now_ns);
    account_until(model, cpu, start_ns, activity);
    account_until(model, cpu, model->now_ns, ACTIVITY_STALL);
    if (start_ns == model->now_ns)
        return;
    cpu->stall_start_ns = cpu->event_ns + cpu->quiet_limit_ns;
    cpu->stall_end_ns = model->now_ns;
    cpu->stall_tid = cpu->current->public.tid;
}

void nt_cpu_see_steal(struct nt_model *model, struct cpu *cpu, uint64_t stolen_ns,
                      uint64_t noticed_ns)
{
    if (!cpu->stall_end_ns ||
        !nt_is_stolen(cpu->stall_start_ns, cpu->stall_end_ns, stolen_ns, noticed_ns))
        return;
    uint64_t reported_ns = NT_MIN(model->to_ns, model->now_ns);
    struct nt_steal steal = {.stall = {.start_ns = NT_MAX(cpu->stall_start_ns, model->from_ns),
                                       .end_ns = NT_MIN(cpu->stall_end_ns, reported_ns),
                                       .thread = nt_model_find_thread(model, cpu->stall_tid),
                                       .activity = ACTIVITY_STALL,
                                       .cpu = cpu->number},
                             .activity = ACTIVITY_STEAL};
    cpu->stall_end_ns = 0;
    if (steal.stall.start_ns < steal.stall.end_ns && steal.stall.thread)
        NOTIFY(model->on_steal, &steal);
}

void nt_cpu_report_until(struct nt_model *model, struct cpu *cpu, uint64_t time_ns)
{
    uint32_t activity = cpu_activity(model, cpu);
    report_span(model, cpu, stall_start(cpu, activity, time_ns), activity);
    report_span(model, cpu, time_ns, ACTIVITY_STALL);
}

void nt_cpu_end_summary(struct nt_model *model, struct cpu *cpu)
{
    cpu->summary.end_ns = cpu->settled_ns;
    if (model->on_summary && cpu->summary.end_ns > cpu->summary.start_ns)
        model->on_summary(model->summary_context, cpu->number, &cpu->summary);
    cpu->summary = (struct nt_summary){.start_ns = cpu->settled_ns};
    cpu->summary_events = 0;
}

const struct nt_thread *nt_model_current(const struct nt_model *model, uint16_t cpu)
{
    const struct cpu *found = find_cpu(model, cpu);
    return found ? public_thread(found->current) : NULL;
}

bool nt_model_in_interrupt(const struct nt_model *model, uint16_t cpu)
{
    const struct cpu *found = find_cpu(model, cpu);
    return found && found->interrupts.depth > 0;
}
