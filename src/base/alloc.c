/* The C library's allocator behind the fault switch. */
#include "base/alloc.h"

#include "base/fault.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void *nt_malloc(size_t size)
{
    return nt_realloc(NULL, size);
}

void *nt_calloc(size_t count, size_t size)
{
    if (nt_fault_strikes(NT_FAULT_ALLOCATION))
        return NULL;
    return calloc(count ? count : 1, size ? size : 1);
}

void *nt_realloc(void *memory, size_t size)
{
    if (nt_fault_strikes(NT_FAULT_ALLOCATION))
        return NULL;
    return realloc(memory, size ? size : 1);
}

void *nt_reallocarray(void *memory, size_t count, size_t size)
{
    size_t total = 0;
    if (__builtin_mul_overflow(count, size, &total))
        return NULL;
    return nt_realloc(memory, total);
}

void *nt_memdup(const void *memory, size_t size)
{
    void *copy = nt_malloc(size);
    if (copy && size)
        memcpy(copy, memory, size);
    return copy;
}

char *nt_strdup(const char *text)
{
    return nt_memdup(text, strlen(text) + 1);
}

char *nt_strndup(const char *text, size_t length)
{
    return nt_fault_strikes(NT_FAULT_ALLOCATION) ? NULL : strndup(text, length);
}

char *nt_asprintf(const char *format, ...)
{
    if (nt_fault_strikes(NT_FAULT_ALLOCATION))
        return NULL;
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : text;
}
