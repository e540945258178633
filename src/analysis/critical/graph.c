/* Counts the paths through each vertex: one pass forwards and one backwards. */
#include "analysis/critical/graph.h"

#include <math.h>

#define SCALE_BITS 256
#define SCALE 0x1p256

/* A mantissa is 0 or in [1, SCALE), so what is two scales smaller is lost in rounding anyway. */
static inline void add(struct nt_path_count *sum, struct nt_path_count term)
{
    if (NT_LIKELY(sum->scale == term.scale))
        sum->mantissa += term.mantissa;
    else if (sum->scale == term.scale + 1)
        sum->mantissa += term.mantissa / SCALE;
    else if (sum->scale < term.scale)
        *sum = (struct nt_path_count){
            term.mantissa + (sum->scale + 1 == term.scale ? sum->mantissa / SCALE : 0), term.scale};
    if (NT_UNLIKELY(sum->mantissa >= SCALE))
        *sum = (struct nt_path_count){sum->mantissa / SCALE, sum->scale + 1};
}

static inline double share(struct nt_path_count forward, struct nt_path_count backward,
                           struct nt_path_count all)
{
    double mantissa = forward.mantissa * backward.mantissa / all.mantissa;
    int64_t scale = forward.scale + backward.scale - all.scale;
    if (NT_LIKELY(scale == 0) || mantissa == 0)
        return mantissa;
    return scale < -8 ? 0 : ldexp(mantissa, (int)scale * SCALE_BITS);
}

static struct nt_path_count count_forwards(const struct nt_graph *graph,
                                           struct nt_path_count *forward)
{
    struct nt_path_count all = {0};
    for (size_t i = 0; i < graph->vertices.count; i++) {
        const struct nt_vertex *vertex = &graph->vertices.items[i];
        struct nt_path_count paths = {1, 0};
        if (!vertex->entry) {
            paths = forward[vertex->before[0]];
            if (vertex->before[1] != NT_GRAPH_NONE)
                add(&paths, forward[vertex->before[1]]);
        }
        forward[i] = paths;
        if (vertex->end)
            add(&all, paths);
    }
    return all;
}

bool nt_graph_count_paths(const struct nt_graph *graph, struct nt_path_counts *counts)
{
    size_t count = graph->vertices.count;
    counts->backward.count = 0;
    if (!nt_array_reserve(&counts->forward, count) || !nt_array_resize(&counts->backward, count) ||
        !nt_array_reserve(&counts->shares, count))
        return false;
    struct nt_path_count all = count_forwards(graph, counts->forward.items);
    counts->any = all.mantissa > 0;
    counts->log2_paths = counts->any ? log2(all.mantissa) + (double)all.scale * SCALE_BITS : 0;

    struct nt_path_count *backward = counts->backward.items;
    for (size_t i = count; counts->any && i-- > 0;) {
        const struct nt_vertex *vertex = &graph->vertices.items[i];
        if (vertex->end)
            add(&backward[i], (struct nt_path_count){1, 0});
        counts->shares.items[i] = share(counts->forward.items[i], backward[i], all);
        if (vertex->entry)
            continue;
        add(&backward[vertex->before[0]], backward[i]);
        if (vertex->before[1] != NT_GRAPH_NONE)
            add(&backward[vertex->before[1]], backward[i]);
    }
    return true;
}

void nt_path_counts_free(struct nt_path_counts *counts)
{
    nt_array_free(&counts->forward);
    nt_array_free(&counts->backward);
    nt_array_free(&counts->shares);
}

void nt_graph_clear(struct nt_graph *graph)
{
    graph->lost_events = 0;
    graph->vertices.count = graph->items.count = graph->actors.count = 0;
    nt_map_clear(&graph->actor_by_serial);
    nt_map_clear(&graph->departures);
}

void nt_graph_free(struct nt_graph *graph)
{
    nt_array_free(&graph->vertices);
    nt_array_free(&graph->items);
    nt_array_free(&graph->actors);
    nt_map_free(&graph->actor_by_serial);
    nt_map_free(&graph->departures);
}
