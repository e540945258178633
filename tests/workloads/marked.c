/*
 * marked COUNT: serves that many marked requests, each begun on one thread and ended on another.
 * With 0 it says "ready" and serves until it is killed. Request 5 sleeps for 60 ms.
 */
#include <nanotrail/mark.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int queue[2];
static int done[2];

static void *work(void *unused)
{
    for (uint64_t id; read(queue[0], &id, sizeof id) == sizeof id;) {
        nt_request_resume(id);
        nt_region_begin("store");
        getppid();
        nt_region_begin("flush");
        usleep(id == 5 ? 60000 : 500);
        nt_region_end();
        nt_region_end();
        nt_mark("stored %s %d", "item", (int)id);
        nt_request_end(id);
        if (write(done[1], &id, sizeof id) < 0)
            break;
    }
    return unused;
}

int main(int argc, char **argv)
{
    uint64_t count = argc > 1 ? strtoull(argv[1], NULL, 10) : 0;
    pthread_t worker;
    if (pipe(queue) != 0 || pipe(done) != 0 || pthread_create(&worker, NULL, work, NULL) != 0)
        return 1;
    nt_counter("wanted", (int64_t)count);
    puts("ready");
    fflush(stdout);
    for (uint64_t id = 1; count == 0 || id <= count; id++) {
        nt_request_begin("put", id);
        nt_request_pause(id);
        if (write(queue[1], &id, sizeof id) < 0 || read(done[0], &id, sizeof id) < 0)
            return 1;
    }
    close(queue[1]);
    return pthread_join(worker, NULL);
}
