/* The array, map, interner and byte buffer, against plain references and failing allocations. */
#include "support/faults.h"
#include "support/test.h"

#include "base/buffer.h"
#include "base/intern.h"

#include <stdio.h>

TEST(map_agrees_with_a_plain_table)
{
    enum {
        KEYS = 300
    };
    uint64_t expected[KEYS] = {0};
    struct nt_map map = {0};
    uint64_t seed = 1;
    for (uint64_t step = 1; step < 100000; step++) {
        uint64_t index = test_random(&seed) % KEYS;
        uint64_t key = index << 32;
        assert_int_equal(nt_map_get(&map, key, 0), expected[index]);
        if (test_random(&seed) % 2) {
            assert_true(nt_map_put(&map, key, step));
            expected[index] = step;
        } else {
            assert_int_equal(nt_map_remove(&map, key), expected[index] != 0);
            expected[index] = 0;
        }
    }
    size_t visited = 0;
    uint64_t key = 0;
    uint64_t value = 0;
    for (size_t cursor = 0; nt_map_next(&map, &cursor, &key, &value); visited++) {
        assert_int_equal(value, expected[key >> 32]);
        expected[key >> 32] = 0;
    }
    assert_int_equal(visited, map.count);
    assert_memory_equal(expected, (uint64_t[KEYS]){0}, sizeof expected);
    nt_map_clear(&map);
    assert_null(nt_map_find(&map, key));
    nt_map_free(&map);
}

TEST(array_zeroes_what_it_adds)
{
    NT_ARRAY(int) numbers = {0};
    assert_true(nt_array_push(&numbers, 7));
    numbers.count = 0;
    assert_true(nt_array_resize(&numbers, 100));
    assert_int_equal(numbers.items[0], 0);
    int *added = nt_array_add(&numbers);
    assert_ptr_equal(added, numbers.items + 100);
    assert_false(nt_array_reserve(&numbers, SIZE_MAX / 2));
    assert_int_equal(numbers.count, 101);
    nt_array_free(&numbers);
}

static bool intern_many(void *context, struct nt_error *error)
{
    (void)context;
    struct nt_interner interner = {0};
    bool ok = true;
    for (uint32_t i = 0; ok && i < 80; i++) {
        char text[16];
        snprintf(text, sizeof text, "name%u", i % 40);
        uint32_t number = nt_intern(&interner, text);
        ok = number != NT_INTERN_NONE;
        assert_int_equal(nt_interner_find(&interner, text, strlen(text)), number);
        if (ok) {
            assert_int_equal(number, i % 40);
            assert_string_equal(nt_interner_text(&interner, number), text);
        }
    }
    nt_interner_free(&interner);
    return ok || nt_fail_memory(error);
}

TEST(interner_survives_each_failed_allocation)
{
    assert_true(test_each_fault(NT_FAULT_ALLOCATION, intern_many, NULL) > 40);
}

TEST(bytes_round_trip_and_every_cut_fails)
{
    struct nt_buffer buffer = {0};
    nt_buffer_put_u16(&buffer, 0x1234);
    nt_buffer_put_varint(&buffer, UINT64_MAX);
    nt_buffer_put_signed(&buffer, INT64_MIN);
    nt_buffer_put_blob(&buffer, "abc", 3);
    for (size_t cut = 0; cut <= buffer.size; cut++) {
        struct nt_bytes bytes = nt_bytes_over(buffer.data, cut);
        bool same = nt_bytes_u16(&bytes) == 0x1234;
        same &= nt_bytes_varint(&bytes) == UINT64_MAX;
        same &= nt_bytes_signed(&bytes) == INT64_MIN;
        size_t size = 0;
        same &= nt_bytes_blob(&bytes, &size) && size == 3;
        assert_int_equal(bytes.failed, cut < buffer.size);
        assert_int_equal(same, cut == buffer.size);
    }
    nt_buffer_clear(&buffer);
    nt_buffer_printf(&buffer, "%300d", 1);
    assert_int_equal(strlen((char *)buffer.data), 300);
    nt_buffer_free(&buffer);

    struct nt_bytes too_long = nt_bytes_over("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02", 10);
    nt_bytes_varint(&too_long);
    assert_true(too_long.failed);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(map_agrees_with_a_plain_table),
        cmocka_unit_test(array_zeroes_what_it_adds),
        cmocka_unit_test(interner_survives_each_failed_allocation),
        cmocka_unit_test(bytes_round_trip_and_every_cut_fails),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
