/* holder SYNCED MAPPED: waits for a timer, a mutex, a file's sync and pages of a file. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define STRIDE 131072

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static volatile int wanted;
static volatile int after; /* keeps a call from being the last thing in its function */

static inline __attribute__((always_inline)) void doze(void)
{
    usleep(30000);
    after++;
}

APART void *want(void *unused)
{
    wanted = 1;
    pthread_mutex_lock(&lock); /* wants */
    after++;
    return unused;
}

APART void hold(void)
{
    while (!wanted)
        sched_yield();
    doze();
    pthread_mutex_unlock(&lock);
    after++;
}

int main(int count, char **words)
{
    static char page[4096] = "x";
    pthread_t thread;
    pthread_mutex_lock(&lock);
    pthread_create(&thread, NULL, want, NULL);
    hold();
    pthread_join(thread, NULL);
    int synced = open(words[count - 2], O_WRONLY | O_CREAT, 0600);
    if (write(synced, page, sizeof page) < 0 || fsync(synced) != 0)
        return 1;
    /* A quick disk can answer one read before the thread has gone to sleep for it. */
    int mapped = open(words[count - 1], O_RDONLY);
    off_t size = lseek(mapped, 0, SEEK_END);
    unsigned char *bytes = mmap(NULL, (size_t)size, PROT_READ, MAP_PRIVATE, mapped, 0);
    if (bytes == MAP_FAILED || madvise(bytes, (size_t)size, MADV_RANDOM) != 0)
        return 1;
    for (off_t at = 0; at < size; at += STRIDE)
        after = bytes[at];
    return 0;
}
