#include "support/traces.h"

#include "base/io.h"
#include "format/kinds.h"
#include "support/test.h"

#include <fcntl.h>
#include <unistd.h>

#define MAX_TEST_CPUS 512U

static const struct nt_blob blobs[] = {{"", 0}, {"worker", 6}, {"a\0b\xff", 4}};

static struct nt_event odd_event(uint16_t cpu, uint64_t *seed)
{
    struct nt_event event = {.kind = 1 + test_random(seed) % (NT_EVENT_KIND_COUNT - 1),
                             .cpu = cpu,
                             .id = (uint32_t)(test_random(seed) >> test_random(seed) % 64),
                             .a = test_random(seed) >> test_random(seed) % 64,
                             .b = test_random(seed) >> test_random(seed) % 64};
    if (event.kind == NT_EVENT_GAP)
        event.kind = NT_EVENT_FAULT;
    if (nt_kinds[event.kind].has_blob)
        event.blob = &blobs[test_random(seed) % NT_COUNT(blobs)];
    if (nt_kinds[event.kind].marker || (event.kind == NT_EVENT_THREAD && event.id % 2))
        event.cpu = NT_NO_CPU;
    return event;
}

struct test_events test_make_events(size_t count, unsigned cpus, uint64_t seed)
{
    struct test_events events = {0};
    uint32_t steps[MAX_TEST_CPUS] = {0};
    uint64_t time_ns = 1000;
    assert_true(nt_array_reserve(&events.list, count + 1));
    for (size_t i = 0; i < count; i++) {
        uint16_t cpu = (uint16_t)(test_random(&seed) % cpus);
        uint32_t step = steps[cpu]++;
        struct nt_event event = {.kind = NT_EVENT_SYSCALL_ENTER + step % 2,
                                 .cpu = cpu,
                                 .id = step / 2 % 3,
                                 .a = step % 7 ? step / 6 % 5 : test_random(&seed) % 40};
        if (test_random(&seed) % 16 == 0)
            event = odd_event(cpu, &seed);
        unsigned spread = test_random(&seed) % 64 ? 10 : test_random(&seed) % 36;
        event.time_ns = time_ns += 1 + test_random(&seed) % (UINT64_C(1) << spread);
        events.list.items[events.list.count++] = event;
    }
    return events;
}

bool test_write_events(struct nt_writer *writer, const struct test_events *events,
                       size_t flush_every, struct nt_error *error)
{
    bool ok = writer && nt_writer_set_info(writer, "source", "test", error) &&
              nt_names_set(nt_writer_names(writer), NT_NAMES_SYSCALL, 1, "write", 5, error);
    for (size_t done = 0; ok && done < events->list.count; done += flush_every)
        ok = nt_writer_add(writer, events->list.items + done,
                           NT_MIN(flush_every, events->list.count - done), error) &&
             nt_writer_flush(writer, error);
    ok = ok && nt_writer_finish(writer, error);
    nt_writer_free(writer);
    return ok;
}

bool test_same_event(const struct nt_event *one, const struct nt_event *other)
{
    if (memcmp(one, other, offsetof(struct nt_event, b)) != 0)
        return false;
    if (!nt_kinds[one->kind].has_blob)
        return one->b == other->b;
    return one->blob->size == other->blob->size &&
           memcmp(one->blob->data, other->blob->data, one->blob->size) == 0;
}

struct comparison {
    const struct nt_event *next;
    const struct nt_event *end;
    uint64_t start_ns;
    uint64_t gap_end_ns[MAX_TEST_CPUS];
    struct test_reading *reading;
};

static void pass_missing(struct comparison *comparison, uint64_t before_ns)
{
    for (; comparison->next < comparison->end && comparison->next->time_ns < before_ns;
         comparison->next++) {
        const struct nt_event *event = comparison->next;
        comparison->reading->uncovered += event->cpu != NT_NO_CPU &&
                                          event->time_ns >= comparison->start_ns &&
                                          event->time_ns > comparison->gap_end_ns[event->cpu];
    }
}

static void compare_event(struct comparison *comparison, const struct nt_event *event)
{
    pass_missing(comparison, event->time_ns);
    if (event->kind == NT_EVENT_GAP) {
        comparison->reading->gaps++;
        comparison->reading->lost_events += event->a;
        if (event->cpu < MAX_TEST_CPUS)
            comparison->gap_end_ns[event->cpu] = event->time_ns + event->b;
        return;
    }
    assert_true(comparison->next < comparison->end && test_same_event(event, comparison->next));
    comparison->next++;
    comparison->reading->matched++;
}

bool test_read_events(struct nt_reader *reader, const struct test_events *expected,
                      struct test_reading *reading, struct nt_error *error)
{
    struct comparison comparison = {.next = expected->list.items,
                                    .end = expected->list.items + expected->list.count,
                                    .start_ns = reader ? nt_reader_facts(reader)->start_ns : 0,
                                    .reading = reading};
    struct nt_cursor *cursor = reader ? nt_cursor_open(reader, 0, error) : NULL;
    struct nt_batch batch;
    bool ok = cursor != NULL;
    *reading = (struct test_reading){0};
    while (ok && (ok = nt_cursor_next(cursor, &batch, error)) && batch.count) {
        for (size_t i = 0; !batch.checkpoint && i < batch.count; i++)
            compare_event(&comparison, &batch.events[i]);
    }
    nt_cursor_close(cursor);
    return ok;
}

struct nt_buffer test_load_file(const char *path)
{
    struct nt_buffer bytes = {0};
    struct nt_error error;
    assert_ok(nt_read_file(path, SIZE_MAX, &bytes, &error));
    return bytes;
}

void test_save_file(const char *path, const void *bytes, size_t size)
{
    struct nt_error error;
    /* Truncating to nothing makes some file systems flush, which is slow. */
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    assert_true(fd >= 0);
    assert_ok(nt_write_all(fd, bytes, size, &error));
    assert_int_equal(ftruncate(fd, (off_t)size), 0);
    close(fd);
}
