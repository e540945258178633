#include "symbols/open.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <unistd.h>

int nt_open_regular(struct stat *status, int flags, const char *format, ...)
{
    char path[PATH_MAX + 64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    int handle = open(path, O_PATH | O_CLOEXEC | flags);
    if (handle < 0)
        return -1;
    int fd = -1;
    errno = ENOEXEC;
    if (fstat(handle, status) == 0 && S_ISREG(status->st_mode)) {
        snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
        fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    }
    close(handle);
    return fd;
}
