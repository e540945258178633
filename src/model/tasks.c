/*
 * Tasks, such as goroutines, are threads of the model.
 *
 * While a thread carries a task, the task stands in for it: it is the one on the CPU, and the one
 * that makes syscalls, sleeps in the kernel and is woken. The carrier meanwhile waits for the task.
 * Off its thread a task sleeps, first for what it parked on and then for a thread to run it. So a
 * path goes from a task to its waker, or through a thread to the other tasks that were in its way.
 */
#include "model/state.h"

static struct thread *find_task(const struct nt_model *model, uint32_t tid)
{
    struct thread *task = find_thread(model, tid);
    return task && task->public.task && task->public.state != NT_THREAD_DEAD ? task : NULL;
}

const struct nt_thread *nt_model_carrier(const struct nt_model *model,
                                         const struct nt_thread *thread)
{
    const struct thread *carrier =
        thread && thread->task ? partner_of(model, model->threads.items[thread->index]) : NULL;
    return carrier ? &carrier->public : thread;
}

/* Nothing is known of it before its first event. */
static void begin_if_new(struct nt_model *model, struct thread *task)
{
    if (task->public.state == NT_THREAD_UNSEEN && !task->public.since_ns)
        task->public.born_ns = task->public.since_ns = model->now_ns;
}

static void fall_asleep(struct nt_model *model, struct thread *thread)
{
    set_state(model, thread, NT_THREAD_SLEEPING);
    thread->switch_state = NT_SWITCH_SLEEPING;
    thread->last_sleep = (struct last_sleep){0};
    thread->woken_early = thread->dirty_throttled = false;
    thread->blocked_stack = thread->told_reason = 0;
}

static void park(struct nt_model *model, struct thread *task, enum nt_task_state reason)
{
    fall_asleep(model, task);
    task->task.parked = true;
    task->task.reason = (uint8_t)reason;
}

/* Ends a wait that `source` has just ended, in a way that leaves no doubt. */
static void end_wait(struct nt_model *model, struct thread *thread, const struct thread *source,
                     enum nt_dependency dependency)
{
    struct nt_wait wait;
    nt_wait_describe(model, thread, &wait);
    if (thread->public.state == NT_THREAD_SLEEPING) {
        wait.dependency = dependency;
        wait.source = &source->public;
        wait.lock = (uint32_t)nt_hash_u64((uint64_t)thread->public.pid << 32 | wait.activity);
        wait.exited = true;
    }
    nt_wait_report(model, thread, &wait);
}

/* `to`, whose own wait is over, becomes what the kernel takes `from` to be. */
static void hand_over(struct nt_model *model, struct thread *from, struct thread *to)
{
    enum nt_thread_state state = from->public.state;
    if (state == NT_THREAD_RUNNING) {
        struct cpu *cpu = find_cpu(model, from->public.cpu);
        settle(model, cpu, cpu_activity(model, cpu));
        cpu->current = to;
    }
    nt_schedule_end_wait(model, from);
    nt_call_unwind(model, &from->calls, 0, from);
    set_state(model, to, state);
    to->switch_state = from->switch_state;
    to->public.cpu = from->public.cpu;
    to->blocked_stack = to->told_reason = 0;
    to->told_call.kind = 0;
    to->task.parked = false;
    fall_asleep(model, from);
}

/* Takes the task off its thread, if it is on one, and leaves it waiting for `reason`. */
static void stop(struct nt_model *model, struct thread *task, enum nt_task_state reason)
{
    struct thread *carrier = partner_of(model, task);
    if (carrier) {
        end_wait(model, carrier, task, NT_DEPENDS_RESULT);
        hand_over(model, task, carrier);
        carrier->task.partner_tid = 0;
    } else if (task->public.state == NT_THREAD_RUNNING) {
        struct cpu *cpu = find_cpu(model, task->public.cpu);
        settle(model, cpu, ACTIVITY_UNKNOWN);
        nt_schedule_lose_cpu(model, cpu);
    } else {
        nt_schedule_end_wait(model, task);
    }
    task->task.partner_tid = 0;
    task->task.stopped_ns = model->now_ns;
    park(model, task, reason);
}

static void end(struct nt_model *model, struct thread *task)
{
    stop(model, task, NT_TASK_DEAD);
    set_state(model, task, NT_THREAD_UNSEEN);
    nt_thread_die(model, task);
}

static void run(struct nt_model *model, struct thread *carrier, struct thread *task)
{
    struct thread *previous = partner_of(model, carrier);
    if (previous == task)
        return;
    /* One that left with no event, as the coroutines of iterators do. */
    if (previous)
        stop(model, previous, NT_TASK_OTHER);
    if (partner_of(model, task) || task->public.state == NT_THREAD_RUNNING)
        stop(model, task, NT_TASK_OTHER);
    if (task->task.parked && task->task.reason == NT_TASK_RUNNABLE)
        end_wait(model, task, carrier, NT_DEPENDS_HOLDER);
    else
        nt_schedule_end_wait(model, task);
    hand_over(model, carrier, task);
    carrier->task.partner_tid = task->public.tid;
    task->task.partner_tid = carrier->public.tid;
}

static void start(struct nt_model *model, const struct thread *parent, struct thread *task)
{
    if (task->public.state != NT_THREAD_UNSEEN || task->public.born_ns != model->now_ns ||
        partner_of(model, task))
        return;
    park(model, task, NT_TASK_RUNNABLE);
    task->origin_tid = parent->public.tid;
    task->origin_ns = model->now_ns;
    struct nt_link link = {NT_LINK_FORK, &parent->public, &task->public, model->now_ns,
                           model->now_ns};
    NOTIFY(model->on_link, &link);
}

static bool is_parked(const struct thread *task)
{
    return task->task.parked && task->task.reason != NT_TASK_RUNNABLE &&
           task->public.state == NT_THREAD_SLEEPING;
}

static void make_runnable(struct nt_model *model, struct thread *task, struct nt_wait *wait)
{
    wait->exited = true;
    nt_wait_report(model, task, wait);
    park(model, task, NT_TASK_RUNNABLE);
}

static void wake(struct nt_model *model, const struct thread *waker, struct thread *task,
                 bool by_timer)
{
    static const struct cpu no_arrival = {0};
    if (task->public.state == NT_THREAD_UNSEEN && !partner_of(model, task))
        stop(model, task, NT_TASK_RUNNABLE);
    if (!is_parked(task) || waker == task)
        return;
    enum nt_task_state reason = task->task.reason;
    struct nt_wait wait;
    nt_wait_describe(model, task, &wait);
    if (by_timer) {
        wait.activity = WAIT_TIMER;
        wait.dependency = NT_DEPENDS_TIMER;
    } else if (reason != NT_TASK_NETWORK || waker->public.task) {
        wait.source = wait.waker = &waker->public;
    }
    nt_dependency_wake(model, &no_arrival, task, &wait);
    /* A channel may bring a result or a turn, which the two tasks' past has decided. */
    if (wait.source && (reason == NT_TASK_LOCK || reason == NT_TASK_GC || !waker->public.task)) {
        wait.dependency = NT_DEPENDS_HOLDER;
        wait.reach_ns = wait.began_ns;
    }
    wait.lock = (uint32_t)nt_hash_u64((uint64_t)task->public.pid << 32 | wait.activity);
    make_runnable(model, task, &wait);
}

void nt_task_apply(struct nt_model *model, struct thread *thread, const struct nt_event *event)
{
    if (event->kind == NT_EVENT_TASK_GC) {
        thread->task.collecting = thread->public.task && event->a & 1;
        set_user_aside(thread);
        return;
    }
    struct thread *task = find_task(model, (uint32_t)event->a);
    struct thread *carrier = thread->public.task ? partner_of(model, thread) : thread;
    uint8_t detail = (uint8_t)(event->a >> 32);
    if (!task || !carrier)
        return;
    begin_if_new(model, task);
    if (event->kind == NT_EVENT_TASK_START) {
        start(model, thread, task);
    } else if (event->kind == NT_EVENT_TASK_RUN) {
        run(model, carrier, task);
    } else if (event->kind == NT_EVENT_TASK_WAKE) {
        wake(model, thread, task, detail & 1);
    } else if (detail == NT_TASK_DEAD || detail == NT_TASK_LOST) {
        end(model, task);
    } else {
        stop(model, task, detail <= NT_TASK_CLIENT ? detail : NT_TASK_OTHER);
        task->blocked_stack = (uint32_t)event->b;
    }
}

static struct thread *waiting_on(const struct nt_model *model, uint32_t tid,
                                 const struct endpoint *socket)
{
    struct thread *task = tid ? find_task(model, tid) : NULL;
    bool waits = task && is_parked(task) && task->last_socket.flow == socket->flow &&
                 (task->task.reason == NT_TASK_NETWORK || task->task.reason == NT_TASK_CLIENT);
    return waits ? task : NULL;
}

/* The runtime polls when it finds the time. Until then the task waits for a thread, not for data.
 */
void nt_tasks_arrive(struct nt_model *model, const struct cpu *cpu)
{
    const struct endpoint *socket = follow_ref(model, cpu->arrival);
    if (!socket || !socket->reader_tid)
        return;
    struct thread *task = waiting_on(model, socket->user_tid, socket);
    if (!task && !(task = waiting_on(model, socket->reader_tid, socket)))
        return;
    struct nt_wait wait;
    nt_wait_describe(model, task, &wait);
    wait.dependency = NT_DEPENDS_NETWORK;
    wait.waker = nt_model_find_thread(model, socket->deliverer_tid);
    if (wait.waker)
        wait.activity = WAIT_SOCKET;
    nt_dependency_wake(model, cpu, task, &wait);
    make_runnable(model, task, &wait);
}

static void end_all(struct nt_model *model, const struct thread *leader)
{
    for (size_t i = 0; leader->task.has_tasks && i < model->threads.count; i++) {
        struct thread *task = model->threads.items[i];
        if (task && task->public.task && task->public.process == &leader->public &&
            task->public.state != NT_THREAD_DEAD && task != leader)
            end(model, task);
    }
}

void nt_tasks_leave(struct nt_model *model, struct cpu *cpu, bool whole_process)
{
    if (cpu->current && cpu->current->public.task && partner_of(model, cpu->current))
        end(model, cpu->current);
    const struct thread *thread = cpu->current;
    if (thread && !thread->public.task &&
        (whole_process || thread->public.process == &thread->public))
        end_all(model, model->threads.items[thread->public.process->index]);
}
