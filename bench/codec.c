/*
 * codec TRACE encode|decode|zstd|unzstd: prints the CPU time of all threads, in ns an event.
 * codec TRACE size|zstd-size: prints bytes an event. The peer is zstd -3 on the 32-byte events.
 */
#include "base/array.h"
#include "base/clock.h"
#include "format/compress.h"
#include "format/kinds.h"
#include "store/reader.h"
#include "store/writer.h"

#include <stdio.h>

#define MOST_EVENTS (4U << 20)
#define CHUNK 1024U
#define ZSTD_CHUNK 65536U

static struct nt_error error;
static NT_ARRAY(struct nt_event) events;

static void must(bool ok)
{
    if (!ok) {
        fprintf(stderr, "codec: %s\n", error.message);
        exit(1);
    }
}

static uint64_t cpu_ns(void)
{
    return nt_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
}

/* Returns the number of events. With `keep`, holds on to the first ones that have no blob. */
static size_t read_all(struct nt_reader *reader, bool keep)
{
    struct nt_cursor *cursor = nt_cursor_open(reader, 0, &error);
    struct nt_batch batch;
    size_t count = 0;
    must(cursor);
    do {
        must(nt_cursor_next(cursor, &batch, &error));
        count += batch.count;
        for (size_t i = 0; keep && i < batch.count; i++) {
            if (!nt_kinds[batch.events[i].kind].has_blob)
                must(nt_array_push(&events, batch.events[i]) || nt_fail_memory(&error));
        }
    } while (batch.count && events.count < MOST_EVENTS);
    nt_cursor_close(cursor);
    return count;
}

/* A recorder's events are in the cache, so each chunk is fetched first, and that is not counted. */
static double encode(bool size)
{
    struct nt_event chunk[CHUNK];
    struct nt_writer *writer = nt_writer_create("/dev/null", NULL, &error);
    uint64_t fetch_ns = 0;
    uint64_t start_ns = cpu_ns();
    must(writer);
    for (size_t done = 0; done < events.count; done += CHUNK) {
        memcpy(chunk, events.items + done, NT_MIN(CHUNK, events.count - done) * sizeof *chunk);
        __asm__ volatile("" : : "r"(chunk) : "memory");
    }
    fetch_ns = cpu_ns() - start_ns;
    start_ns = cpu_ns();
    for (size_t done = 0; done < events.count; done += CHUNK) {
        size_t count = NT_MIN(CHUNK, events.count - done);
        memcpy(chunk, events.items + done, count * sizeof *chunk);
        must(nt_writer_add(writer, chunk, count, &error));
    }
    must(nt_writer_finish(writer, &error));
    uint64_t result = size ? nt_writer_size(writer) : cpu_ns() - start_ns - fetch_ns;
    nt_writer_free(writer);
    return (double)result / (double)events.count;
}

static double peer(const char *what)
{
    struct nt_buffer frame = {0};
    struct nt_buffer plain = {0};
    uint64_t total = 0;
    for (size_t done = 0; done < events.count; done += ZSTD_CHUNK) {
        size_t size = NT_MIN(ZSTD_CHUNK, events.count - done) * sizeof *events.items;
        uint64_t start_ns = cpu_ns();
        nt_buffer_clear(&frame);
        nt_zstd_compress(&frame, events.items + done, size, NT_ZSTD_DEFAULT_LEVEL);
        uint64_t middle_ns = cpu_ns();
        must(nt_zstd_expand(&plain, frame.data, frame.size, size, &error));
        if (strcmp(what, "zstd-size") == 0)
            total += frame.size;
        else
            total += strcmp(what, "zstd") == 0 ? middle_ns - start_ns : cpu_ns() - middle_ns;
    }
    nt_buffer_free(&frame);
    nt_buffer_free(&plain);
    return (double)total / (double)events.count;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fputs("usage: codec TRACE encode|decode|size|zstd|unzstd|zstd-size\n", stderr);
        return 2;
    }
    struct nt_reader *reader = nt_reader_open((const char *const *)argv + 1, 1, &error);
    bool decode = strcmp(argv[2], "decode") == 0;
    must(reader);
    uint64_t start_ns = cpu_ns();
    size_t count = read_all(reader, !decode);
    must(count > 0 || nt_fail(&error, NT_ERROR_INVALID, "the trace has no events"));
    if (decode)
        printf("%.3f\n", (double)(cpu_ns() - start_ns) / (double)count);
    else if (strstr(argv[2], "zstd"))
        printf("%.3f\n", peer(argv[2]));
    else
        printf("%.3f\n", encode(strcmp(argv[2], "size") == 0));
    nt_reader_close(reader);
    nt_array_free(&events);
    return 0;
}
