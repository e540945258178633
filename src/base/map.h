/*
 * A hash map from u64 to u64, with linear probing. Every key is allowed. All zeroes is empty.
 * A pointer to a value lasts until the next insertion or removal.
 */
#ifndef NT_BASE_MAP_H
#define NT_BASE_MAP_H

#include "base/macros.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct nt_map_slot {
    uint64_t key; /* 0 marks a free slot; the entry for key 0 is kept apart */
    uint64_t value;
};

struct nt_map {
    struct nt_map_slot *slots;
    size_t capacity; /* 0 or a power of two */
    size_t count;
    uint64_t zero_value;
    bool has_zero;
};

static inline uint64_t nt_hash_u64(uint64_t key)
{
    __uint128_t product = (__uint128_t)key * 0x9e3779b97f4a7c15U;
    return (uint64_t)(product >> 64) ^ (uint64_t)product;
}

/* The value's address, or NULL if the key is absent. */
static inline uint64_t *nt_map_find(const struct nt_map *map, uint64_t key)
{
    if (NT_UNLIKELY(key == 0))
        return map->has_zero ? (uint64_t *)&map->zero_value : NULL;
    if (NT_UNLIKELY(map->capacity == 0))
        return NULL;
    for (size_t i = nt_hash_u64(key);; i++) {
        struct nt_map_slot *slot = &map->slots[i & (map->capacity - 1)];
        if (NT_LIKELY(slot->key == key))
            return &slot->value;
        if (slot->key == 0)
            return NULL;
    }
}

static inline uint64_t nt_map_get(const struct nt_map *map, uint64_t key, uint64_t fallback)
{
    const uint64_t *value = nt_map_find(map, key);
    return value ? *value : fallback;
}

static inline void nt_map_prefetch(const struct nt_map *map, uint64_t key)
{
    if (map->capacity != 0)
        __builtin_prefetch(&map->slots[nt_hash_u64(key) & (map->capacity - 1)]);
}

/* For nt_map_insert: adds a key known to be absent. */
uint64_t *nt_map_insert_absent(struct nt_map *map, uint64_t key);

/* The value's address, after adding the key with value 0 if absent. NULL if memory ran out. */
static inline uint64_t *nt_map_insert(struct nt_map *map, uint64_t key)
{
    uint64_t *value = nt_map_find(map, key);
    return NT_LIKELY(value) ? value : nt_map_insert_absent(map, key);
}

/* False if memory ran out. */
bool nt_map_put(struct nt_map *map, uint64_t key, uint64_t value);

/* Returns whether the key was there. */
bool nt_map_remove(struct nt_map *map, uint64_t key);

/* Visits entries in no set order; start with `*cursor` 0. Do not insert or remove meanwhile. */
bool nt_map_next(const struct nt_map *map, size_t *cursor, uint64_t *key, uint64_t *value);

/* Empties the map and keeps its memory. */
void nt_map_clear(struct nt_map *map);
void nt_map_free(struct nt_map *map);

#endif
