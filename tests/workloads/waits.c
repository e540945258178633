/* waits KIND: waits in one way for a culprit, which spends 500 ms of CPU time; or for a device. */
#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PLANTED_NS 500000000L

static void require(bool condition)
{
    if (!condition) {
        perror("waits");
        exit(1);
    }
}

static void burn(long ns)
{
    struct timespec used = {0};
    while (used.tv_sec * 1000000000L + used.tv_nsec < ns) {
        for (volatile int i = 0; i < 200000; i++)
            continue;
        clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    }
}

static void *be_culprit(void *unused)
{
    prctl(PR_SET_NAME, "culprit");
    burn(PLANTED_NS);
    return unused;
}

/* The culprit writes a byte to `fd`, unless that is -1. */
static void fork_culprit(int fd)
{
    pid_t child = fork();
    require(child >= 0);
    if (child == 0) {
        be_culprit(NULL);
        _exit(fd >= 0 && write(fd, "x", 1) != 1);
    }
}

static void wait_for_byte(int from, int to)
{
    char byte = 0;
    fork_culprit(to);
    require(read(from, &byte, 1) == 1);
}

static void wait_on_socket(void)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    socklen_t size = sizeof address;
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    int client = socket(AF_INET, SOCK_STREAM, 0);
    require(bind(listener, (void *)&address, size) == 0 && listen(listener, 1) == 0 &&
            getsockname(listener, (void *)&address, &size) == 0 &&
            connect(client, (void *)&address, size) == 0);
    wait_for_byte(client, accept(listener, NULL, NULL));
}

static void wait_on_disk(void)
{
    /* Large direct writes take the disk long, and the CPU hardly at all. */
    static _Alignas(4096) char block[8 << 20];
    int fd = open("data", O_WRONLY | O_CREAT | O_DIRECT, 0600);
    if (fd < 0)
        fd = open("data", O_WRONLY | O_CREAT, 0600);
    for (int i = 0; i < 20; i++)
        require(pwrite(fd, block, sizeof block, 0) == sizeof block && fdatasync(fd) == 0);
}

/* With the culprit on its CPU and a lower priority, it gets little time until the culprit ends. */
static void wait_for_cpu(void)
{
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    require(sched_setaffinity(0, sizeof one, &one) == 0);
    fork_culprit(-1);
    require(nice(5) != -1);
    while (waitpid(-1, NULL, WNOHANG) == 0)
        for (volatile int i = 0; i < 20000; i++)
            continue;
}

int main(int argc, char **argv)
{
    const char *kind = argc == 2 ? argv[1] : "";
    int ends[2];
    pthread_t thread;
    if (strcmp(kind, "pipe") == 0) {
        require(pipe(ends) == 0);
        wait_for_byte(ends[0], ends[1]);
    } else if (strcmp(kind, "futex") == 0) {
        require(!pthread_create(&thread, NULL, be_culprit, NULL) && !pthread_join(thread, NULL));
    } else if (strcmp(kind, "socket") == 0) {
        wait_on_socket();
    } else if (strcmp(kind, "child") == 0) {
        fork_culprit(-1);
        wait(NULL);
    } else if (strcmp(kind, "disk") == 0) {
        wait_on_disk();
    } else if (strcmp(kind, "timer") == 0) {
        nanosleep(&(struct timespec){0, PLANTED_NS}, NULL);
    } else if (strcmp(kind, "cpu") == 0) {
        wait_for_cpu();
    } else {
        fprintf(stderr, "usage: waits pipe|futex|socket|child|disk|timer|cpu\n");
        return 2;
    }
    return 0;
}
