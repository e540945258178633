/* The string interner: a map from hash to a chain of strings. */
#include "base/intern.h"

#include "base/alloc.h"

#include <string.h>
#include <xxhash.h>

static uint32_t search(const struct nt_interner *interner, uint32_t number, const void *bytes,
                       size_t length)
{
    while (number != NT_INTERN_NONE) {
        const struct nt_interned *string = &interner->strings.items[number];
        if (string->length == length && (length == 0 || memcmp(string->text, bytes, length) == 0))
            break;
        number = string->next;
    }
    return number;
}

uint32_t nt_interner_find(const struct nt_interner *interner, const void *bytes, size_t length)
{
    uint64_t head = nt_map_get(&interner->by_hash, XXH3_64bits(bytes, length), NT_INTERN_NONE);
    return search(interner, (uint32_t)head, bytes, length);
}

uint32_t nt_intern_bytes(struct nt_interner *interner, const void *bytes, size_t length)
{
    uint64_t hash = XXH3_64bits(bytes, length);
    uint32_t head = (uint32_t)nt_map_get(&interner->by_hash, hash, NT_INTERN_NONE);
    uint32_t found = search(interner, head, bytes, length);
    if (found != NT_INTERN_NONE)
        return found;

    size_t number = interner->strings.count;
    if (number >= NT_INTERN_NONE || length >= UINT32_MAX ||
        !nt_array_reserve(&interner->strings, number + 1))
        return NT_INTERN_NONE;
    char *text = nt_malloc(length + 1);
    if (!text || !nt_map_put(&interner->by_hash, hash, number)) {
        free(text);
        return NT_INTERN_NONE;
    }
    if (length != 0)
        memcpy(text, bytes, length);
    text[length] = '\0';
    interner->strings.items[interner->strings.count++] =
        (struct nt_interned){.text = text, .length = (uint32_t)length, .next = head};
    return (uint32_t)number;
}

uint32_t nt_intern(struct nt_interner *interner, const char *text)
{
    return nt_intern_bytes(interner, text, strlen(text));
}

void nt_interner_free(struct nt_interner *interner)
{
    for (size_t i = 0; i < interner->strings.count; i++)
        free(interner->strings.items[i].text);
    nt_array_free(&interner->strings);
    nt_map_free(&interner->by_hash);
}
