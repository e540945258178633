/* Opening files that other users chose, as root. */
#ifndef NT_SYMBOLS_OPEN_H
#define NT_SYMBOLS_OPEN_H

#include "base/error.h"

#include <sys/stat.h>

/*
 * Opens a regular file for reading, or returns -1. Anything else is never opened, since that can
 * block or have effects. `flags` is 0 or O_NOFOLLOW.
 */
int nt_open_regular(struct stat *status, int flags, const char *format, ...) NT_PRINTF(3, 4);

#endif
