/* The writing end of a typed stream. <nanotrail/store.h> has the functions that fill it. */
#ifndef NT_STORE_STREAM_H
#define NT_STORE_STREAM_H

#include "format/entries.h"
#include "store/queue.h"

/* Where one stream's segments come from and go to: this process's pool, or a server. */
struct nt_outlet {
    void *context;
    /* Room for a segment. Until that is submitted, no more is asked for. */
    uint8_t *(*acquire)(void *context, struct nt_error *error);
    bool (*submit)(void *context, const struct nt_raw_segment *segment, struct nt_error *error);
    void (*free)(void *context); /* once nothing that was submitted is in use */
};

/* An outlet that compresses into a queue, and writes the schema there first. Borrows both. */
bool nt_queue_outlet_open(struct nt_outlet *outlet, struct nt_queue *queue,
                          const struct nt_layout *layout, uint32_t number, struct nt_error *error);
bool nt_queue_submit_schema(struct nt_queue *queue, const struct nt_layout *layout, uint32_t number,
                            struct nt_error *error);

/* Takes the layout and the outlet, also on failure. Failures are shared through `queue`. */
struct nt_stream *nt_stream_new(struct nt_layout *layout, uint32_t number,
                                const struct nt_outlet *outlet, struct nt_queue *queue,
                                uint64_t flush_ns, struct nt_error *error);
const struct nt_layout *nt_stream_layout(const struct nt_stream *stream);
void nt_stream_free(struct nt_stream *stream);

#endif
