/*
 * The default memory codec. One column names each entry's site, and the site's rule predicts the
 * address; other columns hold what the rules miss. zstd then finds the repeats in each column.
 * Both directions work a block at a time, in short loops that seldom branch.
 */
#ifndef NT_FORMAT_MEMORY_FAST_H
#define NT_FORMAT_MEMORY_FAST_H

#include "format/memory/sites.h"

#define BLOCK_ENTRIES 512
#define MAX_SITES 65536 /* in one part; a segment with more has several parts */
#define MAX_ANCHOR 15
#define FRAME_BITS 13
#define CONTENT_SLOTS 32768

enum column {
    COLUMN_PCS,
    COLUMN_SHAPES,
    COLUMN_ANCHORS,
    COLUMN_PATH,
    COLUMN_MISSES,
    COLUMN_CORRECTIONS,
    COLUMN_RULE_RUNS,
    COLUMN_RULES,
    COLUMN_FRAME_RUNS,
    COLUMN_FRAMES,
    COLUMN_VALUE_TOKENS,
    COLUMN_VALUE_CORRECTIONS,
    COLUMN_COUNT,
};

/* The most bytes that a column can have for each entry. */
static const uint8_t column_limits[COLUMN_COUNT] = {10, 15, 1, 2, 1, 8, 4, 3, 4, 5, 1, 8};

/* A miss or a value's token has the length of its correction in the top three bits. */
#define LENGTH_SHIFT 5
#define MAX_RUN 32 /* the low five bits of a miss count the entries since the last, less one */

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

struct site_values {
    uint64_t last;
    uint64_t stride;
    uint64_t from_address;
    uint64_t from_previous;
    uint64_t older;
};

/* A site's values start as zero, and so does all the rest. */
struct value_model {
    uint64_t last;
    uint64_t contents[CONTENT_SLOTS];
    struct site_values sites[MAX_SITES];
};

static inline uint32_t frame_slot(uint64_t address)
{
    return (uint32_t)(address >> NT_PAGE_SHIFT) * 0x9e3779b1U >> (32 - FRAME_BITS);
}

static inline uint64_t *content_slot(struct value_model *model, uint64_t address)
{
    return &model->contents[((address >> 2) ^ (address >> 17)) % CONTENT_SLOTS];
}

static inline void predict_value(struct value_model *model, const struct site_values *values,
                                 uint64_t address, uint64_t previous_address,
                                 uint64_t bases[VALUE_BASES])
{
    bases[VALUE_LAST] = values->last;
    bases[VALUE_STRIDE] = values->last + values->stride;
    bases[VALUE_ADDRESS] = address + values->from_address;
    bases[VALUE_PREVIOUS] = model->last + values->from_previous;
    bases[VALUE_OLDER] = values->older;
    bases[VALUE_HERE] = *content_slot(model, address);
    bases[VALUE_LOADED] = *content_slot(model, previous_address);
    bases[VALUE_ZERO] = 0;
}

static inline void learn_value(struct value_model *model, struct site_values *values,
                               uint64_t address, uint64_t value)
{
    values->older = value == values->last ? values->older : values->last;
    values->stride = value - values->last;
    values->from_address = value - address;
    values->from_previous = value - model->last;
    values->last = model->last = *content_slot(model, address) = value;
}

static inline size_t entry_size_of(bool valued)
{
    return valued ? sizeof(struct nt_valued_access) : sizeof(struct nt_access);
}

#endif
