/*
 * What a sleep was for, and how far back its cause answers for the sleeper.
 *
 * A result (a child's exit, data, a reply) makes the waker's past critical, also before the sleep
 * began. A holder (of a lock, or of room in a buffer) counts only within the wait. A futex can be
 * either, and the kernel does not say which, so the two threads' recent past decides.
 */
#include "base/clock.h"
#include "model/rank_state.h"

#include <signal.h>

/* Between two sleeps of one wait a thread runs at most this long, and far less than it slept. */
#define RESUME_RUN_NS NT_MILLISECOND
#define RESUME_SLEEP_FACTOR 4
/* Threads that were woken together brush against each other's locks; that sets no new origin. */
#define BRIEF_WAIT_NS 100000
/* A wait for a result is a real part of the time since the work was handed out. */
#define RESULT_SHARE 8
/* A thread that is told to stop keeps its joiner waiting for less than this part of its life. */
#define DISMISSAL_SHARE 32

static bool resumes(const struct nt_model *model, const struct thread *thread)
{
    const struct last_sleep *last = &thread->last_sleep;
    uint64_t ran_ns = model->now_ns - NT_MIN(last->woke_ns, model->now_ns);
    return last->cut && ran_ns < RESUME_RUN_NS && ran_ns * RESUME_SLEEP_FACTOR < last->length_ns;
}

uint64_t nt_model_waiting_since(const struct nt_model *model, const struct nt_thread *thread)
{
    const struct thread *own = model->threads.items[thread->index];
    bool cut = own->last_sleep.cut && thread->state != NT_THREAD_DEAD &&
               (thread->state != NT_THREAD_RUNNING || resumes(model, own));
    if (nt_thread_is_at_barrier(thread))
        return rank_of(own)->since_ns;
    if (thread->state == NT_THREAD_SLEEPING)
        return wait_began(own);
    if (cut)
        return own->last_sleep.began_ns;
    return thread->state == NT_THREAD_DEAD || thread->state == NT_THREAD_RUNNING ? model->now_ns
                                                                                 : thread->since_ns;
}

void nt_dependency_sleep(struct nt_model *model, struct thread *thread)
{
    struct last_sleep *last = &thread->last_sleep;
    const struct frame *call = syscall_of(thread);
    uint64_t key = call ? call->key + UINT64_C(1) : 0;
    uint64_t argument = call ? call->argument + 1 : 0;
    bool restarts = traits_of(model, call) & NT_TRAIT_RESTARTS;
    bool same = restarts || (key == last->call && argument == last->argument);
    if (same && resumes(model, thread))
        *last = (struct last_sleep){.began_ns = last->began_ns,
                                    .call = last->call,
                                    .argument = last->argument,
                                    .resumed = true,
                                    .signalled = last->signalled};
    else
        *last = (struct last_sleep){.call = key, .argument = argument};
}

/* When the two threads last met, if one set the other going or a third did both; else 0. */
static uint64_t common_origin_ns(const struct thread *sleeper, const struct thread *waker)
{
    if (waker->origin_tid == sleeper->public.tid)
        return waker->origin_ns;
    if (sleeper->origin_tid == waker->public.tid)
        return sleeper->origin_ns;
    if (sleeper->origin_tid && sleeper->origin_tid == waker->origin_tid)
        return NT_MAX(sleeper->origin_ns, waker->origin_ns);
    return 0;
}

static bool serves_request(const struct thread *thread)
{
    return thread->server && thread->server->serving.flow;
}

/* It is a result if the waker has been at it, with no rest, ever since the two last met. */
static void weigh_kinship(const struct thread *sleeper, const struct thread *waker,
                          struct nt_wait *wait)
{
    wait->dependency = NT_DEPENDS_HOLDER;
    uint64_t origin_ns = common_origin_ns(sleeper, waker);
    uint64_t rested_ns =
        waker->rested_ns <= wait->began_ns ? waker->rested_ns : waker->rested_before_ns;
    /* One that has just read a request hands it to a pool's worker, which reads none itself. */
    if (serves_request(waker) && !serves_request(sleeper) &&
        sleeper->public.pid == waker->public.pid) {
        wait->dependency = NT_DEPENDS_RESULT;
        return;
    }
    /* Two threads that each have a request in hand compete. */
    if (!origin_ns || serves_request(waker) ||
        (rested_ns > origin_ns && origin_ns < wait->began_ns))
        return;
    if (serves_request(sleeper) && waker->origin_tid != sleeper->public.tid)
        return;
    if ((wait->end_ns - wait->began_ns) * RESULT_SHARE < wait->end_ns - origin_ns)
        return;
    wait->dependency = NT_DEPENDS_RESULT;
    wait->reach_ns = NT_MIN(origin_ns, wait->began_ns);
}

static bool waits_for_exit(uint32_t traits, const struct thread *waker, enum fixed_activity reason)
{
    return reason == WAIT_CHILD || (waker->exiting && !(traits & NT_TRAIT_LOCKS));
}

/*
 * A background thread that is stopped by a flag and then joined held nobody up. It shows by ending
 * at once, or at its next timer, with no word from or to any other thread.
 */
static bool was_told_to_stop(const struct thread *waker, const struct nt_wait *wait)
{
    uint64_t born_ns = waker->public.born_ns;
    uint64_t life_ns = wait->end_ns - born_ns;
    uint64_t waited_ns = wait->end_ns - wait->began_ns;
    bool periodic = waker->rested_before_ns > born_ns && waker->rested_before_ns <= wait->began_ns;
    return born_ns && waker->met_ns < born_ns + life_ns / 2 &&
           waited_ns * (periodic ? RESULT_SHARE : DISMISSAL_SHARE) < life_ns;
}

static void classify_exit(const struct nt_model *model, const struct thread *sleeper,
                          struct thread *waker, struct nt_wait *wait)
{
    const struct thread *leader = model->threads.items[waker->public.process->index];
    wait->dependency = NT_DEPENDS_RESULT;
    if (!waker->exiting) {
        wait->reach_ns = 0; /* a child of vfork has called exec */
    } else if (leader->killed_ns && leader->public.pid != sleeper->public.pid) {
        wait->reach_ns = NT_MIN(leader->killed_ns, wait->began_ns);
    } else if (was_told_to_stop(waker, wait)) {
        waker->public.dismissed = true;
    } else {
        wait->reach_ns = 0;
    }
}

static bool waits_for_data(uint32_t traits, uint32_t waker_traits, enum fixed_activity reason)
{
    if (reason == WAIT_SOCKET || reason == WAIT_SIGNAL)
        return false;
    return traits & NT_TRAIT_TAKES || (traits & NT_TRAIT_POLLS && waker_traits & NT_TRAIT_GIVES);
}

static void classify_waker(const struct nt_model *model, const struct thread *sleeper,
                           struct thread *waker, struct nt_wait *wait)
{
    uint32_t traits = traits_of(model, syscall_of(sleeper));
    uint32_t waker_traits = traits_of(model, syscall_of(waker));
    enum fixed_activity reason = wait->activity;
    bool in_kernel = waker->public.kernel || reason == WAIT_LOCK ||
                     (sleeper->switch_state != NT_SWITCH_SLEEPING && reason != WAIT_CHILD);
    bool for_data = waits_for_data(traits, waker_traits, reason);
    if (reason != WAIT_WORK && in_kernel) {
        wait->dependency = NT_DEPENDS_KERNEL;
    } else if (reason == WAIT_SOCKET && waker_traits & NT_TRAIT_CONNECTS && sleeper->server) {
        wait->dependency = NT_DEPENDS_CLIENT;
    } else if (reason != WAIT_WORK && waits_for_exit(traits, waker, reason)) {
        classify_exit(model, sleeper, waker, wait);
    } else if (reason == WAIT_WORK || (for_data && !serves_request(sleeper))) {
        wait->dependency = NT_DEPENDS_RESULT;
        wait->reach_ns = 0;
    } else {
        weigh_kinship(sleeper, waker, wait);
        if (for_data)
            wait->dependency = NT_DEPENDS_RESULT;
    }
    /* Processes that share a lock, as a database's do, have the same parent. */
    bool one_process = sleeper->public.pid == waker->public.pid;
    uint32_t owner = one_process ? waker->public.pid : waker->public.parent_pid;
    wait->lock = (uint32_t)nt_hash_u64((uint64_t)owner << 32 | wait->inside);
}

static void classify_arrival(const struct nt_model *model, const struct endpoint *socket,
                             struct nt_wait *wait)
{
    const struct thread *sender = find_source(model, socket->sender_tid);
    bool by_other = sender && &sender->public != wait->thread;
    if (by_other)
        wait->source = &sender->public;
    /* Data that left before the range may have outlived its sender. */
    if (socket->departed_ns < socket->arrived_ns &&
        (by_other || (!sender && socket->departed_ns <= model->from_ns)))
        wait->source_ns = socket->departed_ns;
    if (is_accepted(socket)) {
        wait->dependency = NT_DEPENDS_CLIENT;
        wait->flow = socket->flow;
        return;
    }
    wait->dependency = NT_DEPENDS_REPLY;
    wait->flow = socket->call.serves.flow;
    wait->source_flow = wait->source ? socket->call.server_flow : socket->flow;
    if (socket->call.flow && !socket->call_answered)
        wait->reach_ns = NT_MIN(socket->call.sent_ns, wait->began_ns);
}

static void remember_waker(struct thread *sleeper, const struct nt_wait *wait)
{
    bool brief = wait->end_ns - wait->began_ns < BRIEF_WAIT_NS && sleeper->origin_tid;
    if (!wait->waker || wait->dependency == NT_DEPENDS_KERNEL ||
        (brief && wait->waker->tid != sleeper->origin_tid && wait->activity == WAIT_FUTEX &&
         wait->dependency == NT_DEPENDS_HOLDER))
        return;
    sleeper->origin_tid = wait->waker->tid;
    sleeper->origin_ns = wait->end_ns;
}

static void remember(struct thread *sleeper, const struct nt_wait *wait)
{
    struct last_sleep *last = &sleeper->last_sleep;
    last->began_ns = wait->began_ns;
    last->woke_ns = wait->end_ns;
    last->length_ns = wait->end_ns - wait->start_ns;
    last->cut = wait->dependency == NT_DEPENDS_TIMEOUT;
    if (wait->dependency == NT_DEPENDS_TIMER || wait->dependency == NT_DEPENDS_TIMEOUT ||
        wait->dependency == NT_DEPENDS_CLIENT) {
        sleeper->rested_before_ns = sleeper->rested_ns;
        sleeper->rested_ns = wait->end_ns;
    }
    remember_waker(sleeper, wait);
}

/* Whether this is the thread's first sleep since it was refused a file's lock, a moment before. */
static bool backs_off(const struct thread *sleeper, const struct nt_wait *wait)
{
    return sleeper->refused_ns > sleeper->rested_ns &&
           wait->start_ns <= sleeper->refused_ns + RESUME_RUN_NS;
}

void nt_dependency_wake(struct nt_model *model, const struct cpu *cpu, struct thread *sleeper,
                        struct nt_wait *wait)
{
    const struct endpoint *socket = follow_ref(model, cpu->arrival);
    bool by_timer = wait->dependency == NT_DEPENDS_TIMER || wait->dependency == NT_DEPENDS_TIMEOUT;
    bool by_data = wait->waker || wait->dependency == NT_DEPENDS_NETWORK;
    /* A loop of timeouts that nothing else ends is no single wait: the thread gave up each time. */
    if (by_timer && !sleeper->last_sleep.signalled)
        wait->reach_ns = wait->start_ns;
    else if (wait->dependency != NT_DEPENDS_UNKNOWN)
        wait->reach_ns = wait->began_ns;
    if (wait->dependency == NT_DEPENDS_TIMER && backs_off(sleeper, wait))
        wait->activity = WAIT_FILE_LOCK;
    if (wait->dependency == NT_DEPENDS_TIMEOUT)
        nt_datagram_time_out(model, sleeper, wait);
    if (socket && by_data && sleeper->switch_state == NT_SWITCH_SLEEPING && !sleeper->public.kernel)
        classify_arrival(model, socket, wait);
    else if (wait->waker)
        classify_waker(model, sleeper, model->threads.items[wait->waker->index], wait);
    if (wait->waker && wait->dependency != NT_DEPENDS_KERNEL && !sleeper->public.kernel)
        sleeper->met_ns = model->threads.items[wait->waker->index]->met_ns = wait->end_ns;
    remember(sleeper, wait);
}

/* Whether the CPU's thread can have let go of the futex on which this one had just timed out. */
static bool releases_futex(const struct nt_model *model, const struct cpu *cpu,
                           const struct thread *thread)
{
    const struct frame *call = syscall_of(thread);
    return call && call->key + UINT64_C(1) == thread->last_sleep.call && cpu->current &&
           !cpu->interrupts.depth && !cpu->current->exiting &&
           traits_of(model, call) & traits_of(model, syscall_of(cpu->current)) & NT_TRAIT_FUTEX;
}

/* A running thread gets data or a wake-up. If it was between two tries, that ends its wait. */
void nt_dependency_outcome(struct nt_model *model, const struct cpu *cpu,
                           const struct thread *thread)
{
    if (!model->on_outcome.count || !resumes(model, thread))
        return;
    const struct endpoint *socket = follow_ref(model, cpu->arrival);
    struct nt_wait wait;
    nt_wait_describe(model, thread, &wait);
    wait.start_ns = wait.end_ns;
    wait.reach_ns = wait.began_ns = thread->last_sleep.began_ns;
    if (socket && !is_accepted(socket) && socket->call.flow && !socket->call_answered &&
        socket->call.sent_ns <= wait.began_ns) {
        wait.activity = WAIT_SOCKET;
        classify_arrival(model, socket, &wait);
    } else if (!socket && releases_futex(model, cpu, thread)) {
        wait.activity = WAIT_FUTEX;
        wait.waker = wait.source = &cpu->current->public;
        classify_waker(model, thread, cpu->current, &wait);
    } else {
        return;
    }
    NOTIFY(model->on_outcome, &wait);
}

/* A process that its own parent ends, or has a tool end, lived just as long as the parent chose. */
void nt_dependency_kill(struct nt_model *model, const struct cpu *cpu, uint32_t tid,
                        uint64_t signal)
{
    const struct thread *target = find_thread(model, tid);
    if (!target || !cpu->current || cpu->interrupts.depth ||
        (signal != SIGTERM && signal != SIGKILL && signal != SIGINT && signal != SIGQUIT))
        return;
    struct thread *leader = model->threads.items[target->public.process->index];
    const struct nt_thread *sender = &cpu->current->public;
    uint32_t parent = leader->public.parent_pid;
    if (!parent || sender->pid == leader->public.pid ||
        (sender->pid != parent && sender->parent_pid != parent))
        return;
    leader->killed_ns = model->now_ns;
    leader->public.dismissed = true;
}

/* A handler that runs right after a sleep has cut it, though a thread may have sent the signal. */
void nt_dependency_signal(struct thread *thread)
{
    if (!thread->last_sleep.length_ns)
        return;
    thread->last_sleep.cut = true;
    thread->last_sleep.signalled = true;
}
