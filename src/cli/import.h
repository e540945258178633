/* What the verbs that import share: their options, and telling the user how it went. */
#ifndef NT_CLI_IMPORT_H
#define NT_CLI_IMPORT_H

#include "cli/cli.h"
#include "import/import.h"

/* --arch --frequency --pleco. For NT_OPTIONS_INCLUDE, over a struct nt_import_options. */
extern const struct nt_option nt_import_option_table[];

/* A `warn` for struct nt_import_options. */
void nt_cli_import_warn(void *context, const char *message);

#endif
