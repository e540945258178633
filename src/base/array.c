/* The untyped half of the growable array. */
#include "base/array.h"

#include "base/alloc.h"

#include <string.h>

bool nt_array_grow(void *items_address, size_t *capacity, size_t total, size_t item_size)
{
    size_t wanted = NT_MAX(total, NT_MAX(*capacity * 2, 4));
    void *items = NULL;
    memcpy(&items, items_address, sizeof items);
    items = nt_reallocarray(items, wanted, item_size);
    if (!items)
        return false;
    memcpy(items_address, &items, sizeof items);
    *capacity = wanted;
    return true;
}

bool nt_array_set_count(void *items, size_t *count, size_t total, size_t item_size)
{
    if (total > *count)
        memset((char *)items + *count * item_size, 0, (total - *count) * item_size);
    *count = total;
    return true;
}
