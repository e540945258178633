/* Reads a tracer's binary file by way of the tool that prints it. */
#ifndef NT_IMPORT_TOOL_H
#define NT_IMPORT_TOOL_H

#include "import/format.h"

/*
 * Calls `read_text` on the input. If `is_binary` claims that, it gets the output of `command`
 * instead, run with the file's path as one more word.
 */
bool nt_import_through_tool(struct nt_import *import,
                            bool (*is_binary)(const char *path, const uint8_t *head, size_t size),
                            const char *const *command, bool (*read_text)(struct nt_import *));

#endif
