/* Events by column. Each value is stored as its difference from the last of the same kind. */
#include "format/event_columns.h"

#include "base/alloc.h"
#include "format/compress.h"
#include "format/kinds.h"

#define MAX_COLUMN_BYTES_PER_EVENT NT_VARINT_MAX

_Static_assert(NT_EVENT_KIND_COUNT <= NT_STORED_KINDS, "a kind must fit beside the blob's bit");

static void put_difference(struct nt_buffer *column, uint64_t *last, uint64_t value)
{
    nt_buffer_put_signed(column, (int64_t)(value - *last));
    *last = value;
}

void nt_column_encoder_add(struct nt_column_encoder *encoder, const struct nt_event *event,
                           uint64_t delta_ns, bool with_cpu)
{
    struct nt_buffer *columns = encoder->columns;
    struct nt_event_values *last = &encoder->last[event->kind];
    bool has_blob = nt_kinds[event->kind].has_blob;
    nt_buffer_put_u8(&columns[NT_COLUMN_KIND],
                     (uint8_t)(event->kind | (has_blob ? NT_STORED_BLOB : 0)));
    nt_buffer_put_varint(&columns[NT_COLUMN_TIME], delta_ns);
    if (with_cpu)
        nt_buffer_put_varint(&columns[NT_COLUMN_CPU], (uint16_t)(event->cpu + 1));
    put_difference(&columns[NT_COLUMN_ID], &last->id, event->id);
    put_difference(&columns[NT_COLUMN_A], &last->a, event->a);
    if (has_blob)
        nt_buffer_put_blob(&columns[NT_COLUMN_BLOBS], event->blob->data, event->blob->size);
    else
        put_difference(&columns[NT_COLUMN_B], &last->b, event->b);
}

void nt_column_encoder_finish(const struct nt_column_encoder *encoder, struct nt_buffer *out)
{
    struct nt_buffer frame = {0};
    for (size_t i = 0; i < NT_COLUMN_COUNT; i++) {
        const struct nt_buffer *column = &encoder->columns[i];
        nt_buffer_clear(&frame);
        if (column->size)
            nt_zstd_compress(&frame, column->data, column->size, NT_ZSTD_DEFAULT_LEVEL);
        nt_buffer_put_blob(out, frame.data, frame.size);
        out->failed |= frame.failed || column->failed;
    }
    nt_buffer_free(&frame);
}

void nt_column_encoder_free(struct nt_column_encoder *encoder)
{
    for (size_t i = 0; i < NT_COLUMN_COUNT; i++)
        nt_buffer_free(&encoder->columns[i]);
}

bool nt_column_decoder_start(struct nt_column_decoder *decoder,
                             const struct nt_block_header *header, const void *payload,
                             struct nt_error *error)
{
    struct nt_bytes bytes = nt_bytes_over(payload, header->payload_size);
    size_t room = NT_MAX_PAYLOAD_SIZE;
    for (size_t i = 0; i < NT_COLUMN_COUNT; i++) {
        size_t size = 0;
        const uint8_t *frame = nt_bytes_blob(&bytes, &size);
        size_t limit = (size_t)header->count * MAX_COLUMN_BYTES_PER_EVENT;
        struct nt_buffer *plain = &decoder->plain[i];
        nt_buffer_clear(plain);
        if (size && !nt_zstd_expand(plain, frame, size,
                                    i == NT_COLUMN_BLOBS ? room : NT_MIN(room, limit), error))
            return false;
        room -= plain->size;
        decoder->columns[i] = nt_bytes_over(plain->data, plain->size);
    }
    const struct nt_buffer *kinds = &decoder->plain[NT_COLUMN_KIND];
    if (bytes.failed || kinds->size != header->count)
        return nt_fail_malformed(error);
    size_t blobs = 0;
    for (size_t i = 0; i < kinds->size; i++)
        blobs += kinds->data[i] / NT_STORED_BLOB;
    free(decoder->blobs);
    decoder->blobs = nt_calloc(blobs, sizeof *decoder->blobs);
    decoder->blob_count = 0;
    decoder->time_ns = header->start;
    decoder->with_cpu = header->type == NT_BLOCK_TYPE_CHECKPOINT;
    decoder->cpu = header->stream < NT_MAX_CPUS ? (uint16_t)header->stream : NT_NO_CPU;
    memset(decoder->last, 0, sizeof decoder->last);
    return decoder->blobs || nt_fail_memory(error);
}

static uint64_t take_difference(struct nt_bytes *column, uint64_t *last)
{
    return *last += (uint64_t)nt_bytes_signed(column);
}

bool nt_column_decoder_read(struct nt_column_decoder *decoder, struct nt_event *events,
                            size_t count)
{
    struct nt_bytes *columns = decoder->columns;
    bool failed = false;
    for (struct nt_event *event = events; event < events + count; event++) {
        event->kind = nt_bytes_u8(&columns[NT_COLUMN_KIND]);
        struct nt_event_values *last = &decoder->last[event->kind % NT_STORED_KINDS];
        failed |= __builtin_add_overflow(
            decoder->time_ns, nt_bytes_varint(&columns[NT_COLUMN_TIME]), &decoder->time_ns);
        event->time_ns = decoder->time_ns;
        event->cpu = decoder->with_cpu ? (uint16_t)(nt_bytes_varint(&columns[NT_COLUMN_CPU]) - 1)
                                       : decoder->cpu;
        event->id = (uint32_t)take_difference(&columns[NT_COLUMN_ID], &last->id);
        event->a = take_difference(&columns[NT_COLUMN_A], &last->a);
        if (event->kind & NT_STORED_BLOB) {
            size_t size = 0;
            struct nt_blob *blob = &decoder->blobs[decoder->blob_count++];
            blob->data = nt_bytes_blob(&columns[NT_COLUMN_BLOBS], &size);
            blob->size = (uint32_t)size;
            event->blob = blob;
        } else {
            event->b = take_difference(&columns[NT_COLUMN_B], &last->b);
        }
    }
    for (size_t i = 0; i < NT_COLUMN_COUNT; i++)
        failed |= columns[i].failed;
    return !failed;
}

void nt_column_decoder_free(struct nt_column_decoder *decoder)
{
    for (size_t i = 0; i < NT_COLUMN_COUNT; i++)
        nt_buffer_free(&decoder->plain[i]);
    free(decoder->blobs);
}
