/*
 * Allocation that tests can make fail. Each returns NULL on failure only, even for a size of 0.
 * Release with free().
 */
#ifndef NT_BASE_ALLOC_H
#define NT_BASE_ALLOC_H

#include "base/error.h"

#include <stddef.h>
#include <stdlib.h>

void *nt_malloc(size_t size);
void *nt_calloc(size_t count, size_t size);
void *nt_realloc(void *memory, size_t size);
void *nt_reallocarray(void *memory, size_t count, size_t size);
void *nt_memdup(const void *memory, size_t size);
char *nt_strdup(const char *text);
char *nt_strndup(const char *text, size_t length);
char *nt_asprintf(const char *format, ...) NT_PRINTF(1, 2);

#endif
