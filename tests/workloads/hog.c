/* hog: computes for 100 ms and sleeps for 300 ms, over and over. */
#include "base/clock.h"

int main(void)
{
    for (;;) {
        uint64_t end_ns = nt_monotonic_ns() + 100 * NT_MILLISECOND;
        while (nt_monotonic_ns() < end_ns) {
        }
        nt_sleep_ns(300 * NT_MILLISECOND);
    }
}
