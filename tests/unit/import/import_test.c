/* Importers under failed allocations and reads, on every prefix of their input, and past a window.
 */
#include "base/buffer.h"
#include "base/io.h"
#include "import/window.h"
#include "support/faults.h"
#include "support/imports.h"
#include "support/test.h"

#include <stdio.h>

static const char *const samples[] = {"ftrace.txt", "trace-cmd.txt", "systrace.html",
                                      "perf.txt",   "kutrace.json",  "barrelfish.log"};

static void read_sample(const char *name, struct nt_buffer *text)
{
    char path[512];
    struct nt_error error;
    snprintf(path, sizeof path, "%s/tests/samples/%s", getenv("NT_SOURCE"), name);
    nt_buffer_clear(text);
    assert_ok(nt_read_file(path, SIZE_MAX / 2, text, &error));
}

static bool import_once(void *context, struct nt_error *error)
{
    const struct nt_buffer *text = context;
    struct nt_import_result result;
    return test_import_bytes(text->data, text->size, NULL, &result, error);
}

TEST(survives_failures)
{
    struct nt_buffer text = {0};
    for (size_t i = 0; i < NT_COUNT(samples); i++) {
        read_sample(samples[i], &text);
        assert_true(test_each_fault(NT_FAULT_ALLOCATION, import_once, &text) > 10);
        assert_true(test_each_fault(NT_FAULT_READ, import_once, &text) > 0);
    }
    nt_buffer_free(&text);
}

TEST(a_file_cut_anywhere_has_no_bad_line)
{
    struct nt_buffer text = {0};
    for (size_t i = 0; i < NT_COUNT(samples); i++) {
        read_sample(samples[i], &text);
        uint64_t events = 0;
        for (size_t size = 0; size <= text.size; size += 3) {
            struct nt_import_result result;
            struct nt_error error;
            if (!test_import_bytes(text.data, size, NULL, &result, &error)) {
                assert_int_equal(error.status, NT_ERROR_FOREIGN);
                assert_int_equal(events, 0);
                continue;
            }
            assert_int_equal(result.bad_lines, 0);
            events = result.events;
        }
        assert_true(events > 5);
    }
    nt_buffer_free(&text);
}

TEST(sorts_within_the_window_and_counts_what_is_later)
{
    struct nt_buffer text = {0};
    size_t count = 3 * NT_WINDOW_EVENTS;
    for (size_t i = 0; i < count; i++)
        nt_buffer_printf(&text, "a-1 [00%zu] 1.%09zu: tick: \n", i % 2, 1000 + (i ^ 1) * 10);
    nt_buffer_printf(&text, "a-1 [001] 1.000000001: tick: \n");
    struct nt_import_result result;
    struct nt_error error;
    assert_ok(test_import_bytes(text.data, text.size, NULL, &result, &error));
    assert_int_equal(result.events, count + 1);
    assert_int_equal(result.late_events, 1);
    nt_buffer_free(&text);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(survives_failures),
        cmocka_unit_test(a_file_cut_anywhere_has_no_bad_line),
        cmocka_unit_test(sorts_within_the_window_and_counts_what_is_later),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
