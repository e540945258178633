/* Turns KUTrace's spans back into the entries, exits and switches that they were made from. */
#ifndef NT_IMPORT_KUTRACE_EVENTS_H
#define NT_IMPORT_KUTRACE_EVENTS_H

#include "import/linux.h"

#define NT_KUTRACE_DEPTH 4

struct nt_kutrace_row {
    uint64_t start_ns;
    uint64_t duration_ns;
    int64_t cpu;
    int64_t pid;
    int64_t event;
    int64_t argument;
    int64_t result;
    struct nt_slice name;
};

struct nt_kutrace_frame {
    enum nt_event_kind kind; /* the one that opened it */
    uint32_t key;
};

struct nt_kutrace_cpu {
    bool seen;
    bool fresh; /* nothing has run since the last switch */
    uint32_t tid;
    uint64_t end_ns;    /* of its last span */
    int64_t last_event; /* of that span */
    int64_t megahertz;
    unsigned depth;
    struct nt_kutrace_frame frames[NT_KUTRACE_DEPTH]; /* interrupts, softirqs, the scheduler */
};

struct nt_kutrace_thread {
    bool seen;
    bool in_fault;
    int64_t syscall; /* its event number, or 0 */
    uint32_t key;
    int64_t result;
};

/* Start `state` with nt_linux_start, and zero the rest. */
struct nt_kutrace {
    struct nt_linux state;
    NT_ARRAY(struct nt_kutrace_cpu) cpus;
    NT_ARRAY(struct nt_kutrace_thread) threads;
    struct nt_map thread_by_tid;
};

/* Rows come in order of their start. */
bool nt_kutrace_row(struct nt_kutrace *kutrace, const struct nt_kutrace_row *row);
bool nt_kutrace_finish(struct nt_kutrace *kutrace);
void nt_kutrace_free(struct nt_kutrace *kutrace);

#endif
