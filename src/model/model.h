/*
 * The model turns events into threads, spans, calls, flows and typed waits, and pushes them to
 * observers. It does not know where events come from, and survives any sequence of valid ones.
 *
 * Times are on the trace's clock. Everything is reported when it ends, so in order of its end, and
 * clipped to the model's range. Spans tile each CPU. Spans and waits tile each thread's life.
 */
#ifndef NT_MODEL_MODEL_H
#define NT_MODEL_MODEL_H

#include "format/hosts.h"
#include "format/kinds.h"
#include "format/names.h"
#include "format/summary.h"
#include "model/filter.h"
#include "model/flows.h"
#include "model/ranks.h"

#define NT_COMM_SIZE 64
#define NT_NO_UID UINT32_MAX

/* An activity is a kind and a name, such as syscall `read`. The model numbers them from 0. */
enum nt_activity_kind {
    NT_ACTIVITY_USER,
    NT_ACTIVITY_SYSCALL,
    NT_ACTIVITY_FAULT,
    NT_ACTIVITY_IRQ,
    NT_ACTIVITY_SOFTIRQ,
    NT_ACTIVITY_KERNEL, /* kernel threads, work items, reclaim */
    NT_ACTIVITY_LOCK,   /* a contended kernel lock */
    NT_ACTIVITY_IDLE,
    NT_ACTIVITY_WAIT, /* named by its reason: futex, pipe, disk, timer, network... */
    NT_ACTIVITY_RUNQUEUE,
    NT_ACTIVITY_REGION,
    NT_ACTIVITY_STALL,
    NT_ACTIVITY_UNKNOWN,
    NT_ACTIVITY_DEVICE, /* a block device; only in struct nt_block and struct nt_wait */
    NT_ACTIVITY_KIND_COUNT
};

#define NT_NO_ACTIVITY UINT32_MAX

/* What a syscall's or interrupt's name implies. No analysis compares such names itself. */
enum nt_trait {
    NT_TRAIT_FUTEX = 1 << 0,
    NT_TRAIT_AWAITS_CHILD = 1 << 1,
    NT_TRAIT_REAPS = 1 << 2,
    NT_TRAIT_SLEEPS = 1 << 3, /* for a length of time, and for nothing else */
    NT_TRAIT_POLLS = 1 << 4,  /* waits for any of many descriptors */
    NT_TRAIT_STREAM = 1 << 5, /* works on pipes */
    NT_TRAIT_TAKES = 1 << 6,  /* data */
    NT_TRAIT_GIVES = 1 << 7,
    NT_TRAIT_SAVES = 1 << 8,     /* writes or syncs a file, perhaps for a whole batch of requests */
    NT_TRAIT_SENDS = 1 << 9,     /* a packet can leave within it */
    NT_TRAIT_CONNECTS = 1 << 10, /* opens or closes a connection */
    NT_TRAIT_LOCKS = 1 << 11,
    NT_TRAIT_RESTARTS = 1 << 12,
    NT_TRAIT_ENDS_THREAD = 1 << 13,
    NT_TRAIT_ENDS_PROCESS = 1 << 14,
    NT_TRAIT_TIMER = 1 << 15, /* these three are of interrupts */
    NT_TRAIT_NETWORK = 1 << 16,
    NT_TRAIT_BLOCK = 1 << 17,
    NT_TRAIT_RCU = 1 << 18,        /* it ends a grace period, or is the wait for one */
    NT_TRAIT_EVENT_LOOP = 1 << 19, /* a syscall that polls a standing set of descriptors */
    NT_TRAIT_LOCKS_FILE = 1 << 20, /* asks for a file's lock, or is a sleep between two tries */
    NT_TRAIT_BARRIER = 1 << 24,    /* a wait at a barrier, or a region that declares one */
};

struct nt_activity {
    enum nt_activity_kind kind;
    enum nt_mode mode;
    const char *name; /* lives as long as the model */
    uint32_t traits;  /* enum nt_trait */
};

enum nt_thread_state {
    NT_THREAD_UNSEEN, /* off CPU or not: the trace has not told yet */
    NT_THREAD_RUNNING,
    NT_THREAD_RUNNABLE,
    NT_THREAD_SLEEPING,
    NT_THREAD_DEAD,
};

/* Its address is stable. A reused tid is another thread. Each CPU has an idle thread, of tid 0. */
struct nt_thread {
    uint32_t index; /* from 0, dense: keep your own data in an array by this */
    uint32_t tid;
    uint32_t pid;
    uint16_t cpu;  /* where it runs or last ran, or NT_NO_CPU */
    uint8_t state; /* enum nt_thread_state */
    bool selected; /* by the filter, under its present name */
    bool idle;
    bool kernel;
    bool task;      /* a goroutine, which stands in for whichever thread of the kernel carries it */
    bool dismissed; /* it ends because whoever started it said so, and not because it is done */
    uint32_t region; /* the innermost open one, or NT_NO_ACTIVITY */
    uint32_t uid;    /* or NT_NO_UID */
    uint32_t parent_pid;
    uint32_t cgroup;                 /* a string's key, or 0 */
    uint32_t container;              /* likewise: the name that its runtime gave it */
    uint64_t since_ns;               /* when it entered its state */
    uint64_t born_ns;                /* 0 if before the trace */
    uint64_t died_ns;                /* 0 while it lives */
    const struct nt_thread *process; /* its leader; itself, if it is one or that is unknown */
    const char *command;             /* a leader's command line, or NULL */
    const struct nt_host *host;      /* in a joined trace, else NULL. Show ids with nt_own_id */
    const struct nt_rank *rank;      /* in a parallel job, else NULL */
    char comm[NT_COMM_SIZE];
};

static inline bool nt_thread_is_at_barrier(const struct nt_thread *thread)
{
    return thread->rank && thread->rank->waiting;
}

/* A CPU doing one thing. Any event can end a span, so neighbours may be alike. Never empty. */
struct nt_span {
    uint64_t start_ns;
    uint64_t end_ns;
    const struct nt_thread *thread; /* the current one, also under an interrupt; NULL if unknown */
    uint32_t activity;
    uint16_t cpu;
};

/* Such a thread is no part of a range that starts then. `thread` may be NULL. */
static inline bool nt_thread_ended_by(const struct nt_thread *thread, uint64_t time_ns)
{
    return thread && thread->state == NT_THREAD_DEAD && thread->died_ns <= time_ns;
}

/* A busy CPU sees a tick in every period, so a longer silence than this is a stall. */
static inline uint64_t nt_quiet_limit_ns(uint64_t tick_ns)
{
    return tick_ns + tick_ns / 4;
}

/* The scheduler's count of steal is read at a timer, and the slowest kernels tick this often. */
#define NT_STEAL_NOTICED_WITHIN_NS 10000000

/* Whether steal that was noticed then accounts for a silence. */
static inline bool nt_is_stolen(uint64_t start_ns, uint64_t end_ns, uint64_t stolen_ns,
                                uint64_t noticed_ns)
{
    return stolen_ns >= (end_ns - start_ns) / 2 &&
           noticed_ns <= end_ns + NT_STEAL_NOTICED_WITHIN_NS;
}

/* A stall, already reported, that has turned out to be steal. */
struct nt_steal {
    struct nt_span stall; /* as it was reported */
    uint32_t activity;    /* what it is instead */
};

/* A syscall, fault, interrupt, softirq, lock, work item, reclaim or region, from entry to exit. */
struct nt_call {
    uint64_t start_ns;
    uint64_t end_ns;
    const struct nt_thread *thread; /* NULL if unknown */
    uint64_t argument;              /* of a syscall, or NT_NO_ARGUMENT */
    int64_t result;
    uint64_t sleep_ns;    /* of its length, unclipped */
    uint64_t runqueue_ns; /* of its length, unclipped */
    uint32_t activity;
    uint16_t cpu;  /* where it ended */
    uint8_t depth; /* regions around a region; other calls around another call */
    bool entered;  /* its entry was seen, in the range: count only these */
    bool exited;   /* its exit was seen, in the range. Both: its length is a true latency */
};

/* What a wait was for. The model decides it once, and every analysis goes by that. */
enum nt_dependency {
    NT_DEPENDS_UNKNOWN,   /* nothing yet, or nothing that the trace shows */
    NT_DEPENDS_RESULT,    /* of `source`: a child's exit, a join, data on a pipe, work handed out */
    NT_DEPENDS_REPLY,     /* to a call on a socket; `source` is NULL on another machine */
    NT_DEPENDS_CLIENT,    /* a server's next request or connection; `source` likewise */
    NT_DEPENDS_HOLDER,    /* `source` had what it needed: a lock, a worker, room in a buffer */
    NT_DEPENDS_KERNEL,    /* a kernel lock, or a kernel thread's service */
    NT_DEPENDS_DISK,      /* a request to `device` that `source`, if known, issued at `source_ns` */
    NT_DEPENDS_NETWORK,   /* a packet other than data for one of its sockets */
    NT_DEPENDS_TIMER,     /* it asked to sleep */
    NT_DEPENDS_TIMEOUT,   /* it waited for something else, until a timer cut that short */
    NT_DEPENDS_INTERRUPT, /* some other interrupt or softirq: `device` */
    NT_DEPENDS_STOP,      /* a stop, a debugger or a freeze */
    NT_DEPENDS_THROTTLE,  /* a CPU quota, an I/O limit, or a pause for dirty pages */
    NT_DEPENDS_CPU,       /* it was runnable */
};

/*
 * A thread off CPU. A sleep is reported at its wake-up, and may be empty. The run-queue delay that
 * follows is a wait of its own, reported when the thread gets a CPU.
 *
 * A timeout or a signal may cut a sleep, after which the thread waits for the same thing again.
 * Each such sleep is reported, and the last one tells what all of them were for.
 */
struct nt_wait {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t began_ns; /* the start of the first of those sleeps. Not clipped */
    /* How far back the cause answers for the thread: `began_ns` for a holder, and earlier for a
     * result. At 0 the thread's own past does not matter at all. Not clipped. */
    uint64_t reach_ns;
    const struct nt_thread *thread;
    const struct nt_thread *waker;  /* that made the wake-up itself, also through loopback */
    const struct nt_thread *source; /* whose doing it waited for; mostly the waker. May be NULL */
    uint64_t source_ns;             /* when that one had done its part */
    uint32_t activity;              /* the reason: of kind wait, runqueue or unknown */
    uint32_t inside;                /* the call that it is in, or NT_NO_ACTIVITY */
    uint32_t device;                /* an activity, or NT_NO_ACTIVITY */
    uint32_t stack;                 /* the key of the stack with which it blocked, or 0 */
    uint32_t flow;        /* the connection of the client, or that the reply was needed for, or 0 */
    uint32_t source_flow; /* for a reply, the connection that `source` served; else its own end */
    uint32_t lock;        /* for a holder: equal in waits that may be for the same lock */
    enum nt_dependency dependency;
    uint16_t cpu; /* that it got, or else that it left; may be NT_NO_CPU */
    bool entered; /* as for a call */
    bool exited;
    bool ended;       /* what ended it was seen, though perhaps after the range */
    bool woken_early; /* before this sleep began: if no wake-up ends it, it was for a CPU */
};

/* Whether a packet from outside the machine, or from its network stack, ended the wait. */
static inline bool nt_wait_is_for_network(const struct nt_wait *wait)
{
    return wait->dependency == NT_DEPENDS_NETWORK ||
           (!wait->waker &&
            (wait->dependency == NT_DEPENDS_REPLY || wait->dependency == NT_DEPENDS_CLIENT));
}

/* Whether the trace does not show what ended the wait. */
static inline bool nt_wait_is_unexplained(const struct nt_wait *wait)
{
    return wait->dependency == NT_DEPENDS_UNKNOWN ||
           (!wait->ended && wait->dependency != NT_DEPENDS_STOP &&
            wait->dependency != NT_DEPENDS_THROTTLE);
}

static inline bool nt_wait_is_for_timer(const struct nt_wait *wait)
{
    return wait->dependency == NT_DEPENDS_TIMER || wait->dependency == NT_DEPENDS_TIMEOUT;
}

/* One thread handing something to another, other than by waking it. Not clipped. */
enum nt_link_kind {
    NT_LINK_FORK,
    NT_LINK_WORK,
    NT_LINK_MESSAGE
};

struct nt_link {
    enum nt_link_kind kind;
    const struct nt_thread *from;
    const struct nt_thread *to;
    uint64_t from_ns;
    uint64_t to_ns;
};

/* A block request. Not clipped. */
struct nt_block {
    uint64_t start_ns;
    uint64_t end_ns;
    const struct nt_thread *thread; /* the issuer, or NULL */
    uint64_t bytes;
    uint32_t activity;
    enum nt_block_operation operation;
};

/* Any callback may be NULL. One that fails calls nt_model_fail. */
struct nt_observer {
    void *context;
    void (*span)(void *context, const struct nt_span *span);
    void (*steal)(void *context, const struct nt_steal *steal);
    void (*call)(void *context, const struct nt_call *call);
    void (*wait)(void *context, const struct nt_wait *wait);
    void (*link)(void *context, const struct nt_link *link);
    void (*block)(void *context, const struct nt_block *block);
    void (*flow)(void *context, const struct nt_flow_step *step);
    /* Some time after its end, since only the next arrival shows which write was last. Requests
     * are not clipped, and those from outside the range come too. */
    void (*request)(void *context, const struct nt_request *request);
    /* One that was given up, because of a loss or a limit. */
    void (*dropped)(void *context, const struct nt_request *request);
    void (*hold_up)(void *context, const struct nt_hold_up *hold_up);
    void (*barrier)(void *context, const struct nt_barrier *barrier);
    const char *region; /* regions of this name are requests too; may be NULL */
    /* A work item that an interrupt queued, when it begins: why it came no sooner than `end_ns`.
     * `thread` is the worker. Not clipped. */
    void (*work_cause)(void *context, const struct nt_wait *cause);
    /* What a thread's last timeouts were for, where that came while it was awake between two
     * tries. It has no length. Not clipped. */
    void (*outcome)(void *context, const struct nt_wait *outcome);
    /* After all else about the thread. With `forget_dead`, its index is then given to another. */
    void (*thread_end)(void *context, const struct nt_thread *thread);
    /* For kinds in `event_kinds`, in the range or not, after the span that the event ends and
     * before its other effects. `thread` is the current or marking thread, or NULL. */
    void (*event)(void *context, const struct nt_event *event, const struct nt_thread *thread);
    nt_kind_set event_kinds;
};

struct nt_model_options {
    const struct nt_names *names;   /* may grow between batches */
    const struct nt_filter *filter; /* only sets nt_thread.selected; may be NULL; is not copied */
    const struct nt_hosts *hosts;   /* of a joined trace, else NULL */
    uint64_t from_ns;               /* the range. 0: from the first event */
    uint64_t to_ns;                 /* 0: no end */
    uint64_t tick_ns;               /* 0: look for no stalls */
    bool forget_dead;               /* bounds memory: keep no pointer past `thread_end` */
    bool some_cpus;                 /* threads may also run on CPUs that have no events */
};

struct nt_model;

struct nt_model *nt_model_new(const struct nt_model_options *options, struct nt_error *error);
void nt_model_free(struct nt_model *model);

/* Copies the observer. There can be 8, called in the order in which they were added. */
bool nt_model_observe(struct nt_model *model, const struct nt_observer *observer,
                      struct nt_error *error);

/* Events come in order of time; one that is late counts as happening now. */
bool nt_model_feed(struct nt_model *model, const struct nt_event *events, size_t count,
                   struct nt_error *error);

/*
 * Says that no event before `time_ns` is to come, and reports every CPU's span up to then. A silent
 * CPU's next event may contradict its span, so advance no further than is needed.
 */
bool nt_model_advance(struct nt_model *model, uint64_t time_ns, struct nt_error *error);

/* Reports all that is still open as ending at `time_ns`. Nothing may be fed afterwards. */
bool nt_model_finish(struct nt_model *model, uint64_t time_ns, struct nt_error *error);

/* For callbacks: makes the feeding call return this error. Only the first failure is kept. */
void nt_model_fail(struct nt_model *model, const struct nt_error *error);
void nt_model_fail_memory(struct nt_model *model);

uint64_t nt_model_now(const struct nt_model *model);
uint32_t nt_model_groups(const struct nt_model *model);
const struct nt_names *nt_model_names(const struct nt_model *model);
const struct nt_hosts *nt_model_hosts(const struct nt_model *model); /* NULL unless joined */

size_t nt_model_activity_count(const struct nt_model *model);
const struct nt_activity *nt_model_activity(const struct nt_model *model, uint32_t activity);
/* This model's number for another's activity. On failure it fails the model. */
uint32_t nt_model_adopt_activity(struct nt_model *model, const struct nt_activity *activity);
const char *nt_activity_kind_name(enum nt_activity_kind kind);

/* The flags of a `lock_begin` whose activity has this name. */
uint32_t nt_lock_flags_named(const char *name);

/* A name that hides which syscall it was, and of which the model makes the same. */
const char *nt_syscall_stand_in(const char *name);

/* Dead threads are included, unless forgotten: then the index gives NULL. */
size_t nt_model_thread_count(const struct nt_model *model);
const struct nt_thread *nt_model_thread(const struct nt_model *model, size_t index);

/* The latest thread with this id, or NULL. */
const struct nt_thread *nt_model_find_thread(const struct nt_model *model, uint32_t tid);

/* The thread's open region at this depth, from the outermost; NT_NO_ACTIVITY past the innermost. */
uint32_t nt_model_region(const struct nt_model *model, const struct nt_thread *thread,
                         size_t depth);

/* The kernel's thread that carries a task. Of any other thread, and of NULL, itself. */
const struct nt_thread *nt_model_carrier(const struct nt_model *model,
                                         const struct nt_thread *thread);

/* NULL if unknown. */
const struct nt_thread *nt_model_current(const struct nt_model *model, uint16_t cpu);

/* Whether the CPU is in an interrupt or softirq. */
bool nt_model_in_interrupt(const struct nt_model *model, uint16_t cpu);

/* When the thread's wait began, counting cut sleeps and barriers; now, if it is in none. */
uint64_t nt_model_waiting_since(const struct nt_model *model, const struct nt_thread *thread);

/*
 * Reports the answered requests whose last write was before `time_ns`, once the network has had
 * time to show a loss of their replies. Finishing reports all.
 */
void nt_model_flush_requests(struct nt_model *model, uint64_t time_ns);

/* Whether an answered request that arrived before `time_ns` could still turn out to be longer. */
bool nt_model_awaits_delivery(const struct nt_model *model, uint64_t time_ns);

/*
 * Shows an observer every call, wait, block request and unanswered request, as if it ended now and
 * with `exited` false, and changes nothing. For triggers on what never ends, and for live tables.
 */
void nt_model_visit_open(const struct nt_model *model, const struct nt_observer *observer);

/*
 * State events that bring a new model to this one's state, all at `time_ns`, which no event fed so
 * far has reached. They are valid until the next call on the model.
 */
bool nt_model_checkpoint(struct nt_model *model, uint64_t time_ns, const struct nt_event **events,
                         size_t *count, struct nt_error *error);

/* False for a checkpoint of the first release, which lacks the details of threads and flows. */
bool nt_checkpoint_is_whole(const struct nt_event *events, size_t count);

#endif
