/*
 * A program with markers.
 *
 *     cc markers.c $(pkg-config --cflags --libs nanotrail-mark) -o markers
 *     sudo nanotrail record -- ./markers
 *     nanotrail why --region lookup --slowest
 */
#include <nanotrail/mark.h>
#include <poll.h>
#include <stdio.h>

static int fetch(int key)
{
    nt_region_begin("fetch");
    nt_mark("key %d is not cached", key);
    poll(NULL, 0, 20);
    nt_region_end();
    return key;
}

int main(void)
{
    int misses = 0;
    long sum = 0;
    for (int key = 1; key <= 100; key++) {
        nt_request_begin("lookup", (uint64_t)key);
        if (key % 40 == 0) {
            nt_counter("misses", ++misses);
            sum += fetch(key);
        }
        nt_request_end((uint64_t)key);
    }
    printf("100 requests, %d misses, sum %ld\n", misses, sum);
    return 0;
}
