/* Serves a site on loopback, to those who have its token. */
#ifndef NT_WEB_HTTP_H
#define NT_WEB_HTTP_H

#include "web/site.h"

struct nt_http;

/* `address` is "PORT", "HOST" or "HOST:PORT"; port 0, or none, takes a free one. */
struct nt_http *nt_http_start(struct nt_site *site, const char *address, struct nt_error *error);

/* With the token. */
const char *nt_http_url(const struct nt_http *http);

/* Interrupts the site's scans, and waits for them. Accepts NULL. */
void nt_http_stop(struct nt_http *http);

#endif
