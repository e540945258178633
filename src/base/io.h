/*
 * File I/O that finishes what it starts, retries after signals, and that tests can make fail.
 * Messages do not name the file: add it with nt_fail_context.
 */
#ifndef NT_BASE_IO_H
#define NT_BASE_IO_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

struct nt_buffer;

bool nt_write_all(int fd, const void *data, size_t size, struct nt_error *error);
bool nt_pwrite_all(int fd, const void *data, size_t size, uint64_t offset, struct nt_error *error);

/* Reads until `size` bytes or the end of the file; `*got` is short only at the end. */
bool nt_read_full(int fd, void *data, size_t size, size_t *got, struct nt_error *error);

/* These two fail with NT_ERROR_TRUNCATED if the file ends first. */
bool nt_read_all(int fd, void *data, size_t size, struct nt_error *error);
bool nt_pread_all(int fd, void *data, size_t size, uint64_t offset, struct nt_error *error);

/* Appends a whole file, of at most `limit` bytes, to `buffer`, with an uncounted NUL after it. */
bool nt_read_file(const char *path, size_t limit, struct nt_buffer *buffer, struct nt_error *error);

/* Opens `path` for reading; "-" duplicates standard input. Returns the descriptor or -1. */
int nt_input_open(const char *path, struct nt_error *error);

/* A nameless read-write file in $TMPDIR or /var/tmp, gone once closed. Returns it or -1. */
int nt_temporary_file(struct nt_error *error);

#endif
