/*
 * functions ROUNDS: each round computes for 5 ms in `burn` and sleeps for 5 ms in `nap`, on a new
 * thread. With 0 it prints a dot for each, and goes on until it is killed.
 * functions generated: computes in code that it has written and listed in a perf map file.
 */
#include "base/clock.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile unsigned sink;

__attribute__((noinline)) static void burn(void)
{
    uint64_t end_ns = nt_clock_ns(CLOCK_THREAD_CPUTIME_ID) + 5 * NT_MILLISECOND;
    while (nt_clock_ns(CLOCK_THREAD_CPUTIME_ID) < end_ns) {
        for (int i = 0; i < 50000; i++)
            sink++;
    }
}

__attribute__((noinline)) static void nap(void)
{
    usleep(5000);
    sink++;
}

__attribute__((noinline)) static void *one_round(void *unused)
{
    burn();
    nap();
    sink++;
    return unused;
}

/* Counts its argument down to 0. */
#ifdef __aarch64__
static const uint32_t loop_code[] = {0xf1000400, 0x54ffffe1, 0xd65f03c0};
#else
static const uint8_t loop_code[] = {0x48, 0xff, 0xcf, 0x75, 0xfb, 0xc3};
#endif

static int run_generated(void)
{
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    char *code =
        mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    FILE *map = code == MAP_FAILED ? NULL : fopen(path, "w");
    if (!map)
        return 1;
    fprintf(map, "%lx %zx compiled loop\n", (unsigned long)code, sizeof loop_code);
    fclose(map);
    puts(path);
    memcpy(code, loop_code, sizeof loop_code);
    __builtin___clear_cache(code, code + sizeof loop_code);
    uint64_t end_ns = nt_clock_ns(CLOCK_PROCESS_CPUTIME_ID) + 100 * NT_MILLISECOND;
    while (nt_clock_ns(CLOCK_PROCESS_CPUTIME_ID) < end_ns)
        ((void (*)(long))code)(1000000);
    return 0;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "generated") == 0)
        return run_generated();
    long rounds = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    for (long i = 0; rounds == 0 || i < rounds; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, one_round, NULL) != 0 || pthread_join(thread, NULL) != 0)
            return 1;
        if (rounds == 0 && write(STDOUT_FILENO, ".", 1) != 1)
            return 1;
    }
    return 0;
}
