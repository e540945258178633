/* Reads a .pleco file, which names Barrelfish's subsystems and events, numbering each from 0. */
#ifndef NT_IMPORT_PLECO_H
#define NT_IMPORT_PLECO_H

#include "base/intern.h"
#include "base/error.h"

/* All zeroes has no names. */
struct nt_pleco {
    struct nt_interner names;
    struct nt_map by_number;
};

bool nt_pleco_read(struct nt_pleco *pleco, const char *path, struct nt_error *error);
void nt_pleco_free(struct nt_pleco *pleco);

/* "subsystem.event" for the high half of a word, or NULL. */
const char *nt_pleco_name(const struct nt_pleco *pleco, uint32_t number);

#endif
