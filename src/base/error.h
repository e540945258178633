/* Filling in a struct nt_error. Each function returns false, so `return nt_fail(...)` works. */
#ifndef NT_BASE_ERROR_H
#define NT_BASE_ERROR_H

#include <nanotrail/error.h>
#include <stdbool.h>

#define NT_PRINTF(format_index, first_index)                                                       \
    __attribute__((format(printf, format_index, first_index)))

bool nt_fail(struct nt_error *error, enum nt_status status, const char *format, ...)
    NT_PRINTF(3, 4);

/* Picks the status from `number` and appends its text: "cannot open x: Permission denied". */
bool nt_fail_errno(struct nt_error *error, int number, const char *format, ...) NT_PRINTF(3, 4);

bool nt_fail_memory(struct nt_error *error);

/* Puts "context: " before the message of an error on its way up. */
bool nt_fail_context(struct nt_error *error, const char *format, ...) NT_PRINTF(2, 3);

#endif
