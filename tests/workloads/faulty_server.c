/*
 * faulty_server PORT threads|pool FAULT: a small HTTP server on the loopback port, with a thread
 * for each connection, or with one that reads requests and queues them for a pool. The faults:
 *
 *     lock     a thread called "flusher" sleeps for 100 ms with the lock that requests need
 *     sleep    one request in 30 sleeps for 100 ms
 *     faults   one request in 40 touches 256 MiB of new memory
 */
#include "base/clock.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <unistd.h>

#define FAULT_NS (100 * NT_MILLISECOND)
#define STORM_SIZE (256U << 20)
#define WORKERS 4
#define QUEUE_SIZE 1024U

static const char *fault;
static pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned served;

static struct {
    pthread_mutex_t lock;
    pthread_cond_t filled;
    int sockets[QUEUE_SIZE];
    unsigned head;
    unsigned tail;
} queue = {.lock = PTHREAD_MUTEX_INITIALIZER, .filled = PTHREAD_COND_INITIALIZER};

static void start_thread(void *(*function)(void *), intptr_t argument, const char *name)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, function, (void *)argument) != 0)
        exit(1);
    pthread_setname_np(thread, name);
    pthread_detach(thread);
}

static void *flush(void *unused)
{
    for (;;) {
        nt_sleep_ns(3 * FAULT_NS);
        pthread_mutex_lock(&table_lock);
        nt_sleep_ns(FAULT_NS);
        pthread_mutex_unlock(&table_lock);
    }
    return unused;
}

static void answer(int fd)
{
    static const char reply[] = "HTTP/1.1 200 OK\r\nContent-Length: 3\r\n\r\nok\n";
    pthread_mutex_lock(&table_lock);
    unsigned number = ++served;
    pthread_mutex_unlock(&table_lock);
    if (strcmp(fault, "sleep") == 0 && number % 30 == 0)
        nt_sleep_ns(FAULT_NS);
    char *memory = MAP_FAILED;
    if (strcmp(fault, "faults") == 0 && number % 40 == 0)
        memory = mmap(NULL, STORM_SIZE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory != MAP_FAILED) {
        madvise(memory, STORM_SIZE, MADV_NOHUGEPAGE);
        for (size_t i = 0; i < STORM_SIZE; i += 4096)
            ((volatile char *)memory)[i] = 1;
    }
    send(fd, reply, sizeof reply - 1, MSG_NOSIGNAL);
    if (memory != MAP_FAILED)
        munmap(memory, STORM_SIZE);
}

static int read_request(int fd)
{
    char request[4096];
    return read(fd, request, sizeof request) > 0 || close(fd) != 0;
}

static void *converse(void *socket)
{
    while (read_request((int)(intptr_t)socket))
        answer((int)(intptr_t)socket);
    return NULL;
}

static void *work(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&queue.lock);
        while (queue.head == queue.tail)
            pthread_cond_wait(&queue.filled, &queue.lock);
        int fd = queue.sockets[queue.tail++ % QUEUE_SIZE];
        pthread_mutex_unlock(&queue.lock);
        answer(fd);
    }
    return unused;
}

static void *dispatch(void *epoll)
{
    for (struct epoll_event ready;;) {
        if (epoll_wait((int)(intptr_t)epoll, &ready, 1, -1) != 1 || !read_request(ready.data.fd))
            continue;
        pthread_mutex_lock(&queue.lock);
        queue.sockets[queue.head++ % QUEUE_SIZE] = ready.data.fd;
        pthread_mutex_unlock(&queue.lock);
        pthread_cond_signal(&queue.filled);
    }
    return NULL;
}

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    struct sockaddr_in address = {.sin_family = AF_INET,
                                  .sin_port = htons((uint16_t)strtoul(argv[1], NULL, 10)),
                                  .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (bind(listener, (struct sockaddr *)&address, sizeof address) || listen(listener, 128))
        return 1;
    fault = argv[3];
    if (strcmp(fault, "lock") == 0)
        start_thread(flush, 0, "flusher");
    int epoll = strcmp(argv[2], "pool") == 0 ? epoll_create1(0) : -1;
    for (int i = 0; epoll >= 0 && i <= WORKERS; i++)
        start_thread(i ? work : dispatch, epoll, i ? "worker" : "dispatcher");
    for (int fd; (fd = accept(listener, NULL, NULL)) >= 0;) {
        struct epoll_event readable = {EPOLLIN, {.fd = fd}};
        if (epoll < 0)
            start_thread(converse, fd, "handler");
        else
            epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &readable);
    }
    return 1;
}
