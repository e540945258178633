/* Parses locations, and opens sockets. */
#include "store/location.h"

#include "base/alloc.h"
#include "store/protocol.h"

#include <errno.h>
#include <unistd.h>

#define SCHEME "ntr:"

bool nt_is_server_location(const char *location)
{
    return strncmp(location, SCHEME, strlen(SCHEME)) == 0;
}

/* Returns the socket, or -1 with errno set. */
static int connect_to(const struct sockaddr *address, socklen_t size)
{
    int fd = socket(address->sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    while (fd >= 0 && connect(fd, address, size) != 0 && errno != EISCONN) {
        int number = errno;
        if (number == EINTR)
            continue;
        close(fd);
        fd = -1;
        errno = number;
    }
    return fd;
}

static int fail_to_connect(const char *where, int number, struct nt_error *error)
{
    if (number == ENOENT || number == ECONNREFUSED)
        nt_fail(error, NT_ERROR_NOT_FOUND,
                "no server listens on %s; start one with 'nanotrail serve --dir DIR'", where);
    else
        nt_fail_errno(error, number, "cannot connect to %s", where);
    return -1;
}

/* Anyone could have made the default folder first, and must not get this user's trace that way. */
static bool is_trusted(int fd)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == 0 || peer.uid == nt_socket_user());
}

static int connect_unix(const char *path, bool check_owner, struct nt_error *error)
{
    struct sockaddr_un address;
    if (!nt_unix_address(path, &address, error))
        return -1;
    int fd = connect_to((const struct sockaddr *)&address, sizeof address);
    if (fd < 0)
        return fail_to_connect(path, errno, error);
    if (!check_owner || is_trusted(fd))
        return fd;
    close(fd);
    nt_fail(error, NT_ERROR_NOT_PERMITTED,
            "the server on %s belongs to another user; set NANOTRAIL_SOCKET to a path of your own",
            path);
    return -1;
}

static int connect_tcp(const char *where, struct nt_error *error)
{
    struct addrinfo *list = nt_tcp_addresses(where, error);
    int fd = -1;
    if (!list)
        return -1;
    for (const struct addrinfo *address = list; fd < 0 && address; address = address->ai_next)
        fd = connect_to(address->ai_addr, address->ai_addrlen);
    int number = errno;
    freeaddrinfo(list);
    if (fd < 0)
        return fail_to_connect(where, number, error);
    nt_tune_tcp(fd);
    return fd;
}

bool nt_location_connect(const char *location, struct nt_link_to_server *link,
                         struct nt_error *error)
{
    const char *rest = location + strlen(SCHEME);
    if (strncmp(rest, "//", 2) != 0) {
        struct nt_socket_path path = nt_default_socket();
        *link = (struct nt_link_to_server){-1, true, rest};
        return nt_check_store_name(rest, error) &&
               (link->fd = connect_unix(path.text, path.in_own_folder, error)) >= 0;
    }
    rest += 2;
    const char *slash = *rest == '/' ? strrchr(rest, '/') : strchr(rest, '/');
    *link = (struct nt_link_to_server){-1, *rest == '/', slash ? slash + 1 : ""};
    if (!slash || slash == rest)
        return nt_fail(error, NT_ERROR_INVALID,
                       "a server's store is ntr:NAME, ntr:///SOCKET/NAME or ntr://HOST:PORT/NAME");
    if (!nt_check_store_name(link->name, error))
        return false;
    char *where = nt_strndup(rest, (size_t)(slash - rest));
    if (!where)
        return nt_fail_memory(error);
    link->fd = link->local ? connect_unix(where, false, error) : connect_tcp(where, error);
    free(where);
    return link->fd >= 0;
}
