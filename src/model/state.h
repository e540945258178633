/*
 * The model's insides, shared by its files.
 *
 * A CPU's time is settled at each of its events: up to there, what it did is final. Observers may
 * have been told further, by nt_model_advance, but summaries count settled time alone, so that
 * they do not depend on who else was watching.
 */
#ifndef NT_MODEL_STATE_H
#define NT_MODEL_STATE_H

#include "base/error.h"
#include "base/intern.h"
#include "model/flow_state.h"

#define MAX_OBSERVERS 8
#define MAX_FRAMES 4 /* syscall or work item, fault, reclaim, lock */
#define MAX_REGIONS 128
#define LOW_SOCKETS (1U << 18)
#define CACHED_SYSCALLS 512
#define CACHED_SOFTIRQS 16

/* The activities that every model has, by number. */
enum fixed_activity {
    ACTIVITY_USER,
    ACTIVITY_USER_OR_KERNEL,
    ACTIVITY_KERNEL_THREAD,
    ACTIVITY_IDLE,
    ACTIVITY_OFFLINE,
    ACTIVITY_UNKNOWN,
    ACTIVITY_STALL,
    ACTIVITY_STEAL,
    ACTIVITY_RUNQUEUE,
    ACTIVITY_PAGE_FAULT,
    WAIT_UNKNOWN,
    WAIT_FUTEX,
    WAIT_PIPE,
    WAIT_SOCKET,
    WAIT_CHILD,
    WAIT_SIGNAL,
    WAIT_LOCK,
    WAIT_WORK,
    WAIT_THREAD,
    WAIT_POLL,
    WAIT_DISK,
    WAIT_NETWORK,
    WAIT_TIMER,
    WAIT_INTERRUPT,
    WAIT_STOPPED,
    WAIT_CPU_QUOTA,
    WAIT_DIRTY_PAGES,
    WAIT_IO_LIMIT,
    WAIT_RCU,
    ACTIVITY_GC,
    WAIT_TASK, /* of a thread, while it carries one */
    WAIT_SCHEDULER,
    WAIT_MUTEX,
    WAIT_CHANNEL,
    WAIT_GC,
    ACTIVITY_BARRIER,
    WAIT_FILE_LOCK,
    FIXED_ACTIVITY_COUNT
};

struct frame {
    uint64_t start_ns;
    uint64_t argument;
    uint64_t sleep_before_ns; /* the thread's totals at entry */
    uint64_t runqueue_before_ns;
    uint32_t activity;
    uint32_t key;
    uint8_t kind; /* of the event that opened it */
    bool entered;
};

struct stack {
    unsigned depth;
    uint16_t cpu; /* of interrupts, whose thread may be unknown */
    struct frame frames[MAX_FRAMES];
};

/* A thread's latest sleep, by which to know whether its next one is the same wait. */
struct last_sleep {
    uint64_t began_ns; /* of the whole wait; set once it is over, or if `resumed` */
    uint64_t woke_ns;  /* plus the time that it has been runnable since */
    uint64_t length_ns;
    uint64_t call;     /* the syscall's key plus 1 */
    uint64_t argument; /* likewise */
    bool resumed;
    bool cut;
    bool signalled; /* a signal has cut this wait */
};

struct task_standing {
    uint64_t stopped_ns;  /* when it last left a thread */
    uint32_t partner_tid; /* a task's carrier, or a carrier's task; see partner_of */
    uint8_t reason;       /* enum nt_task_state, while it is parked */
    bool parked;          /* it is on no thread */
    bool collecting;      /* garbage */
    bool has_tasks;       /* of a leader */
};

struct thread {
    struct nt_thread public; /* first, so that the two convert */
    uint64_t sleep_ns;
    uint64_t runqueue_ns;
    uint32_t blocked_stack;
    uint32_t told_reason; /* [string] for its present sleep, from an import that names it; or 0 */
    uint32_t members;     /* other threads, not yet forgotten, whose `process` this is */
    uint32_t living_members;
    uint32_t regions_over_limit;
    uint8_t switch_state;
    uint8_t user_aside; /* the activity of its user code, if that is not its own work; else 0 */
    bool wait_entered;
    bool woken_early; /* while still on its CPU */
    bool dirty_throttled;
    bool exiting;
    bool lost_track; /* a wait of its own was cut short, so it has a past even if unseen now */
    struct server_thread *server; /* NULL until it handles a request */
    struct stack calls;
    struct frame told_call; /* by an IN_SYSCALL; of kind 0 if none. It is never reported */
    struct last_sleep last_sleep;
    uint64_t origin_ns; /* when a thread last set it going, by a fork or a wake-up */
    uint32_t origin_tid;
    uint32_t requests_held;
    uint64_t rested_ns; /* when it last came back from a timer, or from waiting for clients */
    uint64_t rested_before_ns;
    uint64_t refused_ns; /* when it last asked for a lock that was taken, and did not wait */
    uint64_t met_ns;     /* when it last woke a thread, or was woken by one */
    uint64_t killed_ns;  /* of a leader: when its parent last told it to end */
    struct socket_ref delivered;   /* where data arrived within its present syscall */
    struct socket_ref last_socket; /* that it read or wrote */
    struct task_standing task;
    NT_ARRAY(struct frame) regions;
};

/* A block request, a queued work item or a message in flight. */
struct pending {
    uint64_t start_ns;
    uint64_t bytes;
    uint32_t tid; /* 0 if it came from an interrupt */
    uint32_t device;
    uint32_t next_free;
    uint8_t operation;
    /* For a work item that an interrupt queued: the kind of the event that opened the timer, the
     * completed block request or else the interrupt, and its name in `device`. A completed request
     * was issued by `tid` at `issued_ns`. */
    uint8_t interrupt;
    uint64_t issued_ns;
};

struct pending_set {
    struct nt_map slots;
    NT_ARRAY(struct pending) items;
    uint32_t first_free; /* a slot plus 1 */
};

struct cpu {
    uint64_t settled_ns;
    uint64_t reported_ns;
    uint64_t event_ns; /* of its last event */
    uint64_t quiet_limit_ns;
    struct thread *current;
    uint16_t number;
    uint16_t last_kind;
    uint32_t summary_events;
    struct nt_summary summary;
    struct stack interrupts;
    struct thread *idle;
    uint64_t flags; /* as in the CPU event */
    uint64_t topology;
    uint64_t device_exit_ns; /* when a device's interrupt last ended, until a thread runs */
    bool softirq_of_device;
    bool in_timer;
    uint32_t timer_function;
    bool has_completion; /* wake-ups here are the disk's, until the enclosing frame ends */
    unsigned completion_depth;
    struct pending completion;
    struct socket_ref arrival; /* whose data the wake-ups that follow announce */
    /* Its last stall, while the kernel may yet count it as stolen. No checkpoint has these. */
    uint64_t stall_start_ns;
    uint64_t stall_end_ns; /* 0 if there is none */
    uint32_t stall_tid;
    /* As silence.c has seen it past the range: its last event, or 0, and whether that left it idle.
     */
    uint64_t skimmed_ns;
    bool skimmed_idle;
};

#define CALLBACKS(type)                                                                            \
    struct {                                                                                       \
        unsigned count;                                                                            \
        struct {                                                                                   \
            void (*function)(void *, const type *); /* NOLINT(bugprone-macro-parentheses) */       \
            void *context;                                                                         \
        } items[MAX_OBSERVERS];                                                                    \
    }

/* Mostly there is one observer, which then costs no loop. */
#define NOTIFY(callbacks, value)                                                                   \
    do {                                                                                           \
        if (NT_LIKELY((callbacks).count == 1))                                                     \
            (callbacks).items[0].function((callbacks).items[0].context, value);                    \
        else                                                                                       \
            for (unsigned notified = 0; notified < (callbacks).count; notified++)                  \
                (callbacks).items[notified].function((callbacks).items[notified].context, value);  \
    } while (0)

struct nt_model {
    uint64_t now_ns;
    uint64_t from_ns;
    uint64_t to_ns;
    nt_kind_set event_kinds;
    uint64_t loss_ns;   /* the end of the latest gap */
    uint64_t hidden_ns; /* and of the latest that was long enough for a thread to run in */
    uint32_t groups;
    uint32_t user_activity;
    bool started;
    bool fed;
    uint64_t first_ns; /* of the first event that it was fed */
    bool failed;
    NT_ARRAY(struct cpu *) cpus; /* by number, with holes */
    NT_ARRAY(struct nt_activity) activities;
    CALLBACKS(struct nt_span) on_span;
    CALLBACKS(struct nt_steal) on_steal;
    CALLBACKS(struct nt_call) on_call;
    CALLBACKS(struct nt_wait) on_wait;
    CALLBACKS(struct nt_link) on_link;
    CALLBACKS(struct nt_block) on_block;
    CALLBACKS(struct nt_thread) on_thread_end;
    CALLBACKS(struct nt_flow_step) on_flow;
    CALLBACKS(struct nt_request) on_request;
    CALLBACKS(struct nt_request) on_dropped;
    CALLBACKS(struct nt_hold_up) on_hold_up;
    CALLBACKS(struct nt_wait) on_work_cause;
    CALLBACKS(struct nt_wait) on_outcome;
    CALLBACKS(struct nt_barrier) on_barrier;
    struct nt_observer observers[MAX_OBSERVERS];
    unsigned observer_count;
    void (*on_summary)(void *context, uint16_t cpu, const struct nt_summary *summary);
    void *summary_context;
    struct nt_activity_sum *sums; /* see sums.h; may be NULL */

    uint32_t syscall_activities[CACHED_SYSCALLS]; /* 0 until known */
    uint32_t softirq_activities[CACHED_SOFTIRQS];
    struct nt_map activity_by_key;
    struct nt_map activity_by_name;
    struct nt_interner strings;

    NT_ARRAY(struct thread *) threads;
    NT_ARRAY(uint32_t) free_indexes;
    struct nt_map thread_by_tid; /* to its index */
    struct pending_set blocks;
    struct pending_set work;
    struct pending_set messages;
    struct nt_map sockets;                   /* by number, to a struct endpoint */
    NT_ARRAY(struct endpoint *) low_sockets; /* the same, for those below LOW_SOCKETS */
    NT_ARRAY(struct marked_request) marked;
    struct nt_map marked_by_key;                        /* to its index */
    struct nt_map marked_by_process;                    /* to how many it has open */
    struct nt_map barriers;                             /* by key, to a struct barrier_group */
    NT_ARRAY(struct nt_barrier_member) barrier_members; /* of the one being reported */
    uint32_t flows;
    /* What a checkpoint last gave of each, for the details that follow. */
    uint32_t restored_block;
    uint32_t restored_work;
    uint32_t restored_call;
    uint32_t restored_stream;

    NT_ARRAY(struct nt_event) checkpoint;
    NT_ARRAY(struct nt_blob) checkpoint_blobs;
    struct nt_model_options options;
    struct nt_error error;
};

/* activities.c. On failure these fail the model and return ACTIVITY_UNKNOWN. */
bool nt_activities_start(struct nt_model *model);
uint32_t nt_activity_of(struct nt_model *model, enum nt_event_kind kind, uint32_t key);

/* cpus.c */
struct cpu *nt_cpu_add(struct nt_model *model, uint16_t number); /* NULL on failure */
void nt_cpu_settle_slowly(struct nt_model *model, struct cpu *cpu, uint32_t activity);
void nt_cpu_see_steal(struct nt_model *model, struct cpu *cpu, uint64_t stolen_ns,
                      uint64_t noticed_ns);
void nt_cpu_report_until(struct nt_model *model, struct cpu *cpu, uint64_t time_ns);
void nt_cpu_end_summary(struct nt_model *model, struct cpu *cpu);
void nt_cpu_set_quiet_limit(const struct nt_model *model, struct cpu *cpu);

/* calls.c. `thread` is the one that the call is reported for, and may be NULL. */
void nt_call_unwind(struct nt_model *model, struct stack *stack, unsigned depth,
                    struct thread *thread);
void nt_call_enter(struct nt_model *model, struct cpu *cpu, const struct nt_event *event);
void nt_call_exit(struct nt_model *model, struct cpu *cpu, enum nt_event_kind opening_kind);
void nt_call_instant(struct nt_model *model, const struct cpu *cpu, uint32_t activity);
void nt_call_restore(struct nt_model *model, struct thread *thread, const struct nt_event *event);
void nt_call_drop_groups(struct nt_model *model, struct stack *stack, struct thread *thread);
void nt_region_begin_at(struct nt_model *model, struct thread *thread, uint32_t name,
                        uint64_t start_ns, bool entered);
void nt_region_leave(struct nt_model *model, struct thread *thread, bool exited);
/* Gives the call to the observer as a request, if it is one of its regions. */
void nt_region_as_request(const struct nt_model *model, const struct nt_observer *observer,
                          const struct nt_call *call);

/* thread_table.c. Adding gives NULL on failure. */
struct thread *nt_thread_add(struct nt_model *model, uint32_t tid);
void nt_thread_free(struct thread *thread);
void nt_threads_prefetch(const struct nt_model *model, const struct nt_event *events, size_t count);
void nt_thread_select(const struct nt_model *model, struct thread *thread);

/* waits.c */
void nt_wait_report(struct nt_model *model, struct thread *thread, struct nt_wait *wait);
void nt_schedule_lose_cpu(struct nt_model *model, struct cpu *cpu);
/* From `start_ns` on, the thread sleeps for the reason of this name. */
void nt_wait_tell_reason(struct nt_model *model, struct thread *thread, uint32_t name,
                         uint64_t start_ns);
void nt_schedule_end_wait(struct nt_model *model, struct thread *thread);

/* threads.c */
void nt_thread_describe(struct nt_model *model, struct cpu *cpu, const struct nt_event *event);
void nt_thread_close(struct nt_model *model, struct thread *thread);
void nt_thread_die(struct nt_model *model, struct thread *thread);

/* schedule.c */
void nt_schedule_switch(struct nt_model *model, struct cpu *cpu, const struct nt_event *event);
void nt_schedule_running(struct nt_model *model, struct cpu *cpu, uint32_t tid);
void nt_schedule_wake(struct nt_model *model, struct cpu *cpu, const struct nt_event *event);
void nt_schedule_late_reply(struct nt_model *model, const struct cpu *cpu);
void nt_schedule_restore(struct nt_model *model, const struct nt_event *event);

/* tasks.c. `thread` is the event's, or the task that stands in for it. */
void nt_task_apply(struct nt_model *model, struct thread *thread, const struct nt_event *event);
void nt_tasks_arrive(struct nt_model *model, const struct cpu *cpu); /* after a socket's arrival */
/* Before the current thread exits or execs: it ends its task, and a leader all of its process's. */
void nt_tasks_leave(struct nt_model *model, struct cpu *cpu, bool whole_process);

/* barriers.c */
void nt_barrier_apply(struct nt_model *model, struct thread *thread, const struct nt_event *event);
void nt_barrier_mark(struct nt_model *model, struct thread *thread, uint32_t name); /* a region */
void nt_barrier_leave(struct nt_model *model, struct thread *thread, bool seen);
void nt_barrier_exit(struct nt_model *model, struct thread *thread); /* only for a rank */
void nt_barrier_forget(struct nt_model *model, struct thread *thread);
void nt_barriers_free(struct nt_model *model);

/* hosts.c */
void nt_host_end(struct nt_model *model, const struct nt_event *event);

/* wake.c */
void nt_wait_describe(const struct nt_model *model, const struct thread *thread,
                      struct nt_wait *wait);
void nt_wait_explain(struct nt_model *model, const struct cpu *cpu, const struct thread *thread,
                     bool in_interrupt, struct nt_wait *wait);
struct nt_wait nt_work_cause(struct nt_model *model, const struct pending *item);

/* dependency.c: at the start of a sleep, at its wake-up, and as a signal is delivered or sent */
void nt_dependency_sleep(struct nt_model *model, struct thread *thread);
void nt_dependency_wake(struct nt_model *model, const struct cpu *cpu, struct thread *sleeper,
                        struct nt_wait *wait);
void nt_dependency_outcome(struct nt_model *model, const struct cpu *cpu,
                           const struct thread *thread);
void nt_dependency_signal(struct thread *thread);
void nt_dependency_kill(struct nt_model *model, const struct cpu *cpu, uint32_t tid,
                        uint64_t signal);

/* details.c: state that only checkpoints give. `add` takes each event of one owner. */
struct detail_sink {
    const struct nt_model *model;
    uint64_t time_ns;
    void (*add)(void *context, const struct nt_event *event);
    void *context;
};

void nt_details_of_model(const struct detail_sink *sink);
void nt_details_of_thread(const struct detail_sink *sink, const struct thread *thread);
void nt_details_of_frame(const struct detail_sink *sink, const struct thread *thread,
                         struct frame frame);
void nt_details_of_socket(const struct detail_sink *sink, const struct endpoint *socket);
void nt_details_of_cpu(const struct detail_sink *sink, const struct cpu *cpu);
void nt_details_of_block(const struct detail_sink *sink, const struct pending *request);
void nt_details_of_work(const struct detail_sink *sink, const struct pending *item);
void nt_details_of_marked(const struct detail_sink *sink, const struct marked_request *request);
void nt_detail_restore(struct nt_model *model, struct cpu *cpu, const struct nt_event *event);

/* handoffs.c: block requests, work items and messages */
void nt_handoff(struct nt_model *model, struct cpu *cpu, const struct nt_event *event);
void nt_handoff_restore(struct nt_model *model, const struct nt_event *event);
struct nt_block nt_block_of(const struct nt_model *model, const struct pending *pending);
void nt_pending_clear(struct pending_set *set);

static inline const struct nt_thread *public_thread(const struct thread *thread)
{
    return (const struct nt_thread *)thread;
}

static inline struct thread *find_thread(const struct nt_model *model, uint32_t tid)
{
    const uint64_t *index = nt_map_find(&model->thread_by_tid, tid);
    return index ? model->threads.items[*index] : NULL;
}

/* Whoever issued or sent something, unless it ended before the range: no checkpoint has those. */
static inline struct thread *find_source(const struct nt_model *model, uint32_t tid)
{
    struct thread *thread = find_thread(model, tid);
    return nt_thread_ended_by(public_thread(thread), model->from_ns) ? NULL : thread;
}

/* The living thread with this id, which is not 0. It is made if need be. */
static inline struct thread *live_thread(struct nt_model *model, uint32_t tid)
{
    struct thread *thread = find_thread(model, tid);
    return thread && thread->public.state != NT_THREAD_DEAD ? thread : nt_thread_add(model, tid);
}

/* A task's carrier or a carrier's task, or NULL. Either may have ended without the other. */
static inline struct thread *partner_of(const struct nt_model *model, const struct thread *thread)
{
    struct thread *partner =
        thread->task.partner_tid ? find_thread(model, thread->task.partner_tid) : NULL;
    bool mutual = partner && partner->task.partner_tid == thread->public.tid &&
                  partner->public.task != thread->public.task &&
                  partner->public.state != NT_THREAD_DEAD;
    return mutual ? partner : NULL;
}

/* Whom the kernel's events about a thread are about: the task that it carries, or itself. */
static inline struct thread *acting(const struct nt_model *model, struct thread *thread)
{
    if (NT_LIKELY(!thread || !thread->task.partner_tid || thread->public.task))
        return thread;
    struct thread *task = partner_of(model, thread);
    return task ? task : thread;
}

static inline bool acts_for(const struct thread *thread, uint32_t tid)
{
    return thread->public.tid == tid ||
           (thread->public.task && tid && thread->task.partner_tid == tid);
}

static inline uint32_t user_activity(const struct nt_model *model, const struct thread *thread)
{
    return NT_UNLIKELY(thread->user_aside) ? thread->user_aside : model->user_activity;
}

static inline void set_user_aside(struct thread *thread)
{
    if (nt_thread_is_at_barrier(&thread->public))
        thread->user_aside = ACTIVITY_BARRIER;
    else
        thread->user_aside = thread->task.collecting ? ACTIVITY_GC : 0;
}

static inline struct cpu *find_cpu(const struct nt_model *model, uint16_t number)
{
    return number < model->cpus.count ? model->cpus.items[number] : NULL;
}

static inline const struct frame *top_frame(const struct stack *stack)
{
    return stack->depth ? &stack->frames[stack->depth - 1] : NULL;
}

static inline uint32_t traits_of(const struct nt_model *model, const struct frame *frame)
{
    return frame ? model->activities.items[frame->activity].traits : 0;
}

/* The syscall that a thread is in, or NULL. */
static inline const struct frame *syscall_of(const struct thread *thread)
{
    const struct frame *outermost = &thread->calls.frames[0];
    if (thread->calls.depth && outermost->kind == NT_EVENT_SYSCALL_ENTER)
        return outermost;
    return thread->told_call.kind ? &thread->told_call : NULL;
}

/* For a thread that is asleep. */
static inline uint64_t wait_began(const struct thread *thread)
{
    return thread->last_sleep.resumed ? thread->last_sleep.began_ns : thread->public.since_ns;
}

/* Loopback delivers a packet in a softirq that runs inside the sender's own syscall. */
static inline bool is_loopback(const struct nt_model *model, const struct cpu *cpu)
{
    const struct thread *sender = cpu->current;
    if (cpu->interrupts.depth != 1 || cpu->softirq_of_device || !sender || sender->public.idle ||
        sender->public.kernel)
        return false;
    return traits_of(model, syscall_of(sender)) & NT_TRAIT_SENDS ||
           !(model->groups & NT_GROUP_SYSCALL);
}

static inline struct pending *find_pending(const struct pending_set *set, uint64_t key)
{
    uint64_t slot = nt_map_get(&set->slots, key, 0);
    return slot ? &set->items.items[slot - 1] : NULL;
}

static inline uint32_t new_flow(struct nt_model *model)
{
    if (++model->flows == 0)
        model->flows = 1;
    return model->flows;
}

static inline struct endpoint *find_socket(const struct nt_model *model, uint32_t number)
{
    if (NT_LIKELY(number < model->low_sockets.count))
        return model->low_sockets.items[number];
    return number ? (struct endpoint *)(uintptr_t)nt_map_get(&model->sockets, number, 0) : NULL;
}

static inline struct endpoint *follow_ref(const struct nt_model *model, struct socket_ref ref)
{
    struct endpoint *socket = find_socket(model, ref.number);
    return socket && socket->flow == ref.flow ? socket : NULL;
}

/* As nt_map_next. */
static inline bool next_socket(const struct nt_model *model, size_t *at, struct endpoint **socket)
{
    uint64_t number = 0;
    uint64_t address = 0;
    bool found = nt_map_next(&model->sockets, at, &number, &address);
    *socket = (struct endpoint *)(uintptr_t)address;
    return found;
}

static inline void set_state(struct nt_model *model, struct thread *thread,
                             enum nt_thread_state state)
{
    thread->public.state = (uint8_t)state;
    thread->public.since_ns = model->now_ns;
    thread->wait_entered = state != NT_THREAD_UNSEEN;
}

static inline bool is_held_back(const struct nt_wait *wait)
{
    return wait->dependency == NT_DEPENDS_STOP || wait->dependency == NT_DEPENDS_THROTTLE;
}

static inline void make_unknown(struct nt_wait *wait)
{
    wait->activity = ACTIVITY_UNKNOWN;
    wait->dependency = NT_DEPENDS_UNKNOWN;
}

static inline uint32_t cpu_activity(const struct nt_model *model, const struct cpu *cpu)
{
    const struct thread *thread = cpu->current;
    if (cpu->interrupts.depth)
        return top_frame(&cpu->interrupts)->activity;
    if (NT_UNLIKELY(!thread))
        return cpu->flags & NT_CPU_ONLINE ? ACTIVITY_UNKNOWN : ACTIVITY_OFFLINE;
    if (thread->calls.depth)
        return top_frame(&thread->calls)->activity;
    if (thread->public.idle)
        return ACTIVITY_IDLE;
    return thread->public.kernel ? ACTIVITY_KERNEL_THREAD : user_activity(model, thread);
}

/* Whether any of the thread's time has been accounted for, so that it was not born just now. */
static inline bool has_past(const struct thread *thread)
{
    return thread->public.state != NT_THREAD_UNSEEN || thread->public.cpu != NT_NO_CPU ||
           thread->public.since_ns || thread->lost_track;
}

/* Cuts an interval to the range. False if none of it, not even an empty one, is inside. */
static inline bool clip(const struct nt_model *model, uint64_t *start_ns, uint64_t *end_ns,
                        bool *entered, bool *exited)
{
    if (NT_LIKELY(*start_ns >= model->from_ns && *end_ns < model->to_ns))
        return true;
    if (*start_ns >= model->to_ns || *end_ns <= model->from_ns)
        return false;
    *entered = *entered && *start_ns >= model->from_ns;
    *exited = *exited && *end_ns <= model->to_ns;
    *start_ns = NT_MAX(*start_ns, model->from_ns);
    *end_ns = NT_MIN(*end_ns, model->to_ns);
    return true;
}

static inline void report_span(struct nt_model *model, struct cpu *cpu, uint64_t end_ns,
                               uint32_t activity)
{
    struct nt_span span = {.start_ns = cpu->reported_ns,
                           .end_ns = NT_MIN(end_ns, model->to_ns),
                           .thread = public_thread(cpu->current),
                           .activity = activity,
                           .cpu = cpu->number};
    if (span.start_ns >= span.end_ns)
        return;
    cpu->reported_ns = span.end_ns;
    NOTIFY(model->on_span, &span);
}

static inline void account_until(struct nt_model *model, struct cpu *cpu, uint64_t end_ns,
                                 uint32_t activity)
{
    cpu->summary.mode_ns[model->activities.items[activity].mode] += end_ns - cpu->settled_ns;
    cpu->settled_ns = end_ns;
    report_span(model, cpu, end_ns, activity);
}

/* Gives the time since the CPU was last settled to `activity`, but for any stall. */
static inline void settle(struct nt_model *model, struct cpu *cpu, uint32_t activity)
{
    if (NT_UNLIKELY(model->now_ns - cpu->event_ns > cpu->quiet_limit_ns))
        nt_cpu_settle_slowly(model, cpu, activity);
    else
        account_until(model, cpu, model->now_ns, activity);
}

static inline struct nt_call nt_call_of(const struct nt_model *model, const struct frame *frame,
                                        unsigned depth, const struct thread *thread)
{
    struct nt_call call = {.start_ns = frame->start_ns,
                           .end_ns = model->now_ns,
                           .thread = public_thread(thread),
                           .argument = frame->argument,
                           .activity = frame->activity,
                           .cpu = NT_NO_CPU,
                           .depth = (uint8_t)depth,
                           .entered = frame->entered};
    if (thread) {
        call.cpu = thread->public.cpu;
        call.sleep_ns = thread->sleep_ns - frame->sleep_before_ns;
        call.runqueue_ns = thread->runqueue_ns - frame->runqueue_before_ns;
    }
    return call;
}

static inline struct frame new_frame(const struct nt_model *model, const struct thread *thread,
                                     enum nt_event_kind kind, uint32_t key, uint32_t activity)
{
    return (struct frame){.start_ns = model->now_ns,
                          .argument = NT_NO_ARGUMENT,
                          .sleep_before_ns = thread ? thread->sleep_ns : 0,
                          .runqueue_before_ns = thread ? thread->runqueue_ns : 0,
                          .activity = activity,
                          .key = key,
                          .kind = (uint8_t)kind,
                          .entered = true};
}

static inline void report_call(struct nt_model *model, struct nt_call *call)
{
    if (clip(model, &call->start_ns, &call->end_ns, &call->entered, &call->exited))
        NOTIFY(model->on_call, call);
}

#endif
