/* Events through the public API, and its limits. */
#include "format/block.h"
#include "support/test.h"
#include "support/traces.h"

#include <nanotrail/store.h>
#include <sys/resource.h>
#include <unistd.h>

#define MEMORY_CAP (UINT64_C(512) << 20)

static struct nt_error error;

static const struct nt_event events[] = {
    {.time_ns = 1000, .kind = NT_EVENT_SYSCALL_ENTER, .id = 7, .a = 3},
    {.time_ns = 1500, .kind = NT_EVENT_FAULT, .cpu = NT_MAX_CPUS - 1},
    {.time_ns = 2000, .kind = NT_EVENT_SYSCALL_EXIT, .id = 7, .a = UINT64_MAX},
};

static const char *write_trace(void)
{
    const char *path = test_path("api.ntr");
    struct nt_store *store = nt_store_create(path, NULL, &error);
    assert_ok(store && nt_store_set_info(store, "host", "here", &error) &&
              nt_store_set_name(store, NT_NAMES_SYSCALL, 7, "poll", 4, &error) &&
              nt_store_add_events(store, events, NT_COUNT(events), &error) &&
              nt_store_finish(store, &error));
    nt_store_free(store);
    return path;
}

/* Returns how many of the events came back. */
static size_t read_trace(struct nt_trace *trace)
{
    size_t found = 0;
    struct nt_trace_events *cursor = nt_trace_events_open(trace, 0, &error);
    assert_ok(cursor);
    for (size_t count = 1; count > 0;) {
        const struct nt_event *batch = NULL;
        assert_ok(nt_trace_events_next(cursor, &batch, &count, &error));
        for (size_t i = 0; i < count; i++)
            found += found < NT_COUNT(events) && test_same_event(&batch[i], &events[found]);
    }
    nt_trace_events_close(cursor);
    return found;
}

TEST(events_names_and_info_come_back)
{
    struct nt_trace *trace = nt_trace_open(write_trace(), NULL, &error);
    size_t size = 0;
    assert_ok(trace);
    assert_string_equal(nt_trace_info(trace, "host"), "here");
    assert_null(nt_trace_info(trace, "other"));
    assert_string_equal(nt_trace_name(trace, NT_NAMES_SYSCALL, 7, &size), "poll");
    assert_int_equal(size, 4);
    assert_null(nt_trace_name(trace, NT_NAMES_SYSCALL, 8, NULL));
    assert_int_equal(read_trace(trace), NT_COUNT(events));
    assert_false(nt_trace_problem(trace, 0, &error));
    nt_trace_close(trace);
}

TEST(past_a_limit_the_store_refuses_and_goes_on)
{
    static char name[NT_MAX_BLOB_SIZE + 1];
    struct nt_store *store = nt_store_create(test_path("limits.ntr"), NULL, &error);
    assert_ok(store && nt_store_set_name(store, NT_NAMES_STRING, 1, name, sizeof name - 1, &error));
    assert_false(nt_store_set_name(store, NT_NAMES_STRING, 2, name, sizeof name, &error));
    assert_int_equal(error.status, NT_ERROR_LIMIT);
    const struct nt_field field = {"field", NT_FIELD_BYTES, 0, 1};
    const struct nt_schema schemas[] = {
        {sizeof(struct nt_schema), "entry", .entry_size = NT_MAX_ENTRY_SIZE + 1},
        {sizeof(struct nt_schema), "segment", .segment_size = NT_MAX_SEGMENT_SIZE + 1},
        {sizeof(struct nt_schema), "fields", .fields = &field, .field_count = 1025},
    };
    for (size_t i = 0; i < NT_COUNT(schemas); i++) {
        assert_null(nt_store_add_stream(store, &schemas[i], &error));
        assert_int_equal(error.status, NT_ERROR_LIMIT);
    }
    assert_ok(nt_store_finish(store, &error));
    nt_store_free(store);
}

/* Gives the first segment's header a huge field, with a right checksum, and drops the directory. */
static const char *claim_huge(bool in_bytes)
{
    const char *path = write_trace();
    struct nt_buffer file = test_load_file(path);
    struct nt_block_header header = {0};
    size_t at = NT_FILE_HEADER_SIZE;
    for (;; at += nt_block_size(&header)) {
        assert_ok(nt_block_parse(file.data + at, file.size - at, &header, &error));
        if (header.type == NT_BLOCK_TYPE_EVENTS && header.stream == 0)
            break;
    }
    *(in_bytes ? &header.payload_size : &header.count) = UINT32_MAX;
    nt_block_rewrite(file.data + at, &header);
    test_save_file(path, file.data, file.size - NT_FILE_TRAILER_SIZE);
    nt_buffer_free(&file);
    return path;
}

TEST(a_segment_that_claims_a_huge_size_is_damage_within_a_memory_cap)
{
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
    assert_int_equal(setrlimit(RLIMIT_DATA, &(struct rlimit){MEMORY_CAP, MEMORY_CAP}), 0);
#endif
    for (int in_bytes = 0; in_bytes < 2; in_bytes++) {
        struct nt_trace *trace = nt_trace_open(claim_huge(in_bytes), NULL, &error);
        assert_ok(trace);
        assert_int_equal(read_trace(trace), 0);
        bool damaged = false;
        for (size_t i = 0; nt_trace_problem(trace, i, &error); i++)
            damaged |= error.status == NT_ERROR_CORRUPT;
        assert_true(damaged);
        nt_trace_close(trace);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(events_names_and_info_come_back),
        cmocka_unit_test(past_a_limit_the_store_refuses_and_goes_on),
        cmocka_unit_test(a_segment_that_claims_a_huge_size_is_damage_within_a_memory_cap),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
