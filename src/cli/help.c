/* Help and shell completion, both read from the verbs' tables. */
#include "cli/options.h"

#include "base/macros.h"

#include <string.h>

enum {
    HELP_COLUMN = 28,
    HELP_WIDTH = 100
};

/* Prints `text` at the help column, wrapped. `column` is where the line stands now. */
static void print_wrapped(FILE *out, int column, const char *text)
{
    if (column > HELP_COLUMN - 2) {
        fputc('\n', out);
        column = 0;
    }
    while (*text) {
        size_t length = strlen(text);
        if (length > HELP_WIDTH - HELP_COLUMN) {
            const char *space = memrchr(text, ' ', HELP_WIDTH - HELP_COLUMN + 1);
            length = space ? (size_t)(space - text) : strcspn(text, " ");
        }
        fprintf(out, "%*s%.*s\n", HELP_COLUMN - column, "", (int)length, text);
        text += length + strspn(text + length, " ");
        column = 0;
    }
}

static void print_options(FILE *out, const struct nt_verb *verb)
{
    struct nt_option_list list;
    nt_options_flatten(verb, &list);
    fputs("\nOptions:\n", out);
    for (size_t i = 0; i < list.count; i++) {
        const struct nt_option *option = &list.items[i];
        int column =
            option->letter ? fprintf(out, "  -%c, ", option->letter) : fprintf(out, "%6s", "");
        column += fprintf(out, "--%s", option->name);
        if (option->value)
            column += fprintf(out, " %s", option->value);
        print_wrapped(out, column, option->help);
    }
    print_wrapped(out, fprintf(out, "  -h, --help"), "show this help");
}

static void print_verbs(FILE *out, const struct nt_verb *parent)
{
    static const struct {
        enum nt_verb_group group;
        const char *heading;
    } groups[] = {
        {NT_VERBS_RECORD, "Record"},
        {NT_VERBS_ANALYSE, "Analyse"},
        {NT_VERBS_FILES, "Files"},
        {NT_VERBS_OTHER, "Commands"},
    };
    for (size_t i = 0; i < NT_COUNT(groups); i++) {
        bool first = true;
        for (const struct nt_verb *const *verb = parent->subverbs; *verb; verb++) {
            if ((*verb)->group != groups[i].group)
                continue;
            if (first)
                fprintf(out, "\n%s:\n", groups[i].heading);
            first = false;
            fprintf(out, "  %-10s %s\n", (*verb)->name, (*verb)->summary);
        }
    }
}

void nt_help_print(FILE *out, const struct nt_verb *verb, const char *title)
{
    fprintf(out, "%s: %s\n\n", title, verb->summary);
    if (verb->subverbs) {
        fprintf(out, "Usage: %s COMMAND [OPTIONS]\n", title);
        print_verbs(out, verb);
    } else {
        fprintf(out, "Usage: %s [OPTIONS]%s%s\n", title, verb->usage ? " " : "",
                verb->usage ? verb->usage : "");
        print_options(out, verb);
    }
    if (verb->description && *verb->description) {
        bool ends_line = verb->description[strlen(verb->description) - 1] == '\n';
        fprintf(out, "\n%s%s", verb->description, ends_line ? "" : "\n");
    }
    if (verb->subverbs)
        fprintf(out, "\nRun '%s COMMAND --help' for a command's options.\n", title);
}

static void offer(FILE *out, const char *typed, const char *dashes, const char *name, size_t length)
{
    char word[128];
    snprintf(word, sizeof word, "%s%.*s", dashes, (int)length, name);
    if (strncmp(word, typed, strlen(typed)) == 0)
        fprintf(out, "%s\n", word);
}

static void offer_choices(FILE *out, const char *typed, const char *choices)
{
    for (const char *at = choices; *at;) {
        size_t length = strcspn(at, "|");
        offer(out, typed, "", at, length);
        at += length + (at[length] == '|');
    }
}

static void complete_arguments(FILE *out, const struct nt_verb *verb, char **words)
{
    struct nt_option_list list;
    nt_options_flatten(verb, &list);
    const struct nt_option *pending = NULL;
    for (; words[1]; words++) {
        if (strcmp(*words, "--") == 0) {
            fputs(verb->takes_command && !words[2] ? ":commands\n" : ":files\n", out);
            return;
        }
        /* Bash splits "--by=cpu" into three words. */
        if (strcmp(*words, "=") != 0)
            pending = strchr(*words, '=') ? NULL : nt_options_find(&list, *words);
    }
    const char *typed = strcmp(*words, "=") == 0 ? "" : *words;
    if (pending && pending->type != NT_OPTION_FLAG) {
        if (pending->type == NT_OPTION_PATH)
            fputs(":files\n", out);
        else if (strchr(pending->value, '|'))
            offer_choices(out, typed, pending->value);
    } else if (typed[0] == '-') {
        for (size_t i = 0; i < list.count; i++)
            offer(out, typed, "--", list.items[i].name, strlen(list.items[i].name));
        offer_choices(out, typed, "--help");
    } else if (verb->operand_words) {
        offer_choices(out, typed, verb->operand_words);
    } else if (verb->max_operands != 0) {
        fputs(":files\n", out);
    }
}

void nt_complete(FILE *out, const struct nt_verb *root, char **words)
{
    const struct nt_verb *verb = root;
    for (; verb && verb->subverbs && words[0] && words[1]; words++) {
        if (strcmp(*words, "help") != 0)
            verb = nt_verb_find(verb, *words);
    }
    if (!verb || !words[0])
        return;
    if (!verb->subverbs) {
        complete_arguments(out, verb, words);
        return;
    }
    for (const struct nt_verb *const *child = verb->subverbs; *child; child++)
        offer(out, *words, "", (*child)->name, strlen((*child)->name));
}
