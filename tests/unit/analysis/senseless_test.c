/* The fuzz target for the analyses on seeded inputs: all five invariants, and every export. */
#include "fuzz/analyses.c" /* NOLINT(bugprone-suspicious-include) */

#define MOST_EVENTS 200
#define KINDS 12

/* A few kinds, short steps and mostly small numbers, so that events have to do with each other. */
static size_t make_input(uint64_t seed, uint8_t *bytes)
{
    size_t size = OPTIONS_SIZE + EVENT_SIZE * (1 + test_random(&seed) % MOST_EVENTS);
    uint8_t kinds[KINDS];
    for (size_t i = 0; i < KINDS; i++)
        kinds[i] = (uint8_t)test_random(&seed);
    for (size_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)test_random(&seed);
    for (uint8_t *event = bytes + OPTIONS_SIZE; event < bytes + size; event += EVENT_SIZE) {
        event[0] = kinds[event[0] % KINDS];
        event[1] %= 80;
        for (size_t i = 2; i < EVENT_SIZE && test_random(&seed) % 16; i++)
            event[i] %= i == 2 ? 4 : 128;
    }
    return size;
}

TEST(senseless_events_keep_the_invariants)
{
    uint8_t bytes[OPTIONS_SIZE + EVENT_SIZE * MOST_EVENTS];
    /* The target aborts where one is broken. */
    for (uint64_t seed = 0; seed < 600; seed++)
        assert_int_equal(LLVMFuzzerTestOneInput(bytes, make_input(seed, bytes)), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(senseless_events_keep_the_invariants)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
