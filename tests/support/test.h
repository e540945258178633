/* cmocka with the headers that it needs first, and what most unit tests want. */
#ifndef NT_TESTS_SUPPORT_TEST_H
#define NT_TESTS_SUPPORT_TEST_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/error.h"

/* Defines a test that takes no state. */
#define TEST(name) static void name(void **state __attribute__((unused)))

/* Fails with the message of the variable `error` unless the call succeeds. */
#define assert_ok(call)                                                                            \
    do {                                                                                           \
        if (!(call))                                                                               \
            fail_msg("%s: %s", #call, error.message);                                              \
    } while (0)

/* A path in a directory that is removed at exit. The last eight results stay valid. */
const char *test_path(const char *name);

/* The next number of a repeatable sequence; `*seed` may start as anything. */
uint64_t test_random(uint64_t *seed);

#endif
