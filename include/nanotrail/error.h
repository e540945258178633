/*
 * How nanotrail's functions fail. One that can fail takes a struct nt_error as its last argument
 * and returns false or NULL after filling it in. On success the error is left untouched.
 */
#ifndef NANOTRAIL_ERROR_H
#define NANOTRAIL_ERROR_H

enum nt_status {
    NT_OK = 0,
    NT_ERROR_INVALID = 1,       /* a wrong argument: the caller's mistake */
    NT_ERROR_NOT_FOUND = 2,     /* no such file, stream, thread or request */
    NT_ERROR_NOT_PERMITTED = 3, /* more privilege would help */
    NT_ERROR_NO_MEMORY = 4,
    NT_ERROR_NO_SPACE = 5,
    NT_ERROR_IO = 6,
    NT_ERROR_FOREIGN = 7, /* not the expected format at all */
    NT_ERROR_CORRUPT = 8,
    NT_ERROR_TRUNCATED = 9,
    NT_ERROR_TOO_NEW = 10,     /* needs a later nanotrail */
    NT_ERROR_UNSUPPORTED = 11, /* this kernel, build or trace lacks something */
    NT_ERROR_LIMIT = 12,       /* past a documented limit */
    NT_ERROR_INTERRUPTED = 13,
};

#define NT_ERROR_MESSAGE_SIZE 508

struct nt_error {
    enum nt_status status;
    char message[NT_ERROR_MESSAGE_SIZE]; /* what failed, why, and what to do */
};

#endif
