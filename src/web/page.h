/* The viewer's one page, with its script and style inside. */
#ifndef NT_WEB_PAGE_H
#define NT_WEB_PAGE_H

#include "base/error.h"

#include <stdio.h>

#define NT_SECRET_SIZE 33

/* 128 random bits, in hexadecimal. */
bool nt_make_secret(char secret[NT_SECRET_SIZE], struct nt_error *error);

/* Fails with NT_ERROR_UNSUPPORTED in a build without the viewer. */
bool nt_page_is_built(struct nt_error *error);

/* `data` is JSON for the page to show, or NULL if it is to ask a server. */
bool nt_page_write(FILE *out, const char *data, struct nt_error *error);

#endif
