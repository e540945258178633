/* Made-up events for the store's tests, and ways to write and read them. */
#ifndef NT_TESTS_SUPPORT_TRACES_H
#define NT_TESTS_SUPPORT_TRACES_H

#include "base/array.h"
#include "store/reader.h"
#include "store/writer.h"

struct test_events {
    NT_ARRAY(struct nt_event) list;
};

/* Valid events at rising times: mostly a repeating pattern, with some of every kind and size. */
struct test_events test_make_events(size_t count, unsigned cpus, uint64_t seed);

/* Writes and finishes, flushing after every `flush_every` events, with names and info. */
bool test_write_events(struct nt_writer *writer, const struct test_events *events,
                       size_t flush_every, struct nt_error *error);

bool test_same_event(const struct nt_event *one, const struct nt_event *other);

struct test_reading {
    size_t matched;   /* of the expected events */
    size_t uncovered; /* missing from within the trace, and not in a gap of their CPU */
    size_t gaps;
    uint64_t lost_events;
};

/* Reads from the start. Asserts that all but gaps are expected events, in the expected order. */
bool test_read_events(struct nt_reader *reader, const struct test_events *expected,
                      struct test_reading *reading, struct nt_error *error);

struct nt_buffer test_load_file(const char *path);
void test_save_file(const char *path, const void *bytes, size_t size);

#endif
