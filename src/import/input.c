/* Decompresses as it reads. Streams may be concatenated, as `cat a.gz b.gz` makes them. */
#include "import/input.h"

#include "base/alloc.h"
#include "base/fault.h"
#include "base/macros.h"

#include <errno.h>
#include <lzma.h>
#include <poll.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>
#include <zstd.h>

#define RAW_SIZE ((size_t)128 * 1024)
#define MAGIC_SIZE 6
#define GZIP_WINDOW_BITS (15 + 16)
#define XZ_MEMORY_LIMIT (UINT64_C(1) << 30)
#define ZSTD_WINDOW_BITS 30

enum packing {
    PLAIN,
    GZIP,
    ZSTD,
    XZ
};

struct nt_input {
    int fd;
    enum packing packing;
    bool ended;      /* the file has */
    bool in_stream;  /* a compressed stream has begun and not ended */
    bool has_output; /* the decoder may hold more without further input */
    uint64_t done;
    uint64_t total;
    z_stream gzip;
    ZSTD_DStream *zstd;
    lzma_stream xz;
    size_t raw_at;
    size_t raw_end;
    uint8_t raw[RAW_SIZE];
};

static bool read_some(struct nt_input *input, void *data, size_t size, size_t *got,
                      struct nt_error *error)
{
    if (nt_fault_strikes(NT_FAULT_READ))
        return nt_fail_errno(error, EIO, "cannot read");
    ssize_t count = 0;
    while (!input->ended && (count = read(input->fd, data, size)) < 0) {
        if (errno != EINTR)
            return nt_fail_errno(error, errno, "cannot read");
    }
    input->ended = count == 0;
    input->done += (size_t)count;
    *got = (size_t)count;
    return true;
}

static bool start_decoder(struct nt_input *input)
{
    if (input->raw_end < MAGIC_SIZE)
        return true;
    if (memcmp(input->raw, "\x1f\x8b", 2) == 0) {
        input->packing = GZIP;
        return inflateInit2(&input->gzip, GZIP_WINDOW_BITS) == Z_OK;
    }
    /* The second form is a skippable frame, with which pzstd starts. */
    if (memcmp(input->raw, "\x28\xb5\x2f\xfd", 4) == 0 ||
        memcmp(input->raw, "\x50\x2a\x4d\x18", 4) == 0) {
        input->packing = ZSTD;
        input->zstd = ZSTD_createDStream();
        return input->zstd && !ZSTD_isError(ZSTD_DCtx_setParameter(input->zstd, ZSTD_d_windowLogMax,
                                                                   ZSTD_WINDOW_BITS));
    }
    if (memcmp(input->raw, "\3757zXZ", MAGIC_SIZE) == 0) {
        input->packing = XZ;
        return lzma_stream_decoder(&input->xz, XZ_MEMORY_LIMIT, LZMA_CONCATENATED) == LZMA_OK;
    }
    return true;
}

struct nt_input *nt_input_new(int fd, struct nt_error *error)
{
    struct nt_input *input = nt_calloc(1, sizeof *input);
    if (!input) {
        close(fd);
        nt_fail_memory(error);
        return NULL;
    }
    input->fd = fd;
    struct stat status;
    if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode))
        input->total = (uint64_t)status.st_size;
    bool ok = true;
    while (ok && input->raw_end < MAGIC_SIZE && !input->ended) {
        size_t got = 0;
        ok = read_some(input, input->raw + input->raw_end, RAW_SIZE - input->raw_end, &got, error);
        input->raw_end += got;
    }
    if (ok && (start_decoder(input) || nt_fail_memory(error)))
        return input;
    nt_input_free(input);
    return NULL;
}

void nt_input_free(struct nt_input *input)
{
    if (!input)
        return;
    if (input->packing == GZIP)
        inflateEnd(&input->gzip);
    ZSTD_freeDStream(input->zstd);
    lzma_end(&input->xz);
    close(input->fd);
    free(input);
}

/* Each decoder returns NULL, or what is wrong with the data. */
static const char *decode_gzip(struct nt_input *input, void *data, size_t size, size_t *got)
{
    z_stream *stream = &input->gzip;
    stream->next_in = input->raw + input->raw_at;
    stream->avail_in = (uInt)(input->raw_end - input->raw_at);
    stream->next_out = data;
    stream->avail_out = (uInt)size;
    input->in_stream |= stream->avail_in > 0;
    int status = inflate(stream, Z_NO_FLUSH);
    input->raw_at = input->raw_end - stream->avail_in;
    *got = size - stream->avail_out;
    if (status == Z_STREAM_END) {
        input->in_stream = false;
        status = inflateReset(stream);
    }
    if (status == Z_OK || status == Z_BUF_ERROR)
        return NULL;
    return stream->msg ? stream->msg : zError(status);
}

static const char *decode_zstd(struct nt_input *input, void *data, size_t size, size_t *got)
{
    ZSTD_inBuffer in = {input->raw, input->raw_end, input->raw_at};
    ZSTD_outBuffer out = {data, size, 0};
    size_t status = ZSTD_decompressStream(input->zstd, &out, &in);
    if (ZSTD_isError(status))
        return ZSTD_getErrorName(status);
    if (in.pos > input->raw_at || out.pos > 0)
        input->in_stream = status != 0;
    input->raw_at = in.pos;
    *got = out.pos;
    return NULL;
}

static const char *decode_xz(struct nt_input *input, void *data, size_t size, size_t *got)
{
    lzma_stream *stream = &input->xz;
    stream->next_in = input->raw + input->raw_at;
    stream->avail_in = input->raw_end - input->raw_at;
    stream->next_out = data;
    stream->avail_out = size;
    lzma_ret status = lzma_code(stream, input->ended ? LZMA_FINISH : LZMA_RUN);
    input->raw_at = input->raw_end - stream->avail_in;
    *got = size - stream->avail_out;
    input->in_stream = status != LZMA_STREAM_END;
    if (status == LZMA_OK || status == LZMA_STREAM_END || status == LZMA_BUF_ERROR)
        return NULL;
    return status == LZMA_MEMLIMIT_ERROR ? "it asks for over 1 GiB of memory" : "invalid xz data";
}

bool nt_input_read(struct nt_input *input, void *data, size_t size, size_t *got,
                   struct nt_error *error)
{
    if (input->packing == PLAIN) {
        if (input->raw_at == input->raw_end)
            return read_some(input, data, size, got, error);
        *got = NT_MIN(size, input->raw_end - input->raw_at);
        memcpy(data, input->raw + input->raw_at, *got);
        input->raw_at += *got;
        return true;
    }
    do {
        if (input->raw_at == input->raw_end && !input->has_output) {
            input->raw_at = input->raw_end = 0;
            if (!read_some(input, input->raw, RAW_SIZE, &input->raw_end, error))
                return false;
        }
        const char *damage = input->packing == GZIP   ? decode_gzip(input, data, size, got)
                             : input->packing == ZSTD ? decode_zstd(input, data, size, got)
                                                      : decode_xz(input, data, size, got);
        if (damage)
            return nt_fail(error, NT_ERROR_CORRUPT, "cannot decompress: %s", damage);
        input->has_output = *got == size;
    } while (*got == 0 && !input->ended);
    return true;
}

bool nt_input_ready(struct nt_input *input, int timeout_ms)
{
    struct pollfd waiter = {.fd = input->fd, .events = POLLIN};
    return input->ended || input->raw_at < input->raw_end || input->has_output ||
           poll(&waiter, 1, timeout_ms) != 0;
}

bool nt_input_cut(const struct nt_input *input)
{
    return input->ended && input->in_stream;
}

bool nt_input_compressed(const struct nt_input *input)
{
    return input->packing != PLAIN;
}

void nt_input_progress(const struct nt_input *input, uint64_t *done, uint64_t *total)
{
    *done = input->done;
    *total = input->total;
}
