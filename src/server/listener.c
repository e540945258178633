/* Opens listening sockets. A Unix socket is its owner's alone, which is all that guards it. */
#include "server/listener.h"

#include "base/output.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

bool nt_address_is_tcp(const char *address)
{
    return address && strchr(address, ':') && !strchr(address, '/');
}

static bool make_own_folder(struct nt_socket_path path, struct nt_error *error)
{
    const char *folder = dirname(path.text);
    struct stat status;
    if (!nt_output_directory(folder, error))
        return false;
    return (lstat(folder, &status) == 0 && S_ISDIR(status.st_mode) &&
            status.st_uid == nt_socket_user() && !(status.st_mode & 077)) ||
           nt_fail(error, NT_ERROR_NOT_PERMITTED,
                   "%s is not a private folder of yours; choose a socket with --listen", folder);
}

/* A killed server leaves its socket behind. Nothing else at that path is removed. */
static void remove_if_stale(const struct sockaddr_un *address)
{
    struct stat status;
    if (lstat(address->sun_path, &status) != 0 || !S_ISSOCK(status.st_mode))
        return;
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0)
        return;
    if (connect(fd, (const struct sockaddr *)address, sizeof *address) != 0 &&
        errno == ECONNREFUSED)
        unlink(address->sun_path);
    close(fd);
}

static bool fail_to_listen(struct nt_listener *listener, const char *where, int number,
                           struct nt_error *error)
{
    if (listener->fd >= 0)
        close(listener->fd);
    if (number == EADDRINUSE)
        return nt_fail(error, NT_ERROR_IO, "%s is in use; choose another address with --listen",
                       where);
    return nt_fail_errno(error, number, "cannot listen on %s", where);
}

static bool listen_unix(struct nt_listener *listener, const char *path, struct nt_error *error)
{
    char full[PATH_MAX];
    uid_t uid = 0;
    gid_t gid = 0;
    if (!nt_unix_address(path, &listener->address, error))
        return false;
    remove_if_stale(&listener->address);
    listener->fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* The file takes the socket's mode, so it is never open to others, even for a moment. */
    if (listener->fd < 0 || fchmod(listener->fd, 0600) != 0 ||
        bind(listener->fd, (struct sockaddr *)&listener->address, sizeof listener->address) != 0 ||
        (nt_sudo_user(&uid, &gid) && lchown(path, uid, gid) != 0) ||
        listen(listener->fd, SOMAXCONN) != 0)
        return fail_to_listen(listener, path, errno, error);
    snprintf(listener->prefix, sizeof listener->prefix, "ntr://%.1000s/",
             realpath(path, full) ? full : path);
    return true;
}

static void name_tcp(struct nt_listener *listener)
{
    struct sockaddr_storage bound = {0};
    socklen_t size = sizeof bound;
    char host[NI_MAXHOST] = "";
    char port[NI_MAXSERV] = "";
    if (getsockname(listener->fd, (struct sockaddr *)&bound, &size) == 0)
        getnameinfo((struct sockaddr *)&bound, size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(listener->prefix, sizeof listener->prefix,
             bound.ss_family == AF_INET6 ? "ntr://[%s]:%s/" : "ntr://%s:%s/", host, port);
}

static bool listen_tcp(struct nt_listener *listener, const char *where, struct nt_error *error)
{
    struct addrinfo *address = nt_tcp_addresses(where, error);
    int on = 1;
    if (!address)
        return false;
    listener->fd = socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    bool ok = listener->fd >= 0 &&
              setsockopt(listener->fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) == 0 &&
              bind(listener->fd, address->ai_addr, address->ai_addrlen) == 0 &&
              listen(listener->fd, SOMAXCONN) == 0;
    int number = errno;
    freeaddrinfo(address);
    if (!ok)
        return fail_to_listen(listener, where, number, error);
    name_tcp(listener);
    return true;
}

bool nt_listener_open(struct nt_listener *listener, const char *address, struct nt_error *error)
{
    *listener = (struct nt_listener){.fd = -1, .local = !nt_address_is_tcp(address)};
    if (address)
        return listener->local ? listen_unix(listener, address, error)
                               : listen_tcp(listener, address, error);
    struct nt_socket_path path = nt_default_socket();
    if ((path.in_own_folder && !make_own_folder(path, error)) ||
        !listen_unix(listener, path.text, error))
        return false;
    snprintf(listener->prefix, sizeof listener->prefix, "ntr:");
    return true;
}

void nt_listener_close(struct nt_listener *listener)
{
    if (listener->local)
        unlink(listener->address.sun_path);
    close(listener->fd);
}
