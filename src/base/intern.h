/*
 * Gives each distinct string a number, counting from 0 in order of first sight. Strings may hold
 * NULs, are stored with one more after them, and never move. All zeroes is empty.
 */
#ifndef NT_BASE_INTERN_H
#define NT_BASE_INTERN_H

#include "base/array.h"
#include "base/map.h"

#define NT_INTERN_NONE UINT32_MAX

struct nt_interned {
    char *text;
    uint32_t length;
    uint32_t next; /* the previous string with the same hash */
};

struct nt_interner {
    NT_ARRAY(struct nt_interned) strings;
    struct nt_map by_hash;
};

/* The string's number, or NT_INTERN_NONE if memory ran out. */
uint32_t nt_intern(struct nt_interner *interner, const char *text);
uint32_t nt_intern_bytes(struct nt_interner *interner, const void *bytes, size_t length);

/* The number without adding, or NT_INTERN_NONE. */
uint32_t nt_interner_find(const struct nt_interner *interner, const void *bytes, size_t length);

/* NULL for a number that was never given out. */
static inline const char *nt_interner_text(const struct nt_interner *interner, uint32_t number)
{
    return number < interner->strings.count ? interner->strings.items[number].text : NULL;
}

void nt_interner_free(struct nt_interner *interner);

#endif
