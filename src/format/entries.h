/* The segments of typed streams: their form in memory, and the choice of their codec. */
#ifndef NT_FORMAT_ENTRIES_H
#define NT_FORMAT_ENTRIES_H

#include "format/schema.h"

/* Variable-size data is a run of these, each followed by its bytes and padded to 8. */
struct nt_record {
    uint64_t time;
    uint64_t size;
};

static inline size_t nt_record_span(size_t size)
{
    return sizeof(struct nt_record) + (size + 7) / 8 * 8;
}

/* The bytes that a segment needs in memory, with room for the last record's padding. */
static inline size_t nt_layout_room(const struct nt_layout *layout)
{
    return ((size_t)layout->schema.segment_size + 63) / 64 * 64;
}

/*
 * A segment's notes are marks: pairs of varints, an entry's index and the wall clock in ms, each as
 * an increase on the last pair. Entries up to the next mark were committed within the window.
 */
#define NT_MARK_WINDOW_MS 27U

/* Entries as a program filled them in. The header has all but the codec and the payload. */
struct nt_raw_segment {
    struct nt_block_header header;
    const uint8_t *notes;
    const uint8_t *data; /* aligned to 8 bytes */
    size_t size;
};

/* Whether the count and the size agree with each other and with the layout. */
bool nt_raw_segment_fits(const struct nt_layout *layout, const struct nt_raw_segment *segment);

/* Stays within `data` even if another process changes it meanwhile. */
bool nt_entries_encode(const struct nt_layout *layout, const struct nt_raw_segment *segment,
                       struct nt_buffer *block, struct nt_block_header *header,
                       struct nt_error *error);

/* Replaces the contents of `data` with the entries of a verified payload. */
bool nt_entries_decode(const struct nt_layout *layout, const struct nt_block_header *header,
                       const void *payload, struct nt_buffer *data, struct nt_error *error);

#endif
