/* Inside the command line's core: what parsing, help and completion share. */
#ifndef NT_CLI_OPTIONS_H
#define NT_CLI_OPTIONS_H

#include "cli/cli.h"

#define NT_MAX_OPTIONS 96

/* A verb's options with included tables spliced in, and offsets made absolute. */
struct nt_option_list {
    struct nt_option items[NT_MAX_OPTIONS];
    size_t count;
};

void nt_options_flatten(const struct nt_verb *verb, struct nt_option_list *list);

/* Finds "--name", "--name=value" or "-x". */
const struct nt_option *nt_options_find(const struct nt_option_list *list, const char *word);

/*
 * Fills `call` from the words after the verb, which end with NULL. `*wants_help` is set instead if
 * they ask for it. Call nt_options_free afterwards, even on failure.
 */
bool nt_options_parse(const struct nt_verb *verb, char **words, struct nt_invocation *call,
                      bool *wants_help, struct nt_error *error);
void nt_options_free(struct nt_invocation *call);

const struct nt_verb *nt_verb_find(const struct nt_verb *parent, const char *name);

/* Keeps in `*best` the candidate nearest to a mistyped word, if any is near. Start with {0}. */
struct nt_suggestion {
    const char *word;
    size_t distance;
};
void nt_suggest(struct nt_suggestion *best, const char *typed, size_t length,
                const char *candidate);

/* `title` is the command so far, such as "nanotrail mem". */
void nt_help_print(FILE *out, const struct nt_verb *verb, const char *title);

/* Prints what the last of `words` could become, one to a line, or ":files" or ":commands". */
void nt_complete(FILE *out, const struct nt_verb *root, char **words);

/* Tells nt_cli_misuse whose --help to point at. The text is not copied. */
void nt_cli_set_title(const char *title);

#endif
