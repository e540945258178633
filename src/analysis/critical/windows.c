/* Holds windows while their ends are explained, and delivers them in order. */
#include "analysis/critical/state.h"
#include "base/alloc.h"
#include "store/inventory.h"
#include "format/info.h"

#include <string.h>

/* How far to look ahead, in vertices and items. A chosen thread may sleep through much work. */
#define MACHINE_LOOK_AHEAD 32768
#define CHOSEN_LOOK_AHEAD 262144
#define WINDOW_COST 64
/* An event takes about 45 bytes, and three windows are held at a time. */
#define MOST_EVENTS_IN_WINDOW 1000000

struct nt_critical *nt_critical_new(struct nt_model *model, const struct nt_filter *filter,
                                    uint64_t start_ns, const struct nt_critical_options *options,
                                    struct nt_error *error)
{
    if (options->window_ns == 0) {
        nt_fail(error, NT_ERROR_INVALID, "a window must be longer than 0");
        return NULL;
    }
    struct nt_critical *critical = nt_calloc(1, sizeof *critical);
    if (!critical || !(critical->summarizer = nt_summarizer_new())) {
        free(critical);
        nt_fail_memory(error);
        return NULL;
    }
    critical->model = model;
    critical->options = *options;
    critical->origin_ns = critical->first_ns = start_ns;
    critical->limit_ns = UINT64_MAX - 1;
    critical->first_number = 1;
    nt_critical_choose(critical, filter);
    if (nt_critical_observe(critical, error))
        return critical;
    nt_critical_free(critical);
    return NULL;
}

void nt_critical_choose(struct nt_critical *critical, const struct nt_filter *filter)
{
    bool chooses = nt_filter_names_threads(filter) || (filter && filter->cpu_count);
    critical->filter = chooses ? filter : NULL;
}

static void free_window(struct nt_graph *graph)
{
    nt_graph_free(graph);
    free(graph);
}

void nt_critical_free(struct nt_critical *critical)
{
    if (!critical)
        return;
    for (size_t i = 0; i < critical->windows.count; i++)
        free_window(critical->windows.items[i]);
    for (size_t i = 0; i < critical->spares.count; i++)
        free_window(critical->spares.items[i]);
    nt_array_free(&critical->windows);
    nt_array_free(&critical->spares);
    nt_array_free(&critical->tracks);
    nt_array_free(&critical->to_trace);
    nt_summarizer_free(critical->summarizer);
    free(critical);
}

static size_t size_of(const struct nt_graph *graph)
{
    return graph->vertices.count + graph->items.count + 3 * graph->actors.count + WINDOW_COST;
}

/* Reuse would in time give every window the room of the largest, so only a few are kept. */
static void drop_windows(struct nt_critical *critical, size_t count)
{
    enum {
        MAX_SPARES = 2
    };
    for (size_t i = 0; i < count; i++) {
        struct nt_graph *graph = critical->windows.items[i];
        critical->first_ns = graph->end_ns;
        if (critical->spares.count == MAX_SPARES || size_of(graph) * 4 < graph->items.capacity) {
            free_window(graph);
            continue;
        }
        nt_graph_clear(graph);
        critical->spares.items[critical->spares.count++] = graph;
    }
    critical->first_number += count;
    critical->windows.count -= count;
    memmove(critical->windows.items, critical->windows.items + count,
            critical->windows.count * sizeof(struct nt_graph *));
}

bool nt_critical_deliver(struct nt_critical *critical, uint64_t time_ns, struct nt_error *error)
{
    if (!nt_model_advance(critical->model, time_ns, error))
        return false;
    const struct nt_graph *present = nt_critical_window_at(critical, time_ns);
    size_t count = present ? present->number - critical->first_number : 0;
    if (count)
        nt_critical_catch_up(critical, present->start_ns);
    if (!present || critical->failed)
        return nt_fail_memory(error);
    for (size_t i = 0; i < count; i++) {
        struct nt_graph *graph = critical->windows.items[i];
        struct nt_critical_window window = {.start_ns = graph->start_ns - critical->origin_ns,
                                            .end_ns = graph->end_ns - critical->origin_ns,
                                            .lost_events = graph->lost_events};
        if (!nt_summarize(critical->summarizer, critical->model, graph, &window))
            return nt_fail_memory(error);
        if (!critical->options.window(critical->options.context, &window, error))
            return false;
    }
    drop_windows(critical, count);
    return true;
}

bool nt_critical_trim(struct nt_critical *critical, uint64_t now_ns, struct nt_error *error)
{
    size_t allowed = critical->filter ? CHOSEN_LOOK_AHEAD : MACHINE_LOOK_AHEAD;
    const struct nt_graph *present = nt_critical_window_at(critical, now_ns);
    if (!present)
        return nt_fail_memory(error);
    /* Adding up the sizes at every step would take time in the square of the windows held. */
    size_t ended = present->number - critical->first_number;
    if (ended < 2 || (ended > 64 && present->number % 32))
        return true;
    size_t ahead = 0;
    for (size_t i = ended - 1; i > 0; i--) {
        ahead += size_of(critical->windows.items[i]);
        if (ahead >= allowed)
            return nt_critical_deliver(critical, critical->windows.items[i]->start_ns, error);
    }
    return true;
}

bool nt_critical_flush(struct nt_critical *critical, struct nt_error *error)
{
    uint64_t now_ns = nt_model_now(critical->model);
    if (!nt_model_advance(critical->model, now_ns, error))
        return false;
    struct nt_graph *present = nt_critical_window_at(critical, now_ns);
    if (!present)
        return nt_fail_memory(error);
    if (now_ns > present->start_ns)
        present->end_ns = now_ns;
    return nt_critical_deliver(critical, now_ns, error);
}

void nt_critical_skip_to(struct nt_critical *critical, uint64_t time_ns)
{
    if (critical->windows.count)
        drop_windows(critical, critical->windows.count);
    critical->first_ns = time_ns;
}

static bool step(void *context, uint64_t time_ns, bool *enough, struct nt_error *error)
{
    *enough = false;
    return nt_critical_trim(context, time_ns, error);
}

uint32_t nt_critical_command(const struct nt_scan *scan, const struct nt_critical_options *options)
{
    if (options->whole_machine || nt_filter_names_threads(scan->filter) ||
        (scan->filter && scan->filter->cpu_count))
        return 0;
    return (uint32_t)nt_reader_info_number(scan->reader, NT_INFO_COMMAND_PID, 0);
}

bool nt_critical_default_window(const struct nt_reader *reader, uint64_t *window_ns,
                                struct nt_error *error)
{
    static const uint64_t divisors[] = {1, 2, 5, 10, 20, 50, 100, 200, 500, 1000};
    uint64_t events = UINT64_MAX;
    for (size_t i = 0; i < NT_COUNT(divisors) && events > MOST_EVENTS_IN_WINDOW; i++) {
        *window_ns = NT_CRITICAL_WINDOW_NS / divisors[i];
        if (!nt_reader_busiest(reader, *window_ns, &events))
            return nt_fail_memory(error);
    }
    return true;
}

bool nt_critical_run(const struct nt_scan *scan, const struct nt_critical_options *options,
                     struct nt_error *error)
{
    uint64_t from_ns = 0;
    uint64_t to_ns = 0;
    if (!nt_scan_range(scan, &from_ns, &to_ns, error))
        return false;
    struct nt_scan forgetful = *scan;
    forgetful.forget_dead = true;
    struct nt_model *model = nt_scan_model(&forgetful, error);
    uint32_t command_pid = nt_critical_command(scan, options);
    struct nt_filter command = {.pids = &command_pid, .pid_count = 1};
    struct nt_critical *critical =
        model
            ? nt_critical_new(model, command_pid ? &command : scan->filter, from_ns, options, error)
            : NULL;
    if (critical) {
        critical->follows_command = command_pid != 0;
        critical->recorder_pid =
            (uint32_t)nt_reader_info_number(scan->reader, NT_INFO_RECORDER_PID, 0);
        critical->origin_ns = nt_reader_facts(scan->reader)->start_ns;
        critical->limit_ns = to_ns;
    }
    bool ok = critical &&
              nt_scan_run_steps(scan, model, options->window_ns, step, critical, error) &&
              nt_critical_deliver(critical, to_ns, error);
    nt_critical_free(critical);
    nt_model_free(model);
    return ok;
}
