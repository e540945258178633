/*
 * Critical participation (CP): the share of a window's critical paths, by time, that something is
 * on. docs/bottlenecks.md defines the graph. Memory depends on the window, not on the trace.
 */
#ifndef NT_ANALYSIS_CRITICAL_CRITICAL_H
#define NT_ANALYSIS_CRITICAL_CRITICAL_H

#include "model/scan.h"

enum nt_critical_summary {
    NT_CRITICAL_ACTIVITY,      /* by kind: user, syscall, disk, message... Sums to 1 */
    NT_CRITICAL_STRAGGLER,     /* by thread. With messages, sums to 1 */
    NT_CRITICAL_OPERATOR,      /* by syscall, interrupt, region or device */
    NT_CRITICAL_COMMUNICATION, /* by sender and receiver */
    NT_CRITICAL_SUMMARY_COUNT
};

struct nt_critical_row {
    const char *name;
    const char *kind; /* of an operator, else NULL */
    uint32_t pid;     /* of a straggler or receiver, else 0 */
    uint32_t tid;
    uint32_t sender_tid;
    struct nt_rank rank; /* of a straggler; else all zeroes */
    uint32_t workers; /* the threads that ran an operator on a path; its `cp` is divided by them */
    double cp;
    double cpu_share;  /* of all busy CPU time, as a profile would show it */
    double handoffs;   /* how often the mean path passes from this sender to this receiver */
    const char *doing; /* a straggler's largest activity on the paths, or NULL */
};

struct nt_critical_rows {
    const struct nt_critical_row *items; /* by falling CP, then by falling CPU share */
    size_t count;
};

struct nt_critical_window {
    uint64_t start_ns; /* from the trace's start */
    uint64_t end_ns;
    uint64_t busy_ns; /* CPU time, over all CPUs */
    uint64_t lost_events;
    double log2_paths;
    bool idle; /* it has no path, and no rows */
    struct nt_critical_rows summaries[NT_CRITICAL_SUMMARY_COUNT];
};

struct nt_critical_options {
    uint64_t window_ns;
    /* Gets each window in order. The window and its strings last only for the call. */
    bool (*window)(void *context, const struct nt_critical_window *window, struct nt_error *error);
    void *context;
    bool whole_machine; /* with no filter, do not follow the recorded command */
};

#define NT_CRITICAL_WINDOW_NS 100000000U

/* That, or the longest round length below it at which the trace's busiest window fits in memory. */
bool nt_critical_default_window(const struct nt_reader *reader, uint64_t *window_ns,
                                struct nt_error *error);

const char *nt_critical_summary_name(enum nt_critical_summary summary);

/* The order of rows, for qsort. */
int nt_critical_compare_rows(const void *left, const void *right);

/* The recorded command's process, if paths are to end in it; else 0. */
uint32_t nt_critical_command(const struct nt_scan *scan, const struct nt_critical_options *options);

/*
 * Covers the scan's range. If its filter names threads or CPUs, only paths that end there count;
 * otherwise those that end in the recorded command, if there is one.
 */
bool nt_critical_run(const struct nt_scan *scan, const struct nt_critical_options *options,
                     struct nt_error *error);

/* The rest is for a model that something else feeds. */
struct nt_critical;

/*
 * Adds an observer, so free it only once the model gets no more events. `filter` is the model's,
 * or else one that the model does not know of; it may be NULL. Windows count from `start_ns`.
 */
struct nt_critical *nt_critical_new(struct nt_model *model, const struct nt_filter *filter,
                                    uint64_t start_ns, const struct nt_critical_options *options,
                                    struct nt_error *error);
void nt_critical_free(struct nt_critical *critical);

/* Changes the filter, from the present window on. */
void nt_critical_choose(struct nt_critical *critical, const struct nt_filter *filter);

/*
 * Advances the model to `time_ns`, and delivers the windows that end by then. The further the model
 * has been fed past them, the more of the waits and spans that cross their ends are explained.
 */
bool nt_critical_deliver(struct nt_critical *critical, uint64_t time_ns, struct nt_error *error);

/* Delivers the oldest windows, if more is held before `now_ns` than looking ahead is allowed. */
bool nt_critical_trim(struct nt_critical *critical, uint64_t now_ns, struct nt_error *error);

/* Ends the present window early, at the model's present, and delivers all. */
bool nt_critical_flush(struct nt_critical *critical, struct nt_error *error);

/* After a flush: the next window starts at `time_ns`, and the time until then is in none. */
void nt_critical_skip_to(struct nt_critical *critical, uint64_t time_ns);

#endif
