/* Parsing is exact: fractions are scaled in integers, so "0.000000001s" is 1 ns. */
#include "base/units.h"

#include "base/clock.h"
#include "base/macros.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct unit {
    const char *name;
    uint64_t scale;
};

static bool parse_scaled(const char *text, const struct unit *units, uint64_t *value)
{
    __uint128_t whole = 0;
    __uint128_t fraction = 0;
    uint64_t divisor = 1;
    const char *at = text;
    for (; isdigit((unsigned char)*at) && whole <= UINT64_MAX; at++)
        whole = whole * 10 + (unsigned)(*at - '0');
    bool has_digits = at != text;
    if (*at == '.') {
        for (at++; isdigit((unsigned char)*at); at++) {
            has_digits = true;
            if (divisor < NT_SECOND * NT_SECOND) {
                fraction = fraction * 10 + (unsigned)(*at - '0');
                divisor *= 10;
            }
        }
    }
    at += strspn(at, " ");
    while (units->name && strcasecmp(at, units->name) != 0)
        units++;
    __uint128_t total = whole * units->scale + fraction * units->scale / divisor;
    if (!has_digits || !units->name || total > UINT64_MAX)
        return false;
    *value = (uint64_t)total;
    return true;
}

bool nt_parse_u64(const char *text, uint64_t *value, struct nt_error *error)
{
    char *end = NULL;
    errno = 0;
    uint64_t parsed = strtoull(text, &end, strncasecmp(text, "0x", 2) == 0 ? 16 : 10);
    if (!isdigit((unsigned char)text[0]) || *end != '\0' || errno != 0)
        return nt_fail(error, NT_ERROR_INVALID, "'%s' is not a whole number", text);
    *value = parsed;
    return true;
}

bool nt_parse_duration(const char *text, uint64_t *ns, struct nt_error *error)
{
    static const struct unit units[] = {
        {"ns", 1},
        {"us", NT_MICROSECOND},
        {"\xc2\xb5s", NT_MICROSECOND},
        {"ms", NT_MILLISECOND},
        {"s", NT_SECOND},
        {"", NT_SECOND},
        {"m", 60 * NT_SECOND},
        {"min", 60 * NT_SECOND},
        {"h", 3600 * NT_SECOND},
        {"d", 86400 * NT_SECOND},
        {NULL, 0},
    };
    return parse_scaled(text, units, ns) ||
           nt_fail(error, NT_ERROR_INVALID, "'%s' is not a duration; write 250us, 10ms or 1.5s",
                   text);
}

bool nt_parse_size(const char *text, uint64_t *bytes, struct nt_error *error)
{
    static const struct unit units[] = {
        {"", 1},
        {"B", 1},
        {"K", 1ULL << 10},
        {"KB", 1ULL << 10},
        {"KiB", 1ULL << 10},
        {"M", 1ULL << 20},
        {"MB", 1ULL << 20},
        {"MiB", 1ULL << 20},
        {"G", 1ULL << 30},
        {"GB", 1ULL << 30},
        {"GiB", 1ULL << 30},
        {"T", 1ULL << 40},
        {"TB", 1ULL << 40},
        {"TiB", 1ULL << 40},
        {NULL, 0},
    };
    return parse_scaled(text, units, bytes) ||
           nt_fail(error, NT_ERROR_INVALID, "'%s' is not a size; write 64K, 8M or 1G", text);
}

bool nt_parse_count(const char *text, uint64_t *count, struct nt_error *error)
{
    static const struct unit units[] = {{"k", 1000}, {"M", 1000000}, {"G", 1000000000}, {NULL, 0}};
    return nt_parse_u64(text, count, NULL) || parse_scaled(text, units, count) ||
           nt_fail(error, NT_ERROR_INVALID, "'%s' is not a whole number; write 500 or 10k", text);
}

bool nt_parse_percent(const char *text, double *fraction, struct nt_error *error)
{
    static const struct unit units[] = {{"%", 1000000000}, {"", 1000000000}, {NULL, 0}};
    const uint64_t whole = 100 * units[0].scale;
    uint64_t scaled = 0;
    if (!parse_scaled(text, units, &scaled) || scaled > whole)
        return nt_fail(error, NT_ERROR_INVALID, "'%s' is not a percentage from 0%% to 100%%", text);
    *fraction = (double)scaled / (double)whole;
    return true;
}

bool nt_parse_time_range(const char *text, uint64_t *start_ns, uint64_t *end_ns,
                         struct nt_error *error)
{
    char first[64];
    const char *comma = strchr(text, ',');
    if (!comma || (size_t)(comma - text) >= sizeof first)
        return nt_fail(error, NT_ERROR_INVALID,
                       "'%s' is not a time range; write START,END as in 1.5s,1.6s", text);
    snprintf(first, sizeof first, "%.*s", (int)(comma - text), text);
    *start_ns = 0;
    *end_ns = UINT64_MAX;
    if ((first[0] && !nt_parse_duration(first, start_ns, error)) ||
        (comma[1] && !nt_parse_duration(comma + 1, end_ns, error)))
        return false;
    return *start_ns < *end_ns ||
           nt_fail(error, NT_ERROR_INVALID, "the range '%s' must end after it starts", text);
}

/* Three significant digits in the largest of `names` that fits, each `step` times the last. */
static struct nt_quantity format_scaled(const char *sign, uint64_t value, double step,
                                        const char *const *names)
{
    double scaled = (double)value;
    int decimals = 0;
    while (scaled >= 999.5 && names[1]) {
        scaled /= step;
        names++;
        decimals = (scaled < 9.995) + (scaled < 99.95);
    }
    struct nt_quantity result;
    snprintf(result.text, sizeof result.text, "%s%.*f %s", sign, decimals, scaled, *names);
    return result;
}

static const char *const time_names[] = {"ns", "us", "ms", "s", NULL};

struct nt_quantity nt_format_duration(uint64_t ns)
{
    return format_scaled("", ns, 1000, time_names);
}

struct nt_quantity nt_format_duration_change(int64_t ns)
{
    if (ns < 0)
        return format_scaled("-", 0 - (uint64_t)ns, 1000, time_names);
    return format_scaled("+", (uint64_t)ns, 1000, time_names);
}

struct nt_quantity nt_format_time(uint64_t ns)
{
    struct nt_quantity result;
    int length = snprintf(result.text, sizeof result.text, "%" PRIu64 ".%09" PRIu64, ns / NT_SECOND,
                          ns % NT_SECOND);
    while (result.text[length - 1] == '0')
        length--;
    length -= result.text[length - 1] == '.';
    memcpy(result.text + length, "s", 2);
    return result;
}

struct nt_quantity nt_format_size(uint64_t bytes)
{
    static const char *const names[] = {"B", "KiB", "MiB", "GiB", "TiB", NULL};
    return format_scaled("", bytes, 1024, names);
}

struct nt_quantity nt_format_count(uint64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof digits, "%" PRIu64, count);
    struct nt_quantity result = {{0}};
    char *out = result.text;
    for (int i = 0; i < length; i++) {
        if (i != 0 && (length - i) % 3 == 0)
            *out++ = ',';
        *out++ = digits[i];
    }
    return result;
}

struct nt_quantity nt_format_percent(double fraction)
{
    struct nt_quantity result;
    snprintf(result.text, sizeof result.text, "%.1f%%", NT_MIN(fraction * 100, 1e15));
    return result;
}
