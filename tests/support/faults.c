/* The fault-injection loop. */
#include "support/faults.h"

#include "support/test.h"

uint64_t test_each_fault(enum nt_fault_kind kind,
                         bool (*operation)(void *context, struct nt_error *error), void *context)
{
    uint64_t failures = 0;
    for (uint64_t nth = 1;; nth++) {
        struct nt_error error = {0};
        nt_fault_arm(kind, nth, false);
        bool succeeded = operation(context, &error);
        if (!nt_fault_disarm(kind)) {
            assert_ok(succeeded);
            return failures;
        }
        if (!succeeded) {
            assert_int_not_equal(error.status, NT_OK);
            assert_true(error.message[0] != '\0');
            failures++;
        }
    }
}
