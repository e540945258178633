/* The part of `recover` that deals with the rings of killed flight recorders. */
#ifndef NT_CLI_RECOVER_RING_H
#define NT_CLI_RECOVER_RING_H

#include "cli/cli.h"

/*
 * Acts if `operand` is a ring, a killed recorder's output folder, or NULL while rings lie about and
 * there is no default trace. It then returns true, with the exit status. `output` may be NULL.
 */
bool nt_cli_recover_rings(const char *operand, const char *output, bool as_json, int *status);

#endif
