/*
 * Writing and reading little-endian bytes. Both sides fail stickily: once `failed` is set, writes
 * are dropped and reads give 0, so a caller checks once at the end. All zeroes is an empty buffer.
 * A varint is LEB128; a signed one is zigzagged first.
 */
#ifndef NT_BASE_BUFFER_H
#define NT_BASE_BUFFER_H

#include "base/error.h"
#include "base/macros.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "needs a little-endian machine");

#define NT_VARINT_MAX 10

struct nt_buffer {
    uint8_t *data;
    size_t size;
    size_t capacity;
    bool failed; /* memory ran out */
};

/* For nt_buffer_reserve. */
bool nt_buffer_grow(struct nt_buffer *buffer, size_t extra);

/* Makes room for `extra` more bytes. */
static inline bool nt_buffer_reserve(struct nt_buffer *buffer, size_t extra)
{
    return NT_LIKELY(!buffer->failed && extra <= buffer->capacity - buffer->size) ||
           nt_buffer_grow(buffer, extra);
}

static inline void nt_buffer_put(struct nt_buffer *buffer, const void *bytes, size_t size)
{
    if (size != 0 && nt_buffer_reserve(buffer, size)) {
        memcpy(buffer->data + buffer->size, bytes, size);
        buffer->size += size;
    }
}

static inline void nt_buffer_put_u8(struct nt_buffer *buffer, uint8_t value)
{
    nt_buffer_put(buffer, &value, sizeof value);
}

static inline void nt_buffer_put_u16(struct nt_buffer *buffer, uint16_t value)
{
    nt_buffer_put(buffer, &value, sizeof value);
}

static inline void nt_buffer_put_u32(struct nt_buffer *buffer, uint32_t value)
{
    nt_buffer_put(buffer, &value, sizeof value);
}

static inline void nt_buffer_put_u64(struct nt_buffer *buffer, uint64_t value)
{
    nt_buffer_put(buffer, &value, sizeof value);
}

static inline uint64_t nt_zigzag(int64_t value)
{
    return ((uint64_t)value << 1) ^ (uint64_t)(value >> 63);
}

static inline int64_t nt_unzigzag(uint64_t value)
{
    return (int64_t)((value >> 1) ^ (0 - (value & 1)));
}

/* Writes at most NT_VARINT_MAX bytes at `out`, unchecked, and returns the end. */
static inline uint8_t *nt_varint_encode(uint8_t *out, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static inline void nt_buffer_put_varint(struct nt_buffer *buffer, uint64_t value)
{
    if (nt_buffer_reserve(buffer, NT_VARINT_MAX))
        buffer->size =
            (size_t)(nt_varint_encode(buffer->data + buffer->size, value) - buffer->data);
}

static inline void nt_buffer_put_signed(struct nt_buffer *buffer, int64_t value)
{
    nt_buffer_put_varint(buffer, nt_zigzag(value));
}

/* A varint length, then the bytes. */
void nt_buffer_put_blob(struct nt_buffer *buffer, const void *bytes, size_t size);

/* Appends text, and leaves an uncounted NUL after it. */
void nt_buffer_printf(struct nt_buffer *buffer, const char *format, ...) NT_PRINTF(2, 3);

/* Empties the buffer, forgets a failure and keeps the memory. */
void nt_buffer_clear(struct nt_buffer *buffer);
void nt_buffer_free(struct nt_buffer *buffer);

/* A bounds-checked position in bytes that someone else owns. */
struct nt_bytes {
    const uint8_t *at;
    const uint8_t *end;
    bool failed; /* read past the end, or met a malformed varint */
};

static inline struct nt_bytes nt_bytes_over(const void *bytes, size_t size)
{
    const uint8_t *start = bytes ? bytes : (const void *)"";
    return (struct nt_bytes){.at = start, .end = start + size};
}

static inline size_t nt_bytes_left(const struct nt_bytes *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

/* Steps over `size` bytes and returns where they are, or NULL. */
static inline const uint8_t *nt_bytes_take(struct nt_bytes *cursor, size_t size)
{
    if (NT_UNLIKELY(size > nt_bytes_left(cursor))) {
        cursor->at = cursor->end;
        cursor->failed = true;
        return NULL;
    }
    cursor->at += size;
    return cursor->at - size;
}

/* An unsigned integer of `size` bytes, at most 8. */
static inline uint64_t nt_bytes_fixed(struct nt_bytes *cursor, size_t size)
{
    uint64_t value = 0;
    const uint8_t *bytes = nt_bytes_take(cursor, size);
    if (bytes)
        memcpy(&value, bytes, size);
    return value;
}

static inline uint8_t nt_bytes_u8(struct nt_bytes *cursor)
{
    return (uint8_t)nt_bytes_fixed(cursor, 1);
}

static inline uint16_t nt_bytes_u16(struct nt_bytes *cursor)
{
    return (uint16_t)nt_bytes_fixed(cursor, 2);
}

static inline uint32_t nt_bytes_u32(struct nt_bytes *cursor)
{
    return (uint32_t)nt_bytes_fixed(cursor, 4);
}

static inline uint64_t nt_bytes_u64(struct nt_bytes *cursor)
{
    return nt_bytes_fixed(cursor, 8);
}

/* For nt_bytes_varint. */
uint64_t nt_bytes_long_varint(struct nt_bytes *cursor);

static inline uint64_t nt_bytes_varint(struct nt_bytes *cursor)
{
    if (NT_LIKELY(cursor->at < cursor->end && *cursor->at < 0x80))
        return *cursor->at++;
    return nt_bytes_long_varint(cursor);
}

static inline int64_t nt_bytes_signed(struct nt_bytes *cursor)
{
    return nt_unzigzag(nt_bytes_varint(cursor));
}

/* What nt_buffer_put_blob wrote. NULL, with `*size` 0, on failure. */
const uint8_t *nt_bytes_blob(struct nt_bytes *cursor, size_t *size);

#endif
