/* Quantities as people write them. Parsers take the whole string and fail with NT_ERROR_INVALID. */
#ifndef NT_BASE_UNITS_H
#define NT_BASE_UNITS_H

#include "base/error.h"

#include <stdint.h>

/* Decimal, or hexadecimal after 0x. */
bool nt_parse_u64(const char *text, uint64_t *value, struct nt_error *error);

/* "1.5ms": ns, us, ms, s, m, min, h or d. A bare number is seconds, as for sleep(1). */
bool nt_parse_duration(const char *text, uint64_t *ns, struct nt_error *error);

/* "8M": K, M, G or T, all powers of 1024, with an optional B or iB. A bare number is bytes. */
bool nt_parse_size(const char *text, uint64_t *bytes, struct nt_error *error);

/* "10k": k, M or G, all powers of 1000. */
bool nt_parse_count(const char *text, uint64_t *count, struct nt_error *error);

/* "1%" or "1" gives 0.01. At most 100%. */
bool nt_parse_percent(const char *text, double *fraction, struct nt_error *error);

/* "A,B" of two durations. An omitted A is 0 and an omitted B is UINT64_MAX. */
bool nt_parse_time_range(const char *text, uint64_t *start_ns, uint64_t *end_ns,
                         struct nt_error *error);

/* Returned by value, so that printf("%s", nt_format_size(n).text) needs no buffer. */
struct nt_quantity {
    char text[32];
};

struct nt_quantity nt_format_duration(uint64_t ns);       /* "1.23 ms" */
struct nt_quantity nt_format_duration_change(int64_t ns); /* "+1.23 ms" */
struct nt_quantity nt_format_time(uint64_t ns);           /* "1.000230017s", exact and parseable */
struct nt_quantity nt_format_size(uint64_t bytes);        /* "1.50 MiB" */
struct nt_quantity nt_format_count(uint64_t count);       /* "1,234,567" */
struct nt_quantity nt_format_percent(double fraction);    /* "12.3%" */

#endif
