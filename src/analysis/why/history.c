/* The observer that fills a history, and the plain questions about one. */
#include "analysis/why/history.h"

#include "analysis/veil/veil.h"
#include "base/alloc.h"

/* A thread that keeps renaming itself keeps its first names and its last. */
#define MAX_IDENTITIES 64

struct nt_life *nt_history_life(struct nt_history *history, const struct nt_thread *thread)
{
    struct nt_life *life = nt_history_find(history, thread->index);
    if (life)
        return life;
    if (thread->index < history->lives.count ||
        nt_array_resize(&history->lives, (size_t)thread->index + 1))
        life = history->lives.items[thread->index] = nt_calloc(1, sizeof *life);
    if (life)
        life->parent = NT_NO_THREAD;
    else
        nt_model_fail_memory(history->model);
    return life;
}

static inline struct nt_life *life_of(struct nt_history *history, const struct nt_thread *thread)
{
    struct nt_life *life = nt_history_find(history, thread->index);
    return NT_LIKELY(life) ? life : nt_history_life(history, thread);
}

static struct nt_life_extras *extras_of(struct nt_history *history, struct nt_life *life)
{
    if (!life->extras && !(life->extras = nt_calloc(1, sizeof *life->extras)))
        nt_model_fail_memory(history->model);
    return life->extras;
}

/* Brings the life up to `start`. False if it has passed `end` already. */
static inline bool make_way(struct nt_history *history, struct nt_life *life, uint64_t start,
                            uint64_t end)
{
    if (NT_UNLIKELY(!life->begun)) {
        life->begun = true;
        life->start = life->end = start;
    }
    if (NT_UNLIKELY(start > life->end))
        nt_ledger_add(&history->ledger, &life->states, start, NT_STATE_SLEEP,
                      nt_halves(NT_LABEL_UNKNOWN, NT_NO_THREAD));
    life->end = NT_MAX(life->end, start);
    return end > life->end;
}

static inline void add_state(struct nt_history *history, struct nt_life *life, uint64_t start,
                             uint64_t end, enum nt_state_entry type, uint64_t value)
{
    if (!make_way(history, life, start, end))
        return;
    life->end = end;
    struct nt_ledger_entry *last = nt_ledger_last(&life->states);
    if (type == NT_STATE_RUN && last && last->type == type && (uint32_t)last->value == value)
        last->time = end;
    else
        nt_ledger_add(&history->ledger, &life->states, end, type, value);
}

static void add_instant(struct nt_history *history, struct nt_life *life, enum nt_state_entry type,
                        uint64_t value)
{
    nt_ledger_add(&history->ledger, &life->states, life->end, type, value);
}

static struct nt_ledger_track *add_cpu(struct nt_history *history, uint16_t cpu)
{
    struct nt_ledger_track *track = NULL;
    if (cpu < history->cpus.count || nt_array_resize(&history->cpus, (size_t)cpu + 1))
        track = history->cpus.items[cpu] = nt_calloc(1, sizeof *track);
    if (!track)
        nt_model_fail_memory(history->model);
    return track;
}

static inline void add_holder(struct nt_history *history, const struct nt_span *span,
                              enum nt_cause_kind kind, uint64_t end)
{
    const struct nt_thread *thread = span->thread;
    enum nt_holder_entry type = NT_HOLDER_THREAD;
    if (!thread || thread->idle)
        type = thread ? NT_HOLDER_IDLE : NT_HOLDER_UNKNOWN;
    else if (NT_UNLIKELY(kind == NT_CAUSE_STALL || kind == NT_CAUSE_UNKNOWN))
        type = kind == NT_CAUSE_STALL ? NT_HOLDER_STALL : NT_HOLDER_UNKNOWN;
    uint64_t value = thread ? thread->index : NT_NO_THREAD;
    struct nt_ledger_track *track =
        span->cpu < history->cpus.count ? history->cpus.items[span->cpu] : NULL;
    if (NT_UNLIKELY(!track) && !(track = add_cpu(history, span->cpu)))
        return;
    struct nt_ledger_entry *last = nt_ledger_last(track);
    if (last && last->type == type && last->value == value)
        last->time = end;
    else
        nt_ledger_add(&history->ledger, track, end, type, value);
}

/* User code can run for a tick with no event, but a silence in the kernel is all stall. */
static uint64_t extend_stall(const struct nt_history *history, struct nt_life *life, uint64_t start)
{
    struct nt_ledger_entry *last = nt_ledger_last(&life->states);
    if (!last || last->type != NT_STATE_RUN || last->time != start || life->span_start >= start)
        return start;
    enum nt_cause_kind kind = nt_history_label(history, (uint32_t)last->value)->kind;
    if (kind != NT_CAUSE_SYSCALL && kind != NT_CAUSE_FAULT)
        return start;
    last->time = life->end = life->span_start;
    return life->end;
}

static __attribute__((noinline)) void add_span(struct nt_history *history,
                                               const struct nt_span *span)
{
    uint64_t start = span->start_ns - history->from_ns;
    uint64_t end = span->end_ns - history->from_ns;
    uint32_t number = nt_label_of_activity(&history->labels, span->activity);
    const struct nt_cause_label *label = nt_history_label(history, number);
    add_holder(history, span, label->kind, end);
    struct nt_life *life =
        span->thread && !span->thread->idle ? life_of(history, span->thread) : NULL;
    if (!life)
        return;
    if (NT_UNLIKELY(label->kind == NT_CAUSE_STALL))
        start = extend_stall(history, life, start);
    /* A path must not give away the times of its syscalls. */
    if (NT_UNLIKELY(nt_thread_is_hidden(span->thread)) &&
        (label->kind == NT_CAUSE_USER || label->kind == NT_CAUSE_SYSCALL ||
         label->kind == NT_CAUSE_FAULT))
        number = NT_LABEL_HIDDEN;
    add_state(history, life, start, end, NT_STATE_RUN, number);
    life->span_start = start;
    life->slept = false;
    if (label->kind != NT_CAUSE_IRQ)
        life->own_end = end;
    if (NT_UNLIKELY(history->ledger.failed))
        nt_model_fail(history->model, &history->ledger.error);
}

/* The last entry of the CPU's track, if that says that the thread holds it. */
static inline struct nt_ledger_entry *hold_of(const struct nt_history *history, uint16_t cpu,
                                              const struct nt_thread *thread)
{
    const struct nt_ledger_track *track =
        cpu < history->cpus.count ? history->cpus.items[cpu] : NULL;
    struct nt_ledger_entry *last = track ? nt_ledger_last(track) : NULL;
    return last && last->type == NT_HOLDER_THREAD && last->value == thread->index ? last : NULL;
}

/* Mostly a thread runs on where it just was, and its track has room. That case calls nothing. */
static void on_span(void *context, const struct nt_span *span)
{
    struct nt_history *history = context;
    const struct nt_thread *thread = span->thread;
    struct nt_ledger_entry *hold = thread ? hold_of(history, span->cpu, thread) : NULL;
    struct nt_life *life = hold ? nt_history_find(history, thread->index) : NULL;
    uint64_t start = span->start_ns - history->from_ns;
    uint64_t end = span->end_ns - history->from_ns;
    uint32_t label = nt_label_known(&history->labels, span->activity);
    if (NT_UNLIKELY(!life || life->end != start || life->states.count == 0 ||
                    life->states.count == life->states.capacity ||
                    nt_history_label(history, label)->kind == NT_CAUSE_STALL ||
                    nt_history_label(history, label)->kind == NT_CAUSE_UNKNOWN ||
                    nt_thread_may_be_hidden(thread))) {
        add_span(history, span);
        return;
    }
    nt_ledger_set(hold, end, NT_HOLDER_THREAD, thread->index);
    struct nt_ledger_entry *last = nt_ledger_last(&life->states);
    if (last->type == NT_STATE_RUN && (uint32_t)last->value == label)
        last->time = end;
    else
        nt_ledger_set(&life->states.tail[life->states.count++], end, NT_STATE_RUN, label);
    life->end = end;
    life->span_start = start;
    life->slept = false;
    if (nt_history_label(history, label)->kind != NT_CAUSE_IRQ)
        life->own_end = end;
}

/* Two hosts that run one program may know their locks by the same numbers. */
static uint32_t lock_on_host(const struct nt_wait *wait)
{
    const struct nt_host *host = wait->thread->host;
    return host && wait->lock ? wait->lock + (uint32_t)nt_hash_u64(host->number) : wait->lock;
}

static void add_release(struct nt_history *history, const struct nt_wait *wait, uint64_t time)
{
    if (wait->dependency == NT_DEPENDS_HOLDER && wait->waker)
        nt_ledger_add(&history->ledger, &history->releases, time, 0,
                      nt_halves(lock_on_host(wait), wait->waker->index));
}

/* Adds the details of a sleep that is to follow, and returns its value. */
static uint64_t add_details(struct nt_history *history, struct nt_life *life,
                            const struct nt_wait *wait, uint64_t start, uint64_t end)
{
    uint32_t label = nt_label_of_wait(&history->labels, wait);
    uint32_t source = wait->source == wait->thread ? NT_NO_THREAD : nt_index_of(wait->source);
    uint64_t reach = nt_history_time(history, wait->reach_ns);
    uint64_t source_until = nt_history_time(history, wait->source_ns);
    if (reach < start && !nt_history_label(history, label)->unbounded)
        add_instant(history, life, NT_STATE_REACH, reach);
    if (wait->source != wait->thread && source_until < end)
        add_instant(history, life, NT_STATE_SOURCE_UNTIL, source_until);
    if (wait->flow || wait->source_flow)
        add_instant(history, life, NT_STATE_FLOWS, nt_halves(wait->flow, wait->source_flow));
    return nt_halves(label, source);
}

static void add_sleep(struct nt_history *history, struct nt_life *life, const struct nt_wait *wait,
                      uint64_t start, uint64_t end)
{
    add_release(history, wait, end);
    if (make_way(history, life, start, end))
        add_state(history, life, start, end, NT_STATE_SLEEP,
                  add_details(history, life, wait, start, end));
}

/* It stands at the thread's last event, which on another CPU is a moment ago. */
static void on_outcome(void *context, const struct nt_wait *outcome)
{
    struct nt_history *history = context;
    struct nt_life *life = nt_history_find(history, outcome->thread->index);
    if (!life || !life->begun || nt_history_time(history, outcome->began_ns) >= life->end)
        return;
    add_release(history, outcome, nt_history_time(history, outcome->end_ns));
    add_instant(history, life, NT_STATE_OUTCOME,
                add_details(history, life, outcome, life->end, life->end));
}

static void on_wait(void *context, const struct nt_wait *wait)
{
    struct nt_history *history = context;
    struct nt_life *life = life_of(history, wait->thread);
    uint64_t start = wait->start_ns - history->from_ns;
    uint64_t end = wait->end_ns - history->from_ns;
    if (!life)
        return;
    if (NT_UNLIKELY(end > history->range_end) &&
        nt_history_time(history, wait->began_ns) < history->range_end)
        life->overrun = end;
    if (wait->dependency == NT_DEPENDS_CPU) {
        add_state(history, life, start, end, NT_STATE_QUEUED,
                  nt_halves(wait->cpu, life->slept ? NT_NO_CPU : wait->thread->cpu));
        return;
    }
    life->slept = true;
    add_sleep(history, life, wait, start, end);
}

/* Whether the life has been kept up to this moment, so that an instant can follow. */
static bool is_at(const struct nt_history *history, const struct nt_life *life, uint64_t time_ns)
{
    return life && life->begun && life->end == time_ns - history->from_ns;
}

static void on_work_cause(void *context, const struct nt_wait *cause)
{
    struct nt_history *history = context;
    struct nt_life *life = nt_history_find(history, cause->thread->index);
    if (!is_at(history, life, nt_model_now(history->model)))
        return;
    add_instant(history, life, NT_STATE_REACH, nt_history_time(history, cause->end_ns));
    add_instant(history, life, NT_STATE_SOURCE_UNTIL, nt_history_time(history, cause->source_ns));
    add_instant(history, life, NT_STATE_WORK_CAUSE,
                nt_halves(nt_label_of_wait(&history->labels, cause), nt_index_of(cause->source)));
}

static void on_link(void *context, const struct nt_link *link)
{
    struct nt_history *history = context;
    struct nt_life *life = life_of(history, link->to);
    uint64_t age_ns = NT_MIN(link->to_ns - link->from_ns, UINT64_MAX >> NT_LINK_THREAD_BITS);
    if (!life)
        return;
    if (link->kind == NT_LINK_FORK)
        life->parent = link->from->index;
    else if (is_at(history, life, link->to_ns) && link->from != link->to &&
             link->from->index >> NT_LINK_THREAD_BITS == 0)
        add_instant(history, life, link->kind == NT_LINK_WORK ? NT_STATE_WORK : NT_STATE_MESSAGE,
                    age_ns << NT_LINK_THREAD_BITS | link->from->index);
}

static const char *keep_text(struct nt_history *history, const char *text)
{
    const char *kept =
        text ? nt_interner_text(&history->strings, nt_intern(&history->strings, text)) : NULL;
    if (text && !kept)
        nt_model_fail_memory(history->model);
    return kept;
}

static void keep_identity(struct nt_history *history, const struct nt_thread *thread, uint64_t now)
{
    struct nt_life *life = thread && now ? life_of(history, thread) : NULL;
    struct nt_life_extras *extras = life ? extras_of(history, life) : NULL;
    if (!extras || extras->identities.count == MAX_IDENTITIES)
        return;
    struct nt_identity identity = {now, keep_text(history, thread->comm),
                                   keep_text(history, thread->process->command)};
    if (!nt_array_push(&extras->identities, identity))
        nt_model_fail_memory(history->model);
}

static void on_own_event(const struct nt_event *event, struct nt_life *life, uint64_t now)
{
    struct nt_ledger_entry *last = nt_ledger_last(&life->states);
    if (event->kind == NT_EVENT_EXEC && !life->execed) {
        life->execed = true;
        life->first_exec = now;
    } else if (event->kind == NT_EVENT_FAULT && last && last->type == NT_STATE_RUN &&
               last->time == now) {
        last->value += nt_halves(0, 1);
    }
}

static void on_event(void *context, const struct nt_event *event, const struct nt_thread *thread)
{
    struct nt_history *history = context;
    uint64_t now = nt_history_time(history, nt_model_now(history->model));
    struct nt_life *life = NULL;
    if (event->kind == NT_EVENT_RENAME)
        keep_identity(history, nt_model_find_thread(history->model, event->id), now);
    else if (event->kind == NT_EVENT_GROUPS)
        history->missing_groups =
            (now ? history->missing_groups : 0) | (NT_GROUP_ALL & ~(uint32_t)event->a);
    else if (event->kind == NT_EVENT_GAP && event->time_ns + event->b >= history->from_ns)
        nt_ledger_add(&history->ledger, &history->gaps, now, 0, event->a);
    else if (thread && !thread->idle && (life = life_of(history, thread)))
        on_own_event(event, life, now);
}

bool nt_history_start(struct nt_history *history, struct nt_model *model, uint64_t from_ns,
                      uint64_t to_ns, struct nt_error *error)
{
    history->model = model;
    history->from_ns = from_ns;
    history->range_end = to_ns - from_ns;
    if (to_ns - from_ns >= NT_LEDGER_MAX_TIME)
        return nt_fail(error, NT_ERROR_LIMIT, "a path can cover two years at most; use --time");
    if (!nt_labels_start(&history->labels, model))
        return nt_fail_memory(error);
    struct nt_observer observer = {.context = history,
                                   .span = on_span,
                                   .wait = on_wait,
                                   .link = on_link,
                                   .work_cause = on_work_cause,
                                   .outcome = on_outcome,
                                   .event = on_event,
                                   .event_kinds =
                                       NT_KIND_BIT(NT_EVENT_RENAME) | NT_KIND_BIT(NT_EVENT_EXEC) |
                                       NT_KIND_BIT(NT_EVENT_FAULT) | NT_KIND_BIT(NT_EVENT_GAP) |
                                       NT_KIND_BIT(NT_EVENT_GROUPS)};
    return nt_model_observe(model, &observer, error) &&
           nt_region_log_start(&history->regions, model, from_ns, error);
}

void nt_history_free(struct nt_history *history)
{
    nt_ledger_free(&history->ledger);
    for (size_t i = 0; i < history->lives.count; i++) {
        struct nt_life *life = history->lives.items[i];
        if (life && life->extras) {
            nt_array_free(&life->extras->identities);
            free(life->extras);
        }
        if (life) {
            free(life->marks);
            free(life->notes);
            free(life->barriers);
        }
        free(life);
    }
    for (size_t i = 0; i < history->cpus.count; i++)
        free(history->cpus.items[i]);
    nt_array_free(&history->lives);
    nt_array_free(&history->cpus);
    nt_array_free(&history->clients);
    nt_region_log_free(&history->regions);
    nt_labels_free(&history->labels);
    nt_interner_free(&history->strings);
}

bool nt_history_check(const struct nt_history *history, struct nt_error *error)
{
    if (history->ledger.failed)
        *error = history->ledger.error;
    return !history->ledger.failed;
}

struct nt_identity nt_history_identity(const struct nt_history *history, uint32_t thread,
                                       uint64_t time, uint32_t *number)
{
    const struct nt_life *life = nt_history_find(history, thread);
    size_t count = life && life->extras ? life->extras->identities.count : 0;
    for (*number = 0; *number < count; ++*number) {
        if (time <= life->extras->identities.items[*number].until)
            return life->extras->identities.items[*number];
    }
    if (thread == NT_NO_THREAD)
        return (struct nt_identity){UINT64_MAX, "unknown", NULL};
    const struct nt_thread *last = nt_model_thread(history->model, thread);
    return (struct nt_identity){UINT64_MAX, last->comm, last->process->command};
}

struct nt_ledger_entry nt_history_state_at(struct nt_history *history, uint32_t thread,
                                           uint64_t time)
{
    struct nt_life *life = nt_history_find(history, thread);
    if (life && life->start < time && time <= life->end) {
        struct nt_ledger_cursor cursor = nt_ledger_seek(&history->ledger, &life->states, time);
        if (!nt_ledger_at_end(&cursor))
            return nt_ledger_get(&history->ledger, &cursor);
    }
    return (struct nt_ledger_entry){.type = NT_STATE_SLEEP,
                                    .value = nt_halves(NT_LABEL_UNKNOWN, NT_NO_THREAD)};
}

double nt_history_idle_share(struct nt_history *history, const struct nt_host *host, uint64_t from,
                             uint64_t to)
{
    double idle = 0;
    double all = 0;
    for (size_t cpu = 0; cpu < history->cpus.count; cpu++) {
        if (!history->cpus.items[cpu] ||
            nt_host_of_cpu(nt_model_hosts(history->model), (uint32_t)cpu) != host)
            continue;
        struct nt_ledger_cursor cursor =
            nt_ledger_seek(&history->ledger, history->cpus.items[cpu], from);
        for (uint64_t at = from; at < to && !nt_ledger_at_end(&cursor);
             nt_ledger_forward(&cursor)) {
            struct nt_ledger_entry entry = nt_ledger_get(&history->ledger, &cursor);
            uint64_t end = NT_MIN((uint64_t)entry.time, to);
            idle += entry.type == NT_HOLDER_IDLE ? (double)(end - at) : 0;
            all += (double)(end - at);
            at = end;
        }
    }
    return all > 0 ? idle / all : 0;
}

uint64_t nt_history_lost_events(struct nt_history *history, uint64_t from, uint64_t to)
{
    uint64_t lost = 0;
    struct nt_ledger_cursor cursor = nt_ledger_seek(&history->ledger, &history->gaps, from);
    for (; !nt_ledger_at_end(&cursor); nt_ledger_forward(&cursor)) {
        struct nt_ledger_entry entry = nt_ledger_get(&history->ledger, &cursor);
        lost += entry.time <= to ? entry.value : 0;
    }
    return lost;
}
