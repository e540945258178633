/*
 * A program's own kernel profile and recent events, from a recorder that is running. It needs no
 * privilege. Link with `pkg-config --libs nanotrail`.
 */
#ifndef NANOTRAIL_PROFILE_H
#define NANOTRAIL_PROFILE_H

#include <nanotrail/error.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct nt_profile;

/* The library owns these two, and may add members at their ends. Kinds are those of `report`. */
struct nt_profile_row {
    const char *kind; /* "user", "syscall", "fault", "irq", "wait", "runqueue", "region"... */
    const char *name;
    uint64_t count;
    uint64_t total_ns; /* entry to exit */
    uint64_t self_ns;  /* on CPU, less what nests inside */
    uint64_t max_ns;
};

/* A call, interrupt, wait or region that has ended. */
struct nt_profile_event {
    const char *kind;
    const char *name;
    uint64_t start_ns; /* CLOCK_MONOTONIC, outside any time namespace */
    uint64_t duration_ns;
    int64_t result; /* of a syscall */
    uint32_t tid;   /* in the recorder's PID namespace */
};

/*
 * All that the calling process has done up to this call, since it or the recorder started. Blocks
 * for some tens of milliseconds, and at most 5 s. `control` is the recorder's socket, or NULL for
 * the usual one. With no recorder, fails with NT_ERROR_NOT_FOUND.
 */
struct nt_profile *nt_profile_self(const char *control, struct nt_error *error);

/* Accepts NULL. */
void nt_profile_free(struct nt_profile *profile);

/* The largest self time first. Returns NULL past the last. */
const struct nt_profile_row *nt_profile_row_at(const struct nt_profile *profile, size_t index);

/* The latest 256, in the order in which they ended. Returns NULL past the last. */
const struct nt_profile_event *nt_profile_event_at(const struct nt_profile *profile, size_t index);

/* If either is not 0, the counts are too low. Both are for the whole machine. */
uint64_t nt_profile_lost_events(const struct nt_profile *profile);
uint64_t nt_profile_reduced_ns(const struct nt_profile *profile); /* paused, or over budget */

#ifdef __cplusplus
}
#endif

#endif
