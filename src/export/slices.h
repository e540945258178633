/*
 * A trace as other viewers want it: for each thread a lane of strictly nested slices, entered and
 * left in order of time. Slices are regions, calls, interrupts, waits, and time that is unknown.
 * Each CPU has a lane too, for the interrupts of its idle task and for its gaps.
 */
#ifndef NT_EXPORT_SLICES_H
#define NT_EXPORT_SLICES_H

#include "base/buffer.h"
#include "export/format.h"
#include "base/sorter.h"

struct nt_lane {
    const struct nt_thread *thread; /* NULL for a CPU's */
    uint32_t tid;                   /* its thread's first: an exec can give that another */
    uint16_t cpu;
    bool shown;      /* it is selected, and did more than sleep, or sleepers are shown */
    uint32_t number; /* among the shown lanes, from 0 */
    uint32_t node;   /* its process among theirs, from 0; the CPUs make one */
    uint32_t rank;   /* within that node, from 0 */
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t own_ns; /* the selected time: less than its length on a CPU's lane, or with --cpu */
};

/* Each fails into the export's error. */
struct nt_slice_visitor {
    void *context;
    bool (*begin_lane)(void *context, const struct nt_lane *lane); /* may be NULL */
    /* `entered` is false if the slice began before the trace or the range. */
    bool (*enter)(void *context, uint64_t time_ns, uint32_t activity, bool entered);
    bool (*leave)(void *context, uint64_t time_ns, uint32_t activity);
    bool (*end_lane)(void *context, const struct nt_lane *lane); /* may be NULL */
    /* Only after nt_slices_read_with_samples. `stack` is a key. */
    bool (*sample)(void *context, uint32_t stack, uint64_t period_ns);
};

struct nt_slices {
    struct nt_export *export;
    struct nt_model *model;
    uint64_t from_ns;
    uint64_t to_ns;
    NT_ARRAY(struct nt_lane) lanes; /* a thread's is at twice its index, a CPU's in between */
    uint32_t lane_count;            /* shown */
    uint32_t node_count;
    bool shows_sleepers; /* also threads that sleep throughout */
    size_t name_limit;   /* in bytes, with the terminator */
    struct nt_sorter sorter;
    struct nt_buffer name;
};

/* Reads the trace. Free the slices even if this fails. */
bool nt_slices_read(struct nt_slices *slices, struct nt_export *export);
bool nt_slices_read_with_samples(struct nt_slices *slices, struct nt_export *export);

/* lane_ranks.c. Gives `node` and `rank` the numbers of MPI and OpenMP, which may leave holes. */
bool nt_slices_keep_ranks(struct nt_slices *slices);

/* The same, with longer names, and a lane also for each thread that sleeps throughout. */
bool nt_slices_read_all(struct nt_slices *slices, struct nt_export *export);

/* Visits the shown lanes in order of number, once. Counts slices in the export's `count`. */
bool nt_slices_visit(struct nt_slices *slices, const struct nt_slice_visitor *visitor);
void nt_slices_free(struct nt_slices *slices);

/* The thread's lane if it is shown, or NULL. The thread may be of another model of the same scan.
 */
const struct nt_lane *nt_slices_lane(const struct nt_slices *slices,
                                     const struct nt_thread *thread);

/*
 * Each gives a name as printable UTF-8, with the characters in `also` escaped, until the next call.
 * An activity's is "read" or "wait:futex", and a lane's "redis-server 812", "solver rank 2 814" or
 * "CPU 3".
 */
const char *nt_slices_text(struct nt_slices *slices, const char *text, const char *also);
const char *nt_slices_activity_name(struct nt_slices *slices, uint32_t activity, const char *also);
const char *nt_slices_lane_name(struct nt_slices *slices, const struct nt_lane *lane,
                                const char *also);

#endif
