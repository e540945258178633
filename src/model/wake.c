/* The reason for a wait. Where the wake-up fired decides; without one, where the thread slept. */
#include "model/state.h"

#include <string.h>

static uint32_t syscall_traits(const struct nt_model *model, const struct thread *thread)
{
    return traits_of(model, syscall_of(thread));
}

static bool is_in(const struct thread *thread, enum nt_event_kind kind)
{
    return thread->calls.depth && top_frame(&thread->calls)->kind == kind;
}

static void decide(struct nt_wait *wait, enum nt_dependency dependency, enum fixed_activity reason)
{
    wait->dependency = dependency;
    wait->activity = reason;
}

static enum fixed_activity reason_from_sleeper(const struct nt_model *model,
                                               const struct thread *thread)
{
    if (is_in(thread, NT_EVENT_LOCK_BEGIN))
        return WAIT_LOCK;
    if (thread->switch_state == NT_SWITCH_IO)
        return WAIT_DISK;
    if (thread->public.kernel && !thread->calls.depth && thread->switch_state != NT_SWITCH_BLOCKED)
        return WAIT_WORK;
    uint32_t traits = syscall_traits(model, thread);
    if (traits & NT_TRAIT_FUTEX)
        return WAIT_FUTEX;
    if (traits & NT_TRAIT_AWAITS_CHILD)
        return WAIT_CHILD;
    if (traits & NT_TRAIT_SLEEPS)
        return WAIT_TIMER;
    return traits & NT_TRAIT_POLLS ? WAIT_POLL : WAIT_UNKNOWN;
}

/* With no wake-up seen, where the thread slept can still tell what it waited for. */
static void guess_from_sleeper(const struct nt_model *model, const struct thread *thread,
                               struct nt_wait *wait)
{
    wait->activity = reason_from_sleeper(model, thread);
    if (wait->activity == WAIT_TIMER)
        wait->dependency = NT_DEPENDS_TIMER;
    else if (wait->activity == WAIT_DISK)
        wait->dependency = NT_DEPENDS_DISK;
    else if (wait->activity == WAIT_LOCK)
        wait->dependency = NT_DEPENDS_KERNEL;
}

static void describe_parked(enum nt_task_state reason, struct nt_wait *wait)
{
    static const uint8_t activities[] = {
        [NT_TASK_RUNNABLE] = WAIT_SCHEDULER, [NT_TASK_LOCK] = WAIT_MUTEX,
        [NT_TASK_CHANNEL] = WAIT_CHANNEL,    [NT_TASK_TIMER] = WAIT_TIMER,
        [NT_TASK_NETWORK] = WAIT_NETWORK,    [NT_TASK_GC] = WAIT_GC,
        [NT_TASK_CLIENT] = WAIT_SOCKET};
    wait->activity =
        reason < NT_COUNT(activities) && activities[reason] ? activities[reason] : WAIT_THREAD;
    if (reason == NT_TASK_TIMER)
        wait->dependency = NT_DEPENDS_TIMER;
    else if (reason == NT_TASK_NETWORK)
        wait->dependency = NT_DEPENDS_NETWORK;
}

void nt_wait_describe(const struct nt_model *model, const struct thread *thread,
                      struct nt_wait *wait)
{
    const struct frame *inside =
        thread->calls.depth ? top_frame(&thread->calls) : syscall_of(thread);
    /* With every member named, the compiler does not first clear it all, which is slow. */
    *wait = (struct nt_wait){.start_ns = thread->public.since_ns,
                             .end_ns = model->now_ns,
                             .began_ns = thread->public.since_ns,
                             .reach_ns = thread->public.since_ns,
                             .thread = &thread->public,
                             .source_ns = model->now_ns,
                             .activity = ACTIVITY_UNKNOWN,
                             .inside = inside ? inside->activity : NT_NO_ACTIVITY,
                             .device = NT_NO_ACTIVITY,
                             .cpu = thread->public.cpu,
                             .entered = thread->wait_entered,
                             .waker = NULL,
                             .source = NULL,
                             .stack = 0,
                             .flow = 0,
                             .source_flow = 0,
                             .lock = 0,
                             .dependency = NT_DEPENDS_UNKNOWN,
                             .exited = false,
                             .ended = false,
                             .woken_early = false};
    /* In a gap it may have run, and even slept. */
    if (thread->public.state == NT_THREAD_RUNNABLE && model->hidden_ns <= wait->start_ns)
        decide(wait, NT_DEPENDS_CPU, ACTIVITY_RUNQUEUE);
    if (thread->public.state != NT_THREAD_SLEEPING)
        return;
    wait->began_ns = wait_began(thread);
    wait->stack = thread->blocked_stack;
    wait->woken_early = thread->woken_early;
    if (thread->task.parked)
        describe_parked(thread->task.reason, wait);
    else if (thread->task.partner_tid && !thread->public.task)
        wait->activity = WAIT_TASK;
    else if (thread->switch_state == NT_SWITCH_THROTTLED)
        decide(wait, NT_DEPENDS_THROTTLE, WAIT_CPU_QUOTA);
    else if (thread->switch_state == NT_SWITCH_STOPPED)
        decide(wait, NT_DEPENDS_STOP, WAIT_STOPPED);
    else if (thread->dirty_throttled)
        decide(wait, NT_DEPENDS_THROTTLE, WAIT_DIRTY_PAGES);
    else
        guess_from_sleeper(model, thread, wait);
}

/* A timer that ends a wait for something else is a timeout. */
static void decide_timer(const struct nt_model *model, const struct thread *thread,
                         struct nt_wait *wait)
{
    const struct frame *call = thread ? syscall_of(thread) : NULL;
    /* select with no descriptors is how many programs sleep. */
    bool polls_nothing = traits_of(model, call) & NT_TRAIT_POLLS && call->argument == 0;
    bool sleeps = !call || polls_nothing || thread->switch_state != NT_SWITCH_SLEEPING ||
                  traits_of(model, call) & (NT_TRAIT_SLEEPS | NT_TRAIT_RESTARTS);
    decide(wait, sleeps ? NT_DEPENDS_TIMER : NT_DEPENDS_TIMEOUT, WAIT_TIMER);
}

static void explain_timer(const struct nt_model *model, uint32_t function_key,
                          const struct thread *thread, struct nt_wait *wait)
{
    const struct nt_name *function = NULL;
    if (model->options.names)
        function = nt_names_get(model->options.names, NT_NAMES_STRING, function_key);
    if (function && strcmp(function->text, "throtl_pending_timer_fn") == 0)
        decide(wait, NT_DEPENDS_THROTTLE, WAIT_IO_LIMIT);
    else
        decide_timer(model, thread, wait);
}

static void explain_disk(struct nt_model *model, uint32_t device, uint32_t issuer_tid,
                         uint64_t issued_ns, struct nt_wait *wait)
{
    decide(wait, NT_DEPENDS_DISK, WAIT_DISK);
    wait->device = nt_activity_of(model, NT_EVENT_BLOCK_ISSUE, device);
    wait->source = public_thread(find_source(model, issuer_tid));
    wait->source_ns = issued_ns;
}

/* dependency.c goes on to tell what it wanted of that thread. */
static void decide_thread(const struct cpu *cpu, enum fixed_activity reason, struct nt_wait *wait)
{
    decide(wait, NT_DEPENDS_HOLDER, reason);
    wait->waker = wait->source = &cpu->current->public;
}

static void explain_thread(const struct nt_model *model, const struct cpu *cpu,
                           const struct thread *thread, struct nt_wait *wait)
{
    enum fixed_activity reason = reason_from_sleeper(model, thread);
    if (reason == WAIT_UNKNOWN || reason == WAIT_POLL || reason == WAIT_TIMER) {
        if (cpu->last_kind == NT_EVENT_SOCKET_ARRIVE)
            reason = WAIT_SOCKET;
        else if (cpu->current->exiting)
            reason = WAIT_CHILD;
        else if (cpu->last_kind == NT_EVENT_SIGNAL_SEND)
            reason = WAIT_SIGNAL;
        else if (syscall_traits(model, cpu->current) & NT_TRAIT_STREAM &&
                 thread->switch_state != NT_SWITCH_BLOCKED)
            reason = WAIT_PIPE;
        else
            reason = WAIT_THREAD;
    }
    decide_thread(cpu, reason, wait);
}

static void explain_interrupt(const struct nt_model *model, uint32_t interrupt,
                              const struct thread *thread, struct nt_wait *wait)
{
    uint32_t traits = model->activities.items[interrupt].traits;
    if (traits & NT_TRAIT_NETWORK) {
        decide(wait, NT_DEPENDS_NETWORK, WAIT_NETWORK);
    } else if (traits & NT_TRAIT_TIMER) {
        decide_timer(model, thread, wait);
    } else if (traits & NT_TRAIT_BLOCK || wait->activity == WAIT_DISK) {
        decide(wait, NT_DEPENDS_DISK, WAIT_DISK);
    } else {
        decide(wait, NT_DEPENDS_INTERRUPT, WAIT_INTERRUPT);
        wait->device = interrupt;
    }
}

/* Not every source marks a wake-up made in an unrecorded interrupt. A timed sleep shows one. */
static bool was_interrupted(const struct nt_model *model, const struct cpu *cpu,
                            const struct nt_wait *wait)
{
    const struct thread *current = cpu->current;
    return !(model->groups & NT_GROUP_IRQ) && wait->activity == WAIT_TIMER && !current->exiting &&
           cpu->last_kind != NT_EVENT_SIGNAL_SEND;
}

/* What the thread that ends a grace period did meanwhile had no bearing on its length. */
static bool ends_grace_period(const struct nt_model *model, const struct cpu *cpu,
                              bool in_interrupt)
{
    const struct thread *waker = cpu->current;
    if (cpu->interrupts.depth)
        return traits_of(model, top_frame(&cpu->interrupts)) & NT_TRAIT_RCU;
    return waker && waker->public.kernel && !in_interrupt &&
           (strncmp(waker->public.comm, "rcu", strlen("rcu")) == 0 ||
            traits_of(model, top_frame(&waker->calls)) & NT_TRAIT_RCU);
}

void nt_wait_explain(struct nt_model *model, const struct cpu *cpu, const struct thread *thread,
                     bool in_interrupt, struct nt_wait *wait)
{
    if (wait->dependency == NT_DEPENDS_STOP || wait->dependency == NT_DEPENDS_THROTTLE)
        return;
    bool has_thread = cpu->current && !cpu->current->public.idle;
    in_interrupt = in_interrupt || (has_thread && was_interrupted(model, cpu, wait));
    bool blocked = thread->switch_state == NT_SWITCH_IO || thread->public.kernel ||
                   thread->switch_state == NT_SWITCH_BLOCKED;
    const struct frame *interrupt = top_frame(&cpu->interrupts);
    const struct pending *completion = &cpu->completion;
    if (cpu->has_completion && cpu->completion_depth == cpu->interrupts.depth &&
        (interrupt || blocked))
        explain_disk(model, completion->device, completion->tid, completion->start_ns, wait);
    else if (thread->switch_state == NT_SWITCH_BLOCKED && wait->activity != WAIT_LOCK &&
             ends_grace_period(model, cpu, in_interrupt))
        decide(wait, NT_DEPENDS_KERNEL, WAIT_RCU);
    else if (cpu->in_timer)
        explain_timer(model, cpu->timer_function, thread, wait);
    else if (traits_of(model, interrupt) & NT_TRAIT_NETWORK && !in_interrupt &&
             is_loopback(model, cpu))
        decide_thread(cpu, WAIT_SOCKET, wait);
    else if (interrupt)
        explain_interrupt(model, interrupt->activity, thread, wait);
    else if (has_thread && !in_interrupt)
        explain_thread(model, cpu, thread, wait);
    else if (cpu->arrival.flow)
        decide(wait, NT_DEPENDS_NETWORK, WAIT_NETWORK);
    else if (in_interrupt && wait->activity != WAIT_TIMER && wait->activity != WAIT_DISK)
        decide(wait, NT_DEPENDS_INTERRUPT, WAIT_INTERRUPT);
}

struct nt_wait nt_work_cause(struct nt_model *model, const struct pending *item)
{
    struct nt_wait wait = {.end_ns = item->start_ns,
                           .source_ns = item->start_ns,
                           .inside = NT_NO_ACTIVITY,
                           .device = NT_NO_ACTIVITY,
                           .cpu = NT_NO_CPU,
                           .ended = true};
    if (item->interrupt == NT_EVENT_BLOCK_ISSUE)
        explain_disk(model, item->device, item->tid, item->issued_ns, &wait);
    else if (item->interrupt == NT_EVENT_TIMER_ENTER)
        explain_timer(model, item->device, NULL, &wait);
    else
        explain_interrupt(model, nt_activity_of(model, item->interrupt, item->device), NULL, &wait);
    return wait;
}
