/* Starts another program, with no signal blocked. */
#ifndef NT_BASE_SPAWN_H
#define NT_BASE_SPAWN_H

#include <stdbool.h>
#include <sys/types.h>

#define NT_SPAWN_INHERIT (-1)
#define NT_SPAWN_NOTHING (-2) /* /dev/null */

struct nt_spawn_options {
    int streams[3]; /* its standard input, output and error: descriptors, or one of the above */
    bool own_group; /* so that it outlasts a Ctrl-C */
};

/* A program without a slash is looked for on the PATH. Returns 0 or an errno. */
int nt_spawn(pid_t *child, const char *program, const char *const words[],
             const struct nt_spawn_options *options);

#endif
