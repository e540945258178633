/*
 * paced_client PORT CONNECTIONS PAUSE_MS REQUEST: each connection to the loopback port sends the
 * request, reads a reply that ends in a newline, pauses for about that long, and repeats.
 */
#include "base/clock.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static struct sockaddr_in address = {.sin_family = AF_INET};
static uint64_t pause_ns;
static const char *request;

static void *converse(void *number)
{
    unsigned seed = (unsigned)(uintptr_t)number;
    char reply[4096];
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    ssize_t size = connect(fd, (struct sockaddr *)&address, sizeof address) == 0;
    while (size > 0) {
        nt_sleep_ns(pause_ns / 2 + pause_ns * (uint64_t)rand_r(&seed) / RAND_MAX);
        size = write(fd, request, strlen(request));
        while (size > 0 && (size = read(fd, reply, sizeof reply)) > 0 && reply[size - 1] != '\n') {
        }
    }
    fprintf(stderr, "paced_client: the connection has ended\n");
    exit(1);
}

int main(int argc, char **argv)
{
    if (argc != 5)
        return 2;
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    address.sin_port = htons((uint16_t)strtoul(argv[1], NULL, 10));
    pause_ns = strtoull(argv[3], NULL, 10) * NT_MILLISECOND;
    request = argv[4];
    for (uintptr_t i = strtoul(argv[2], NULL, 10); i > 1; i--) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, converse, (void *)i) != 0)
            return 1;
    }
    converse((void *)1);
}
