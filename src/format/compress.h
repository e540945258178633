/* The general compressors, over buffers. */
#ifndef NT_FORMAT_COMPRESS_H
#define NT_FORMAT_COMPRESS_H

#include "base/buffer.h"

#define NT_ZSTD_DEFAULT_LEVEL 3
#define NT_ZSTD_MAX_LEVEL 17

/* Each appends one frame to `out`, which shows a failure. */
void nt_zstd_compress(struct nt_buffer *out, const void *bytes, size_t size, int level);
void nt_xz_compress(struct nt_buffer *out, const void *bytes, size_t size);

/* Replaces the contents of `out` with those of a frame, which may have at most `limit` bytes. */
bool nt_zstd_expand(struct nt_buffer *out, const void *frame, size_t size, size_t limit,
                    struct nt_error *error);

/* Each fills exactly `out_size` bytes. */
bool nt_zstd_expand_into(void *out, size_t out_size, const void *frame, size_t size,
                         struct nt_error *error);
bool nt_xz_expand_into(void *out, size_t out_size, const void *frame, size_t size,
                       struct nt_error *error);

/* For decoders: the checksum held, and yet the bytes make no sense. */
bool nt_fail_malformed(struct nt_error *error);

#endif
