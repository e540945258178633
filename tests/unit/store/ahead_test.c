/* Decoding ahead gives what a plain cursor gives, and stops where it is told to. */
#include "base/fault.h"
#include "store/ahead.h"
#include "support/test.h"
#include "support/traces.h"

#include <string.h>

#define EVENTS 300000

static struct nt_error error;
static struct test_events events;
static struct nt_reader *reader;

static int write_trace(void **state)
{
    (void)state;
    const char *path = test_path("trace.ntr");
    events = test_make_events(EVENTS, 3, 1);
    assert_ok(test_write_events(nt_writer_create(path, NULL, &error), &events, 7000, &error));
    assert_ok(reader = nt_reader_open(&path, 1, &error));
    return 0;
}

static int close_trace(void **state)
{
    (void)state;
    nt_reader_close(reader);
    nt_array_free(&events.list);
    return 0;
}

/* Returns how many events came before the end, a failure, or `most`. */
static size_t read_events(struct nt_ahead *ahead, size_t most, bool *ok)
{
    size_t count = 0;
    struct nt_batch batch;
    while (count < most && (*ok = nt_ahead_next(ahead, &batch, &error)) && batch.count) {
        for (size_t i = 0; i < batch.count; i++)
            assert_true(test_same_event(&batch.events[i], &events.list.items[count++]));
    }
    return count;
}

TEST(every_event_and_blob_arrives)
{
    for (int threaded = 0; threaded < 2; threaded++) {
        bool ok = false;
        struct nt_ahead *ahead = nt_ahead_open(reader, 0, UINT64_MAX, threaded, &error);
        assert_int_equal(read_events(ahead, SIZE_MAX, &ok), EVENTS);
        assert_true(ok);
        nt_ahead_close(ahead);
    }
}

TEST(it_stops_just_past_its_end)
{
    bool ok = false;
    uint64_t until_ns = events.list.items[EVENTS / 2].time_ns;
    struct nt_ahead *ahead = nt_ahead_open(reader, 0, until_ns, true, &error);
    assert_in_range(read_events(ahead, SIZE_MAX, &ok), EVENTS / 2 + 1, EVENTS / 2 + 5000);
    assert_true(ok);
    nt_ahead_close(ahead);
}

TEST(it_reads_on_past_its_end_when_asked)
{
    for (int threaded = 0; threaded < 2; threaded++) {
        bool ok = false;
        uint64_t until_ns = events.list.items[EVENTS / 2].time_ns;
        struct nt_ahead *ahead = nt_ahead_open(reader, 0, until_ns, threaded, &error);
        nt_ahead_read_on(ahead);
        assert_int_equal(read_events(ahead, SIZE_MAX, &ok), EVENTS);
        assert_true(ok);
        nt_ahead_close(ahead);
    }
}

TEST(it_can_be_closed_at_any_point)
{
    for (size_t most = 1; most < EVENTS; most *= 6) {
        bool ok = false;
        struct nt_ahead *ahead = nt_ahead_open(reader, 0, UINT64_MAX, true, &error);
        assert_true(read_events(ahead, most, &ok) >= most);
        nt_ahead_close(ahead);
    }
}

TEST(a_failure_comes_after_the_events_before_it)
{
    bool ok = true;
    nt_fault_arm(NT_FAULT_READ, 100, false);
    struct nt_ahead *ahead = nt_ahead_open(reader, 0, UINT64_MAX, true, &error);
    assert_in_range(read_events(ahead, SIZE_MAX, &ok), EVENTS / 4, EVENTS - 1);
    assert_false(ok);
    assert_non_null(strstr(error.message, "Input/output error"));
    nt_ahead_close(ahead);
    assert_true(nt_fault_disarm(NT_FAULT_READ));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_event_and_blob_arrives),
        cmocka_unit_test(it_stops_just_past_its_end),
        cmocka_unit_test(it_reads_on_past_its_end_when_asked),
        cmocka_unit_test(it_can_be_closed_at_any_point),
        cmocka_unit_test(a_failure_comes_after_the_events_before_it),
    };
    return cmocka_run_group_tests(tests, write_trace, close_trace);
}
