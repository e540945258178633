/*
 * Turns Linux's tracepoints into events, whichever tracer wrote them down. A reader calls
 * nt_linux_at for each record, and then one other function, which gives one event that counts.
 */
#ifndef NT_IMPORT_LINUX_H
#define NT_IMPORT_LINUX_H

#include "base/map.h"
#include "import/format.h"
#include "import/linux_syscalls.h"
#include "import/scan.h"

#define NT_LINUX_UNKNOWN UINT32_MAX /* a thread, process or CPU that a record does not give */
#define NT_LINUX_COMM_SIZE 40
#define NT_LINUX_TICKETS 16384U

struct nt_linux_thread {
    uint32_t pid; /* 0 if unknown */
    uint16_t cpu; /* where it was last seen */
    uint8_t comm_length;
    bool kernel;
    bool exiting;
    bool dead;      /* and no thread has had its id since */
    bool took_over; /* an exec that gave it this id has been told, ahead of its record */
    bool newborn;   /* forked, and not yet woken */
    char comm[NT_LINUX_COMM_SIZE];
};

struct nt_linux_cpu {
    uint32_t tid;      /* the current thread */
    bool known;        /* `tid` is */
    bool described;    /* a record has given that thread's process */
    bool seen;         /* `last_ns` is set */
    uint8_t depth;     /* of interrupts, softirqs and timers that are open */
    uint8_t syscall;   /* the kind of the last event, if it was a syscall by name */
    uint64_t first_ns; /* of its first record, for as long as no thread has been known; else 0 */
    uint64_t last_ns;
    uint64_t lost; /* events since `last_ns` */
};

/* Small numbers for things in flight. The oldest is forgotten when its number comes round. */
struct nt_linux_tickets {
    struct nt_map by_key;
    NT_ARRAY(uint64_t) keys;
    uint32_t next;
};

/* What a record says of where it happened. */
struct nt_linux_place {
    uint64_t time_ns;
    uint32_t cpu;
    uint32_t tid;
    uint32_t pid;
    struct nt_slice comm; /* may be empty */
    bool comm_is_current; /* not looked up afterwards, as ftrace's is */
    bool in_interrupt;
};

struct nt_linux {
    struct nt_import *import;
    struct nt_linux_syscalls syscalls;
    NT_ARRAY(struct nt_linux_cpu) cpus;
    NT_ARRAY(struct nt_linux_thread) threads;
    struct nt_map thread_by_tid;
    struct nt_linux_tickets blocks;
    struct nt_linux_tickets work;
    struct nt_buffer stack; /* symbol keys, innermost first, for the next sample or switch */

    uint64_t time_ns; /* of the present record */
    uint16_t cpu;
    bool in_interrupt;

    uint32_t groups;
    uint32_t groups_told;
    bool groups_are_given; /* by events of the source, so none are made from what is seen */
    bool started;
    bool wrapped; /* each CPU has lost its oldest records, so they start at different times */
    bool has_waking;
    bool has_wakeups;
    bool has_flags; /* the source says which records are in interrupts */
    bool has_pids;  /* it gives processes */
    bool has_cpus;
    bool has_sched_switch; /* as a tracepoint */
    uint64_t switches;
    uint64_t unseen_switches;
    uint64_t exit_due_ns; /* when to look for exits whose last switch never came; 0 for never */
    uint64_t period_ns;   /* of the last sample */
    uint64_t first_ns;    /* of the first record, if `wrapped` */
};

/* Takes over the import's window until nt_linux_free. */
bool nt_linux_start(struct nt_linux *state, struct nt_import *import);

/* Delivers all events, and says what the source lacked. */
bool nt_linux_finish(struct nt_linux *state);
void nt_linux_free(struct nt_linux *state);

/* `place->cpu` is below NT_MAX_CPUS, or unknown. */
bool nt_linux_at(struct nt_linux *state, const struct nt_linux_place *place);
bool nt_linux_lost(struct nt_linux *state, uint32_t cpu, uint64_t count);

/* In place of nt_linux_at: the place's thread gets its CPU, perhaps from one that is not known. */
bool nt_linux_switch_in(struct nt_linux *state, const struct nt_linux_place *place);

/* The thread of the present record, or 0. */
uint32_t nt_linux_current(const struct nt_linux *state);

/* Whether that thread is known to be on that CPU, which need not exist. */
bool nt_linux_is_on(const struct nt_linux *state, uint32_t tid, uint32_t cpu);

/* Says who a thread is, if that is news. `pid` may be 0 and `comm` empty. Gives no counted event.
 */
bool nt_linux_describe(struct nt_linux *state, uint32_t tid, uint32_t pid, struct nt_slice comm);

/* The thread's entry, valid until the next call. NULL if memory ran out. */
struct nt_linux_thread *nt_linux_thread(struct nt_linux *state, uint32_t tid);

/* For kinds that need no more than their fields. A marker gets no CPU. */
bool nt_linux_event(struct nt_linux *state, enum nt_event_kind kind, uint32_t id, uint64_t a,
                    uint64_t b);
bool nt_linux_blob_event(struct nt_linux *state, enum nt_event_kind kind, uint32_t id, uint64_t a,
                         struct nt_slice blob);
bool nt_linux_key(struct nt_linux *state, enum nt_name_space space, struct nt_slice name,
                  uint32_t *key);

/* The rest is in linux_events.c. */

struct nt_linux_task {
    uint32_t tid;
    struct nt_slice comm;
};

enum nt_linux_wake {
    NT_LINUX_WAKING,
    NT_LINUX_WAKEUP,
    NT_LINUX_WAKEUP_NEW
};

bool nt_linux_tracepoint(struct nt_linux *state, struct nt_slice name);
bool nt_linux_switch(struct nt_linux *state, struct nt_linux_task previous,
                     enum nt_switch_state why, struct nt_linux_task next);
bool nt_linux_wake(struct nt_linux *state, enum nt_linux_wake how, struct nt_linux_task target);
/* `pid` is the child's process, or 0 if the record does not tell. */
bool nt_linux_fork(struct nt_linux *state, struct nt_linux_task child, uint32_t pid);
/* The same for task_newtask, whose flags tell whether the child joins the present process. */
bool nt_linux_clone(struct nt_linux *state, struct nt_linux_task child, uint64_t flags);
bool nt_linux_exec(struct nt_linux *state, uint32_t tid, uint32_t old_tid, struct nt_slice path);
bool nt_linux_exit(struct nt_linux *state, struct nt_linux_task task);
bool nt_linux_rename(struct nt_linux *state, struct nt_linux_task task);

/* From the bits of prev_state, whose meanings have changed over the years. */
enum nt_switch_state nt_linux_state_of(struct nt_linux *state, uint32_t tid, uint64_t bits);

/* `kind` is an entry to or exit from an interrupt or softirq. `name` may be empty. */
bool nt_linux_interrupt(struct nt_linux *state, enum nt_event_kind kind, uint32_t key,
                        struct nt_slice name);
/* The same for an interrupt of the CPU itself, which is known by its name alone. */
bool nt_linux_vector(struct nt_linux *state, enum nt_event_kind kind, struct nt_slice name);
bool nt_linux_timer(struct nt_linux *state, enum nt_event_kind kind, struct nt_slice function);
bool nt_linux_work(struct nt_linux *state, enum nt_event_kind kind, uint64_t item,
                   struct nt_slice function);

struct nt_linux_block {
    uint32_t device; /* the kernel's dev_t: 20 bits of minor number */
    uint64_t sector;
    uint64_t sectors;
    enum nt_block_operation operation;
    bool failed;
};

enum nt_block_operation nt_linux_block_operation(struct nt_slice letters);
bool nt_linux_block(struct nt_linux *state, enum nt_event_kind kind,
                    const struct nt_linux_block *block);

/* A program's own text: Android's regions, counters and asynchronous slices, or else a mark. */
bool nt_linux_user_text(struct nt_linux *state, const char *text);
bool nt_linux_mark(struct nt_linux *state, uint32_t tid, struct nt_slice text);

/* Adds the caller of the frames so far. The next sample or switch takes them. */
bool nt_linux_frame(struct nt_linux *state, struct nt_slice function, bool kernel);
bool nt_linux_sample(struct nt_linux *state, uint64_t period_ns);

#endif
