/*
 * The colours of the page and of figures, as "#rrggbb". A colour depends on the name alone, and is
 * light enough for black text. Modes have Okabe and Ito's hues, and threads Paul Tol's.
 */
#ifndef NT_WEB_COLOUR_H
#define NT_WEB_COLOUR_H

#include "analysis/timeline/track.h"

const char *nt_share_colour(unsigned share);

/* `kind` is a label's or a cause's. Calls get a shade of their mode's colour. */
const char *nt_colour(const char *kind, const char *name);

#endif
