/*
 * Markers: regions, requests, counters and messages that a program adds to nanotrail's traces.
 * Link with `pkg-config --libs nanotrail-mark`.
 *
 * With no recorder running, a marker tests one variable. With one, it writes to memory and makes
 * no system call. None waits for a recorder, fails or changes errno. The first in each process
 * starts a thread that looks for recorders, and the first in each thread claims a buffer, so
 * neither may come from a signal handler.
 *
 * Names are copied and may be built at run time, but a process has room for some thousands only.
 */
#ifndef NANOTRAIL_MARK_H
#define NANOTRAIL_MARK_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* For the functions below, and for bindings to languages that cannot use inline functions. */
enum nt_mark_kind {
    NT_MARK_REGION_BEGIN = 1,
    NT_MARK_REGION_END = 2,
    NT_MARK_REQUEST_BEGIN = 3,
    NT_MARK_REQUEST_PAUSE = 4,
    NT_MARK_REQUEST_RESUME = 5,
    NT_MARK_REQUEST_END = 6,
    NT_MARK_COUNTER = 7,
    NT_MARK_SNAPSHOT = 8
};
extern int nt_mark_active;
void nt_mark_write(enum nt_mark_kind kind, const char *name, uint64_t value);
void nt_mark_write_message(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Nonzero if a marker might be recorded. Guards work done only to feed one. */
static inline int nt_mark_enabled(void)
{
    return __builtin_expect(__atomic_load_n(&nt_mark_active, __ATOMIC_RELAXED), 0) != 0;
}

/* Regions nest, and each ends on the thread that began it. */
static inline void nt_region_begin(const char *name)
{
    if (nt_mark_enabled())
        nt_mark_write(NT_MARK_REGION_BEGIN, name, 0);
}

static inline void nt_region_end(void)
{
    if (nt_mark_enabled())
        nt_mark_write(NT_MARK_REGION_END, "", 0);
}

/* `id` differs from that of every other open request of the process. */
static inline void nt_request_begin(const char *name, uint64_t id)
{
    if (nt_mark_enabled())
        nt_mark_write(NT_MARK_REQUEST_BEGIN, name, id);
}

/* This thread stops working on the request, whose clock keeps running. */
static inline void nt_request_pause(uint64_t id)
{
    if (nt_mark_enabled())
        nt_mark_write(NT_MARK_REQUEST_PAUSE, "", id);
}

/* This thread takes up a paused request. */
static inline void nt_request_resume(uint64_t id)
{
    if (nt_mark_enabled())
        nt_mark_write(NT_MARK_REQUEST_RESUME, "", id);
}

static inline void nt_request_end(uint64_t id)
{
    if (nt_mark_enabled())
        nt_mark_write(NT_MARK_REQUEST_END, "", id);
}

static inline void nt_counter(const char *name, int64_t value)
{
    if (nt_mark_enabled())
        nt_mark_write(NT_MARK_COUNTER, name, (uint64_t)value);
}

/* Asks flight recorders that run with `--trigger app` for a snapshot. */
static inline void nt_snapshot(const char *reason)
{
    if (nt_mark_enabled())
        nt_mark_write(NT_MARK_SNAPSHOT, reason, 0);
}

/*
 * nt_mark(format, ...): a message in printf's notation, formatted only when the trace is read.
 * As with assert, the arguments may not be evaluated.
 */
#define nt_mark(...) (nt_mark_enabled() ? nt_mark_write_message(__VA_ARGS__) : (void)0)

#ifdef __cplusplus
}
#endif

#endif
