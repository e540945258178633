/* The slow paths of the byte buffer and cursor. */
#include "base/buffer.h"

#include "base/alloc.h"

#include <stdarg.h>
#include <stdio.h>

bool nt_buffer_grow(struct nt_buffer *buffer, size_t extra)
{
    uint8_t *data = NULL;
    size_t capacity = NT_MAX(buffer->size + extra, NT_MAX(buffer->capacity * 2, 64));
    if (!buffer->failed && extra <= SIZE_MAX / 2 - buffer->size)
        data = nt_realloc(buffer->data, capacity);
    if (!data) {
        buffer->failed = true;
        return false;
    }
    buffer->data = data;
    buffer->capacity = capacity;
    return true;
}

void nt_buffer_put_blob(struct nt_buffer *buffer, const void *bytes, size_t size)
{
    nt_buffer_put_varint(buffer, size);
    nt_buffer_put(buffer, bytes, size);
}

void nt_buffer_printf(struct nt_buffer *buffer, const char *format, ...)
{
    for (size_t room = 64; nt_buffer_reserve(buffer, room);) {
        size_t free_bytes = buffer->capacity - buffer->size;
        va_list arguments;
        va_start(arguments, format);
        int length = vsnprintf((char *)buffer->data + buffer->size, free_bytes, format, arguments);
        va_end(arguments);
        if (length < 0) {
            buffer->failed = true;
        } else if ((size_t)length < free_bytes) {
            buffer->size += (size_t)length;
            return;
        }
        room = (size_t)length + 1;
    }
}

void nt_buffer_clear(struct nt_buffer *buffer)
{
    buffer->size = 0;
    buffer->failed = false;
}

void nt_buffer_free(struct nt_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct nt_buffer){0};
}

uint64_t nt_bytes_long_varint(struct nt_bytes *cursor)
{
    uint64_t value = 0;
    for (unsigned shift = 0; cursor->at < cursor->end; shift += 7) {
        uint8_t byte = *cursor->at++;
        if (shift == 63 && byte > 1)
            break;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor->at = cursor->end;
    cursor->failed = true;
    return 0;
}

const uint8_t *nt_bytes_blob(struct nt_bytes *cursor, size_t *size)
{
    uint64_t length = nt_bytes_varint(cursor);
    const uint8_t *bytes = nt_bytes_take(cursor, length);
    *size = cursor->failed ? 0 : length;
    return cursor->failed ? NULL : bytes;
}
