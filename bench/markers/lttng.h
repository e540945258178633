/* The LTTng-UST events that stand beside nanotrail's markers. LTTng reads this file many times. */
#undef LTTNG_UST_TRACEPOINT_PROVIDER
#define LTTNG_UST_TRACEPOINT_PROVIDER bench
#undef LTTNG_UST_TRACEPOINT_INCLUDE
#define LTTNG_UST_TRACEPOINT_INCLUDE "markers/lttng.h"

#if !defined(NT_BENCH_MARKERS_LTTNG_H) || defined(LTTNG_UST_TRACEPOINT_HEADER_MULTI_READ)
#define NT_BENCH_MARKERS_LTTNG_H

#include <lttng/tracepoint.h>

/* clang-format off */
LTTNG_UST_TRACEPOINT_EVENT(bench, begin, LTTNG_UST_TP_ARGS(), LTTNG_UST_TP_FIELDS())
LTTNG_UST_TRACEPOINT_EVENT(bench, end, LTTNG_UST_TP_ARGS(), LTTNG_UST_TP_FIELDS())
LTTNG_UST_TRACEPOINT_EVENT(bench, counter, LTTNG_UST_TP_ARGS(long, value),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(long, value, value)))
LTTNG_UST_TRACEPOINT_EVENT(bench, message, LTTNG_UST_TP_ARGS(long, key, const char *, table),
    LTTNG_UST_TP_FIELDS(lttng_ust_field_integer(long, key, key)
                        lttng_ust_field_string(table, table)))
/* clang-format on */

#endif

#include <lttng/tracepoint-event.h>
