/* Takes text apart. Each `take` steps `*at` past what it matched, and leaves it alone otherwise. */
#ifndef NT_IMPORT_SCAN_H
#define NT_IMPORT_SCAN_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* Part of a line. */
struct nt_slice {
    const char *text;
    size_t length;
};

static inline struct nt_slice nt_slice_of(const char *text)
{
    return (struct nt_slice){text, strlen(text)};
}

static inline struct nt_slice nt_slice_between(const char *start, const char *end)
{
    return (struct nt_slice){start, (size_t)(end - start)};
}

static inline bool nt_slice_is(struct nt_slice slice, const char *text)
{
    return slice.length == strlen(text) && memcmp(slice.text, text, slice.length) == 0;
}

static inline bool nt_is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static inline bool nt_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline const char *nt_skip_blanks(const char *at)
{
    while (nt_is_blank(*at))
        at++;
    return at;
}

static inline struct nt_slice nt_slice_trim(struct nt_slice slice)
{
    for (; slice.length > 0 && nt_is_blank(slice.text[0]); slice.length--)
        slice.text++;
    while (slice.length > 0 && nt_is_blank(slice.text[slice.length - 1]))
        slice.length--;
    return slice;
}

static inline bool nt_take(const char **at, const char *literal)
{
    size_t i = 0;
    for (; literal[i]; i++) {
        if ((*at)[i] != literal[i])
            return false;
    }
    *at += i;
    return true;
}

/* At least one. */
static inline bool nt_take_blanks(const char **at)
{
    const char *start = *at;
    *at = nt_skip_blanks(start);
    return *at != start;
}

/* Skips blanks, and takes all up to the next. Empty at the end of the line. */
static inline struct nt_slice nt_take_word(const char **at)
{
    const char *start = nt_skip_blanks(*at);
    for (*at = start; **at && !nt_is_blank(**at);)
        (*at)++;
    return nt_slice_between(start, *at);
}

static inline bool nt_take_decimal(const char **at, uint64_t *value)
{
    const char *next = *at;
    uint64_t sum = 0;
    for (; nt_is_digit(*next); next++) {
        if (__builtin_mul_overflow(sum, 10, &sum) || __builtin_add_overflow(sum, *next - '0', &sum))
            return false;
    }
    if (next == *at)
        return false;
    *value = sum;
    *at = next;
    return true;
}

/* -1 if it is none. */
static inline int nt_hex_digit(char c)
{
    if (nt_is_digit(c))
        return c - '0';
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'f' ? (c | 0x20) - 'a' + 10 : -1;
}

/* With or without 0x. */
static inline bool nt_take_hex(const char **at, uint64_t *value)
{
    const char *next = *at;
    nt_take(&next, "0x");
    if (nt_hex_digit(*next) < 0)
        return false;
    uint64_t sum = 0;
    for (int digit; (digit = nt_hex_digit(*next)) >= 0; next++) {
        if (sum >> 60)
            return false;
        sum = sum << 4 | (unsigned)digit;
    }
    *value = sum;
    *at = next;
    return true;
}

/* Decimal, or hexadecimal after 0x. A negative number comes in two's complement. */
static inline bool nt_take_number(const char **at, uint64_t *value)
{
    const char *next = *at;
    bool negative = nt_take(&next, "-");
    bool hex = next[0] == '0' && next[1] == 'x';
    if (!(hex ? nt_take_hex(&next, value) : nt_take_decimal(&next, value)))
        return false;
    *value = negative ? 0 - *value : *value;
    *at = next;
    return true;
}

/* A decimal number with an optional fraction, times `unit`, which is a power of ten. */
static inline bool nt_take_scaled(const char **at, uint64_t unit, uint64_t *value)
{
    const char *next = *at;
    uint64_t sum = 0;
    if (!nt_take_decimal(&next, &sum) || __builtin_mul_overflow(sum, unit, &sum) ||
        sum > UINT64_MAX - unit)
        return false;
    if (next[0] == '.' && nt_is_digit(next[1])) {
        for (next++; nt_is_digit(*next); next++) {
            unit /= 10;
            sum += unit * (uint64_t)(*next - '0');
        }
    }
    *value = sum;
    *at = next;
    return true;
}

#endif
