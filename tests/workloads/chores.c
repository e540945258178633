/*
 * chores [read|nanosleep|tail]: a fixed mix of syscalls and regions. The argument plants a
 * regression: every read copies 16 times as much, every sleep is 8 times as long, or one `lookup`
 * in 25 takes 300 times as long.
 */
#include "base/clock.h"

#include <fcntl.h>
#include <nanotrail/mark.h>
#include <string.h>
#include <sys/random.h>
#include <unistd.h>

static void compute(const char *region, int steps)
{
    nt_region_begin(region);
    uint64_t value = 1;
    for (int i = 0; i < steps; i++) {
        value = value * 6364136223846793005U + 1;
        __asm__ volatile("" : "+r"(value));
    }
    nt_region_end();
}

int main(int argc, char **argv)
{
    static char buffer[1 << 22];
    const char *planted = argc > 1 ? argv[1] : "";
    size_t read_size = strcmp(planted, "read") == 0 ? sizeof buffer : sizeof buffer / 16;
    uint64_t sleep_ns = (strcmp(planted, "nanosleep") == 0 ? 1600 : 200) * NT_MICROSECOND;
    int zero = open("/dev/zero", O_RDONLY);
    for (int round = 0; round < 1000; round++) {
        if (read(zero, buffer, read_size) < 0 || getrandom(buffer, 16384, 0) < 0)
            return 1;
        compute("lookup", strcmp(planted, "tail") == 0 && round % 25 == 0 ? 3000000 : 10000);
        compute("render", 40000);
        if (round % 4 == 0)
            nt_sleep_ns(sleep_ns);
    }
    return 0;
}
