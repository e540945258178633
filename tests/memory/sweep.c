/*
 * A known pattern of accesses: `sweep PAGES PASSES THREADS`. Each thread has PAGES pages, in a row
 * from 0x20000000. It stores MARK plus the address at the start of every 64-byte line, and then
 * reads four bytes of every line, PASSES times over.
 */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

#define BASE 0x20000000U
#define MARK UINT64_C(0x5eed5eed00000000)
#define MAX_THREADS 16

static size_t bytes;
static unsigned long passes;

static void *sweep(void *start)
{
    uint8_t *end = (uint8_t *)start + bytes;
    for (uint8_t *line = start; line < end; line += 64)
        *(volatile uint64_t *)line = MARK + (uintptr_t)line;
    for (unsigned long left = passes; left > 0; left--) {
        for (uint8_t *line = start; line < end; line += 64)
            (void)*(volatile uint32_t *)line;
    }
    return NULL;
}

int main(int argc, char **argv)
{
    size_t count = argc == 4 ? strtoul(argv[3], NULL, 10) : 0;
    if (count < 1 || count > MAX_THREADS) {
        fputs("usage: sweep PAGES PASSES THREADS\n", stderr);
        return 2;
    }
    bytes = strtoul(argv[1], NULL, 10) * 4096;
    passes = strtoul(argv[2], NULL, 10);
    /* Populated, so that the kernel runs between no two accesses of its own accord. */
    uint8_t *pages = mmap((void *)BASE, bytes * count, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_POPULATE, -1, 0);
    if (pages == MAP_FAILED)
        return 1;
    pthread_t threads[MAX_THREADS];
    for (size_t i = 1; i < count; i++) {
        if (pthread_create(&threads[i], NULL, sweep, pages + i * bytes) != 0)
            return 1;
    }
    sweep(pages);
    for (size_t i = 1; i < count; i++)
        pthread_join(threads[i], NULL);
    puts("swept");
    return 0;
}
