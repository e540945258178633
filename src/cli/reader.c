/* Opens a trace for a verb, and says what is wrong with it. */
#include "cli/reader.h"

#include "base/units.h"
#include "format/kinds.h"

void nt_cli_trace_warn(struct nt_cli_trace *trace)
{
    struct nt_error problem;
    for (; nt_reader_problem(trace->reader, trace->problems_told, &problem);
         trace->problems_told++) {
        if (trace->problems_told < NT_MAX_PROBLEMS_TOLD)
            nt_cli_warn("%s", problem.message);
        else if (trace->problems_told == NT_MAX_PROBLEMS_TOLD)
            nt_cli_warn("there is more damage; 'nanotrail check%s' lists it", trace->hint.text);
    }
}

static bool show_progress(void *context, double done)
{
    (void)context;
    nt_cli_progress("Reading", (uint64_t)(done * 1000), 1000);
    return true;
}

static struct nt_hint_path join_paths(const char *const *paths, size_t count)
{
    struct nt_hint_path joined = nt_cli_hint_path(paths[0]);
    for (size_t i = 1; i < count; i++) {
        struct nt_hint_path next = nt_cli_hint_path(paths[i]);
        size_t used = strlen(joined.text);
        size_t size = strlen(next.text) + 1;
        if (size > sizeof joined.text - used)
            return (struct nt_hint_path){" FILE..."};
        memcpy(joined.text + used, next.text, size);
    }
    return joined;
}

bool nt_cli_trace_open_paths(struct nt_cli_trace *trace, const char *const *paths, size_t count,
                             const struct nt_reader_options *options, struct nt_error *error)
{
    *trace = (struct nt_cli_trace){.path = paths[0], .hint = join_paths(paths, count)};
    if (options) {
        if (options->json && options->csv)
            return nt_fail(error, NT_ERROR_INVALID, "choose one of --json and --csv");
        trace->filter = nt_cli_filter(options);
        trace->format = nt_cli_format(options);
    }
    trace->reader = nt_reader_open(paths, count, error);
    if (!trace->reader)
        return false;
    trace->scan = (struct nt_scan){
        .reader = trace->reader, .filter = &trace->filter, .progress = show_progress};

    const struct nt_trace_facts *facts = nt_reader_facts(trace->reader);
    nt_cli_trace_warn(trace);
    if (!facts->complete && trace->problems_told == 0)
        nt_cli_warn("%s is unfinished; using what is intact", trace->path);
    if (facts->lost_events != 0)
        nt_cli_warn("%s %s lost; time that the trace cannot account for is unknown",
                    nt_format_count(facts->lost_events).text,
                    facts->lost_events == 1 ? "event was" : "events were");
    return true;
}

bool nt_cli_trace_open(struct nt_cli_trace *trace, const struct nt_invocation *call,
                       const struct nt_reader_options *options, struct nt_error *error)
{
    if (call->operand_count != 0)
        return nt_cli_trace_open_paths(trace, (const char *const *)call->operands,
                                       call->operand_count, options, error);
    const char *path = NT_DEFAULT_TRACE;
    if (nt_cli_trace_open_paths(trace, &path, 1, options, error))
        return true;
    if (error->status == NT_ERROR_NOT_FOUND)
        nt_fail(error, NT_ERROR_NOT_FOUND,
                "there is no %s here; name a trace, or make one with 'sudo nanotrail record'",
                path);
    return false;
}

void nt_cli_trace_close(struct nt_cli_trace *trace)
{
    nt_cli_progress_end();
    if (!trace->reader)
        return;
    nt_cli_trace_warn(trace);
    nt_reader_close(trace->reader);
    trace->reader = NULL;
}

void nt_cli_json_groups(struct nt_json *json, const char *key, uint32_t groups)
{
    nt_json_begin_array(json, key);
    for (unsigned bit = 0; bit < NT_GROUP_COUNT; bit++) {
        if (groups >> bit & 1)
            nt_json_string(json, NULL, nt_group_names[bit]);
    }
    nt_json_end_array(json);
}
