/* Builds error messages. A NULL error is accepted and ignored. */
#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append(struct nt_error *error, const char *text)
{
    size_t used = strlen(error->message);
    size_t length = strnlen(text, sizeof error->message - 1 - used);
    memcpy(error->message + used, text, length);
    error->message[used + length] = '\0';
}

static enum nt_status status_of(int number)
{
    switch (number) {
    case ENOENT:
    case ESRCH:
    case ENOTDIR:
        return NT_ERROR_NOT_FOUND;
    case EPERM:
    case EACCES:
    case EROFS:
        return NT_ERROR_NOT_PERMITTED;
    case ENOMEM:
        return NT_ERROR_NO_MEMORY;
    case ENOSPC:
    case EDQUOT:
    case EFBIG:
        return NT_ERROR_NO_SPACE;
    case ENOSYS:
    case EOPNOTSUPP:
        return NT_ERROR_UNSUPPORTED;
    case EMFILE:
    case ENFILE:
        return NT_ERROR_LIMIT;
    case EINTR:
        return NT_ERROR_INTERRUPTED;
    default:
        return NT_ERROR_IO;
    }
}

bool nt_fail(struct nt_error *error, enum nt_status status, const char *format, ...)
{
    if (!error)
        return false;
    /* An argument may be the error's own message. */
    struct nt_error fresh = {.status = status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    *error = fresh;
    return false;
}

bool nt_fail_errno(struct nt_error *error, int number, const char *format, ...)
{
    if (!error)
        return false;
    struct nt_error fresh = {.status = status_of(number)};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    char text[128];
    append(&fresh, ": ");
    append(&fresh, strerror_r(number, text, sizeof text));
    *error = fresh;
    errno = number;
    return false;
}

bool nt_fail_memory(struct nt_error *error)
{
    return nt_fail(error, NT_ERROR_NO_MEMORY, "out of memory");
}

bool nt_fail_context(struct nt_error *error, const char *format, ...)
{
    if (!error)
        return false;
    struct nt_error fresh = {.status = error->status};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(fresh.message, sizeof fresh.message, format, arguments);
    va_end(arguments);
    append(&fresh, ": ");
    append(&fresh, error->message);
    *error = fresh;
    return false;
}
