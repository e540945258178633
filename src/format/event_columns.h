/*
 * The general codec for events: a column of varints for each member, each compressed by zstd. It
 * suits markers, state and checkpoints, whose values seldom repeat but often rise in small steps.
 */
#ifndef NT_FORMAT_EVENT_COLUMNS_H
#define NT_FORMAT_EVENT_COLUMNS_H

#include "format/block.h"

#include <nanotrail/event.h>

/* In a stored kind: the event has a blob. So a reader can step over kinds that it does not know. */
#define NT_STORED_BLOB 0x80U
#define NT_STORED_KINDS 0x80U

enum nt_event_column {
    NT_COLUMN_KIND,
    NT_COLUMN_TIME,
    NT_COLUMN_CPU, /* only in a checkpoint */
    NT_COLUMN_ID,
    NT_COLUMN_A,
    NT_COLUMN_B,
    NT_COLUMN_BLOBS,
    NT_COLUMN_COUNT
};

struct nt_event_values {
    uint64_t id;
    uint64_t a;
    uint64_t b;
};

/* All zeroes is empty. */
struct nt_column_encoder {
    struct nt_buffer columns[NT_COLUMN_COUNT];
    struct nt_event_values last[NT_STORED_KINDS];
};

void nt_column_encoder_add(struct nt_column_encoder *encoder, const struct nt_event *event,
                           uint64_t delta_ns, bool with_cpu);
void nt_column_encoder_finish(const struct nt_column_encoder *encoder, struct nt_buffer *out);
void nt_column_encoder_free(struct nt_column_encoder *encoder);

/* All zeroes is ready to start. */
struct nt_column_decoder {
    struct nt_buffer plain[NT_COLUMN_COUNT];
    struct nt_bytes columns[NT_COLUMN_COUNT];
    struct nt_event_values last[NT_STORED_KINDS];
    struct nt_blob *blobs;
    size_t blob_count;
    uint64_t time_ns;
    uint16_t cpu;
    bool with_cpu;
};

bool nt_column_decoder_start(struct nt_column_decoder *decoder,
                             const struct nt_block_header *header, const void *payload,
                             struct nt_error *error);

/* Fills `count` events, or returns false. Their kinds may be unknown, and keep NT_STORED_BLOB. */
bool nt_column_decoder_read(struct nt_column_decoder *decoder, struct nt_event *events,
                            size_t count);
void nt_column_decoder_free(struct nt_column_decoder *decoder);

#endif
