/* Blocks of events. The notes are the number of events lost, then pairs of a kind and its count. */
#include "format/segment.h"

#include "base/alloc.h"
#include "format/compress.h"
#include "format/event_columns.h"
#include "format/kinds.h"
#include "format/metadata.h"

#define MAX_SEGMENT_BLOB_BYTES (1U << 20)

struct nt_segment_encoder {
    struct nt_block_header header;
    struct nt_segment_totals totals;
    struct nt_column_encoder columns;
};

struct nt_segment_decoder {
    struct nt_block_header header;
    size_t left;
    struct nt_column_decoder columns;
};

bool nt_segment_add_totals(const struct nt_block_header *header, const void *notes,
                           struct nt_segment_totals *totals)
{
    struct nt_bytes bytes = nt_bytes_over(notes, header->notes_size);
    uint64_t left = header->count;
    totals->lost_events += nt_bytes_varint(&bytes);
    while (left && !bytes.failed) {
        uint8_t kind = nt_bytes_u8(&bytes);
        uint64_t count = nt_bytes_varint(&bytes);
        if (count > left)
            return false;
        left -= count;
        if (kind > 0 && kind < NT_EVENT_KIND_COUNT)
            totals->counts[kind] += count;
        else
            totals->unknown_events += count;
    }
    return !bytes.failed;
}

static void put_totals(struct nt_buffer *block, const struct nt_segment_totals *totals)
{
    nt_buffer_put_varint(block, totals->lost_events);
    for (unsigned kind = 1; kind < NT_EVENT_KIND_COUNT; kind++) {
        if (totals->counts[kind]) {
            nt_buffer_put_u8(block, (uint8_t)kind);
            nt_buffer_put_varint(block, totals->counts[kind]);
        }
    }
}

uint32_t nt_event_stream(const struct nt_event *event)
{
    if (event->cpu != NT_NO_CPU)
        return event->cpu;
    return nt_kinds[event->kind].marker ? NT_STREAM_MARKERS : NT_STREAM_STATE;
}

struct nt_segment_encoder *nt_segment_encoder_new(enum nt_block_type type, uint32_t stream,
                                                  uint64_t start_ns)
{
    struct nt_segment_encoder *encoder = nt_calloc(1, sizeof *encoder);
    if (encoder)
        encoder->header = (struct nt_block_header){
            .type = (uint8_t)type, .stream = stream, .start = start_ns, .end = start_ns};
    return encoder;
}

void nt_segment_encoder_free(struct nt_segment_encoder *encoder)
{
    if (encoder)
        nt_column_encoder_free(&encoder->columns);
    free(encoder);
}

size_t nt_segment_encoder_add(struct nt_segment_encoder *encoder, const struct nt_event *events,
                              size_t count, size_t limit)
{
    struct nt_block_header *header = &encoder->header;
    bool checkpoint = header->type == NT_BLOCK_TYPE_CHECKPOINT;
    size_t taken = 0;
    for (; taken < count && header->count < limit; taken++, header->count++) {
        const struct nt_event *event = &events[taken];
        if (!nt_event_is_valid(event))
            break;
        if (checkpoint) {
            nt_column_encoder_add(&encoder->columns, event, 0, true);
            continue;
        }
        if (nt_event_stream(event) != header->stream || event->time_ns < header->end ||
            encoder->columns.columns[NT_COLUMN_BLOBS].size > MAX_SEGMENT_BLOB_BYTES)
            break;
        nt_column_encoder_add(&encoder->columns, event, event->time_ns - header->end, false);
        header->end = event->time_ns;
        encoder->totals.counts[event->kind]++;
        if (event->kind == NT_EVENT_GAP)
            encoder->totals.lost_events += event->a;
    }
    return taken;
}

struct nt_block_header *nt_segment_encoder_header(struct nt_segment_encoder *encoder)
{
    return &encoder->header;
}

bool nt_segment_encoder_finish(struct nt_segment_encoder *encoder, struct nt_buffer *block,
                               struct nt_block_header *header, struct nt_error *error)
{
    *header = encoder->header;
    header->codec = NT_CODEC_EVENT_COLUMNS;
    nt_block_begin(block);
    if (header->type == NT_BLOCK_TYPE_EVENTS)
        put_totals(block, &encoder->totals);
    nt_block_end_notes(block, header);
    nt_column_encoder_finish(&encoder->columns, block);
    return nt_block_seal(block, header, error);
}

struct nt_segment_decoder *nt_segment_decoder_new(struct nt_error *error)
{
    struct nt_segment_decoder *decoder = nt_calloc(1, sizeof *decoder);
    if (!decoder)
        nt_fail_memory(error);
    return decoder;
}

void nt_segment_decoder_free(struct nt_segment_decoder *decoder)
{
    if (decoder)
        nt_column_decoder_free(&decoder->columns);
    free(decoder);
}

bool nt_segment_decoder_start(struct nt_segment_decoder *decoder,
                              const struct nt_block_header *header, const void *payload,
                              struct nt_error *error)
{
    bool checkpoint = header->type == NT_BLOCK_TYPE_CHECKPOINT;
    decoder->header = *header;
    decoder->left = 0;
    if (header->count > (checkpoint ? NT_MAX_CHECKPOINT_EVENTS : NT_MAX_SEGMENT_EVENTS))
        return nt_fail_malformed(error);
    if (header->codec != NT_CODEC_EVENT_COLUMNS)
        return nt_fail_codec(header, error);
    if (!nt_column_decoder_start(&decoder->columns, header, payload, error))
        return false;
    decoder->left = header->count;
    return true;
}

/* Turns stored kinds into plain ones, and closes up over unknown ones. */
static bool keep_known(const struct nt_block_header *header, struct nt_event *events, size_t *count)
{
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        struct nt_event event = events[i];
        bool has_blob = event.kind & NT_STORED_BLOB;
        event.kind %= NT_STORED_KINDS;
        if (event.kind >= NT_EVENT_KIND_COUNT)
            continue;
        if (has_blob != nt_kinds[event.kind].has_blob || !nt_event_is_valid(&event) ||
            (header->type == NT_BLOCK_TYPE_EVENTS && nt_event_stream(&event) != header->stream))
            return false;
        events[kept++] = event;
    }
    *count = kept;
    return true;
}

bool nt_segment_decoder_next(struct nt_segment_decoder *decoder, struct nt_event *events,
                             size_t capacity, size_t *count, struct nt_error *error)
{
    for (*count = 0; *count == 0 && decoder->left;) {
        *count = NT_MIN(capacity, decoder->left);
        decoder->left -= *count;
        if (!nt_column_decoder_read(&decoder->columns, events, *count) ||
            events[*count - 1].time_ns > decoder->header.end ||
            !keep_known(&decoder->header, events, count)) {
            *count = decoder->left = 0;
            return nt_fail_malformed(error);
        }
    }
    return true;
}
