/*
 * Nesting. Interrupts nest on their CPU; everything else nests on its thread, since it can sleep
 * and end elsewhere. An exit closes the innermost frame of its kind, and any left open inside it.
 */
#include "format/kinds.h"
#include "model/rank_state.h"

#include <string.h>

void nt_call_unwind(struct nt_model *model, struct stack *stack, unsigned depth,
                    struct thread *thread)
{
    while (stack->depth > depth) {
        stack->depth--;
        struct nt_call call = nt_call_of(model, &stack->frames[stack->depth], stack->depth, thread);
        if (!thread)
            call.cpu = stack->cpu;
        report_call(model, &call);
    }
}

/* The depth of the innermost frame of this kind, or the stack's depth if there is none. */
static unsigned find_frame(const struct stack *stack, enum nt_event_kind kind)
{
    for (unsigned depth = stack->depth; depth-- > 0;) {
        if (stack->frames[depth].kind == kind)
            return depth;
    }
    return stack->depth;
}

static struct stack *stack_for(struct cpu *cpu, enum nt_event_kind kind)
{
    if (kind == NT_EVENT_IRQ_ENTER || kind == NT_EVENT_SOFTIRQ_ENTER ||
        (kind == NT_EVENT_LOCK_BEGIN && cpu->interrupts.depth))
        return &cpu->interrupts;
    return cpu->current ? &cpu->current->calls : NULL;
}

void nt_call_instant(struct nt_model *model, const struct cpu *cpu, uint32_t activity)
{
    struct frame frame = new_frame(model, cpu->current, 0, 0, activity);
    struct nt_call call = nt_call_of(model, &frame, 0, cpu->current);
    call.cpu = cpu->number;
    report_call(model, &call);
}

void nt_call_enter(struct nt_model *model, struct cpu *cpu, const struct nt_event *event)
{
    enum nt_event_kind kind = event->kind;
    uint32_t key = kind == NT_EVENT_WORK_BEGIN ? (uint32_t)event->a : event->id;
    uint32_t activity = nt_activity_of(model, kind, key);
    struct stack *stack = stack_for(cpu, kind);
    if (!stack) {
        nt_call_instant(model, cpu, activity);
        return;
    }
    unsigned depth = find_frame(stack, kind);
    if (depth < stack->depth && kind == NT_EVENT_LOCK_BEGIN)
        return;
    /* Only a different interrupt can nest in one of its own kind: else an exit was missed. */
    if (depth < stack->depth && kind == NT_EVENT_IRQ_ENTER && stack->frames[depth].key != key)
        depth = stack->depth;
    nt_call_unwind(model, stack, NT_MIN(depth, MAX_FRAMES - 1), cpu->current);
    stack->frames[stack->depth++] = new_frame(model, cpu->current, kind, key, activity);
}

void nt_call_exit(struct nt_model *model, struct cpu *cpu, enum nt_event_kind opening_kind)
{
    struct stack *stack = stack_for(cpu, opening_kind);
    unsigned depth = stack ? find_frame(stack, opening_kind) : 0;
    if (!stack || depth == stack->depth)
        return;
    nt_call_unwind(model, stack, depth + 1, cpu->current);
    stack->depth = depth;
    struct nt_call call = nt_call_of(model, &stack->frames[depth], depth, cpu->current);
    call.cpu = cpu->number;
    call.exited = true;
    report_call(model, &call);
}

void nt_call_drop_groups(struct nt_model *model, struct stack *stack, struct thread *thread)
{
    for (unsigned depth = 0; depth < stack->depth; depth++) {
        if (!(nt_kinds[stack->frames[depth].kind].group & model->groups))
            nt_call_unwind(model, stack, depth, thread);
    }
}

void nt_region_begin_at(struct nt_model *model, struct thread *thread, uint32_t name,
                        uint64_t start_ns, bool entered)
{
    if (thread->regions.count == MAX_REGIONS) {
        thread->regions_over_limit++;
        return;
    }
    uint32_t activity = nt_activity_of(model, NT_EVENT_REGION_BEGIN, name);
    struct frame frame = new_frame(model, thread, NT_EVENT_REGION_BEGIN, name, activity);
    frame.start_ns = start_ns;
    frame.entered = entered;
    if (nt_array_push(&thread->regions, frame))
        thread->public.region = activity;
    else
        nt_model_fail_memory(model);
}

uint32_t nt_model_region(const struct nt_model *model, const struct nt_thread *thread, size_t depth)
{
    const struct thread *own = model->threads.items[thread->index];
    return depth < own->regions.count ? own->regions.items[depth].activity : NT_NO_ACTIVITY;
}

void nt_region_as_request(const struct nt_model *model, const struct nt_observer *observer,
                          const struct nt_call *call)
{
    const char *name = model->activities.items[call->activity].name;
    if (!observer->region || !observer->request || !call->entered ||
        (observer->region[0] && strcmp(name, observer->region) != 0))
        return;
    struct nt_request request = {.start_ns = call->start_ns,
                                 .end_ns = call->end_ns,
                                 .thread = call->thread,
                                 .name = name,
                                 .number = call->thread->tid,
                                 .origin = NT_REQUEST_REGION};
    observer->request(observer->context, &request);
}

void nt_region_leave(struct nt_model *model, struct thread *thread, bool exited)
{
    if (thread->regions_over_limit) {
        thread->regions_over_limit--;
        return;
    }
    if (thread->regions.count == 0)
        return;
    if (thread->public.rank && traits_of(model, nt_array_last(&thread->regions)) & NT_TRAIT_BARRIER)
        nt_barrier_leave(model, thread, exited);
    unsigned depth = (unsigned)--thread->regions.count;
    struct nt_call call = nt_call_of(model, &thread->regions.items[depth], depth, thread);
    call.exited = exited;
    thread->public.region = depth ? thread->regions.items[depth - 1].activity : NT_NO_ACTIVITY;
    for (unsigned i = 0; exited && i < model->observer_count; i++)
        nt_region_as_request(model, &model->observers[i], &call);
    report_call(model, &call);
}

void nt_call_restore(struct nt_model *model, struct thread *thread, const struct nt_event *event)
{
    enum nt_event_kind kind = (uint8_t)(event->a >> 32);
    uint32_t key = (uint32_t)event->a;
    uint64_t start_ns = model->now_ns - NT_MIN(event->b, model->now_ns);
    if (kind == NT_EVENT_REGION_BEGIN) {
        nt_region_begin_at(model, thread, key, start_ns, start_ns < model->now_ns);
        return;
    }
    struct stack *stack = &thread->calls;
    struct cpu *cpu = find_cpu(model, event->cpu);
    /* These open no call, but are kept as frames for the sake of their names. */
    if (kind == NT_EVENT_STACK)
        thread->blocked_stack = key;
    else if (kind == NT_EVENT_BARRIER_ARRIVE && nt_rank_make(model, thread))
        rank_of(thread)->name = key;
    else if (cpu && kind == NT_EVENT_TIMER_ENTER)
        cpu->timer_function = key;
    else if (cpu && kind == NT_EVENT_BLOCK_ISSUE)
        cpu->completion = (struct pending){.start_ns = start_ns, .device = key};
    if (kind == NT_EVENT_BLOCK_ISSUE || kind == NT_EVENT_BARRIER_ARRIVE)
        return;
    if (cpu)
        stack = &cpu->interrupts;
    else if (kind == NT_EVENT_IRQ_ENTER || kind == NT_EVENT_SOFTIRQ_ENTER)
        return;
    uint32_t activity = nt_activity_of(model, kind, key);
    if (activity == ACTIVITY_UNKNOWN || stack->depth == MAX_FRAMES)
        return;
    struct frame frame = new_frame(model, thread, kind, key, activity);
    frame.start_ns = start_ns;
    frame.entered = start_ns < model->now_ns;
    stack->frames[stack->depth++] = frame;
}
