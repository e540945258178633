/* Ids are used again, so each has a list of lives, and each process a list of spells of being
 * chosen. */
#include "analysis/veil/chosen.h"

#include "analysis/veil/veil.h"
#include "base/alloc.h"
#include "base/array.h"
#include "base/error.h"
#include "base/map.h"

/* Both lists are chained from the latest back, by index plus one. */
struct period {
    uint64_t from_ns;
    uint64_t to_ns; /* past its last moment */
    uint32_t earlier;
    uint32_t pid; /* of a life */
};

struct owner {
    uint32_t last_life;
    uint32_t last_spell;
    uint32_t selected;   /* threads, if it is a process */
    uint32_t counted_in; /* the process that counts it as selected, or 0 */
    uint32_t namings;
    uint64_t named_ns;
};

struct nt_chosen {
    struct nt_map indexes; /* an id -> its owner's index */
    NT_ARRAY(struct owner) owners;
    NT_ARRAY(struct period) periods;
    struct nt_model *model;
    uint32_t described; /* the thread of the last event, whose effects are not yet looked at */
    uint64_t described_ns;
    struct owner spare; /* stands in once memory has run out */
};

/* Valid until the next call. */
static struct owner *owner_of(struct nt_chosen *chosen, uint32_t id)
{
    const uint64_t *index = nt_map_find(&chosen->indexes, id);
    if (index)
        return &chosen->owners.items[*index];
    if (nt_array_add(&chosen->owners) && nt_map_put(&chosen->indexes, id, chosen->owners.count - 1))
        return nt_array_last(&chosen->owners);
    nt_model_fail_memory(chosen->model);
    return &chosen->spare;
}

static uint64_t end_of(const struct nt_chosen *chosen, uint32_t period)
{
    return period ? chosen->periods.items[period - 1].to_ns : 0;
}

static void add_period(struct nt_chosen *chosen, uint32_t *last, struct period period)
{
    period.earlier = *last;
    period.from_ns = NT_MAX(period.from_ns, end_of(chosen, *last));
    if (nt_array_push(&chosen->periods, period))
        *last = (uint32_t)chosen->periods.count;
    else
        nt_model_fail_memory(chosen->model);
}

static void uncount(struct nt_chosen *chosen, uint32_t tid, uint64_t time_ns)
{
    uint32_t pid = owner_of(chosen, tid)->counted_in;
    if (!pid)
        return;
    owner_of(chosen, tid)->counted_in = 0;
    struct owner *process = owner_of(chosen, pid);
    if (--process->selected == 0 && process->last_spell)
        chosen->periods.items[process->last_spell - 1].to_ns = time_ns;
}

/* A spell reaches back to where the process got its name, which would else stay hidden. */
static void count(struct nt_chosen *chosen, const struct nt_thread *thread, uint64_t time_ns)
{
    if (thread->selected && owner_of(chosen, thread->tid)->counted_in == thread->pid)
        return;
    uncount(chosen, thread->tid, time_ns);
    if (!thread->selected)
        return;
    owner_of(chosen, thread->tid)->counted_in = thread->pid;
    struct owner *process = owner_of(chosen, thread->pid);
    uint64_t from_ns =
        process->namings > 1 ? process->named_ns : end_of(chosen, process->last_life);
    if (process->selected++ == 0)
        add_period(chosen, &process->last_spell, (struct period){from_ns, UINT64_MAX, 0, 0});
}

static void catch_up(struct nt_chosen *chosen)
{
    const struct nt_thread *thread =
        chosen->described ? nt_model_find_thread(chosen->model, chosen->described) : NULL;
    if (thread && thread->state != NT_THREAD_DEAD)
        count(chosen, thread, chosen->described_ns);
    chosen->described = 0;
}

static void end_life(struct nt_chosen *chosen, const struct nt_thread *thread, uint64_t to_ns)
{
    count(chosen, thread, to_ns);
    uncount(chosen, thread->tid, to_ns);
    owner_of(chosen, thread->pid);
    struct owner *owner = owner_of(chosen, thread->tid);
    owner->namings = 0;
    add_period(chosen, &owner->last_life, (struct period){0, to_ns, 0, thread->pid});
}

static void on_thread_end(void *context, const struct nt_thread *thread)
{
    struct nt_chosen *chosen = context;
    /* If that event gave the id to a new thread, that one is still to be looked at. */
    if (chosen->described == thread->tid)
        count(chosen, thread, chosen->described_ns);
    else
        catch_up(chosen);
    end_life(chosen, thread, nt_model_now(chosen->model) + 1);
}

static void on_event(void *context, const struct nt_event *event, const struct nt_thread *thread)
{
    struct nt_chosen *chosen = context;
    catch_up(chosen);
    if (event->kind == NT_EVENT_EXEC && thread && !thread->idle && thread->tid != event->id)
        end_life(chosen, thread, event->time_ns + 1);
    chosen->described = event->id;
    chosen->described_ns = event->time_ns;
    if (event->kind != NT_EVENT_EXEC && event->kind != NT_EVENT_THREAD_INFO) {
        struct owner *owner = owner_of(chosen, event->id);
        owner->namings++;
        owner->named_ns = event->time_ns;
    }
}

static bool run(struct nt_chosen *chosen, const struct nt_scan *scan, struct nt_error *error)
{
    struct nt_observer observer = {.context = chosen,
                                   .thread_end = on_thread_end,
                                   .event = on_event,
                                   .event_kinds =
                                       NT_KIND_BIT(NT_EVENT_FORK) | NT_KIND_BIT(NT_EVENT_EXEC) |
                                       NT_KIND_BIT(NT_EVENT_RENAME) | NT_KIND_BIT(NT_EVENT_THREAD) |
                                       NT_KIND_BIT(NT_EVENT_THREAD_INFO)};
    if (!nt_model_observe(chosen->model, &observer, error) ||
        !nt_scan_run(scan, chosen->model, error))
        return false;
    catch_up(chosen);
    /* All are counted before any ends, so that a process has one spell and not one for each. */
    for (int ending = 0; ending <= 1; ending++) {
        for (size_t i = 0; i < nt_model_thread_count(chosen->model); i++) {
            const struct nt_thread *thread = nt_model_thread(chosen->model, i);
            if (thread && !thread->idle && thread->state != NT_THREAD_DEAD)
                (ending ? end_life : count)(chosen, thread, UINT64_MAX);
        }
    }
    return true;
}

struct nt_chosen *nt_chosen_find(const struct nt_scan *scan, struct nt_error *error)
{
    struct nt_filter filter = *scan->filter;
    struct nt_scan whole = *scan;
    filter.from_ns = filter.to_ns = 0;
    whole.filter = &filter;
    struct nt_chosen *chosen = nt_calloc(1, sizeof *chosen);
    if (!chosen) {
        nt_fail_memory(error);
        return NULL;
    }
    chosen->model = nt_scan_model(&whole, error);
    bool ok = chosen->model && run(chosen, &whole, error);
    nt_model_free(chosen->model);
    chosen->model = NULL;
    if (ok)
        return chosen;
    nt_chosen_free(chosen);
    return NULL;
}

void nt_chosen_free(struct nt_chosen *chosen)
{
    if (!chosen)
        return;
    nt_map_free(&chosen->indexes);
    nt_array_free(&chosen->owners);
    nt_array_free(&chosen->periods);
    free(chosen);
}

struct nt_standing nt_chosen_standing(const struct nt_chosen *chosen, uint32_t id, uint64_t time_ns)
{
    const struct period *periods = chosen->periods.items;
    const uint64_t *index = nt_map_find(&chosen->indexes, id);
    if (id == 0 || !index)
        return (struct nt_standing){id == 0, id ? NT_HIDDEN_ID : 0};
    /* A process whose leader the trace never shows has no life of its own. */
    struct period life = {0, UINT64_MAX, 0, id};
    for (uint32_t at = chosen->owners.items[*index].last_life; at; at = life.earlier) {
        life = periods[at - 1];
        if (life.from_ns <= time_ns)
            break;
    }
    struct nt_standing standing = {false, NT_HIDDEN_ID + 1 + (uint32_t)*index};
    const uint64_t *process = nt_map_find(&chosen->indexes, life.pid);
    for (uint32_t at = process ? chosen->owners.items[*process].last_spell : 0; at;) {
        const struct period *spell = &periods[at - 1];
        if (spell->to_ns <= life.from_ns)
            break;
        if (spell->from_ns < life.to_ns)
            standing.id = id;
        standing.shown |= spell->from_ns <= time_ns && time_ns < spell->to_ns;
        at = spell->earlier;
    }
    return standing;
}
