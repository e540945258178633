/*
 * The default memory codec: a token for each entry says which of its site's predictions holds, and
 * what they miss goes to side columns. zstd then finds the repeats in each column.
 */
#ifndef NT_FORMAT_MEMORY_FAST_H
#define NT_FORMAT_MEMORY_FAST_H

#include "format/memory/sites.h"

enum column {
    COLUMN_TOKENS,
    COLUMN_CORRECTIONS,
    COLUMN_JUMPS,
    COLUMN_PCS,
    COLUMN_SHAPES,
    COLUMN_ANCHORS,
    COLUMN_FRAMES,
    COLUMN_VALUE_TOKENS,
    COLUMN_VALUE_CORRECTIONS,
    COLUMN_COUNT,
};

/* The most that one entry adds to each column. */
static const uint8_t column_limits[COLUMN_COUNT] = {1, 8, 3, 10, 15, 1, 5, 1, 8};

/* A token: successor (2 bits), base (2), length of the correction (3), new frame (1). */
#define SUCCESSORS 3
#define BASE_SHIFT 2
#define LENGTH_SHIFT 4
#define TOKEN_NEW_FRAME 0x80U

enum base {
    BASE_ANCHOR, /* as far from an earlier entry's address as last time */
    BASE_STRIDE,
    BASE_LAST,
    BASE_NEW_ANCHOR,
};

/* A value's token: base (3 bits), a spare bit, and the length as above. */
enum value_base {
    VALUE_LAST,
    VALUE_STRIDE,
    VALUE_ADDRESS,  /* as far from the address as last time */
    VALUE_PREVIOUS, /* as far from the previous value, of any site, as last time */
    VALUE_OLDER,    /* the site's value before it last changed */
    VALUE_HERE,     /* the last value at this address */
    VALUE_LOADED,   /* the last value at the previous entry's address */
    VALUE_ZERO,
    VALUE_BASES,
};

#define FRAME_SLOTS 8192
#define CONTENT_SLOTS 32768

struct site {
    struct nt_site_key key;
    uint64_t last;
    uint64_t stride;
    uint64_t offset; /* from the anchor */
    uint32_t next[SUCCESSORS];
    uint8_t anchor; /* so many entries back */
};

struct site_values {
    uint64_t last;
    uint64_t stride;
    uint64_t from_address;
    uint64_t from_previous;
    uint64_t older;
};

/* Encoder and decoder keep this in step. Everything above `sites` starts as zero. */
struct model {
    uint64_t history[256]; /* addresses, by entry number */
    uint32_t frames[FRAME_SLOTS];
    uint64_t contents[CONTENT_SLOTS];
    uint64_t last_value;
    uint32_t frame_distance; /* of the latest new frame, from its page */
    uint32_t site_count;
    _Alignas(64) struct site sites[NT_SITE_LIMIT];
    struct site_values values[NT_SITE_LIMIT];
};

/* The model in `memory`, which has room for it and 63 bytes more. */
static inline struct model *start_model(void *memory)
{
    struct model *model = (void *)((uint8_t *)memory + (0 - (uintptr_t)memory) % 64);
    memset(model, 0, offsetof(struct model, sites) + sizeof(struct site));
    model->site_count = 1;
    return model;
}

static inline uint32_t add_site(struct model *model, const struct nt_site_key *key)
{
    if (model->site_count == NT_SITE_LIMIT)
        model->site_count = 1;
    model->sites[model->site_count] = (struct site){.key = *key};
    if (key->has_value)
        model->values[model->site_count] = (struct site_values){0};
    return model->site_count++;
}

/* The first two successors keep their slots, so that a path always gives the same tokens. */
static inline void link_site(struct model *model, struct site *from, uint32_t to)
{
    bool just_forgot = to == 1 && model->site_count == 2;
    if (!just_forgot)
        from->next[(from->next[0] != 0) + (from->next[1] != 0)] = to;
}

static inline uint32_t *frame_slot(struct model *model, uint64_t address)
{
    return &model->frames[((address >> 12) ^ (address >> 25) ^ (address >> 38)) % FRAME_SLOTS];
}

static inline uint64_t *content_slot(struct model *model, uint64_t address)
{
    return &model->contents[((address >> 2) ^ (address >> 17)) % CONTENT_SLOTS];
}

static inline void predict_value(struct model *model, const struct site_values *values,
                                 uint64_t address, uint64_t previous_address,
                                 uint64_t bases[VALUE_BASES])
{
    bases[VALUE_LAST] = values->last;
    bases[VALUE_STRIDE] = values->last + values->stride;
    bases[VALUE_ADDRESS] = address + values->from_address;
    bases[VALUE_PREVIOUS] = model->last_value + values->from_previous;
    bases[VALUE_OLDER] = values->older;
    bases[VALUE_HERE] = *content_slot(model, address);
    bases[VALUE_LOADED] = *content_slot(model, previous_address);
    bases[VALUE_ZERO] = 0;
}

static inline void learn_value(struct model *model, struct site_values *values, uint64_t address,
                               uint64_t value)
{
    values->older = value == values->last ? values->older : values->last;
    values->stride = value - values->last;
    values->from_address = value - address;
    values->from_previous = value - model->last_value;
    values->last = model->last_value = *content_slot(model, address) = value;
}

/* A correction takes 0 to 6 bytes, or for length 7 all eight. */
static inline unsigned length_bytes(unsigned length)
{
    return length + (length == 7);
}

#endif
