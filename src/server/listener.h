/* A listening socket. */
#ifndef NT_SERVER_LISTENER_H
#define NT_SERVER_LISTENER_H

#include "store/protocol.h"

struct nt_listener {
    int fd;
    bool local;
    struct sockaddr_un address;   /* if local */
    char prefix[NI_MAXHOST + 64]; /* of its stores' locations */
};

/* TCP is "HOST:PORT" with no slash; anything else is a path. NULL is the default socket. */
bool nt_address_is_tcp(const char *address);
bool nt_listener_open(struct nt_listener *listener, const char *address, struct nt_error *error);
void nt_listener_close(struct nt_listener *listener);

#endif
