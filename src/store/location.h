/* Connects to the server that a location names. <nanotrail/store.h> lists the forms. */
#ifndef NT_STORE_LOCATION_H
#define NT_STORE_LOCATION_H

#include "base/error.h"

/* Whether it starts with "ntr:". A file of such a name can be given as "./ntr:...". */
bool nt_is_server_location(const char *location);

struct nt_link_to_server {
    int fd;
    bool local;       /* a Unix socket */
    const char *name; /* the store's; it points into the location */
};

bool nt_location_connect(const char *location, struct nt_link_to_server *link,
                         struct nt_error *error);

#endif
