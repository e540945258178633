/*
 * The default memory codec's decoder. Columns that nearly every entry reads are padded, and their
 * bounds are checked once a block; an address is chosen without a branch.
 */
#include "format/memory/fast.h"

#include "base/alloc.h"

#include <zstd.h>

#define BLOCK_ENTRIES 512
#define PADDING ((size_t)(BLOCK_ENTRIES + 1) * 8)

struct decoder {
    struct model *model;
    uint8_t *memory[COLUMN_COUNT];
    struct nt_bytes columns[COLUMN_COUNT];
    struct site *site;
    uint64_t cycle;
    bool failed;
};

static inline uint64_t take_correction(const uint8_t **at, unsigned token)
{
    static const uint64_t masks[8] = {0,          0xff,         0xffff,         0xffffff,
                                      0xffffffff, 0xffffffffff, 0xffffffffffff, UINT64_MAX};
    static const uint8_t sizes[8] = {0, 1, 2, 3, 4, 5, 6, 8};
    unsigned length = token >> LENGTH_SHIFT & 7;
    uint64_t bytes;
    memcpy(&bytes, *at, sizeof bytes);
    *at += sizes[length];
    return (uint64_t)nt_unzigzag(bytes & masks[length]);
}

static __attribute__((noinline)) struct site *take_jump(struct decoder *decoder, struct site *from)
{
    struct model *model = decoder->model;
    uint64_t number = nt_bytes_varint(&decoder->columns[COLUMN_JUMPS]);
    if (number >= model->site_count) {
        decoder->failed = true;
        return from;
    }
    if (number == 0) {
        struct nt_site_key key;
        key.pc = from->key.pc + (uint64_t)nt_bytes_signed(&decoder->columns[COLUMN_PCS]);
        key.step = nt_bytes_varint(&decoder->columns[COLUMN_SHAPES]);
        uint64_t shape = nt_bytes_varint(&decoder->columns[COLUMN_SHAPES]);
        key.shape = (uint32_t)(shape >> 1);
        key.has_value = shape & 1;
        number = add_site(model, &key);
    }
    link_site(model, from, (uint32_t)number);
    return &model->sites[number];
}

static __attribute__((noinline)) void take_frame(struct decoder *decoder, uint64_t address)
{
    struct model *model = decoder->model;
    model->frame_distance += (uint32_t)nt_bytes_signed(&decoder->columns[COLUMN_FRAMES]);
    *frame_slot(model, address) = (uint32_t)(address >> NT_PAGE_SHIFT) + model->frame_distance;
}

static inline uint64_t take_value(struct decoder *decoder, struct site_values *values,
                                  uint64_t address, uint64_t previous_address)
{
    uint64_t bases[VALUE_BASES];
    predict_value(decoder->model, values, address, previous_address, bases);
    unsigned token = *decoder->columns[COLUMN_VALUE_TOKENS].at++;
    uint64_t value = bases[token % VALUE_BASES] +
                     take_correction(&decoder->columns[COLUMN_VALUE_CORRECTIONS].at, token);
    learn_value(decoder->model, values, address, value);
    return value;
}

static inline __attribute__((always_inline)) void
decode_block(struct decoder *decoder, uint8_t *entries, size_t first, size_t end, bool valued)
{
    const size_t entry_size = valued ? sizeof(struct nt_valued_access) : sizeof(struct nt_access);
    struct model *model = decoder->model;
    struct site *site = decoder->site;
    uint64_t cycle = decoder->cycle;
    const uint8_t *tokens = decoder->memory[COLUMN_TOKENS];
    const uint8_t *corrections = decoder->columns[COLUMN_CORRECTIONS].at;
    for (size_t i = first; i < end; i++) {
        unsigned token = tokens[i];
        if (NT_LIKELY(token % 4 < SUCCESSORS))
            site = &model->sites[site->next[token % 4]];
        else
            site = take_jump(decoder, site);

        unsigned base = token >> BASE_SHIFT & 3;
        if (NT_UNLIKELY(base == BASE_NEW_ANCHOR)) {
            site->anchor = nt_bytes_u8(&decoder->columns[COLUMN_ANCHORS]);
            site->offset = 0;
            base = BASE_ANCHOR;
        }
        uint64_t anchor = model->history[(uint8_t)(i - site->anchor)];
        uint64_t own = site->last + (site->stride & (0 - (uint64_t)(base & BASE_STRIDE)));
        uint64_t anchored = anchor + site->offset;
        __asm__("" : "+r"(own), "+r"(anchored)); /* both are computed, so a move can choose */
        uint64_t address = base == BASE_ANCHOR ? anchored : own;
        address += take_correction(&corrections, token);
        site->offset = address - anchor;
        site->stride = address - site->last;
        site->last = model->history[(uint8_t)i] = address;

        if (NT_UNLIKELY(token & TOKEN_NEW_FRAME))
            take_frame(decoder, address);
        struct nt_access *entry = (void *)(entries + i * entry_size);
        __builtin_prefetch((uint8_t *)entry + 1024, 1);
        cycle += site->key.step;
        nt_entry_fill(entry, &site->key, cycle, address, *frame_slot(model, address));
        if (valued)
            ((struct nt_valued_access *)entry)->value =
                site->key.has_value ? take_value(decoder, &model->values[site - model->sites],
                                                 address, model->history[(uint8_t)(i - 1)])
                                    : 0;
    }
    decoder->columns[COLUMN_CORRECTIONS].at = corrections;
    decoder->site = site;
    decoder->cycle = cycle;
}

static bool decode_entries(struct decoder *decoder, void *entries, size_t count, bool valued)
{
    if (!nt_bytes_take(&decoder->columns[COLUMN_TOKENS], count))
        return false;
    for (size_t first = 0; first < count; first += BLOCK_ENTRIES) {
        size_t end = NT_MIN(first + BLOCK_ENTRIES, count);
        if (valued)
            decode_block(decoder, entries, first, end, true);
        else
            decode_block(decoder, entries, first, end, false);
        for (size_t i = 0; i < COLUMN_COUNT; i++) {
            const struct nt_bytes *column = &decoder->columns[i];
            if (column->failed || column->at > column->end ||
                (end == count && column->at != column->end))
                return false;
        }
    }
    return !decoder->failed;
}

static bool take_column(struct decoder *decoder, enum column column, ZSTD_DCtx *zstd,
                        struct nt_bytes *in, size_t count, struct nt_error *error)
{
    uint64_t size = nt_bytes_varint(in);
    if (in->failed || size > count * column_limits[column])
        return nt_memory_damaged(error);
    uint8_t *memory = decoder->memory[column] = nt_malloc(size + PADDING);
    if (!memory)
        return nt_fail_memory(error);
    memset(memory + size, 0, PADDING);
    decoder->columns[column] = nt_bytes_over(memory, size);
    if (size == 0)
        return true;
    size_t stored = ZSTD_findFrameCompressedSize(in->at, nt_bytes_left(in));
    const uint8_t *frame = ZSTD_isError(stored) ? NULL : nt_bytes_take(in, stored);
    return (frame && ZSTD_decompressDCtx(zstd, memory, size, frame, stored) == size) ||
           nt_memory_damaged(error);
}

bool nt_memory_fast_decode(struct nt_bytes *in, void *entries, size_t count, bool valued,
                           struct nt_error *error)
{
    struct decoder decoder = {0};
    void *memory = nt_malloc(sizeof(struct model) + 63);
    ZSTD_DCtx *zstd = ZSTD_createDCtx();
    bool ok = (memory && zstd) || nt_fail_memory(error);
    for (size_t i = 0; ok && i < COLUMN_COUNT; i++)
        ok = take_column(&decoder, i, zstd, in, count, error);
    if (ok) {
        decoder.model = start_model(memory);
        decoder.site = decoder.model->sites;
        ok = decode_entries(&decoder, entries, count, valued) || nt_memory_damaged(error);
    }
    for (size_t i = 0; i < COLUMN_COUNT; i++)
        free(decoder.memory[i]);
    ZSTD_freeDCtx(zstd);
    free(memory);
    return ok;
}
