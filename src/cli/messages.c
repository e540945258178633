/* Everything that goes to stderr: errors, warnings, hints and the progress bar. */
#include "cli/options.h"

#include "base/clock.h"
#include "base/escape.h"
#include "base/macros.h"
#include "base/units.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char *command_title = "nanotrail";

static struct {
    uint64_t next_draw_ns; /* 0 while no work is under way */
    bool drawn;
} progress;

void nt_cli_set_title(const char *title)
{
    command_title = title;
}

static bool is_capable_terminal(FILE *stream)
{
    const char *terminal = getenv("TERM");
    return isatty(fileno(stream)) && !(terminal && strcmp(terminal, "dumb") == 0);
}

const char *nt_cli_style(FILE *stream, enum nt_style style)
{
    static const char *const sequences[] = {
        [NT_STYLE_RESET] = "\033[0m", [NT_STYLE_BOLD] = "\033[1m",   [NT_STYLE_DIM] = "\033[2m",
        [NT_STYLE_RED] = "\033[31m",  [NT_STYLE_GREEN] = "\033[32m", [NT_STYLE_YELLOW] = "\033[33m",
        [NT_STYLE_CYAN] = "\033[36m",
    };
    const char *no_colour = getenv("NO_COLOR");
    return (no_colour && *no_colour) || !is_capable_terminal(stream) ? "" : sequences[style];
}

void nt_cli_progress(const char *label, uint64_t done, uint64_t total)
{
    static const char bar[] = "##############################";
    const int width = (int)sizeof bar - 1;
    uint64_t now_ns = nt_monotonic_ns();
    if (progress.next_draw_ns == 0)
        progress.next_draw_ns = is_capable_terminal(stderr) ? now_ns + NT_SECOND / 2 : UINT64_MAX;
    if (now_ns < progress.next_draw_ns)
        return;
    progress.next_draw_ns = now_ns + NT_SECOND / 10;
    progress.drawn = true;
    if (total == 0) {
        fprintf(stderr, "\r%s %s\033[K", label, nt_format_count(done).text);
        return;
    }
    double fraction = (double)NT_MIN(done, total) / (double)total;
    fprintf(stderr, "\r%s [%-*.*s] %3.0f%%\033[K", label, width, (int)(fraction * width), bar,
            fraction * 100);
}

void nt_cli_progress_end(void)
{
    if (progress.drawn)
        fputs("\r\033[K", stderr);
    progress.drawn = false;
    progress.next_draw_ns = 0;
}

NT_PRINTF(3, 0)
static void say(enum nt_style style, const char *prefix, const char *format, va_list arguments)
{
    char text[2048];
    vsnprintf(text, sizeof text, format, arguments);
    fflush(stdout);
    flockfile(stderr);
    nt_cli_progress_end();
    if (*prefix)
        fprintf(stderr, "%s%s%s ", nt_cli_style(stderr, style), prefix,
                nt_cli_style(stderr, NT_STYLE_RESET));
    for (char *rest = text; rest;) {
        nt_write_terminal(stderr, strsep(&rest, "\n"));
        fputc('\n', stderr);
    }
    funlockfile(stderr);
}

#define SAY(style, prefix, format)                                                                 \
    do {                                                                                           \
        va_list arguments;                                                                         \
        va_start(arguments, format);                                                               \
        say(style, prefix, format, arguments);                                                     \
        va_end(arguments);                                                                         \
    } while (0)

NT_PRINTF(1, 2) static void say_error(const char *format, ...)
{
    SAY(NT_STYLE_RED, "nanotrail:", format);
}

int nt_cli_fail(const struct nt_error *error)
{
    say_error("%s", error->message);
    return error->status == NT_ERROR_INVALID ? NT_EXIT_USAGE : NT_EXIT_FAILURE;
}

int nt_cli_misuse(const char *format, ...)
{
    SAY(NT_STYLE_RED, "nanotrail:", format);
    nt_cli_note("Try '%s --help'.", command_title);
    return NT_EXIT_USAGE;
}

void nt_cli_warn(const char *format, ...)
{
    SAY(NT_STYLE_YELLOW, "nanotrail: warning:", format);
}

void nt_cli_note(const char *format, ...)
{
    SAY(NT_STYLE_RESET, "", format);
}

void nt_cli_hint(const char *format, ...)
{
    SAY(NT_STYLE_CYAN, "Next:", format);
}

struct nt_hint_path nt_cli_hint_path(const char *path)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+./:,=@%";
    struct nt_hint_path result = {""};
    if (strcmp(path, NT_DEFAULT_TRACE) == 0)
        return result;
    const char *quote = *path && path[strspn(path, plain)] == '\0' ? "" : "'";
    char *out = stpcpy(stpcpy(result.text, " "), quote);
    for (; *path && out + 6 <= result.text + sizeof result.text; path++)
        out = stpcpy(out, *path == '\'' ? "'\\''" : (char[]){*path, '\0'});
    stpcpy(out, quote);
    return result;
}
