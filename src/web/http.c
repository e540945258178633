/*
 * HTTP, with a thread for each connection. Other users of the machine can reach loopback, hence the
 * token. A web page can too, under a name of its own that it points here, hence the Host check.
 */
#include "web/http.h"

#include "base/alloc.h"
#include "base/units.h"
#include "web/page.h"

#include <arpa/inet.h>
#include <errno.h>
#include <microhttpd.h>
#include <poll.h>
#include <strings.h>
#include <unistd.h>

#define MAX_CONNECTIONS 64U
#define IDLE_SECONDS 120U
#define HOST_SIZE (INET6_ADDRSTRLEN + 2)

struct nt_http {
    struct nt_site *site;
    struct MHD_Daemon *daemon;
    char host[HOST_SIZE]; /* as in a URL */
    char token[NT_SECRET_SIZE];
    char url[HOST_SIZE + NT_SECRET_SIZE + 32];
};

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

static const char *get_parameter(void *connection, const char *name)
{
    return MHD_lookup_connection_value(connection, MHD_GET_ARGUMENT_KIND, name);
}

static bool is_abandoned(void *connection)
{
    struct pollfd peer = {
        .fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd,
        .events = POLLRDHUP};
    return poll(&peer, 1, 0) > 0;
}

/* The length of "HOST" or "[HOST]" at the start of an address. */
static size_t host_length(const char *text)
{
    const char *bracket = text[0] == '[' ? strchr(text, ']') : NULL;
    return bracket ? (size_t)(bracket + 1 - text) : strcspn(text, ":");
}

/* Any port passes, since a tunnel's near end may have another. */
static bool host_is_ours(const struct nt_http *http, const char *header)
{
    const char *const hosts[] = {http->host, "localhost", "127.0.0.1", "[::1]"};
    size_t length = header ? host_length(header) : 0;
    if (length == 0)
        return false;
    const char *port = header + length + (header[length] == ':');
    for (size_t i = 0; i < NT_COUNT(hosts); i++) {
        if (strlen(hosts[i]) == length && strncasecmp(header, hosts[i], length) == 0)
            return port[strspn(port, "0123456789")] == '\0';
    }
    return false;
}

/* Takes the same time wherever the difference is. */
static bool token_is_ours(const struct nt_http *http, const char *token)
{
    if (!token || strlen(token) != NT_SECRET_SIZE - 1)
        return false;
    unsigned difference = 0;
    for (size_t i = 0; i < NT_SECRET_SIZE - 1; i++)
        difference |= (unsigned char)(token[i] ^ http->token[i]);
    return difference == 0;
}

static enum MHD_Result send_response(struct MHD_Connection *connection, unsigned status,
                                     const char *type, struct MHD_Response *response)
{
    if (!response)
        return MHD_NO;
    const char *const headers[][2] = {
        {"Content-Type", type},
        {"Allow", "GET, HEAD"},
        {"Cache-Control", "no-store"},
        {"Referrer-Policy", "no-referrer"},
        {"X-Content-Type-Options", "nosniff"},
        {"X-Frame-Options", "DENY"},
    };
    enum MHD_Result result = MHD_YES;
    for (size_t i = 0; result == MHD_YES && i < NT_COUNT(headers); i++)
        result = MHD_add_response_header(response, headers[i][0], headers[i][1]);
    if (result == MHD_YES)
        result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, unsigned status, const char *why)
{
    return send_response(
        connection, status, "text/plain; charset=utf-8",
        MHD_create_response_from_buffer(strlen(why), (void *)why, MHD_RESPMEM_MUST_COPY));
}

static unsigned status_of(const struct nt_error *error)
{
    switch (error->status) {
    case NT_ERROR_INVALID:
        return MHD_HTTP_BAD_REQUEST;
    case NT_ERROR_NOT_FOUND:
        return MHD_HTTP_NOT_FOUND;
    default:
        return MHD_HTTP_INTERNAL_SERVER_ERROR;
    }
}

static enum MHD_Result answer(struct nt_http *http, struct MHD_Connection *connection,
                              const char *path)
{
    char *body = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&body, &size);
    if (!out)
        return MHD_NO;
    struct nt_error error;
    struct nt_query query = {path, get_parameter, is_abandoned, connection};
    const char *type = "text/html; charset=utf-8";
    bool ok = strcmp(path, "/") == 0 ? nt_page_write(out, NULL, &error)
                                     : nt_site_answer(http->site, &query, out, &type, &error);
    bool written = !ferror(out);
    if ((fclose(out) != 0 || !written) && ok)
        ok = nt_fail_memory(&error);
    struct MHD_Response *response =
        ok ? MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_FREE) : NULL;
    if (!response)
        free(body);
    return ok ? send_response(connection, MHD_HTTP_OK, type, response)
              : refuse(connection, status_of(&error), error.message);
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection,
                                  const char *path, const char *method, const char *version,
                                  const char *upload,
                                  size_t *upload_size, // NOLINT(readability-non-const-parameter)
                                  void **state)
{
    (void)version;
    (void)upload;
    struct nt_http *http = context;
    if (!host_is_ours(http, MHD_lookup_connection_value(connection, MHD_HEADER_KIND, "Host")))
        return refuse(connection, MHD_HTTP_FORBIDDEN, "The Host header must name loopback.\n");
    if (!token_is_ours(http, get_parameter(connection, "token")))
        return refuse(connection, MHD_HTTP_FORBIDDEN,
                      "Open the whole address that 'nanotrail view' printed, with its token.\n");
    if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
        return refuse(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "The viewer only reads.\n");
    /* Answering in the first call, which has only the headers, would close the connection. */
    if (!*state) {
        *state = http;
        return MHD_YES;
    }
    return *upload_size == 0 ? answer(http, connection, path) : MHD_NO;
}

static bool parse_address(const char *text, char host[HOST_SIZE], union address *address,
                          struct nt_error *error)
{
    bool only_port = text[strspn(text, "0123456789")] == '\0';
    size_t length = only_port ? 0 : host_length(text);
    const char *port_text = text + length + (text[length] == ':');
    uint64_t port = 0;
    if (length >= HOST_SIZE ||
        (*port_text && (!nt_parse_u64(port_text, &port, error) || port > UINT16_MAX)))
        return nt_fail(error, NT_ERROR_INVALID,
                       "'%s' is not an address such as 8080, 127.0.0.1:8080 or [::1]:8080", text);
    snprintf(host, HOST_SIZE, "%.*s", (int)length, text);
    if (length == 0 || strcmp(host, "localhost") == 0)
        snprintf(host, HOST_SIZE, "127.0.0.1");
    if (strcmp(host, "[::1]") == 0) {
        address->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6,
                                            .sin6_port = htons((uint16_t)port),
                                            .sin6_addr = IN6ADDR_LOOPBACK_INIT};
        return true;
    }
    address->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    if (inet_pton(AF_INET, host, &address->v4.sin_addr) == 1 &&
        ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET)
        return true;
    return nt_fail(error, NT_ERROR_INVALID,
                   "the viewer listens only on loopback, and '%s' is not; from another machine use "
                   "'ssh -L 8080:127.0.0.1:8080 HOST' and '--listen 8080', or write a file with "
                   "--html",
                   host);
}

static int listen_on(struct nt_http *http, const char *text, struct nt_error *error)
{
    union address address = {0};
    if (!parse_address(text, http->host, &address, error))
        return -1;
    int one = 1;
    socklen_t size = sizeof address;
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &one, sizeof one) != 0 ||
        bind(fd, &address.any, size) != 0 || listen(fd, SOMAXCONN) != 0 ||
        getsockname(fd, &address.any, &size) != 0) {
        nt_fail_errno(error, errno, "cannot listen on %s", text);
        if (fd >= 0)
            close(fd);
        return -1;
    }
    in_port_t port = address.any.sa_family == AF_INET ? address.v4.sin_port : address.v6.sin6_port;
    snprintf(http->url, sizeof http->url, "http://%s:%u/?token=%s", http->host, ntohs(port),
             http->token);
    return fd;
}

struct nt_http *nt_http_start(struct nt_site *site, const char *address, struct nt_error *error)
{
    struct nt_http *http = nt_calloc(1, sizeof *http);
    if (!http) {
        nt_fail_memory(error);
        return NULL;
    }
    http->site = site;
    int fd = nt_make_secret(http->token, error) ? listen_on(http, address, error) : -1;
    if (fd >= 0) {
        http->daemon = MHD_start_daemon(
            MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_THREAD_PER_CONNECTION | MHD_USE_ITC, 0, NULL,
            NULL, on_request, http, MHD_OPTION_LISTEN_SOCKET, fd, MHD_OPTION_CONNECTION_LIMIT,
            MAX_CONNECTIONS, MHD_OPTION_CONNECTION_TIMEOUT, IDLE_SECONDS, MHD_OPTION_END);
        if (http->daemon)
            return http;
        /* The library has closed the socket after most failures, so it is not ours to close. */
        nt_fail(error, NT_ERROR_IO, "cannot start the HTTP server");
    }
    free(http);
    return NULL;
}

const char *nt_http_url(const struct nt_http *http)
{
    return http->url;
}

void nt_http_stop(struct nt_http *http)
{
    if (!http)
        return;
    http->site->stopping = true;
    MHD_stop_daemon(http->daemon);
    free(http);
}
