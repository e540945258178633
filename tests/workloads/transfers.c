/*
 * transfers tcp4|tcp6|unix [BACKLOG [defer]]: connects to itself on loopback, and sends 101, 102...
 * bytes from client to server, each time with another of the calls that write and read. With
 * `defer`, the first data ends the handshake. Exits with 77 if the machine lacks the protocol.
 */
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <unistd.h>

#define FIRST_SIZE 101
#define WAYS 6

static char data[256];

static ssize_t send_by(int way, int fd, size_t size)
{
    struct iovec piece = {data, size};
    struct mmsghdr message = {.msg_hdr = {.msg_iov = &piece, .msg_iovlen = 1}};
    switch (way) {
    case 0:
        return write(fd, data, size);
    case 1:
        return writev(fd, &piece, 1);
    case 2:
        return send(fd, data, size, 0);
    case 3:
        return sendmsg(fd, &message.msg_hdr, 0);
    case 4:
        return sendmmsg(fd, &message, 1, 0) == 1 ? (ssize_t)message.msg_len : -1;
    default: {
        int file = memfd_create("data", 0);
        return pwrite(file, data, size, 0) < 0 ? -1 : sendfile(fd, file, NULL, size);
    }
    }
}

static ssize_t receive_by(int way, int fd)
{
    struct iovec piece = {data, sizeof data};
    struct mmsghdr message = {.msg_hdr = {.msg_iov = &piece, .msg_iovlen = 1}};
    switch (way) {
    case 0:
        return read(fd, data, sizeof data);
    case 1:
        return readv(fd, &piece, 1);
    case 2:
        return recv(fd, data, sizeof data, 0);
    case 3:
        return recvmsg(fd, &message.msg_hdr, 0);
    case 4:
        return recvmmsg(fd, &message, 1, 0, NULL) == 1 ? (ssize_t)message.msg_len : -1;
    default:
        /* Looking is not reading. */
        return recv(fd, data, sizeof data, MSG_PEEK) < 0 ? -1 : read(fd, data, sizeof data);
    }
}

int main(int argc, char **argv)
{
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    } address = {.local = {.sun_family = AF_UNIX}};
    socklen_t size = sizeof(sa_family_t); /* the kernel picks a name */
    if (argc < 2)
        return 2;
    if (strcmp(argv[1], "tcp4") == 0) {
        address.v4 =
            (struct sockaddr_in){.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
        size = sizeof address.v4;
    } else if (strcmp(argv[1], "tcp6") == 0) {
        address.v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_addr = in6addr_loopback};
        size = sizeof address.v6;
    }
    int listener = socket(address.any.sa_family, SOCK_STREAM, 0);
    int client = socket(address.any.sa_family, SOCK_STREAM, 0);
    if (bind(listener, &address.any, size) != 0)
        return 77;
    size = sizeof address;
    int defer_seconds = 10;
    if (argc > 3)
        setsockopt(listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, &defer_seconds, sizeof defer_seconds);
    if (getsockname(listener, &address.any, &size) != 0 ||
        listen(listener, argc > 2 ? atoi(argv[2]) : 8) != 0 ||
        connect(client, &address.any, size) != 0)
        return 1;
    int on = 1;
    setsockopt(client, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    /* The first data arrives before the server has accepted. */
    for (int way = 0, server = -1; way < WAYS; way++) {
        ssize_t bytes = FIRST_SIZE + way;
        if (send_by(way, client, (size_t)bytes) != bytes ||
            (server < 0 && (server = accept(listener, NULL, NULL)) < 0) ||
            receive_by(way, server) != bytes)
            return 1;
    }
    printf("%u\n", address.any.sa_family == AF_UNIX ? 0 : ntohs(address.v4.sin_port));
    return 0;
}
