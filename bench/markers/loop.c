/*
 * loop region|counter|message BURSTS SIZE PAUSE_US: prints the mean ns of one marker or, built
 * with WITH_LTTNG, of the like LTTng-UST event. The pauses keep either tracer from losing any.
 */
#ifdef WITH_LTTNG
#define LTTNG_UST_TRACEPOINT_CREATE_PROBES
#define LTTNG_UST_TRACEPOINT_DEFINE
#include "markers/lttng.h"
#define BEGIN() lttng_ust_tracepoint(bench, begin)
#define END() lttng_ust_tracepoint(bench, end)
#define COUNTER(value) lttng_ust_tracepoint(bench, counter, value)
#define MESSAGE(key) lttng_ust_tracepoint(bench, message, key, "users")
#else
#include <nanotrail/mark.h>
#define BEGIN() nt_region_begin("parse")
#define END() nt_region_end()
#define COUNTER(value) nt_counter("depth", value)
#define MESSAGE(key) nt_mark("key %ld of %s", key, "users")
#endif

#include "base/clock.h"

#include <stdio.h>
#include <stdlib.h>

#define WARM_BURSTS 20

static void burst(char kind, long size)
{
    for (long i = 0; kind == 'r' && i < size; i += 2) {
        BEGIN();
        END();
    }
    for (long i = 0; kind == 'c' && i < size; i++)
        COUNTER(i);
    for (long i = 0; kind == 'm' && i < size; i++)
        MESSAGE(i);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    long bursts = strtol(argv[2], NULL, 10);
    long size = strtol(argv[3], NULL, 10);
    uint64_t pause_ns = strtoull(argv[4], NULL, 10) * NT_MICROSECOND;
    uint64_t total_ns = 0;
    for (long i = -WARM_BURSTS; i < bursts; i++) {
        uint64_t start_ns = nt_clock_ns(CLOCK_THREAD_CPUTIME_ID);
        burst(argv[1][0], size);
        if (i >= 0)
            total_ns += nt_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
        if (pause_ns)
            nt_sleep_ns(pause_ns);
    }
    printf("%.3f\n", (double)total_ns / (double)bursts / (double)size);
    return 0;
}
