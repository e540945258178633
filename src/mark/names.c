/*
 * The process's table of names and formats. Entries are only added, without locks. Each is the
 * terminated text, preceded by the list of arguments that it takes as a format.
 */
#include "mark/internal.h"

#include "format/conversion.h"

#define SLOTS 16384U
#define MAX_PROBES 64U
#define RECENT_BITS 10
#define FETCH_BYTES (2 * NT_MARK_MAX_ARGUMENTS + 1)

static uint16_t by_text[SLOTS];
/* A guess by address, always checked against the text, since callers may reuse a buffer. */
static uint16_t by_address[1U << RECENT_BITS];
static uint32_t used_bytes;

static const char *text_of(uint16_t name)
{
    return nt_mark_memory.names + (size_t)name * NT_MARK_NAME_UNIT;
}

static bool matches(uint16_t name, const char *text)
{
    return strncmp(text_of(name), text, NT_MARK_MAX_NAME) == 0;
}

static uint8_t integer_fetch(char length)
{
    switch (length) {
    case 0:
        return NT_FETCH_INT;
    case 'h':
        return NT_FETCH_SHORT;
    case 'H':
        return NT_FETCH_CHAR;
    case 'l':
    case 'z':
    case 't':
        return NT_FETCH_LONG;
    default:
        return NT_FETCH_LONG_LONG;
    }
}

static uint8_t *add_fetch(uint8_t *out, const struct nt_conversion *conversion)
{
    char letter = conversion->letter;
    if (letter == 's' && conversion->length == 0) {
        if (conversion->precision == NT_CONVERSION_STAR) {
            *out++ = NT_FETCH_STRING_STAR;
        } else {
            *out++ = NT_FETCH_STRING;
            *out++ = conversion->precision < 0 ? (int)NT_MARK_MAX_STRING : conversion->precision;
        }
    } else if (strchr("spn", letter)) {
        *out++ = NT_FETCH_POINTER;
    } else if (letter == 'm') {
        *out++ = NT_FETCH_ERRNO;
    } else if (letter == 'c') {
        *out++ = NT_FETCH_INT;
    } else if (strchr("di", letter)) {
        *out++ = integer_fetch(conversion->length);
    } else if (strchr("ouxX", letter)) {
        *out++ = integer_fetch(conversion->length) | NT_FETCH_UNSIGNED;
    } else {
        *out++ = conversion->length == 'L' ? NT_FETCH_LONG_DOUBLE : NT_FETCH_DOUBLE;
    }
    return out;
}

/* Returns the list's size, with its end. */
static size_t list_fetches(const char *format, uint8_t fetches[FETCH_BYTES])
{
    uint8_t *out = fetches;
    unsigned count = 0;
    struct nt_conversion conversion;
    while ((format = strchr(format, '%')) &&
           (format = nt_conversion_parse(format + 1, &conversion))) {
        if (conversion.letter == '%')
            continue;
        unsigned stars =
            (conversion.width == NT_CONVERSION_STAR) + (conversion.precision == NT_CONVERSION_STAR);
        count += stars + 1;
        if (count > NT_MARK_MAX_ARGUMENTS)
            break;
        memset(out, NT_FETCH_INT, stars);
        out = add_fetch(out + stars, &conversion);
    }
    *out++ = NT_FETCH_END;
    return (size_t)(out - fetches);
}

static uint32_t round_to_unit(size_t size)
{
    return (size + NT_MARK_NAME_UNIT - 1) & ~(NT_MARK_NAME_UNIT - 1);
}

/* The byte just before the text is the distance back to the list. */
static uint16_t append(const char *text, size_t length)
{
    uint8_t fetches[FETCH_BYTES];
    size_t fetch_size = list_fetches(text, fetches);
    uint32_t before = round_to_unit(fetch_size + 1);
    uint32_t size = before + round_to_unit(length + 1);
    uint32_t offset = __atomic_load_n(&used_bytes, __ATOMIC_RELAXED);
    do {
        if (size > NT_MARK_NAMES_SIZE - offset)
            return 0;
    } while (!__atomic_compare_exchange_n(&used_bytes, &offset, offset + size, true,
                                          __ATOMIC_RELAXED, __ATOMIC_RELAXED));
    char *entry = nt_mark_memory.names + offset;
    memcpy(entry, fetches, fetch_size);
    entry[before - 1] = (char)before;
    memcpy(entry + before, text, length);
    return (uint16_t)((offset + before) / NT_MARK_NAME_UNIT);
}

static uint16_t find_or_add(const char *text)
{
    size_t length = strnlen(text, NT_MARK_MAX_NAME);
    uint32_t hash = 2166136261U;
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ (uint8_t)text[i]) * 16777619U;
    uint16_t added = 0;
    for (uint32_t probe = 0; probe < MAX_PROBES; probe++) {
        uint16_t *slot = &by_text[(hash + probe) % SLOTS];
        uint16_t found = __atomic_load_n(slot, __ATOMIC_ACQUIRE);
        if (found == 0) {
            added = added ? added : append(text, length);
            /* Release: whoever sees the number sees the text. A lost race only wastes an entry. */
            if (added == 0 || __atomic_compare_exchange_n(slot, &found, added, false,
                                                          __ATOMIC_RELEASE, __ATOMIC_ACQUIRE))
                return added;
        }
        if (matches(found, text))
            return found;
    }
    return added;
}

uint16_t nt_mark_intern(const char *name)
{
    uint16_t *guess =
        &by_address[(uintptr_t)name * UINT64_C(0x9e3779b97f4a7c15) >> (64 - RECENT_BITS)];
    uint16_t number = __atomic_load_n(guess, __ATOMIC_ACQUIRE);
    if (__builtin_expect(number != 0 && matches(number, name), 1))
        return number;
    number = find_or_add(name);
    __atomic_store_n(guess, number, __ATOMIC_RELEASE);
    return number;
}

const uint8_t *nt_mark_fetches(uint16_t name)
{
    const uint8_t *text = (const uint8_t *)text_of(name);
    return name ? text - text[-1] : (const uint8_t *)"";
}

void nt_mark_forget_names(void)
{
    memset(by_text, 0, sizeof by_text);
    memset(by_address, 0, sizeof by_address);
    used_bytes = 0;
}
