/*
 * The memory that a marked process shares with recorders. It is compiled into users' programs, so
 * it is a released format: docs/markers.md specifies it. Header only, for the marker library.
 */
#ifndef NT_FORMAT_MARK_LAYOUT_H
#define NT_FORMAT_MARK_LAYOUT_H

#include <stdint.h>

#define NT_MARK_DIRECTORY "/run/nanotrail-mark"
#define NT_MARK_DIRECTORY_VARIABLE "NANOTRAIL_MARK_DIR"
#define NT_MARK_SOCKET_SUFFIX ".sock"

#define NT_MARK_MAGIC UINT64_C(0x314b52414d544e89) /* "\x89NTMARK1" */
#define NT_MARK_VERSION 1U

#define NT_MARK_RINGS 1024U
#define NT_MARK_BLOCK_WORDS 512U /* no record crosses a multiple of this; a word is 8 bytes */
#define NT_MARK_MIN_RING_WORDS (4 * NT_MARK_BLOCK_WORDS)
#define NT_MARK_MAX_RING_WORDS (UINT32_C(1) << 23)

#define NT_MARK_NAMES_OFFSET (UINT32_C(1) << 17)
#define NT_MARK_NAMES_SIZE (UINT32_C(1) << 19)
#define NT_MARK_NAME_UNIT 8U /* a name's number is its offset in these units */
#define NT_MARK_MAX_NAME 1023U
#define NT_MARK_RINGS_OFFSET (NT_MARK_NAMES_OFFSET + NT_MARK_NAMES_SIZE)

/* Kinds of record, besides enum nt_mark_kind. */
#define NT_MARK_PADDING 0U /* one word; the rest of the block is unused */
#define NT_MARK_MESSAGE 9U

/* Each argument of a message is one of these tags and 8 bytes, or a length byte and the text. */
#define NT_MARK_SIGNED 'i'
#define NT_MARK_UNSIGNED 'u'
#define NT_MARK_DOUBLE 'f'
#define NT_MARK_STRING 's'
#define NT_MARK_MAX_STRING 255U
#define NT_MARK_MAX_ARGUMENTS 32U
#define NT_MARK_MAX_ARGUMENT_BYTES 1024U

/* A head is words written:32, markers attempted:32. Both wrap. Each has a cache line to itself. */
struct nt_mark_ring {
    uint64_t head;
    uint32_t owner; /* the thread that writes here, or 0 */
    uint32_t unused[13];
};

struct nt_mark_control {
    uint32_t rings_used;
    uint32_t dropped; /* markers that had no ring, or interrupted another; wraps */
    uint32_t unused[14];
    struct nt_mark_ring rings[NT_MARK_RINGS];
};

struct nt_mark_record {
    uint8_t kind;
    uint8_t words; /* of the whole record */
    uint16_t name; /* 0 if it has none, or the table was full */
    uint32_t tid;
    uint64_t time_ns;
};

/* The one message to a recorder. It carries the memory's descriptor, and `ring_count` heads. */
struct nt_mark_hello {
    uint64_t magic;
    uint32_t version;
    uint32_t ring_words; /* a power of two */
    uint32_t dropped;
    uint32_t ring_count;
    uint32_t pid; /* as the process sees itself */
    uint32_t unused;
    int64_t clock_offset_ns;       /* of its time namespace */
    uint64_t heads[NT_MARK_RINGS]; /* where this recorder starts; 0 for later rings */
};

_Static_assert(sizeof(struct nt_mark_control) <= NT_MARK_NAMES_OFFSET, "the parts overlap");

#endif
