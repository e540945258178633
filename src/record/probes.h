/*
 * Loads the BPF programs and attaches them by group. Everything is held by descriptors and nothing
 * is pinned, so the kernel detaches it all when the process ends, however it ends.
 */
#ifndef NT_RECORD_PROBES_H
#define NT_RECORD_PROBES_H

#include "base/buffer.h"
#include "record/bpf/entry.h"
#include "record/catalog.h"

struct nt_probes_options {
    uint32_t groups;
    const char *const *tracepoints;
    size_t tracepoint_count;
    unsigned cpu_limit; /* above every possible CPU's number */
    unsigned ring_count;
    uint64_t ring_slots; /* a power of two */
};

struct nt_feature_status {
    const struct nt_way *way; /* NULL if there is none, or the feature was not asked for */
    char obstacle[96];        /* to the best way, if that is not the one taken */
};

struct nt_probes;

struct nt_probes *nt_probes_load(const struct nt_probes_options *options, struct nt_error *error);
void nt_probes_free(struct nt_probes *probes);

/* Indexed as nt_features is. */
const struct nt_feature_status *nt_probes_status(const struct nt_probes *probes, size_t feature);

/* Those asked for of which this kernel gives anything. */
uint32_t nt_probes_groups(const struct nt_probes *probes);

/* What was asked for and is not given, as a sentence, or NULL. */
const char *nt_probes_missing(const struct nt_probes *probes);

/* Leaves just these groups attached. Further tracepoints go with NT_GROUP_SCHED. */
bool nt_probes_attach(struct nt_probes *probes, uint32_t groups, struct nt_error *error);

int nt_probes_controls_fd(const struct nt_probes *probes);
int nt_probes_slots_fd(const struct nt_probes *probes);

/* Has the command lines of this process and its descendants recorded. */
bool nt_probes_follow(struct nt_probes *probes, int pidfd, struct nt_error *error);

/* Makes the probes describe every thread again, when it next switches. */
void nt_probes_forget_threads(struct nt_probes *probes);

/* Appends a struct nt_identity for each thread of this PID namespace. */
bool nt_probes_dump_threads(struct nt_probes *probes, struct nt_buffer *identities,
                            struct nt_error *error);

/* Interrupts a CPU, to make an entry that says what is running there. Nothing if it is offline. */
void nt_probes_visit(struct nt_probes *probes, unsigned cpu);

/* The kernel function at an address, valid until the next call, or NULL. */
const char *nt_probes_function_name(struct nt_probes *probes, uint64_t address);

/* How often the kernel has skipped a program because it was already running on that CPU. */
uint64_t nt_probes_misses(const struct nt_probes *probes);

#endif
