/* The default memory codec's encoder. */
#include "format/memory/fast.h"

#include "base/alloc.h"

#include <zstd.h>

#define BLOCK_ENTRIES 4096 /* room in the columns is made for so many at once */
#define ANCHOR_SEARCH 12
#define ZSTD_LEVEL 3

struct encoder {
    struct model *model;
    struct nt_site_index *index;
    struct nt_buffer columns[COLUMN_COUNT];
    uint8_t *at[COLUMN_COUNT];
    struct site *site;
    uint64_t cycle;
};

static inline unsigned length_of(uint64_t correction)
{
    unsigned bytes = (71 - (unsigned)__builtin_clzll(correction | 1)) / 8 - (correction == 0);
    return NT_MIN(bytes, 7);
}

static inline unsigned put_correction(uint8_t **at, uint64_t correction)
{
    unsigned length = length_of(correction);
    memcpy(*at, &correction, sizeof correction);
    *at += length_bytes(length);
    return length << LENGTH_SHIFT;
}

static inline void put_varint(struct encoder *encoder, enum column column, uint64_t value)
{
    encoder->at[column] = nt_varint_encode(encoder->at[column], value);
}

static uint32_t define_site(struct encoder *encoder, const struct site *from,
                            const struct nt_site_key *key)
{
    put_varint(encoder, COLUMN_PCS, nt_zigzag((int64_t)(key->pc - from->key.pc)));
    put_varint(encoder, COLUMN_SHAPES, key->step);
    put_varint(encoder, COLUMN_SHAPES, (uint64_t)key->shape << 1 | key->has_value);
    uint32_t number = add_site(encoder->model, key);
    if (number == 1)
        memset(encoder->index->first, 0, sizeof encoder->index->first);
    nt_site_add(encoder->index, key, number);
    return number;
}

/* For an entry that is not at the first or second successor. Returns the token's bits. */
static __attribute__((noinline)) unsigned find_site(struct encoder *encoder, struct site *from,
                                                    const struct nt_access *entry, uint64_t cycle,
                                                    bool valued)
{
    struct model *model = encoder->model;
    struct nt_site_key key = nt_site_key_of(entry, cycle, valued);
    uint32_t number = nt_site_find(encoder->index, model->sites, sizeof(struct site), &key);
    unsigned slot = 2;
    if (number == 0 || number != from->next[slot]) {
        put_varint(encoder, COLUMN_JUMPS, number);
        number = number ? number : define_site(encoder, from, &key);
        link_site(model, from, number);
        slot = SUCCESSORS;
    }
    encoder->site = &model->sites[number];
    return slot;
}

/* For an address that no base gives exactly. */
static inline unsigned correct_address(struct encoder *encoder, struct site *site, size_t number,
                                       uint64_t address)
{
    const uint64_t *history = encoder->model->history;
    uint64_t correction = nt_zigzag((int64_t)(address - site->last));
    unsigned base = BASE_LAST;
    if (correction > UINT16_MAX) {
        /* The low byte carries the distance through the search for the least. */
        uint64_t nearest = UINT64_MAX;
        for (unsigned back = 1; back <= ANCHOR_SEARCH; back++) {
            uint64_t gap = nt_zigzag((int64_t)(address - history[(uint8_t)(number - back)]));
            gap = gap << 8 | back;
            nearest = NT_MIN(nearest, gap);
        }
        if (nearest < correction || site->anchor == 0) {
            site->anchor = (uint8_t)nearest;
            *encoder->at[COLUMN_ANCHORS]++ = site->anchor;
            correction = nt_zigzag((int64_t)(address - history[(uint8_t)(number - site->anchor)]));
            base = BASE_NEW_ANCHOR;
        }
    }
    return base << BASE_SHIFT | put_correction(&encoder->at[COLUMN_CORRECTIONS], correction);
}

static inline void encode_value(struct encoder *encoder, struct site_values *values,
                                uint64_t address, uint64_t previous_address, uint64_t value)
{
    uint64_t bases[VALUE_BASES];
    unsigned token = VALUE_LAST;
    if (value != values->last) {
        predict_value(encoder->model, values, address, previous_address, bases);
        while (token < VALUE_BASES && bases[token] != value)
            token++;
    }
    if (token == VALUE_BASES) {
        static const uint8_t near[] = {VALUE_LAST, VALUE_HERE, VALUE_ZERO, VALUE_ADDRESS};
        uint64_t least = 0;
        for (size_t i = 0; i < NT_COUNT(near); i++) {
            uint64_t correction = nt_zigzag((int64_t)(value - bases[near[i]]));
            if (i == 0 || length_of(correction) < length_of(least)) {
                least = correction;
                token = near[i];
            }
        }
        token |= put_correction(&encoder->at[COLUMN_VALUE_CORRECTIONS], least);
    }
    *encoder->at[COLUMN_VALUE_TOKENS]++ = (uint8_t)token;
    learn_value(encoder->model, values, address, value);
}

static __attribute__((noinline)) void put_frame(struct encoder *encoder,
                                                const struct nt_access *entry)
{
    struct model *model = encoder->model;
    uint32_t distance = entry->frame - (uint32_t)(entry->address >> NT_PAGE_SHIFT);
    put_varint(encoder, COLUMN_FRAMES, nt_zigzag((int32_t)(distance - model->frame_distance)));
    model->frame_distance = distance;
    *frame_slot(model, entry->address) = entry->frame;
}

static inline __attribute__((always_inline)) void
encode_block(struct encoder *encoder, const uint8_t *entries, size_t first, size_t end, bool valued)
{
    const size_t entry_size = valued ? sizeof(struct nt_valued_access) : sizeof(struct nt_access);
    struct model *model = encoder->model;
    struct site *site = encoder->site;
    uint64_t cycle = encoder->cycle;
    uint8_t *tokens = encoder->at[COLUMN_TOKENS];
    for (size_t i = first; i < end; i++) {
        const struct nt_access *entry = (const void *)(entries + i * entry_size);
        __builtin_prefetch((const uint8_t *)entry + 1024);
        struct nt_site_key key = nt_site_key_of(entry, cycle, valued);
        unsigned token = 0;
        if (NT_LIKELY(site->next[0] && nt_site_key_equal(&model->sites[site->next[0]].key, &key))) {
            site = &model->sites[site->next[0]];
        } else if (site->next[1] && nt_site_key_equal(&model->sites[site->next[1]].key, &key)) {
            site = &model->sites[site->next[1]];
            token = 1;
        } else {
            token = find_site(encoder, site, entry, cycle, valued);
            site = encoder->site;
        }
        cycle = entry->cycle;

        uint64_t address = entry->address;
        uint64_t offset = address - model->history[(uint8_t)(i - site->anchor)];
        uint64_t stride = address - site->last;
        unsigned base = stride == 0 ? BASE_LAST : BASE_NEW_ANCHOR;
        base = stride == site->stride ? BASE_STRIDE : base;
        base = offset == site->offset ? BASE_ANCHOR : base;
        if (NT_LIKELY(base != BASE_NEW_ANCHOR)) {
            token |= base << BASE_SHIFT;
        } else {
            token |= correct_address(encoder, site, i, address);
            offset = address - model->history[(uint8_t)(i - site->anchor)];
        }
        site->offset = offset;
        site->stride = stride;
        site->last = model->history[(uint8_t)i] = address;

        if (NT_UNLIKELY(*frame_slot(model, address) != entry->frame)) {
            put_frame(encoder, entry);
            token |= TOKEN_NEW_FRAME;
        }
        *tokens++ = (uint8_t)token;
        if (valued && key.has_value)
            encode_value(encoder, &model->values[site - model->sites], address,
                         model->history[(uint8_t)(i - 1)], nt_entry_value(entry));
    }
    encoder->at[COLUMN_TOKENS] = tokens;
    encoder->site = site;
    encoder->cycle = cycle;
}

static bool fill_columns(struct encoder *encoder, const void *entries, size_t count, bool valued)
{
    for (size_t first = 0; first < count; first += BLOCK_ENTRIES) {
        for (size_t i = 0; i < COLUMN_COUNT; i++) {
            struct nt_buffer *column = &encoder->columns[i];
            if (!nt_buffer_reserve(column, (size_t)column_limits[i] * BLOCK_ENTRIES))
                return false;
            encoder->at[i] = column->data + column->size;
        }
        size_t end = NT_MIN(first + BLOCK_ENTRIES, count);
        if (valued)
            encode_block(encoder, entries, first, end, true);
        else
            encode_block(encoder, entries, first, end, false);
        for (size_t i = 0; i < COLUMN_COUNT; i++)
            encoder->columns[i].size = (size_t)(encoder->at[i] - encoder->columns[i].data);
    }
    return true;
}

static bool put_column(ZSTD_CCtx *zstd, const struct nt_buffer *column, struct nt_buffer *out)
{
    nt_buffer_put_varint(out, column->size);
    size_t room = ZSTD_compressBound(column->size);
    if (column->size == 0)
        return true;
    if (!nt_buffer_reserve(out, room))
        return false;
    size_t size = ZSTD_compressCCtx(zstd, out->data + out->size, room, column->data, column->size,
                                    ZSTD_LEVEL);
    if (ZSTD_isError(size))
        return false;
    out->size += size;
    return true;
}

bool nt_memory_fast_encode(const void *entries, size_t count, bool valued, struct nt_buffer *out,
                           struct nt_error *error)
{
    void *memory = nt_malloc(sizeof(struct model) + 63);
    struct encoder encoder = {.index = nt_malloc(sizeof *encoder.index)};
    ZSTD_CCtx *zstd = ZSTD_createCCtx();
    bool ok = memory && encoder.index && zstd;
    if (ok) {
        encoder.model = start_model(memory);
        encoder.site = encoder.model->sites;
        memset(encoder.index->first, 0, sizeof encoder.index->first);
        ok = nt_buffer_reserve(&encoder.columns[COLUMN_TOKENS], count + BLOCK_ENTRIES) &&
             fill_columns(&encoder, entries, count, valued);
    }
    for (size_t i = 0; i < COLUMN_COUNT; i++) {
        ok = ok && put_column(zstd, &encoder.columns[i], out);
        nt_buffer_free(&encoder.columns[i]);
    }
    ZSTD_freeCCtx(zstd);
    free(encoder.index);
    free(memory);
    return ok || nt_fail_memory(error);
}
