/* A stdio stream that compresses into another. Write errors are left in that other. */
#include "base/alloc.h"
#include "export/format.h"

#include <zlib.h>

#define WINDOW_BITS (15 + 16) /* with gzip's header */
#define MEMORY_LEVEL 8
#define LEVEL 4

struct gzip {
    FILE *out;
    z_stream stream;
    unsigned char output[64 * 1024];
};

static void compress_into(struct gzip *gzip, const char *data, size_t size, int flush)
{
    gzip->stream.next_in = (Bytef *)data;
    gzip->stream.avail_in = (uInt)size;
    do {
        gzip->stream.next_out = gzip->output;
        gzip->stream.avail_out = sizeof gzip->output;
        deflate(&gzip->stream, flush);
        fwrite(gzip->output, 1, sizeof gzip->output - gzip->stream.avail_out, gzip->out);
    } while (gzip->stream.avail_out == 0);
}

static ssize_t write_gzip(void *cookie, const char *data, size_t size)
{
    compress_into(cookie, data, size, Z_NO_FLUSH);
    return (ssize_t)size;
}

static int close_gzip(void *cookie)
{
    struct gzip *gzip = cookie;
    compress_into(gzip, "", 0, Z_FINISH);
    deflateEnd(&gzip->stream);
    free(gzip);
    return 0;
}

FILE *nt_export_gzip(struct nt_export *export, FILE *out)
{
    struct gzip *gzip = nt_calloc(1, sizeof *gzip);
    if (gzip && deflateInit2(&gzip->stream, LEVEL, Z_DEFLATED, WINDOW_BITS, MEMORY_LEVEL,
                             Z_DEFAULT_STRATEGY) == Z_OK) {
        gzip->out = out;
        FILE *file = fopencookie(gzip, "w",
                                 (cookie_io_functions_t){.write = write_gzip, .close = close_gzip});
        if (file)
            return file;
        deflateEnd(&gzip->stream);
    }
    free(gzip);
    nt_fail_memory(export->error);
    return NULL;
}
