/* The subject's range as a file to send to someone. */
#ifndef NT_WEB_SHARE_H
#define NT_WEB_SHARE_H

#include "web/subject.h"

#include <stdio.h>

/*
 * Returns JSON for nt_page_write with every span of the range; release it with free(). A range that
 * has too many fails with NT_ERROR_LIMIT, in a message that names one that would fit.
 */
char *nt_share_data(const struct nt_subject *subject, struct nt_error *error);

/* Any range fits a figure, since what is short is drawn as a mix. */
bool nt_share_figure(FILE *out, const struct nt_subject *subject, struct nt_error *error);

#endif
