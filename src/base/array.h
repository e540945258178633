/*
 * A growable array of any type. All zeroes is empty. Macros evaluate `array` more than once, and
 * growth moves the items.
 *
 *     NT_ARRAY(struct span) spans = {0};
 *     if (!nt_array_push(&spans, span))
 *         return nt_fail_memory(error);
 *     nt_array_free(&spans);
 */
#ifndef NT_BASE_ARRAY_H
#define NT_BASE_ARRAY_H

#include "base/macros.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define NT_ARRAY(type)                                                                             \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses) */                                      \
        size_t count;                                                                              \
        size_t capacity;                                                                           \
    }

/* Makes room for `total` items. False if memory ran out, with the array unchanged. */
#define nt_array_reserve(array, total)                                                             \
    (NT_LIKELY((total) <= (array)->capacity) ||                                                    \
     nt_array_grow(&(array)->items, &(array)->capacity, (total), sizeof *(array)->items))

/* Appends a value, which may be a compound literal. False if memory ran out. */
#define nt_array_push(array, ...)                                                                  \
    (nt_array_reserve(array, (array)->count + 1) &&                                                \
     ((array)->items[(array)->count] = (__VA_ARGS__), ++(array)->count))

/* Sets the count; new items are zeroed. False if memory ran out. */
#define nt_array_resize(array, total)                                                              \
    (nt_array_reserve(array, total) &&                                                             \
     nt_array_set_count((array)->items, &(array)->count, (total), sizeof *(array)->items))

/* Appends a zeroed item and returns its address, or NULL. */
#define nt_array_add(array)                                                                        \
    ((__typeof__((array)->items))(nt_array_resize(array, (array)->count + 1)                       \
                                      ? nt_array_item((array)->items, (array)->count - 1,          \
                                                      sizeof *(array)->items)                      \
                                      : NULL))

#define nt_array_last(array) (&(array)->items[(array)->count - 1])

#define nt_array_sort(array, compare)                                                              \
    ((array)->count > 1 ? qsort((array)->items, (array)->count, sizeof *(array)->items, compare)   \
                        : (void)0)

#define nt_array_free(array)                                                                       \
    (free((array)->items), (array)->items = NULL, (array)->count = (array)->capacity = 0, (void)0)

/* For the macros. `items_address` is the address of the array's pointer. */
bool nt_array_grow(void *items_address, size_t *capacity, size_t total, size_t item_size);
bool nt_array_set_count(void *items, size_t *count, size_t total, size_t item_size);

/* Behind a call, the compiler does not warn that testing the address is pointless. */
static inline void *nt_array_item(void *items, size_t index, size_t item_size)
{
    return (char *)items + index * item_size;
}

#endif
