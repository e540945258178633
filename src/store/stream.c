/* Fills a typed stream's segments in place, and notes the wall clock as it goes. */
#include "store/stream.h"

#include "base/alloc.h"
#include "base/clock.h"

#include <inttypes.h>

/* The coarse clock lags by up to a 10 ms tick, and a mark is rounded down to a millisecond. */
#define MARK_SPACING_MS (NT_MARK_WINDOW_MS - 11)

struct nt_stream {
    struct nt_layout *layout;
    struct nt_outlet outlet;
    struct nt_queue *queue;
    uint64_t flush_ns;
    struct nt_block_header header; /* of the open segment; `end` is the stream's last time */
    uint8_t *data;                 /* NULL between segments */
    size_t size;
    size_t reserved;      /* entries */
    size_t reserved_span; /* of a variable-size entry */
    uint64_t opened_ns;
    uint64_t mark_ms;
    uint32_t mark_entry;
    uint8_t notes[NT_MAX_NOTES_SIZE];
};

struct nt_stream *nt_stream_new(struct nt_layout *layout, uint32_t number,
                                const struct nt_outlet *outlet, struct nt_queue *queue,
                                uint64_t flush_ns, struct nt_error *error)
{
    struct nt_stream *stream = nt_calloc(1, sizeof *stream);
    if (!stream) {
        /* A server may already know of the stream, so the store cannot go on without it. */
        nt_fail_memory(error);
        nt_queue_fail(queue, error);
        outlet->free(outlet->context);
        nt_layout_free(layout);
        return NULL;
    }
    stream->layout = layout;
    stream->outlet = *outlet;
    stream->queue = queue;
    stream->flush_ns = flush_ns;
    stream->header = (struct nt_block_header){.type = NT_BLOCK_TYPE_ENTRIES, .stream = number};
    return stream;
}

const struct nt_layout *nt_stream_layout(const struct nt_stream *stream)
{
    return stream->layout;
}

void nt_stream_free(struct nt_stream *stream)
{
    stream->outlet.free(stream->outlet.context);
    nt_layout_free(stream->layout);
    free(stream);
}

bool nt_stream_flush(struct nt_stream *stream, struct nt_error *error)
{
    struct nt_block_header *header = &stream->header;
    stream->reserved = 0;
    if (!nt_queue_check(stream->queue, error))
        return false;
    if (header->count == 0)
        return true;
    struct nt_raw_segment segment = {*header, stream->notes, stream->data, stream->size};
    stream->data = NULL;
    stream->size = 0;
    header->sequence++;
    header->first_entry += header->count;
    header->count = 0;
    header->notes_size = 0;
    return stream->outlet.submit(stream->outlet.context, &segment, error) ||
           nt_queue_fail(stream->queue, error);
}

/* Returns where the next entry goes, in a segment that has `size` bytes free. */
static uint8_t *make_room(struct nt_stream *stream, size_t size, struct nt_error *error)
{
    if (stream->size + size > stream->layout->schema.segment_size
            ? !nt_stream_flush(stream, error)
            : !nt_queue_check(stream->queue, error))
        return NULL;
    if (!stream->data && !(stream->data = stream->outlet.acquire(stream->outlet.context, error))) {
        nt_queue_fail(stream->queue, error);
        return NULL;
    }
    return stream->data + stream->size;
}

void *nt_stream_reserve(struct nt_stream *stream, size_t *count, struct nt_error *error)
{
    const struct nt_schema *schema = &stream->layout->schema;
    *count = 0;
    if (schema->entry_size == 0) {
        nt_fail(error, NT_ERROR_INVALID, "%s holds variable-size data: use nt_stream_reserve_data",
                schema->name);
        return NULL;
    }
    uint8_t *room = make_room(stream, schema->entry_size, error);
    if (room)
        *count = stream->reserved = (schema->segment_size - stream->size) / schema->entry_size;
    return room;
}

void *nt_stream_reserve_data(struct nt_stream *stream, uint64_t time, size_t size,
                             struct nt_error *error)
{
    const struct nt_schema *schema = &stream->layout->schema;
    struct nt_record record = {time, size};
    stream->reserved = 0;
    if (schema->entry_size) {
        nt_fail(error, NT_ERROR_INVALID, "%s holds fixed-size entries: use nt_stream_reserve",
                schema->name);
        return NULL;
    }
    if (size > schema->segment_size - sizeof record) {
        nt_fail(error, NT_ERROR_LIMIT,
                "%zu bytes do not fit a segment of %s; raise the schema's segment_size", size,
                schema->name);
        return NULL;
    }
    uint8_t *room = make_room(stream, sizeof record + size, error);
    if (!room)
        return NULL;
    memset(room + nt_record_span(size) - 8, 0, 8);
    memcpy(room, &record, sizeof record);
    stream->reserved = 1;
    stream->reserved_span = nt_record_span(size);
    return room + sizeof record;
}

static bool take_times(struct nt_stream *stream, size_t count, struct nt_error *error)
{
    const struct nt_layout *layout = stream->layout;
    size_t stride = layout->schema.entry_size;
    if (stride && layout->time_offset == NT_NO_TIME_FIELD)
        return true;
    const uint8_t *first = stream->data + stream->size + (stride ? layout->time_offset : 0);
    uint64_t last = stream->header.end;
    for (size_t i = 0; i < count; i++) {
        uint64_t time = 0;
        memcpy(&time, first + i * stride, sizeof time);
        if (NT_UNLIKELY(time < last))
            return nt_fail(error, NT_ERROR_INVALID,
                           "the time of %s falls from %" PRIu64 " to %" PRIu64, layout->schema.name,
                           last, time);
        last = time;
    }
    if (stream->header.count == 0)
        memcpy(&stream->header.start, first, sizeof stream->header.start);
    stream->header.end = last;
    return true;
}

static void mark_wall_clock(struct nt_stream *stream)
{
    struct nt_block_header *header = &stream->header;
    uint64_t now_ms = NT_MAX(nt_clock_ns(CLOCK_REALTIME_COARSE) / NT_MILLISECOND, stream->mark_ms);
    bool first = header->count == 0;
    if (!first && now_ms - stream->mark_ms < MARK_SPACING_MS)
        return;
    uint8_t *end = stream->notes + header->notes_size;
    end = nt_varint_encode(end, first ? 0 : header->count - stream->mark_entry);
    end = nt_varint_encode(end, first ? now_ms : now_ms - stream->mark_ms);
    header->notes_size = (uint16_t)(end - stream->notes);
    stream->mark_entry = header->count;
    stream->mark_ms = now_ms;
}

bool nt_stream_commit(struct nt_stream *stream, size_t count, struct nt_error *error)
{
    const struct nt_schema *schema = &stream->layout->schema;
    size_t reserved = stream->reserved;
    stream->reserved = 0;
    if (count > reserved)
        return nt_fail(error, NT_ERROR_INVALID, "%zu entries were committed, but %zu reserved",
                       count, reserved);
    uint64_t now_ns = nt_clock_ns(CLOCK_MONOTONIC_COARSE);
    if (stream->header.count == 0)
        stream->opened_ns = now_ns;
    if (count) {
        if (!take_times(stream, count, error))
            return false;
        mark_wall_clock(stream);
        stream->size += schema->entry_size ? count * schema->entry_size : stream->reserved_span;
        stream->header.count += (uint32_t)count;
    }
    if (now_ns - stream->opened_ns >= stream->flush_ns ||
        stream->size + schema->entry_size > schema->segment_size ||
        stream->header.notes_size > NT_MAX_NOTES_SIZE - 2 * NT_VARINT_MAX)
        return nt_stream_flush(stream, error);
    return nt_queue_check(stream->queue, error);
}
