/* Clocks, in nanoseconds. */
#ifndef NT_BASE_CLOCK_H
#define NT_BASE_CLOCK_H

#include <stdint.h>
#include <time.h>

#define NT_MICROSECOND UINT64_C(1000)
#define NT_MILLISECOND UINT64_C(1000000)
#define NT_SECOND UINT64_C(1000000000)

static inline uint64_t nt_clock_ns(clockid_t clock)
{
    struct timespec now = {0};
    clock_gettime(clock, &now);
    return (uint64_t)now.tv_sec * NT_SECOND + (uint64_t)now.tv_nsec;
}

static inline uint64_t nt_monotonic_ns(void)
{
    return nt_clock_ns(CLOCK_MONOTONIC);
}

static inline uint64_t nt_realtime_ns(void)
{
    return nt_clock_ns(CLOCK_REALTIME);
}

static inline struct timespec nt_timespec(uint64_t ns)
{
    return (struct timespec){.tv_sec = (time_t)(ns / NT_SECOND), .tv_nsec = (long)(ns % NT_SECOND)};
}

/* A signal ends the sleep early. */
static inline void nt_sleep_ns(uint64_t ns)
{
    struct timespec length = nt_timespec(ns);
    nanosleep(&length, NULL);
}

#endif
