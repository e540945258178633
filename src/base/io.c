/* Complete reads and writes. An offset of AT_CURSOR means the descriptor's own position. */
#include "base/io.h"

#include "base/buffer.h"
#include "base/fault.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define AT_CURSOR UINT64_MAX

static bool write_at(int fd, const char *data, size_t size, uint64_t offset, struct nt_error *error)
{
    bool injected = nt_fault_strikes(NT_FAULT_WRITE);
    if (injected)
        size /= 2;
    for (size_t done = 0; done < size;) {
        ssize_t count = offset == AT_CURSOR
                            ? write(fd, data + done, size - done)
                            : pwrite(fd, data + done, size - done, (off_t)(offset + done));
        if (count < 0 && errno == EINTR)
            continue;
        if (count <= 0)
            return nt_fail_errno(error, count < 0 ? errno : ENOSPC, "cannot write");
        done += (size_t)count;
    }
    return !injected || nt_fail_errno(error, ENOSPC, "cannot write");
}

static bool read_at(int fd, char *data, size_t size, uint64_t offset, size_t *got,
                    struct nt_error *error)
{
    *got = 0;
    if (nt_fault_strikes(NT_FAULT_READ))
        return nt_fail_errno(error, EIO, "cannot read");
    while (*got < size) {
        ssize_t count = offset == AT_CURSOR
                            ? read(fd, data + *got, size - *got)
                            : pread(fd, data + *got, size - *got, (off_t)(offset + *got));
        if (count < 0 && errno == EINTR)
            continue;
        if (count < 0)
            return nt_fail_errno(error, errno, "cannot read");
        if (count == 0)
            break;
        *got += (size_t)count;
    }
    return true;
}

static bool read_exactly(int fd, void *data, size_t size, uint64_t offset, struct nt_error *error)
{
    size_t got = 0;
    if (!read_at(fd, data, size, offset, &got, error))
        return false;
    return got == size ||
           nt_fail(error, NT_ERROR_TRUNCATED, "the data ends %zu bytes early", size - got);
}

bool nt_write_all(int fd, const void *data, size_t size, struct nt_error *error)
{
    return write_at(fd, data, size, AT_CURSOR, error);
}

bool nt_pwrite_all(int fd, const void *data, size_t size, uint64_t offset, struct nt_error *error)
{
    if (offset > INT64_MAX)
        return nt_fail_errno(error, EFBIG, "cannot write");
    return write_at(fd, data, size, offset, error);
}

bool nt_read_full(int fd, void *data, size_t size, size_t *got, struct nt_error *error)
{
    return read_at(fd, data, size, AT_CURSOR, got, error);
}

bool nt_read_all(int fd, void *data, size_t size, struct nt_error *error)
{
    return read_exactly(fd, data, size, AT_CURSOR, error);
}

bool nt_pread_all(int fd, void *data, size_t size, uint64_t offset, struct nt_error *error)
{
    if (size > INT64_MAX || offset > INT64_MAX - size)
        return nt_fail(error, NT_ERROR_TRUNCATED, "an offset lies past the end of the file");
    return read_exactly(fd, data, size, offset, error);
}

static bool read_rest(int fd, size_t limit, struct nt_buffer *buffer, struct nt_error *error)
{
    enum {
        STEP = 16384
    };
    size_t start = buffer->size;
    for (size_t got = STEP; got == STEP;) {
        if (!nt_buffer_reserve(buffer, STEP + 1))
            return nt_fail_memory(error);
        if (!nt_read_full(fd, buffer->data + buffer->size, STEP, &got, error))
            return false;
        buffer->size += got;
        if (buffer->size - start > limit)
            return nt_fail(error, NT_ERROR_LIMIT, "larger than %zu bytes", limit);
    }
    buffer->data[buffer->size] = '\0';
    return true;
}

bool nt_read_file(const char *path, size_t limit, struct nt_buffer *buffer, struct nt_error *error)
{
    int fd = nt_input_open(path, error);
    if (fd < 0)
        return false;
    bool ok = read_rest(fd, limit, buffer, error);
    close(fd);
    return ok || nt_fail_context(error, "%s", path);
}

int nt_input_open(const char *path, struct nt_error *error)
{
    int fd = strcmp(path, "-") == 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3)
                                    : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0 && S_ISDIR(status.st_mode)) {
        close(fd);
        fd = -1;
        errno = EISDIR;
    }
    if (fd < 0)
        nt_fail_errno(error, errno, "cannot open %s", path);
    return fd;
}

int nt_temporary_file(struct nt_error *error)
{
    /* /tmp is often memory, which is what a spill file is meant to spare. */
    const char *directory = secure_getenv("TMPDIR");
    if (!directory || !*directory)
        directory = access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/nanotrail-XXXXXX", directory);
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0) {
        nt_fail_errno(error, errno, "cannot create a temporary file in %s (set TMPDIR to move it)",
                      directory);
        return -1;
    }
    unlink(path);
    return fd;
}
