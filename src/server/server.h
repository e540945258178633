/* The storage server: a folder of stores that many clients write and read at once. */
#ifndef NT_SERVER_SERVER_H
#define NT_SERVER_SERVER_H

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

#define NT_DEFAULT_CLIENT_MEMORY (UINT64_C(256) << 20)
#define NT_DEFAULT_MAX_CLIENTS 256U

struct nt_server_options {
    const char *folder;
    const char *const *addresses; /* socket paths and HOST:PORT; with none, the default socket */
    size_t address_count;
    const char *token;      /* needed for TCP */
    unsigned threads;       /* that compress; 0 picks a number */
    uint64_t client_memory; /* for one client's segments; 0 for the default */
    size_t max_clients;     /* 0 for the default */
    void *context;
    void (*log)(void *context, const char *line); /* from any thread; may be NULL */
};

struct nt_server;

/* Listens at once. The options' strings must outlive the server. */
struct nt_server *nt_server_new(const struct nt_server_options *options, struct nt_error *error);

/* What goes before a store's name to reach it by this listener. NULL past the last. */
const char *nt_server_prefix(const struct nt_server *server, size_t index);

/* Serves until `stop_fd` is readable. */
bool nt_server_run(struct nt_server *server, int stop_fd, struct nt_error *error);

/* Accepts NULL. Hangs up on the clients, and writes what they had sent. */
void nt_server_free(struct nt_server *server);

#endif
