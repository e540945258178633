/* Runs the reader of a format, and keeps the account of what it read and could not read. */
#include "import/format.h"

#include "base/escape.h"
#include "base/io.h"
#include "format/info.h"
#include "format/kinds.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#define PROGRESS_LINES 4096
#define SILENCE_MS 200

bool nt_import_line(struct nt_import *import)
{
    import->failed = !nt_lines_next(&import->lines, &import->line, import->error);
    if (import->line.number % PROGRESS_LINES == 0 && import->options->progress) {
        uint64_t done = 0;
        uint64_t total = 0;
        nt_input_progress(import->lines.input, &done, &total);
        import->options->progress(import->options->context, done, total);
    }
    return !import->failed && import->line.text;
}

void nt_import_reject(struct nt_import *import)
{
    struct nt_import_result *result = import->result;
    const struct nt_line *line = &import->line;
    if ((result->events == 0 && !import->started) || strspn(line->text, " \t") == line->length)
        return;
    if (line->unfinished) {
        if (line->length < NT_LINE_LIMIT)
            nt_import_warn(import, "the last line is cut short, and was left out");
        return;
    }
    if (result->bad_lines++ == 0) {
        result->first_bad_number = line->number;
        snprintf(result->first_bad_line, sizeof result->first_bad_line, "%s", line->text);
    }
}

bool nt_import_event(struct nt_import *import, const struct nt_event *event)
{
    import->result->events += !nt_kinds[event->kind].state;
    if (event->kind == NT_EVENT_GAP)
        import->result->lost_events += event->a;
    return nt_window_add(&import->window, event, import->error);
}

bool nt_import_pause(struct nt_import *import)
{
    const struct nt_import_sink *sink = import->sink;
    return nt_window_flush(&import->window, import->error) &&
           (!sink->pause || sink->pause(sink->context, import->window.last_ns, import->error));
}

bool nt_import_keep_up(struct nt_import *import)
{
    return !import->sink->pause || import->window.events.count == 0 ||
           nt_lines_ready(&import->lines, SILENCE_MS) || nt_import_pause(import);
}

bool nt_import_info(struct nt_import *import, const char *key, const char *value)
{
    const struct nt_import_sink *sink = import->sink;
    return !sink->info || sink->info(sink->context, key, value, import->error);
}

void nt_import_warn(struct nt_import *import, const char *format, ...)
{
    if (!import->options->warn)
        return;
    char message[NT_ERROR_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    import->options->warn(import->options->context, message);
}

void nt_import_missing(struct nt_import *import, const char *format, ...)
{
    char *missing = import->result->missing;
    size_t used = strlen(missing);
    if (used > 0 && used + 1 < sizeof import->result->missing)
        missing[used++] = ' ';
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(missing + used, sizeof import->result->missing - used, format, arguments);
    va_end(arguments);
}

static bool open_input(struct nt_import *import)
{
    struct stat status;
    if (strcmp(import->path, "-") != 0 && stat(import->path, &status) == 0 &&
        S_ISDIR(status.st_mode))
        return true;
    int fd = nt_input_open(import->path, import->error);
    if (fd >= 0)
        import->lines.input = nt_input_new(fd, import->error);
    return import->lines.input != NULL;
}

static void warn_of_damage(struct nt_import *import)
{
    const struct nt_import_result *result = import->result;
    if (import->lines.input && nt_input_cut(import->lines.input))
        nt_import_warn(import, "the compressed data is cut short; what it holds was imported");
    if (result->bad_lines > 0)
        nt_import_warn(import, "%" PRIu64 " %s not understood; the first is line %" PRIu64 ": %s",
                       result->bad_lines, result->bad_lines == 1 ? "line was" : "lines were",
                       result->first_bad_number, nt_printable(result->first_bad_line).text);
    if (result->late_events > 0)
        nt_import_warn(import,
                       "%" PRIu64 " events came too far out of order, and were moved forward in "
                       "time. Sort the input by time",
                       result->late_events);
    if (result->lost_events > 0)
        nt_import_warn(import, "the tracer lost %" PRIu64 " events", result->lost_events);
}

static bool read_input(struct nt_import *import)
{
    struct nt_import_result *result = import->result;
    const struct nt_import_format *format = nt_import_choose(import);
    if (!format)
        return false;
    if (!import->lines.input && !format->reads_folder)
        return nt_fail(import->error, NT_ERROR_FOREIGN, "it is a folder, not %s", format->title);
    result->format = format->name;
    import->window.spread_ties = format->spread_ties;
    /* The text form stands for a trace as it is, with the source that it names. */
    bool own = strcmp(format->name, "text") == 0;
    if (!own && !nt_import_info(import, NT_INFO_SOURCE, format->name))
        return false;
    if (!format->read(import) || import->failed || !nt_window_flush(&import->window, import->error))
        return false;
    if (result->events == 0 && !own)
        return nt_fail(import->error, NT_ERROR_FOREIGN, "%s %s, but holds no usable event",
                       import->options->format ? "it was read as" : "it seems to be",
                       format->title);
    result->late_events = import->window.late;
    warn_of_damage(import);
    return !result->missing[0] || nt_import_info(import, NT_INFO_MISSING, result->missing);
}

bool nt_import_run(const char *path, const struct nt_import_options *options,
                   const struct nt_import_sink *sink, struct nt_import_result *result,
                   struct nt_error *error)
{
    *result = (struct nt_import_result){0};
    struct nt_import import = {.path = path,
                               .options = options,
                               .sink = sink,
                               .result = result,
                               .error = error,
                               .window = {.sink = sink}};
    if (!open_input(&import))
        return false;
    bool ok = read_input(&import);
    nt_window_free(&import.window);
    nt_lines_free(&import.lines);
    return ok ||
           nt_fail_context(error, "cannot import %s", strcmp(path, "-") ? path : "standard input");
}
