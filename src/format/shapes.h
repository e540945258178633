/*
 * The open segment of one CPU. A shape is an event without its time, and few shapes make up most
 * of a segment, so each event is kept as a token: a shape's number and the time since the last.
 */
#ifndef NT_FORMAT_SHAPES_H
#define NT_FORMAT_SHAPES_H

#include "base/array.h"
#include "base/buffer.h"

#include <nanotrail/event.h>

#define NT_MAX_SHAPES 16384U
#define NT_LONG_DELTA UINT32_MAX /* in a token: the time is the next of `long_deltas` */

struct nt_token {
    uint32_t delta_ns;
    uint16_t shape;
    uint16_t step; /* for the encoder */
};

/* All zeroes is empty, once `last_ns` is set to the segment's start. */
struct nt_shapes {
    struct nt_token *tokens;
    uint32_t count;
    uint32_t room; /* the fast path stops here */
    uint64_t last_ns;
    uint16_t *slots; /* a hash table of shapes' numbers, plus 1; those with blobs are not in it */
    uint32_t slot_mask;
    NT_ARRAY(struct nt_event) shapes; /* they own their blobs */
    NT_ARRAY(uint64_t) long_deltas;
    size_t blob_bytes;
    bool failed; /* memory ran out */
};

/* The kind, CPU and id as one number. */
static inline uint64_t nt_shape_head(const struct nt_event *event)
{
    uint64_t head = 0;
    memcpy(&head, (const char *)event + offsetof(struct nt_event, kind), sizeof head);
    return head;
}

static inline uint32_t nt_shape_hash(const struct nt_event *event)
{
    uint64_t sum = nt_shape_head(event) * 0x9e3779b97f4a7c15U + event->a * 0xc2b2ae3d27d4eb4fU +
                   event->b * 0xd6e8feb86659fd93U;
    return (uint32_t)(sum >> 46);
}

/* The slot that holds the event's shape, or else the free one where it belongs. */
static inline uint16_t *nt_shapes_slot(const struct nt_shapes *shapes, const struct nt_event *event)
{
    for (uint32_t at = nt_shape_hash(event);; at++) {
        uint16_t *slot = &shapes->slots[at & shapes->slot_mask];
        if (NT_UNLIKELY(*slot == 0))
            return slot;
        const struct nt_event *shape = &shapes->shapes.items[*slot - 1];
        if (NT_LIKELY(((nt_shape_head(shape) ^ nt_shape_head(event)) | (shape->a ^ event->a) |
                       (shape->b ^ event->b)) == 0))
            return slot;
    }
}

/* Adds an event if that is simple. A known shape needs no check that it is valid. */
static inline bool nt_shapes_add_known(struct nt_shapes *shapes, const struct nt_event *event)
{
    uint64_t delta_ns = event->time_ns - shapes->last_ns;
    if (NT_UNLIKELY(shapes->count >= shapes->room || delta_ns >= NT_LONG_DELTA ||
                    event->time_ns < shapes->last_ns))
        return false;
    uint16_t found = *nt_shapes_slot(shapes, event);
    if (NT_UNLIKELY(found == 0))
        return false;
    shapes->last_ns = event->time_ns;
    shapes->tokens[shapes->count++] = (struct nt_token){(uint32_t)delta_ns, found - 1, 0};
    return true;
}

/*
 * Adds a valid event that is not earlier than the last. Returns false if the segment is full, by
 * the measure of `limit` events, or if memory ran out, which sets `failed`.
 */
bool nt_shapes_add(struct nt_shapes *shapes, const struct nt_event *event, size_t limit);
void nt_shapes_free(struct nt_shapes *shapes);

#endif
