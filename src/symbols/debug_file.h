/* Finds the separate file that holds a stripped binary's symbols. It asks no server. */
#ifndef NT_SYMBOLS_DEBUG_FILE_H
#define NT_SYMBOLS_DEBUG_FILE_H

#include <libelf.h>

/*
 * Looks by build id and by debug link, under `root` (such as "/proc/7/root") and then under "/".
 * `path` is the binary's. Returns the descriptor of a file that was made from it, or -1.
 */
int nt_debug_file_open(Elf *binary, const char *root, const char *path);

#endif
