/* Creating the files that a user asked for. */
#ifndef NT_BASE_OUTPUT_H
#define NT_BASE_OUTPUT_H

#include "base/error.h"

#include <stdio.h>
#include <sys/types.h>

/*
 * Creates `path` with mode 0600, readable and writable, owned by the user who ran sudo. An earlier
 * regular file becomes PATH.old. "-" duplicates standard output, and a device or pipe is opened as
 * it is. Returns the descriptor or -1.
 */
int nt_output_open(const char *path, struct nt_error *error);

/* Whether a trace's writer, in any process, holds its lock on this file. Opening one fails. */
bool nt_file_is_being_written(const char *path);

/* Undoes this thread's nt_output_open after a failure: any earlier file comes back. */
void nt_output_abandon(const char *path);

/* The same with stdio. Closing reports any write that failed on the way. */
FILE *nt_output_fopen(const char *path, struct nt_error *error);
bool nt_output_fclose(FILE *file, const char *path, struct nt_error *error);

/* Creates a directory with mode 0700 for the same owner. One that exists is fine. */
bool nt_output_directory(const char *path, struct nt_error *error);

/* Gives an open file to that owner, if it can. */
void nt_output_give(int fd);

/* Whether this is root by way of sudo, and if so who ran it. */
bool nt_sudo_user(uid_t *uid, gid_t *gid);

/* Whether both paths name one existing file, so that an output would displace its own input. */
bool nt_same_file(const char *first, const char *second);

#endif
