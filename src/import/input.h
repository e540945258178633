/* The bytes of a file or pipe, decompressed if they are gzip, zstd or xz. */
#ifndef NT_IMPORT_INPUT_H
#define NT_IMPORT_INPUT_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

struct nt_input;

/* Takes over `fd`, also on failure. */
struct nt_input *nt_input_new(int fd, struct nt_error *error);
void nt_input_free(struct nt_input *input);

/* Gives what is at hand, waiting only if that is nothing. `*got` is 0 at the end. */
bool nt_input_read(struct nt_input *input, void *data, size_t size, size_t *got,
                   struct nt_error *error);

/* Whether a read would return without waiting for the writer of a pipe. */
bool nt_input_ready(struct nt_input *input, int timeout_ms);

/* Whether the compressed data ended in the middle of a stream. */
bool nt_input_cut(const struct nt_input *input);
bool nt_input_compressed(const struct nt_input *input);

/* In bytes of the file itself. `*total` is 0 for a pipe. */
void nt_input_progress(const struct nt_input *input, uint64_t *done, uint64_t *total);

#endif
