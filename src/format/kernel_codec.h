/*
 * The codec for a busy CPU's events, which docs/format.md specifies. Shapes fall into classes, such
 * as "entering read". One Huffman symbol, in the context of the last event's class, gives the next
 * class, how to find the shape within it, and the top bits of the time between. The rest of the
 * time is noise, and is stored as it is.
 */
#ifndef NT_FORMAT_KERNEL_CODEC_H
#define NT_FORMAT_KERNEL_CODEC_H

#include "format/block.h"
#include "format/shapes.h"

#define NT_MAX_CLASSES 256U
#define NT_BUCKETS 256U
#define NT_MAX_PRECISION 3U /* bits of a time, after the highest, that go into its bucket */

/* How many low bits of a time lie below its bucket. */
static inline unsigned nt_noise_bits(unsigned bucket, unsigned precision)
{
    return NT_MAX(bucket >> precision, 1) - 1;
}

enum nt_guess {
    NT_GUESS_IN_CLASS,  /* what followed this class's last shape, within the class, last time */
    NT_GUESS_SUCCESSOR, /* what followed the last event's shape, last time */
    NT_GUESS_MEMBER,    /* its number within the class follows */
    NT_GUESS_NEW,       /* the first shape not yet used */
    NT_GUESS_COUNT
};

struct nt_shape_links {
    uint16_t next_in_class;
    uint16_t successor;
    uint16_t member; /* its number within its class */
    uint16_t class;
};

/* What the encoder and the decoder both derive from the shapes. */
struct nt_classes {
    unsigned count;
    uint16_t first[NT_MAX_CLASSES]; /* shape */
    uint16_t sizes[NT_MAX_CLASSES];
    uint8_t member_bits[NT_MAX_CLASSES];
    NT_ARRAY(struct nt_shape_links) links;
};

bool nt_classes_init(struct nt_classes *classes, const struct nt_event *shapes, size_t count);

/*
 * Appends the payload to `out`, which shows a failure, and adds each shape's number of events to
 * `uses`. It overwrites the tokens.
 */
void nt_kernel_encode(struct nt_shapes *shapes, uint32_t *uses, struct nt_buffer *out);

struct nt_kernel_decoder;

struct nt_kernel_decoder *nt_kernel_decoder_new(void);
void nt_kernel_decoder_free(struct nt_kernel_decoder *decoder);

/*
 * Returns the shapes, with kinds as nt_column_decoder_read gives them, or NULL. The caller may
 * change them, and events are then copies of what it left.
 */
struct nt_event *nt_kernel_decoder_start(struct nt_kernel_decoder *decoder,
                                         const struct nt_block_header *header, const void *payload,
                                         size_t *shape_count, struct nt_error *error);

/* Fills `count` events, or returns false. */
bool nt_kernel_decoder_read(struct nt_kernel_decoder *decoder, struct nt_event *events,
                            size_t count);

#endif
