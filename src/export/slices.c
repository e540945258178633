/* The model reports each interval when it ends, so they are sorted by lane and start, then nested.
 */
#include "export/slices.h"

#include "base/escape.h"
#include "base/map.h"

#include <xxhash.h>

#define NAME_LIMIT 200
#define LONG_NAME_LIMIT 1100
#define CUT_MARK_SIZE sizeof "...12345678"

/* Of intervals that are equal, the lower layer is the outer. */
enum layer {
    REGIONS = 0,
    BARRIERS = 255,
    CALLS = 256,
    INTERRUPTS = 512,
    WAITS = 768,
    SAMPLES = 1024 /* no intervals: they have a period in place of an end */
};

struct interval {
    uint64_t start_ns;
    uint64_t end_ns;
    uint32_t activity;
    bool region;
    bool entered;
};

struct nester {
    struct nt_slices *slices;
    const struct nt_slice_visitor *visitor;
    size_t lane; /* the present one */
    bool in_lane;
    NT_ARRAY(struct interval) open;
    NT_ARRAY(struct interval) deferred; /* regions that began inside a call, and outlast it */
};

static size_t lane_index(const struct nt_thread *thread, uint16_t cpu)
{
    if (thread && !thread->idle)
        return 2 * (size_t)thread->index;
    return 2 * (size_t)(thread ? thread->cpu : cpu) + 1;
}

/* NULL if the filter leaves it out. */
static struct nt_lane *lane_of(struct nt_slices *slices, const struct nt_thread *thread,
                               uint16_t cpu)
{
    const struct nt_filter *filter = slices->export->scan->filter;
    if (!nt_filter_cpu(filter, cpu) || (thread ? !thread->selected : cpu == NT_NO_CPU))
        return NULL;
    size_t index = lane_index(thread, cpu);
    if (index >= slices->lanes.count && !nt_array_resize(&slices->lanes, index + 1)) {
        nt_model_fail_memory(slices->model);
        return NULL;
    }
    struct nt_lane *lane = &slices->lanes.items[index];
    if (index % 2)
        lane->cpu = (uint16_t)(index / 2);
    else if (!lane->thread)
        *lane = (struct nt_lane){thread, .tid = thread->tid};
    return lane;
}

static void extend(struct nt_lane *lane, uint64_t start_ns, uint64_t end_ns)
{
    lane->start_ns = lane->end_ns ? NT_MIN(lane->start_ns, start_ns) : start_ns;
    lane->end_ns = NT_MAX(lane->end_ns, end_ns);
}

static void add(struct nt_slices *slices, struct nt_lane *lane, unsigned layer,
                const struct interval *interval)
{
    struct nt_sorted record = {
        {(uint64_t)(lane - slices->lanes.items), interval->start_ns, ~interval->end_ns,
         (uint64_t)layer << 33 | (uint64_t)interval->entered << 32 | interval->activity}};
    struct nt_error error;
    extend(lane, interval->start_ns, interval->end_ns);
    if (!nt_sorter_add(&slices->sorter, &record, &error))
        nt_model_fail(slices->model, &error);
}

static void on_span(void *context, const struct nt_span *span)
{
    struct nt_slices *slices = context;
    struct nt_lane *lane = lane_of(slices, span->thread, span->cpu);
    if (!lane)
        return;
    lane->shown = true;
    lane->own_ns += span->end_ns - span->start_ns;
    extend(lane, span->start_ns, span->end_ns);
    enum nt_activity_kind kind = nt_model_activity(slices->model, span->activity)->kind;
    if (kind == NT_ACTIVITY_UNKNOWN || kind == NT_ACTIVITY_STALL)
        add(slices, lane, WAITS,
            &(struct interval){span->start_ns, span->end_ns, span->activity, .entered = true});
}

static void on_call(void *context, const struct nt_call *call)
{
    struct nt_slices *slices = context;
    struct nt_lane *lane = lane_of(slices, call->thread, call->cpu);
    if (!lane || (!call->thread && nt_filter_names_threads(slices->export->scan->filter)))
        return;
    const struct nt_activity *activity = nt_model_activity(slices->model, call->activity);
    enum layer layer = activity->kind == NT_ACTIVITY_REGION ? REGIONS
                       : activity->mode == NT_MODE_IRQ      ? INTERRUPTS
                                                            : CALLS;
    lane->shown |= call->entered;
    add(slices, lane, layer + call->depth,
        &(struct interval){call->start_ns, call->end_ns, call->activity, .entered = call->entered});
}

static void on_wait(void *context, const struct nt_wait *wait)
{
    struct nt_slices *slices = context;
    struct nt_lane *lane = lane_of(slices, wait->thread, wait->cpu);
    if (!lane || wait->start_ns == wait->end_ns)
        return;
    lane->shown |= slices->shows_sleepers;
    lane->own_ns += wait->end_ns - wait->start_ns;
    add(slices, lane, WAITS,
        &(struct interval){wait->start_ns, wait->end_ns, wait->activity, .entered = wait->entered});
}

static void on_barrier(void *context, const struct nt_barrier *barrier)
{
    struct nt_slices *slices = context;
    for (size_t i = 0; i < barrier->count; i++) {
        const struct nt_barrier_member *member = &barrier->members[i];
        struct interval wait = {NT_MAX(member->since_ns, slices->from_ns),
                                NT_MIN(barrier->source_ns, slices->to_ns), barrier->activity,
                                .entered = member->since_ns >= slices->from_ns};
        struct nt_lane *lane = nt_barrier_held(barrier, member) && wait.start_ns < wait.end_ns
                                   ? lane_of(slices, member->thread, member->thread->cpu)
                                   : NULL;
        if (lane)
            add(slices, lane, BARRIERS, &wait);
    }
}

static void on_sample(void *context, const struct nt_event *event, const struct nt_thread *thread)
{
    struct nt_slices *slices = context;
    bool in_range = event->time_ns >= slices->from_ns && event->time_ns < slices->to_ns;
    const struct nt_lane *lane = thread && in_range ? lane_of(slices, thread, event->cpu) : NULL;
    if (!lane)
        return;
    struct nt_sorted record = {{(uint64_t)(lane - slices->lanes.items), event->time_ns, event->a,
                                (uint64_t)SAMPLES << 33 | event->id}};
    struct nt_error error;
    if (!nt_sorter_add(&slices->sorter, &record, &error))
        nt_model_fail(slices->model, &error);
}

static bool number_lanes(struct nt_slices *slices)
{
    struct nt_map nodes = {0}; /* a process -> its node, and above that how many lanes it has */
    bool ok = true;
    for (size_t i = 0; ok && i < slices->lanes.count; i++) {
        struct nt_lane *lane = &slices->lanes.items[i];
        if (!lane->shown)
            continue;
        uint64_t *node = nt_map_insert(&nodes, lane->thread ? lane->thread->process->index + 1 : 0);
        ok = node != NULL;
        if (!ok)
            break;
        if (*node == 0)
            *node = slices->node_count++;
        lane->number = slices->lane_count++;
        lane->node = (uint32_t)*node;
        lane->rank = (uint32_t)(*node >> 32);
        *node += UINT64_C(1) << 32;
    }
    nt_map_free(&nodes);
    return ok || nt_fail_memory(slices->export->error);
}

static bool read_lanes(struct nt_slices *slices, struct nt_export *export, bool keeps_all,
                       nt_kind_set samples)
{
    struct nt_error *error = export->error;
    bool shows_sleepers = keeps_all || nt_filter_names_threads(export->scan->filter);
    *slices = (struct nt_slices){.export = export,
                                 .model = nt_scan_model(export->scan, error),
                                 .shows_sleepers = shows_sleepers,
                                 .name_limit = keeps_all ? LONG_NAME_LIMIT : NAME_LIMIT};
    struct nt_observer observer = {slices,
                                   .span = on_span,
                                   .call = on_call,
                                   .wait = on_wait,
                                   .barrier = on_barrier,
                                   .event = on_sample,
                                   .event_kinds = samples};
    /* With room for the longest name, escaped, making one cannot fail. */
    return slices->model &&
           (nt_buffer_reserve(&slices->name, 5 * slices->name_limit) || nt_fail_memory(error)) &&
           nt_scan_range(export->scan, &slices->from_ns, &slices->to_ns, error) &&
           nt_model_observe(slices->model, &observer, error) &&
           nt_scan_run(export->scan, slices->model, error) && number_lanes(slices);
}

bool nt_slices_read(struct nt_slices *slices, struct nt_export *export)
{
    return read_lanes(slices, export, false, 0);
}

bool nt_slices_read_all(struct nt_slices *slices, struct nt_export *export)
{
    return read_lanes(slices, export, true, 0);
}

bool nt_slices_read_with_samples(struct nt_slices *slices, struct nt_export *export)
{
    return read_lanes(slices, export, false, NT_KIND_BIT(NT_EVENT_SAMPLE));
}

static bool enter(struct nester *nester, struct interval interval)
{
    struct nt_export *export = nester->slices->export;
    if (nester->open.count > 0)
        interval.end_ns = NT_MIN(interval.end_ns, nt_array_last(&nester->open)->end_ns);
    export->count++;
    return (nt_array_push(&nester->open, interval) || nt_fail_memory(export->error)) &&
           nester->visitor->enter(nester->visitor->context, interval.start_ns, interval.activity,
                                  interval.entered);
}

static bool leave(struct nester *nester, uint64_t time_ns)
{
    uint32_t activity = nester->open.items[--nester->open.count].activity;
    if (!nester->visitor->leave(nester->visitor->context, time_ns, activity))
        return false;
    if (nester->open.count > 0 && !nt_array_last(&nester->open)->region)
        return true;
    for (size_t i = 0; i < nester->deferred.count; i++) {
        struct interval region = nester->deferred.items[i];
        region.start_ns = time_ns;
        region.end_ns = NT_MAX(region.end_ns, time_ns);
        if (!enter(nester, region))
            return false;
    }
    nester->deferred.count = 0;
    return true;
}

static bool leave_until(struct nester *nester, uint64_t time_ns)
{
    while (nester->open.count > 0 && nt_array_last(&nester->open)->end_ns <= time_ns) {
        if (!leave(nester, nt_array_last(&nester->open)->end_ns))
            return false;
    }
    return true;
}

/* Ends the present lane, and begins each shown one up to `index`: some have no slice. */
static bool go_to_lane(struct nester *nester, size_t index)
{
    const struct nt_slice_visitor *visitor = nester->visitor;
    const struct nt_lane *lanes = nester->slices->lanes.items;
    for (; nester->lane < nester->slices->lanes.count; nester->lane++) {
        const struct nt_lane *lane = &lanes[nester->lane];
        if (!lane->shown)
            continue;
        if (!nester->in_lane && visitor->begin_lane && !visitor->begin_lane(visitor->context, lane))
            return false;
        nester->in_lane = nester->lane == index;
        if (nester->in_lane)
            break;
        if (!leave_until(nester, UINT64_MAX) ||
            (visitor->end_lane && !visitor->end_lane(visitor->context, lane)))
            return false;
    }
    return true;
}

/* Android's regions begin and end inside calls to write. The calls stay whole, and they give way.
 */
static bool nest(void *context, const struct nt_sorted *record)
{
    struct nester *nester = context;
    struct interval interval = {record->words[1], ~record->words[2], (uint32_t)record->words[3],
                                record->words[3] >> 33 < CALLS, record->words[3] >> 32 & 1};
    if (!nester->slices->lanes.items[record->words[0]].shown)
        return true;
    if (!go_to_lane(nester, record->words[0]) || !leave_until(nester, interval.start_ns))
        return false;
    if (record->words[3] >> 33 == SAMPLES)
        return nester->visitor->sample(nester->visitor->context, (uint32_t)record->words[3],
                                       record->words[2]);
    while (nester->open.count > 0 && nt_array_last(&nester->open)->end_ns < interval.end_ns) {
        bool under_region = nt_array_last(&nester->open)->region;
        if (interval.region && !under_region)
            return nt_array_push(&nester->deferred, interval) ||
                   nt_fail_memory(nester->slices->export->error);
        if (interval.region || !under_region)
            break;
        if (!leave(nester, interval.start_ns))
            return false;
    }
    return enter(nester, interval);
}

bool nt_slices_visit(struct nt_slices *slices, const struct nt_slice_visitor *visitor)
{
    struct nester nester = {.slices = slices, .visitor = visitor};
    bool ok = nt_sorter_drain(&slices->sorter, nest, &nester, slices->export->error) &&
              go_to_lane(&nester, SIZE_MAX);
    nt_sorter_free(&slices->sorter);
    nt_array_free(&nester.open);
    nt_array_free(&nester.deferred);
    return ok;
}

void nt_slices_free(struct nt_slices *slices)
{
    nt_model_free(slices->model);
    nt_array_free(&slices->lanes);
    nt_sorter_free(&slices->sorter);
    nt_buffer_free(&slices->name);
}

const struct nt_lane *nt_slices_lane(const struct nt_slices *slices, const struct nt_thread *thread)
{
    size_t index = thread ? lane_index(thread, NT_NO_CPU) : SIZE_MAX;
    return index < slices->lanes.count && slices->lanes.items[index].shown
               ? &slices->lanes.items[index]
               : NULL;
}

const char *nt_slices_text(struct nt_slices *slices, const char *text, const char *also)
{
    char cut[LONG_NAME_LIMIT];
    snprintf(cut, slices->name_limit, "%s", text);
    slices->name.size = 0;
    nt_put_printable(&slices->name, cut, also);
    return (const char *)slices->name.data;
}

const char *nt_slices_activity_name(struct nt_slices *slices, uint32_t activity, const char *also)
{
    char name[LONG_NAME_LIMIT];
    size_t size = slices->name_limit;
    const struct nt_activity *facts = nt_model_activity(slices->model, activity);
    nt_export_label(name, size, nt_activity_kind_name(facts->kind), facts->name);
    /* Tools add up what has one name, so names that begin alike must stay apart when cut. */
    if (strlen(name) == size - 1)
        snprintf(name + size - CUT_MARK_SIZE, CUT_MARK_SIZE, "...%08x",
                 (unsigned)XXH32(facts->name, strlen(facts->name), 0));
    return nt_slices_text(slices, name, also);
}

const char *nt_slices_lane_name(struct nt_slices *slices, const struct nt_lane *lane,
                                const char *also)
{
    char name[NAME_LIMIT];
    snprintf(name, sizeof name, "%s %u",
             lane->thread ? nt_ranked_name(lane->thread->comm, lane->thread->rank).text : "CPU",
             lane->thread ? lane->thread->tid : lane->cpu);
    return nt_slices_text(slices, name, also);
}
