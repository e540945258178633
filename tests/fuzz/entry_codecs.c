/*
 * The general codecs for typed streams. The first bytes make a schema. The rest are its entries,
 * which must come back, and then change their encoding and the schema's.
 */
#include "base/alloc.h"
#include "format/entries.h"

#include <stdlib.h>

#define FIELDS 3
#define OPTIONS_SIZE (8 + 3 * FIELDS)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static struct nt_layout *layout_of(const uint8_t *data)
{
    static const char *const names[FIELDS] = {"a", "b", "c"};
    struct nt_field fields[FIELDS];
    for (size_t i = 0; i < FIELDS; i++) {
        const uint8_t *bytes = data + 8 + 3 * i;
        fields[i] = (struct nt_field){names[i], bytes[0] % 8, bytes[1] % 32, bytes[2] % 10};
    }
    struct nt_schema schema = {sizeof schema,
                               "stream",
                               .fields = fields,
                               .field_count = data[0] % (FIELDS + 1),
                               .entry_size = data[1] % 41,
                               .segment_size = 8192,
                               .compression = data[2] < 240 ? 0 : data[2] % 3};
    struct nt_error error;
    return nt_layout_new(&schema, &error);
}

/* Variable-size data is made well formed, with zeroes for padding. */
static size_t count_entries(const struct nt_layout *layout, uint8_t *bytes, size_t *size)
{
    if (layout->schema.entry_size) {
        *size -= *size % layout->schema.entry_size;
        return *size / layout->schema.entry_size;
    }
    size_t count = 0;
    size_t at = 0;
    for (; at + sizeof(struct nt_record) <= *size; count++) {
        struct nt_record record = {count, bytes[at]};
        size_t end = at + nt_record_span(record.size);
        if (end > *size)
            break;
        memcpy(bytes + at, &record, sizeof record);
        at += sizeof record + record.size;
        memset(bytes + at, 0, end - at);
        at = end;
    }
    *size = at;
    return count;
}

static uint8_t *changed_payload(const struct nt_buffer *block, const struct nt_block_header *header,
                                const uint8_t *change)
{
    uint8_t *payload = nt_memdup(nt_block_payload(header, block->data), header->payload_size);
    payload[(change[0] | (size_t)change[1] << 8) % header->payload_size] ^= change[2];
    return payload;
}

static void code_entries(const struct nt_layout *layout, const uint8_t *data, size_t size)
{
    struct nt_error error;
    struct nt_buffer block = {0};
    struct nt_buffer decoded = {0};
    struct nt_block_header header;
    uint8_t *bytes = calloc(1, nt_layout_room(layout));
    struct nt_raw_segment segment = {
        .header = {.type = NT_BLOCK_TYPE_ENTRIES, .stream = NT_STREAM_FIRST_TYPED},
        .notes = data,
        .data = bytes,
        .size = NT_MIN(size - OPTIONS_SIZE, layout->schema.segment_size)};
    memcpy(bytes, data + OPTIONS_SIZE, segment.size);
    segment.header.count = (uint32_t)count_entries(layout, bytes, &segment.size);
    segment.header.end = UINT64_MAX;
    if (segment.header.count && nt_raw_segment_fits(layout, &segment) &&
        nt_entries_encode(layout, &segment, &block, &header, &error)) {
        if (!nt_entries_decode(layout, &header, nt_block_payload(&header, block.data), &decoded,
                               &error) ||
            decoded.size != segment.size || memcmp(decoded.data, bytes, segment.size) != 0)
            abort();
        uint8_t *payload = changed_payload(&block, &header, data + 3);
        header.count ^= data[6];
        nt_entries_decode(layout, &header, payload, &decoded, &error);
        free(payload);
    }
    free(bytes);
    nt_buffer_free(&block);
    nt_buffer_free(&decoded);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct nt_layout *layout = size > OPTIONS_SIZE ? layout_of(data) : NULL;
    if (!layout)
        return 0;
    code_entries(layout, data, size);

    struct nt_error error;
    struct nt_buffer block = {0};
    struct nt_block_header header;
    if (!nt_layout_encode(layout, NT_STREAM_FIRST_TYPED, &block, &header, &error))
        abort();
    uint8_t *payload = changed_payload(&block, &header, data + 3);
    nt_layout_free(nt_layout_decode(&header, payload, &error));
    free(payload);
    nt_buffer_free(&block);
    nt_layout_free(layout);
    return 0;
}
