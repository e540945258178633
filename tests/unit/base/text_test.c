/* Units, escaping, JSON and error messages. */
#include "support/test.h"

#include "base/escape.h"
#include "base/json.h"
#include "base/units.h"

#include <errno.h>
#include <jansson.h>
#include <math.h>
#include <stdlib.h>

TEST(quantities_parse_exactly)
{
    static const struct {
        bool (*parse)(const char *, uint64_t *, struct nt_error *);
        const char *text;
        uint64_t value; /* 0: rejected */
    } cases[] = {
        {nt_parse_duration, "1.5ms", 1500000},
        {nt_parse_duration, "0.000000001s", 1},
        {nt_parse_duration, "2", 2000000000},
        {nt_parse_duration, "18446744073709551615ns", UINT64_MAX},
        {nt_parse_duration, "18446744073709551616ns", 0},
        {nt_parse_duration, "999999999999999999999999999d", 0},
        {nt_parse_duration, "-1s", 0},
        {nt_parse_duration, "ms", 0},
        {nt_parse_duration, "5 parsecs", 0},
        {nt_parse_size, "8M", 8 << 20},
        {nt_parse_size, "1.5KiB", 1536},
        {nt_parse_size, "", 0},
        {nt_parse_count, "10k", 10000},
        {nt_parse_count, "1.5", 0},
        {nt_parse_u64, "0x10", 16},
        {nt_parse_u64, "010", 10},
        {nt_parse_u64, "-1", 0},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        uint64_t value = 0;
        assert_int_equal(cases[i].parse(cases[i].text, &value, NULL), cases[i].value != 0);
        assert_int_equal(value, cases[i].value);
    }
    double share = 0;
    assert_true(nt_parse_percent("0.5%", &share, NULL) && share == 0.005);
    assert_false(nt_parse_percent("101%", &share, NULL));
    uint64_t start = 1;
    uint64_t end = 0;
    assert_true(nt_parse_time_range(",1us", &start, &end, NULL) && start == 0 && end == 1000);
    assert_false(nt_parse_time_range("1s,1s", &start, &end, NULL));
}

TEST(quantities_print_with_three_digits)
{
    assert_string_equal(nt_format_duration(999).text, "999 ns");
    assert_string_equal(nt_format_duration(999600).text, "1.00 ms");
    assert_string_equal(nt_format_duration(12340000).text, "12.3 ms");
    assert_string_equal(nt_format_duration_change(-1500).text, "-1.50 us");
    assert_string_equal(nt_format_time(10000000000).text, "10s");
    assert_string_equal(nt_format_time(1000230).text, "0.00100023s");
    assert_string_equal(nt_format_size(3 << 19).text, "1.50 MiB");
    assert_string_equal(nt_format_count(UINT64_MAX).text, "18,446,744,073,709,551,615");
}

TEST(names_cannot_drive_a_terminal)
{
    assert_string_equal(nt_printable("a\033[2J\xff\xc3\xa9").text, "a\\x1b[2J\\xff\xc3\xa9");
    assert_string_equal(nt_printable("\xc2\x9b").text, "\\xc2\\x9b");
    assert_int_equal(nt_write_terminal(NULL, "a\n"), 5);
}

TEST(json_of_any_bytes_parses)
{
    char *text = NULL;
    size_t size = 0;
    struct nt_json json = {.out = open_memstream(&text, &size)};
    nt_json_begin_array(&json, NULL);
    nt_json_double(&json, NULL, 0.1 + 0.2);
    nt_json_double(&json, NULL, NAN);
    nt_json_i64(&json, NULL, INT64_MIN);
    uint64_t seed = 2;
    for (int i = 0; i < 5000; i++) {
        uint64_t bytes = test_random(&seed);
        nt_json_bytes(&json, NULL, (const char *)&bytes, sizeof bytes);
    }
    nt_json_end_array(&json);
    fclose(json.out);
    json_t *parsed = json_loads(text, JSON_ALLOW_NUL, NULL);
    assert_int_equal(json_array_size(parsed), 5003);
    assert_true(json_real_value(json_array_get(parsed, 0)) == 0.1 + 0.2);
    assert_true(json_is_null(json_array_get(parsed, 1)));
    assert_true(json_integer_value(json_array_get(parsed, 2)) == INT64_MIN);
    json_decref(parsed);
    free(text);
}

TEST(errors_gather_context)
{
    struct nt_error error;
    nt_fail_errno(&error, ENOSPC, "cannot write");
    nt_fail_context(&error, "%s", "a.ntr");
    assert_int_equal(error.status, NT_ERROR_NO_SPACE);
    assert_string_equal(error.message, "a.ntr: cannot write: No space left on device");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(quantities_parse_exactly),
        cmocka_unit_test(quantities_print_with_three_digits),
        cmocka_unit_test(names_cannot_drive_a_terminal),
        cmocka_unit_test(json_of_any_bytes_parses),
        cmocka_unit_test(errors_gather_context),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
