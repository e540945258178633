/* Messages, names and addresses, for both ends. */
#include "store/protocol.h"

#include "base/io.h"
#include "base/output.h"
#include "base/units.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_PARTS 3U
#define KEEPALIVE_SECONDS 30

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

static void skip_sent(struct msghdr *message, size_t sent)
{
    for (; message->msg_iovlen && sent >= message->msg_iov->iov_len; message->msg_iovlen--)
        sent -= message->msg_iov++->iov_len;
    if (message->msg_iovlen) {
        message->msg_iov->iov_base = (char *)message->msg_iov->iov_base + sent;
        message->msg_iov->iov_len -= sent;
    }
    message->msg_control = NULL;
    message->msg_controllen = 0;
}

bool nt_message_send(int fd, enum nt_message_type type, const struct iovec *parts, size_t count,
                     int passed, struct nt_error *error)
{
    struct nt_message_header header = {type, 0};
    struct iovec all[1 + MAX_PARTS] = {{&header, sizeof header}};
    struct msghdr message = {.msg_iov = all, .msg_iovlen = 1 + count};
    union control control = {0};
    for (size_t i = 0; i < count; i++) {
        all[1 + i] = parts[i];
        header.size += (uint32_t)parts[i].iov_len;
    }
    if (passed >= 0) {
        control.header.cmsg_len = CMSG_LEN(sizeof passed);
        control.header.cmsg_level = SOL_SOCKET;
        control.header.cmsg_type = SCM_RIGHTS;
        memcpy(CMSG_DATA(&control.header), &passed, sizeof passed);
        message.msg_control = &control;
        message.msg_controllen = sizeof control;
    }
    while (message.msg_iovlen) {
        ssize_t sent = sendmsg(fd, &message, MSG_NOSIGNAL);
        if (sent >= 0)
            skip_sent(&message, (size_t)sent);
        else if (errno == EPIPE || errno == ECONNRESET)
            return nt_fail(error, NT_ERROR_TRUNCATED, "the connection was closed");
        else if (errno != EINTR)
            return nt_fail_errno(error, errno, "cannot send");
    }
    return true;
}

bool nt_message_receive(int fd, struct nt_message_header *header, int *passed,
                        struct nt_error *error)
{
    union control control = {0};
    struct iovec part = {header, sizeof *header};
    struct msghdr message = {.msg_iov = &part,
                             .msg_iovlen = 1,
                             .msg_control = passed ? &control : NULL,
                             .msg_controllen = passed ? CMSG_LEN(sizeof(int)) : 0};
    ssize_t got = 0;
    do
        got = recvmsg(fd, &message, MSG_CMSG_CLOEXEC);
    while (got < 0 && errno == EINTR);
    if (got == 0 || (got < 0 && errno == ECONNRESET))
        return nt_fail(error, NT_ERROR_TRUNCATED, "the connection was closed");
    if (got < 0)
        return nt_fail_errno(error, errno, "cannot receive");
    if (passed && message.msg_controllen && control.header.cmsg_type == SCM_RIGHTS)
        memcpy(passed, CMSG_DATA(&control.header), sizeof *passed);
    return nt_read_all(fd, (char *)header + got, sizeof *header - (size_t)got, error);
}

bool nt_check_store_name(const char *name, struct nt_error *error)
{
    size_t length =
        strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-");
    if (length > 0 && length <= NT_MAX_STORE_NAME && !name[length] && *name != '.' && *name != '-')
        return true;
    return nt_fail(error, NT_ERROR_INVALID,
                   "a store's name is 1 to %u letters, digits, '_', '.' and '-', and does not "
                   "start with '.' or '-'",
                   NT_MAX_STORE_NAME);
}

uid_t nt_socket_user(void)
{
    uid_t uid = 0;
    gid_t gid = 0;
    return nt_sudo_user(&uid, &gid) ? uid : geteuid();
}

struct nt_socket_path nt_default_socket(void)
{
    const char *chosen = secure_getenv("NANOTRAIL_SOCKET");
    struct nt_socket_path path = {.in_own_folder = !chosen || !*chosen};
    if (path.in_own_folder)
        snprintf(path.text, sizeof path.text, "/tmp/nanotrail-serve-%u/socket", nt_socket_user());
    else
        snprintf(path.text, sizeof path.text, "%s", chosen);
    return path;
}

bool nt_unix_address(const char *path, struct sockaddr_un *address, struct nt_error *error)
{
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    if (!*path || strlen(path) >= sizeof address->sun_path)
        return nt_fail(error, NT_ERROR_INVALID, "a socket's path has 1 to %zu bytes, unlike '%s'",
                       sizeof address->sun_path - 1, path);
    memcpy(address->sun_path, path, strlen(path));
    return true;
}

struct addrinfo *nt_tcp_addresses(const char *text, struct nt_error *error)
{
    char host[NI_MAXHOST];
    const char *colon = strrchr(text, ':');
    size_t length = colon ? (size_t)(colon - text) : 0;
    uint64_t port = 0;
    if (!colon || length >= sizeof host || !nt_parse_u64(colon + 1, &port, NULL) ||
        port > UINT16_MAX) {
        nt_fail(error, NT_ERROR_INVALID, "'%s' is not HOST:PORT", text);
        return NULL;
    }
    size_t bracket = length >= 2 && text[0] == '[' && text[length - 1] == ']';
    snprintf(host, sizeof host, "%.*s", (int)(length - 2 * bracket), text + bracket);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV};
    struct addrinfo *list = NULL;
    int result = getaddrinfo(*host ? host : "127.0.0.1", colon + 1, &hints, &list);
    if (result == 0)
        return list;
    nt_fail(error, NT_ERROR_NOT_FOUND, "cannot resolve %s: %s", text, gai_strerror(result));
    return NULL;
}

void nt_tune_tcp(int fd)
{
    int on = 1;
    int seconds = KEEPALIVE_SECONDS;
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &seconds, sizeof seconds);
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &seconds, sizeof seconds);
}
