/*
 * Takes the start of a line apart, backwards from its time: a thread's name comes first, and may
 * hold anything. Each `take` steps `*end` back over blanks and what it matched, or leaves it alone.
 */
#ifndef NT_IMPORT_SCAN_BACK_H
#define NT_IMPORT_SCAN_BACK_H

#include "base/clock.h"
#include "import/scan.h"

#include <nanotrail/event.h>

static inline const char *nt_skip_blanks_before(const char *line, const char *end)
{
    while (end > line && nt_is_blank(end[-1]))
        end--;
    return end;
}

static inline const char *nt_skip_digits_before(const char *line, const char *end)
{
    while (end > line && nt_is_digit(end[-1]))
        end--;
    return end;
}

static inline bool nt_take_char_before(const char *line, const char **end, char wanted)
{
    const char *at = nt_skip_blanks_before(line, *end);
    if (at == line || at[-1] != wanted)
        return false;
    *end = at - 1;
    return true;
}

static inline bool nt_take_id_before(const char *line, const char **end, uint32_t *id)
{
    const char *start = nt_skip_digits_before(line, nt_skip_blanks_before(line, *end));
    const char *at = start;
    uint64_t value = 0;
    if (start == *end || !nt_take_decimal(&at, &value) || value > INT32_MAX)
        return false;
    *id = (uint32_t)value;
    *end = start;
    return true;
}

/* "[003]" */
static inline bool nt_take_cpu_before(const char *line, const char **end, uint32_t *cpu)
{
    const char *at = *end;
    uint32_t number = 0;
    if (!nt_take_char_before(line, &at, ']') || !nt_take_id_before(line, &at, &number) ||
        number >= NT_MAX_CPUS || !nt_take_char_before(line, &at, '['))
        return false;
    *cpu = number;
    *end = at;
    return true;
}

/* Seconds with a fraction, or else a bare count, after a blank. */
static inline bool nt_take_time_before(const char *line, const char **end, uint64_t *time,
                                       bool *in_seconds)
{
    const char *start = nt_skip_digits_before(line, *end);
    if (start == *end || start == line)
        return false;
    *in_seconds = start[-1] == '.';
    if (*in_seconds)
        start = nt_skip_digits_before(line, start - 1);
    const char *at = start;
    if (start == line || !nt_is_blank(start[-1]) ||
        !nt_take_scaled(&at, *in_seconds ? NT_SECOND : 1, time) || *time > INT64_MAX)
        return false;
    *end = start;
    return true;
}

#endif
