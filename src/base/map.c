/* The hash map is at most half full, and removal shifts entries back, so there are no tombstones.
 */
#include "base/map.h"

#include "base/alloc.h"

#include <string.h>

static struct nt_map_slot *free_slot(struct nt_map_slot *slots, size_t capacity, uint64_t key)
{
    size_t i = nt_hash_u64(key) & (capacity - 1);
    while (slots[i].key != 0)
        i = (i + 1) & (capacity - 1);
    return &slots[i];
}

static bool grow(struct nt_map *map)
{
    size_t capacity = map->capacity ? map->capacity * 2 : 16;
    struct nt_map_slot *slots = nt_calloc(capacity, sizeof *slots);
    if (!slots)
        return false;
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->slots[i].key != 0)
            *free_slot(slots, capacity, map->slots[i].key) = map->slots[i];
    }
    free(map->slots);
    map->slots = slots;
    map->capacity = capacity;
    return true;
}

uint64_t *nt_map_insert_absent(struct nt_map *map, uint64_t key)
{
    if (key == 0) {
        map->has_zero = true;
        map->zero_value = 0;
        map->count++;
        return &map->zero_value;
    }
    if ((map->count + 1) * 2 > map->capacity && !grow(map))
        return NULL;
    struct nt_map_slot *slot = free_slot(map->slots, map->capacity, key);
    *slot = (struct nt_map_slot){.key = key};
    map->count++;
    return &slot->value;
}

bool nt_map_put(struct nt_map *map, uint64_t key, uint64_t value)
{
    uint64_t *place = nt_map_insert(map, key);
    if (place)
        *place = value;
    return place != NULL;
}

bool nt_map_remove(struct nt_map *map, uint64_t key)
{
    const uint64_t *value = nt_map_find(map, key);
    if (!value)
        return false;
    map->count--;
    if (key == 0) {
        map->has_zero = false;
        return true;
    }
    size_t mask = map->capacity - 1;
    size_t hole = (size_t)((const char *)value - (const char *)map->slots) / sizeof *map->slots;
    for (size_t i = (hole + 1) & mask; map->slots[i].key != 0; i = (i + 1) & mask) {
        size_t home = nt_hash_u64(map->slots[i].key) & mask;
        if (((i - home) & mask) >= ((i - hole) & mask)) {
            map->slots[hole] = map->slots[i];
            hole = i;
        }
    }
    map->slots[hole].key = 0;
    return true;
}

bool nt_map_next(const struct nt_map *map, size_t *cursor, uint64_t *key, uint64_t *value)
{
    while (*cursor < map->capacity) {
        const struct nt_map_slot *slot = &map->slots[(*cursor)++];
        if (slot->key != 0) {
            *key = slot->key;
            *value = slot->value;
            return true;
        }
    }
    if (*cursor > map->capacity || !map->has_zero)
        return false;
    ++*cursor;
    *key = 0;
    *value = map->zero_value;
    return true;
}

void nt_map_clear(struct nt_map *map)
{
    if (map->count != 0 && map->slots)
        memset(map->slots, 0, map->capacity * sizeof *map->slots);
    map->count = 0;
    map->has_zero = false;
}

void nt_map_free(struct nt_map *map)
{
    free(map->slots);
    *map = (struct nt_map){0};
}
