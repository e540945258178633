/* What any event does: it settles its CPU's time, and then changes the state. */
#include "model/feed.h"

#include "format/kinds.h"

void nt_feed_show(struct nt_model *model, const struct nt_event *event, const struct thread *thread)
{
    nt_kind_set bit = NT_KIND_BIT(event->kind);
    for (unsigned i = 0; i < model->observer_count; i++) {
        const struct nt_observer *observer = &model->observers[i];
        if (observer->event && (observer->event_kinds & bit))
            observer->event(observer->context, event, public_thread(thread));
    }
}

static void tell_call(struct nt_model *model, struct thread *thread, const struct nt_event *event)
{
    if (!thread || thread->public.idle || thread->public.state == NT_THREAD_UNSEEN)
        return;
    thread->told_call = (struct frame){.argument = event->a,
                                       .activity = syscall_activity(model, event->id),
                                       .key = event->id,
                                       .kind = NT_EVENT_SYSCALL_ENTER};
    if (thread->server && event->cpu != NT_NO_CPU &&
        traits_of(model, &thread->told_call) & NT_TRAIT_POLLS)
        nt_server_poll(model, thread);
}

static inline void enter_syscall(struct nt_model *model, struct cpu *cpu,
                                 const struct nt_event *event)
{
    struct thread *thread = cpu->current;
    if (NT_UNLIKELY(!thread || thread->public.idle)) {
        nt_call_instant(model, cpu, syscall_activity(model, event->id));
        return;
    }
    if (NT_UNLIKELY(cpu->interrupts.depth | thread->calls.depth)) {
        nt_call_unwind(model, &cpu->interrupts, 0, thread);
        nt_call_unwind(model, &thread->calls, 0, thread);
        cpu->in_timer = false;
    }
    push_syscall(model, thread, event);
}

static inline void exit_syscall(struct nt_model *model, struct cpu *cpu,
                                const struct nt_event *event)
{
    struct thread *thread = cpu->current;
    cpu->has_completion = false;
    if (NT_UNLIKELY(!thread || !thread->calls.depth))
        return;
    if (NT_UNLIKELY(thread->calls.depth > 1))
        nt_call_unwind(model, &thread->calls, 1, thread);
    pop_syscall(model, cpu, thread, event, model->on_call.count != 0);
}

static void exit_interrupt(struct nt_model *model, struct cpu *cpu, enum nt_event_kind opening_kind)
{
    const struct frame *frame = top_frame(&cpu->interrupts);
    bool of_device = opening_kind == NT_EVENT_IRQ_ENTER
                         ? frame && !(traits_of(model, frame) & NT_TRAIT_TIMER)
                         : cpu->softirq_of_device;
    cpu->device_exit_ns = of_device ? model->now_ns : 0;
    nt_call_exit(model, cpu, opening_kind);
    if (cpu->completion_depth > cpu->interrupts.depth)
        cpu->has_completion = false;
    if (!cpu->interrupts.depth)
        cpu->in_timer = false;
}

static void enter_irq(struct nt_model *model, struct cpu *cpu, const struct nt_event *event)
{
    nt_call_enter(model, cpu, event);
    const struct frame *frame = top_frame(&cpu->interrupts);
    if (!(cpu->flags & NT_CPU_TICK_SEEN) && traits_of(model, frame) & NT_TRAIT_TIMER) {
        cpu->flags |= NT_CPU_TICK_SEEN;
        nt_cpu_set_quiet_limit(model, cpu);
    }
}

static void lose_track(struct nt_model *model, struct cpu *cpu)
{
    settle(model, cpu, cpu_activity(model, cpu));
    nt_schedule_lose_cpu(model, cpu);
}

static void change_groups(struct nt_model *model, uint32_t groups)
{
    uint32_t dropped = model->groups & ~groups;
    if (groups == model->groups)
        return;
    for (size_t i = 0; i < model->cpus.count; i++) {
        if (model->cpus.items[i])
            settle(model, model->cpus.items[i], cpu_activity(model, model->cpus.items[i]));
    }
    if (model->now_ns > model->first_ns && ((model->groups ^ groups) & NT_GROUP_SCHED))
        model->loss_ns = model->now_ns;
    model->groups = groups;
    model->user_activity = groups & NT_GROUP_SYSCALL ? ACTIVITY_USER : ACTIVITY_USER_OR_KERNEL;
    for (size_t i = 0; i < model->cpus.count; i++) {
        struct cpu *cpu = model->cpus.items[i];
        if (!cpu)
            continue;
        nt_call_drop_groups(model, &cpu->interrupts, cpu->current);
        if (dropped & NT_GROUP_SCHED)
            nt_schedule_lose_cpu(model, cpu);
        cpu->in_timer = cpu->has_completion = false;
        cpu->event_ns = model->now_ns;
        nt_cpu_set_quiet_limit(model, cpu);
    }
    for (size_t i = 0; dropped && i < model->threads.count; i++) {
        struct thread *thread = model->threads.items[i];
        if (!thread)
            continue;
        if (dropped & NT_GROUP_SCHED)
            nt_schedule_end_wait(model, thread);
        nt_call_drop_groups(model, &thread->calls, thread);
        while (!(groups & NT_GROUP_MARKER) && thread->regions.count)
            nt_region_leave(model, thread, false);
    }
    if (dropped & NT_GROUP_BLOCK)
        nt_pending_clear(&model->blocks);
    if (dropped & NT_GROUP_WORK)
        nt_pending_clear(&model->work);
    if (dropped & NT_GROUP_SOCKET)
        nt_sockets_drop_requests(model);
    if (dropped & NT_GROUP_MARKER)
        nt_marked_drop(model, NULL);
}

/* A loss affects only whoever lost it. With no thread and no length, it hid no marker. */
static void lose_markers(struct nt_model *model, const struct nt_event *event)
{
    struct thread *thread = find_thread(model, event->id);
    while (thread && thread->regions.count)
        nt_region_leave(model, thread, false);
    if (thread || (!event->id && event->b))
        nt_marked_drop(model, thread);
}

static void apply_gap(struct nt_model *model, struct cpu *cpu, const struct nt_event *event)
{
    if (!cpu) {
        lose_markers(model, event);
    } else if (event->b) {
        uint64_t end_ns = model->now_ns + NT_MIN(event->b, UINT64_MAX - model->now_ns);
        model->loss_ns = NT_MAX(model->loss_ns, end_ns);
        if (event->b > 1)
            model->hidden_ns = model->loss_ns;
        lose_track(model, cpu);
        nt_pending_clear(&model->blocks);
        nt_sockets_drop_requests(model);
    }
}

/* Events that may come with a CPU or without. */
static void apply_state(struct nt_model *model, struct cpu *cpu, const struct nt_event *event)
{
    struct thread *thread = NULL;
    switch (event->kind) {
    case NT_EVENT_COMMAND:
    case NT_EVENT_THREAD:
    case NT_EVENT_THREAD_INFO:
        nt_thread_describe(model, cpu, event);
        break;
    case NT_EVENT_THREAD_STATE:
        nt_schedule_restore(model, event);
        break;
    case NT_EVENT_THREAD_FRAME:
        thread = cpu ? cpu->current : event->id ? live_thread(model, event->id) : NULL;
        if (thread && (uint8_t)(event->a >> 32) == NT_EVENT_WAKEUP)
            nt_wait_tell_reason(model, thread, (uint32_t)event->a,
                                model->now_ns - NT_MIN(event->b, model->now_ns));
        else if (thread)
            nt_call_restore(model, thread, event);
        break;
    case NT_EVENT_BLOCK_PENDING:
    case NT_EVENT_WORK_PENDING:
    case NT_EVENT_MESSAGE_PENDING:
        nt_handoff_restore(model, event);
        break;
    case NT_EVENT_REQUEST_PENDING:
        thread = find_thread(model, event->id);
        if (thread)
            nt_marked_apply(model, thread, event);
        break;
    case NT_EVENT_IN_SYSCALL:
        tell_call(model, cpu ? cpu->current : find_thread(model, (uint32_t)event->b), event);
        break;
    case NT_EVENT_DETAIL:
        nt_detail_restore(model, cpu, event);
        break;
    case NT_EVENT_GAP:
        apply_gap(model, cpu, event);
        break;
    case NT_EVENT_HOST_END:
        nt_host_end(model, event);
        break;
    case NT_EVENT_GROUPS:
        change_groups(model, (uint32_t)event->a);
        break;
    case NT_EVENT_SOCKET:
        nt_socket_describe(model, event);
        break;
    case NT_EVENT_SOCKET_IDENTITY:
        nt_socket_identify(model, event);
        break;
    default:
        break;
    }
}

static void apply_to_current(struct thread *thread, const struct nt_event *event)
{
    if (!thread || thread->public.idle)
        return;
    if (event->kind == NT_EVENT_EXIT)
        thread->exiting = true;
    else if (event->kind == NT_EVENT_STACK)
        thread->blocked_stack = event->id;
    else if (event->kind == NT_EVENT_SIGNAL_DELIVER)
        nt_dependency_signal(thread);
    else
        thread->dirty_throttled = true;
}

static void apply_cpu_state(struct nt_model *model, struct cpu *cpu, const struct nt_event *event)
{
    if (event->kind == NT_EVENT_RUNNING) {
        nt_schedule_running(model, cpu, event->id);
        cpu->event_ns -= NT_MIN(event->b, cpu->event_ns);
        return;
    }
    cpu->flags = event->a;
    cpu->topology = event->b;
    nt_cpu_set_quiet_limit(model, cpu);
    if (!(cpu->flags & NT_CPU_ONLINE))
        nt_schedule_lose_cpu(model, cpu);
}

static void apply_to_socket(struct nt_model *model, struct cpu *cpu, const struct nt_event *event)
{
    switch (event->kind) {
    case NT_EVENT_SOCKET_ARRIVE:
        apply_arrival(model, cpu, event);
        break;
    case NT_EVENT_SOCKET_CLOSE:
        nt_streams_close(model, event->id);
        nt_socket_use(model, cpu, event);
        break;
    case NT_EVENT_SOCKET_DELAY:
        nt_network_delay(model, cpu, event);
        if ((uint8_t)event->a == NT_DELAY_SECOND_FLIGHT)
            nt_tls_second_flight(model, event);
        else if ((uint8_t)event->a == NT_DELAY_UNCORKED)
            nt_socket_uncork(model, cpu, event->id);
        break;
    default:
        nt_socket_use(model, cpu, event);
    }
}

static void apply(struct nt_model *model, struct cpu *cpu, const struct nt_event *event)
{
    switch (event->kind) {
    case NT_EVENT_SYSCALL_ENTER:
        enter_syscall(model, cpu, event);
        break;
    case NT_EVENT_SYSCALL_EXIT:
        exit_syscall(model, cpu, event);
        break;
    case NT_EVENT_SWITCH:
        if (NT_UNLIKELY(event->b == NT_SWITCH_DEAD) && cpu->current &&
            acts_for(cpu->current, (uint32_t)event->a))
            nt_tasks_leave(model, cpu, false);
        nt_schedule_switch(model, cpu, event);
        break;
    case NT_EVENT_WAKEUP:
        nt_schedule_wake(model, cpu, event);
        if (cpu->current)
            cpu->current->told_call.kind = 0;
        break;
    case NT_EVENT_SOFTIRQ_ENTER:
        trace_softirq(model, cpu);
        nt_call_enter(model, cpu, event);
        break;
    case NT_EVENT_IRQ_ENTER:
        enter_irq(model, cpu, event);
        break;
    case NT_EVENT_FAULT_ENTER:
    case NT_EVENT_LOCK_BEGIN:
    case NT_EVENT_RECLAIM_BEGIN:
    case NT_EVENT_COMPACT_BEGIN:
        nt_call_enter(model, cpu, event);
        break;
    case NT_EVENT_IRQ_EXIT:
        exit_interrupt(model, cpu, NT_EVENT_IRQ_ENTER);
        break;
    case NT_EVENT_SOFTIRQ_EXIT:
        exit_interrupt(model, cpu, NT_EVENT_SOFTIRQ_ENTER);
        break;
    case NT_EVENT_WORK_END:
        cpu->has_completion = false;
        nt_call_exit(model, cpu, NT_EVENT_WORK_BEGIN);
        break;
    case NT_EVENT_FAULT_EXIT:
        nt_call_exit(model, cpu, NT_EVENT_FAULT_ENTER);
        break;
    case NT_EVENT_LOCK_END:
        nt_call_exit(model, cpu, NT_EVENT_LOCK_BEGIN);
        break;
    case NT_EVENT_COMPACT_END:
        nt_call_exit(model, cpu, NT_EVENT_COMPACT_BEGIN);
        break;
    case NT_EVENT_RECLAIM_END:
        nt_call_exit(model, cpu, NT_EVENT_RECLAIM_BEGIN);
        break;
    case NT_EVENT_FAULT:
        nt_call_instant(model, cpu, ACTIVITY_PAGE_FAULT);
        break;
    case NT_EVENT_TIMER_ENTER:
    case NT_EVENT_TIMER_EXIT:
        cpu->in_timer = event->kind == NT_EVENT_TIMER_ENTER;
        cpu->timer_function = event->id;
        break;
    case NT_EVENT_WORK_BEGIN:
        nt_handoff(model, cpu, event);
        nt_call_enter(model, cpu, event);
        break;
    case NT_EVENT_BLOCK_ISSUE:
    case NT_EVENT_BLOCK_COMPLETE:
    case NT_EVENT_WORK_QUEUE:
    case NT_EVENT_MESSAGE_SEND:
    case NT_EVENT_MESSAGE_RECEIVE:
        nt_handoff(model, cpu, event);
        break;
    case NT_EVENT_EXEC:
        nt_tasks_leave(model, cpu, true);
        nt_thread_describe(model, cpu, event);
        break;
    case NT_EVENT_FORK:
    case NT_EVENT_RENAME:
        nt_thread_describe(model, cpu, event);
        break;
    case NT_EVENT_STACK:
        apply_to_current(
            event->a ? acting(model, find_thread(model, (uint32_t)event->a)) : cpu->current, event);
        break;
    case NT_EVENT_SIGNAL_SEND:
        nt_dependency_kill(model, cpu, event->id, event->a);
        break;
    case NT_EVENT_EXIT:
        nt_tasks_leave(model, cpu, false);
        if (cpu->current && cpu->current->public.rank)
            nt_barrier_exit(model, cpu->current);
        apply_to_current(cpu->current, event);
        break;
    case NT_EVENT_DIRTY_THROTTLE:
    case NT_EVENT_SIGNAL_DELIVER:
        apply_to_current(cpu->current, event);
        break;
    case NT_EVENT_SOCKET_ARRIVE:
    case NT_EVENT_SOCKET_CLOSE:
    case NT_EVENT_SOCKET_READ:
    case NT_EVENT_SOCKET_WRITE:
    case NT_EVENT_SOCKET_DELAY:
        apply_to_socket(model, cpu, event);
        break;
    case NT_EVENT_STEAL:
        nt_cpu_see_steal(model, cpu, event->a, model->now_ns);
        break;
    case NT_EVENT_RUNNING:
    case NT_EVENT_CPU:
        apply_cpu_state(model, cpu, event);
        break;
    default:
        apply_state(model, cpu, event);
    }
}

static void apply_marker(struct nt_model *model, struct thread *thread,
                         const struct nt_event *event)
{
    switch (event->kind) {
    case NT_EVENT_REGION_BEGIN:
        nt_region_begin_at(model, thread, (uint32_t)event->a, model->now_ns, true);
        nt_barrier_mark(model, thread, (uint32_t)event->a);
        break;
    case NT_EVENT_REGION_END:
        nt_region_leave(model, thread, true);
        break;
    case NT_EVENT_REQUEST_BEGIN:
    case NT_EVENT_REQUEST_PAUSE:
    case NT_EVENT_REQUEST_RESUME:
    case NT_EVENT_REQUEST_END:
        nt_marked_apply(model, thread, event);
        break;
    case NT_EVENT_TASK_START:
        nt_task_apply(model, thread, event);
        nt_stream_apply(model, thread, event);
        break;
    case NT_EVENT_TASK_RUN:
    case NT_EVENT_TASK_STOP:
    case NT_EVENT_TASK_WAKE:
    case NT_EVENT_TASK_GC:
        nt_task_apply(model, thread, event);
        break;
    case NT_EVENT_RANK:
    case NT_EVENT_BARRIER_ARRIVE:
    case NT_EVENT_BARRIER_LEAVE:
    case NT_EVENT_BARRIER_RELEASE:
        nt_barrier_apply(model, thread, event);
        break;
    case NT_EVENT_FRAMING:
    case NT_EVENT_STREAM_BEGIN:
    case NT_EVENT_STREAM_END:
        nt_stream_apply(model, thread, event);
        break;
    default:
        break;
    }
}

/* A runtime's event may come after its thread has gone, and does not bring that back. */
static struct thread *marking_thread(struct nt_model *model, const struct nt_event *event)
{
    if (nt_kinds[event->kind].group == NT_GROUP_MARKER)
        return acting(model, live_thread(model, event->id));
    struct thread *thread = find_thread(model, event->id);
    return thread && thread->public.state != NT_THREAD_DEAD ? acting(model, thread) : NULL;
}

static void feed_without_cpu(struct nt_model *model, const struct nt_event *event)
{
    bool marker = nt_kinds[event->kind].marker;
    struct thread *thread = marker && event->id ? marking_thread(model, event) : NULL;
    if (thread && thread->public.state == NT_THREAD_RUNNING) {
        struct cpu *cpu = find_cpu(model, thread->public.cpu);
        settle(model, cpu, cpu_activity(model, cpu));
        cpu->event_ns = model->now_ns;
    }
    show_event(model, event, thread);
    if (thread)
        apply_marker(model, thread, event);
    else if (!marker)
        apply_state(model, NULL, event);
}

void nt_feed_event(struct nt_model *model, const struct nt_event *event)
{
    model->now_ns = NT_MAX(model->now_ns, event->time_ns);
    struct cpu *cpu = find_cpu(model, event->cpu);
    if (NT_UNLIKELY(!cpu)) {
        if (event->cpu == NT_NO_CPU)
            feed_without_cpu(model, event);
        else
            cpu = nt_cpu_add(model, event->cpu);
        if (!cpu)
            return;
    }
    if (NT_UNLIKELY(!is_sign_of_life(event))) {
        show_event(model, event, cpu->current);
        apply_state(model, cpu, event);
        return;
    }
    settle(model, cpu, activity_before(model, cpu, event));
    cpu->event_ns = model->now_ns;
    show_event(model, event, cpu->current);
    apply(model, cpu, event);
    /* A waker's stack comes between a wake-up and the event that tells its reason. */
    cpu->last_kind = event->kind == NT_EVENT_WAKER_STACK ? cpu->last_kind : event->kind;
    count_event(model, cpu);
}
