/*
 * One full scan checks the tiling, the summaries and the losses, and takes a fingerprint of a few
 * short windows. Each window is then read through the index, and must give the same fingerprint.
 */
#include "analysis/check/check.h"

#include "analysis/why/why.h"
#include "base/clock.h"
#include "base/array.h"
#include "base/units.h"
#include "format/kinds.h"
#include "store/inventory.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <xxhash.h>

#define WINDOWS 4U
#define WINDOW_NS (10 * NT_MILLISECOND)
#define PATH_NS NT_SECOND
#define HELD_SUMMARIES 512U

struct check_window {
    uint64_t from_ns;
    uint64_t to_ns;
    uint64_t fingerprint;
};

struct cpu_check {
    uint64_t next_ns; /* where the next span must start */
    bool in_gap;
    NT_ARRAY(struct nt_summary) summaries; /* spans are taken off the one at `summary` */
    size_t summary;
    uint64_t loaded_ns; /* UINT64_MAX once there are no more */
};

struct thread_check {
    uint64_t next_ns;
    uint64_t waits;
    bool seen;
};

struct checker {
    struct nt_check *check;
    struct nt_reader *reader;
    const struct nt_trace_facts *facts;
    struct nt_model *model;
    bool damaged;
    struct check_window windows[WINDOWS];
    size_t window_count;
    NT_ARRAY(struct cpu_check) cpus;
    NT_ARRAY(struct thread_check) threads;
    uint64_t counts[NT_EVENT_KIND_COUNT];
    uint64_t lost_events;
};

static void NT_PRINTF(3, 4)
    violate(struct checker *checker, enum nt_check_kind kind, const char *format, ...)
{
    struct nt_check_result *result = &checker->check->results[kind];
    if (result->failed++)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result->first_failure.message, NT_ERROR_MESSAGE_SIZE, format, arguments);
    va_end(arguments);
    result->first_failure.status = NT_ERROR_CORRUPT;
}

static struct nt_quantity when(const struct checker *checker, uint64_t time_ns)
{
    return nt_format_time(time_ns - checker->facts->start_ns);
}

/* Only what ends inside a window counts in full: what is open at its end depends on later events.
 */
static struct check_window *window_at(struct checker *checker, uint64_t time_ns)
{
    for (size_t i = 0; i < checker->window_count; i++) {
        if (time_ns > checker->windows[i].from_ns && time_ns < checker->windows[i].to_ns)
            return &checker->windows[i];
    }
    return NULL;
}

static void print_span(void *context, const struct nt_span *span)
{
    struct checker *checker = context;
    struct check_window *window = window_at(checker, span->end_ns);
    if (!window)
        return;
    const char *name = nt_model_activity(checker->model, span->activity)->name;
    uint64_t owner = (uint64_t)span->cpu << 32 | (span->thread ? span->thread->tid : UINT32_MAX);
    window->fingerprint +=
        XXH64(name, strlen(name), owner) * (span->end_ns - NT_MAX(span->start_ns, window->from_ns));
}

static uint64_t print_activity(const struct checker *checker, uint32_t activity, uint64_t print)
{
    const char *name =
        activity == NT_NO_ACTIVITY ? "" : nt_model_activity(checker->model, activity)->name;
    return XXH64(name, strlen(name), print);
}

static uint64_t tid_or_none(const struct nt_thread *thread)
{
    return thread ? thread->tid : UINT64_MAX;
}

/* Of a wait that outlasts a window, only what was known when it began counts. */
static void print_wait(void *context, const struct nt_wait *wait)
{
    struct checker *checker = context;
    for (size_t i = 0; i < checker->window_count; i++) {
        struct check_window *window = &checker->windows[i];
        uint64_t start_ns = NT_MAX(wait->start_ns, window->from_ns);
        uint64_t end_ns = NT_MIN(wait->end_ns, window->to_ns);
        bool ends_inside = end_ns < window->to_ns;
        if (start_ns >= end_ns || (!ends_inside && (!wait->stack || wait->woken_early)))
            continue;
        uint64_t beginning[] = {wait->thread->tid, start_ns, wait->stack};
        uint64_t print = XXH64(beginning, sizeof beginning, 0);
        if (ends_inside) {
            /* A thread that is in no known call may have been out of sight, since whenever. */
            uint64_t began_ns = wait->inside == NT_NO_ACTIVITY ? 0 : wait->began_ns;
            const struct nt_thread *source =
                nt_thread_ended_by(wait->source, window->from_ns) ? wait->waker : wait->source;
            uint64_t ending[] = {end_ns, began_ns, wait->dependency, tid_or_none(wait->waker),
                                 tid_or_none(source)};
            print = print_activity(checker, wait->activity, XXH64(ending, sizeof ending, print));
        }
        window->fingerprint += print_activity(checker, wait->inside, print);
    }
}

static void print_event(void *context, const struct nt_event *event, const struct nt_thread *thread)
{
    struct check_window *window = window_at(context, event->time_ns);
    (void)thread;
    if (!window)
        return;
    uint64_t b =
        nt_kinds[event->kind].has_blob ? XXH64(event->blob->data, event->blob->size, 0) : event->b;
    window->fingerprint += XXH64(event, offsetof(struct nt_event, b), b);
}

static struct cpu_check *cpu_at(struct checker *checker, uint16_t number)
{
    for (size_t i = checker->cpus.count; i <= number; i++) {
        if (!nt_array_push(&checker->cpus,
                           (struct cpu_check){.next_ns = checker->facts->start_ns})) {
            nt_model_fail_memory(checker->model);
            return NULL;
        }
    }
    return &checker->cpus.items[number];
}

static struct thread_check *follow_thread(struct checker *checker, const struct nt_thread *thread,
                                          uint64_t start_ns, uint64_t end_ns)
{
    if (thread->index >= checker->threads.count &&
        !nt_array_resize(&checker->threads, (size_t)thread->index + 1)) {
        nt_model_fail_memory(checker->model);
        return NULL;
    }
    struct thread_check *state = &checker->threads.items[thread->index];
    uint64_t expected_ns =
        state->seen ? state->next_ns : NT_MAX(thread->born_ns, checker->facts->start_ns);
    if ((state->seen || thread->born_ns) && start_ns != expected_ns)
        violate(checker, NT_CHECK_THREADS, "thread %u has a state up to %s, and the next from %s",
                thread->tid, when(checker, expected_ns).text, when(checker, start_ns).text);
    state->seen = true;
    state->next_ns = end_ns;
    return state;
}

static bool hold_summary(void *context, const struct nt_summary *summary)
{
    struct cpu_check *cpu = context;
    cpu->summaries.items[cpu->summaries.count++] = *summary;
    cpu->loaded_ns = summary->end_ns;
    return cpu->summaries.count < HELD_SUMMARIES;
}

/* The summary that spans are now held against, or NULL if there are no more. */
static struct nt_summary *current_summary(struct checker *checker, struct cpu_check *cpu,
                                          uint16_t number)
{
    if (cpu->summary == cpu->summaries.count && cpu->loaded_ns != UINT64_MAX) {
        uint64_t from_ns = cpu->loaded_ns;
        struct nt_error error;
        cpu->summary = cpu->summaries.count = 0;
        cpu->loaded_ns = UINT64_MAX;
        if (!nt_array_reserve(&cpu->summaries, HELD_SUMMARIES))
            nt_model_fail_memory(checker->model);
        else if (!nt_reader_summaries(checker->reader, number, from_ns, UINT64_MAX, hold_summary,
                                      cpu, &error))
            nt_model_fail(checker->model, &error);
    }
    return cpu->summary < cpu->summaries.count ? &cpu->summaries.items[cpu->summary] : NULL;
}

static void match_summaries(struct checker *checker, struct cpu_check *cpu,
                            const struct nt_span *span, enum nt_mode mode)
{
    static const uint64_t nothing[NT_MODE_COUNT];
    for (struct nt_summary *summary = NULL;
         (summary = current_summary(checker, cpu, span->cpu)) && summary->start_ns < span->end_ns;
         cpu->summary++) {
        summary->mode_ns[mode] -=
            NT_MIN(span->end_ns, summary->end_ns) - NT_MAX(span->start_ns, summary->start_ns);
        if (summary->end_ns > span->end_ns)
            return;
        if (summary->start_ns < checker->facts->start_ns)
            continue;
        checker->check->results[NT_CHECK_SUMMARIES].checked++;
        if (memcmp(summary->mode_ns, nothing, sizeof nothing) != 0)
            violate(checker, NT_CHECK_SUMMARIES, "CPU %u's summary from %s to %s differs",
                    span->cpu, when(checker, summary->start_ns).text,
                    when(checker, summary->end_ns).text);
    }
}

static void check_span(void *context, const struct nt_span *span)
{
    struct checker *checker = context;
    struct cpu_check *cpu = cpu_at(checker, span->cpu);
    const struct nt_activity *activity = nt_model_activity(checker->model, span->activity);
    if (!cpu)
        return;
    checker->check->results[NT_CHECK_SPANS].checked++;
    if (span->start_ns != cpu->next_ns || span->end_ns <= span->start_ns)
        violate(checker, NT_CHECK_SPANS, "CPU %u has a span up to %s, and the next from %s",
                span->cpu, when(checker, cpu->next_ns).text, when(checker, span->start_ns).text);
    cpu->next_ns = span->end_ns;
    if (cpu->in_gap && activity->kind != NT_ACTIVITY_UNKNOWN &&
        strcmp(activity->name, "offline") != 0)
        violate(checker, NT_CHECK_LOSS, "the gap on CPU %u at %s counts as %s", span->cpu,
                when(checker, span->start_ns).text, activity->name);
    if (span->thread && !span->thread->idle)
        follow_thread(checker, span->thread, span->start_ns, span->end_ns);
    if (!checker->damaged)
        match_summaries(checker, cpu, span, activity->mode);
    print_span(checker, span);
}

static void check_wait(void *context, const struct nt_wait *wait)
{
    struct thread_check *state = follow_thread(context, wait->thread, wait->start_ns, wait->end_ns);
    if (state)
        state->waits++;
    print_wait(context, wait);
}

static void check_event(void *context, const struct nt_event *event, const struct nt_thread *thread)
{
    struct checker *checker = context;
    struct cpu_check *cpu = event->cpu == NT_NO_CPU ? NULL : cpu_at(checker, event->cpu);
    checker->counts[event->kind]++;
    if (event->kind == NT_EVENT_GAP)
        checker->lost_events += event->a;
    if (cpu)
        cpu->in_gap = event->kind == NT_EVENT_GAP && event->b;
    print_event(checker, event, thread);
}

static void check_totals(struct checker *checker)
{
    const struct nt_trace_facts *facts = checker->facts;
    for (size_t i = 0; i < facts->cpu_count; i++) {
        uint16_t number = facts->cpus[i];
        uint64_t end_ns =
            number < checker->cpus.count ? checker->cpus.items[number].next_ns : facts->start_ns;
        if (end_ns != facts->end_ns)
            violate(checker, NT_CHECK_SPANS, "CPU %u's spans end at %s, before the trace does",
                    number, when(checker, end_ns).text);
    }
    checker->check->results[NT_CHECK_LOSS].checked = facts->events + facts->lost_events;
    if (checker->damaged)
        return;
    if (checker->lost_events != facts->lost_events)
        violate(checker, NT_CHECK_LOSS, "the gaps hold %" PRIu64 " events, the index says %" PRIu64,
                checker->lost_events, facts->lost_events);
    for (size_t kind = 1; kind < NT_EVENT_KIND_COUNT; kind++) {
        if (!nt_kinds[kind].state && checker->counts[kind] != facts->counts[kind])
            violate(checker, NT_CHECK_LOSS, "there are %" PRIu64 " of %s, the index says %" PRIu64,
                    checker->counts[kind], nt_kinds[kind].name, facts->counts[kind]);
    }
}

/* Also returns the thread that waited most often, whose path has the most hops; or NULL. */
static const struct nt_thread *check_lifetimes(struct checker *checker)
{
    const struct nt_thread *busiest = NULL;
    for (size_t i = 0; i < checker->threads.count; i++) {
        const struct thread_check *state = &checker->threads.items[i];
        const struct nt_thread *thread = nt_model_thread(checker->model, i);
        if (!state->seen)
            continue;
        uint64_t end_ns = thread->died_ns ? thread->died_ns : checker->facts->end_ns;
        checker->check->results[NT_CHECK_THREADS].checked++;
        if (state->next_ns != end_ns)
            violate(checker, NT_CHECK_THREADS, "thread %u's states end at %s, its life at %s",
                    thread->tid, when(checker, state->next_ns).text, when(checker, end_ns).text);
        if (!busiest || state->waits > checker->threads.items[busiest->index].waits)
            busiest = thread;
    }
    return busiest;
}

static bool check_path(struct checker *checker, const struct nt_thread *thread,
                       struct nt_error *error)
{
    const struct nt_trace_facts *facts = checker->facts;
    uint64_t from_ns = NT_MAX(thread->born_ns, facts->start_ns) - facts->start_ns;
    uint64_t to_ns = checker->threads.items[thread->index].next_ns - facts->start_ns;
    if (to_ns <= from_ns)
        return true;
    struct nt_filter filter = {.tids = &thread->tid,
                               .tid_count = 1,
                               .from_ns = to_ns - NT_MIN(to_ns - from_ns, PATH_NS),
                               .to_ns = to_ns};
    struct nt_scan scan = {.reader = checker->reader, .filter = &filter};
    struct nt_why *why =
        nt_why_run(&scan, &(struct nt_why_options){.target = NT_WHY_THREAD}, error);
    if (!why)
        return error->status == NT_ERROR_NOT_FOUND || error->status == NT_ERROR_UNSUPPORTED;
    uint64_t sum_ns = 0;
    for (size_t i = 0; i < why->cause_count; i++)
        sum_ns += why->causes[i].ns;
    checker->check->results[NT_CHECK_PATH].checked++;
    if (sum_ns != why->duration_ns || sum_ns != why->end_ns - why->start_ns)
        violate(checker, NT_CHECK_PATH, "thread %u's causes take %" PRIu64 " ns of %" PRIu64,
                thread->tid, sum_ns, why->duration_ns);
    nt_why_free(why);
    return true;
}

static bool run_model(struct checker *checker, const struct nt_scan *scan,
                      struct nt_observer observer, struct nt_error *error)
{
    observer.context = checker;
    observer.event_kinds = ~(nt_kind_set)0;
    checker->model = nt_scan_model(scan, error);
    return checker->model && nt_model_observe(checker->model, &observer, error) &&
           nt_scan_run(scan, checker->model, error);
}

static bool check_window(struct checker *checker, const struct check_window *window,
                         struct nt_error *error)
{
    uint64_t start_ns = checker->facts->start_ns;
    struct nt_filter filter = {.from_ns = window->from_ns - start_ns,
                               .to_ns = window->to_ns - start_ns};
    struct checker part = {.windows = {{window->from_ns, window->to_ns, 0}}, .window_count = 1};
    bool ok = run_model(
        &part, &(struct nt_scan){.reader = checker->reader, .filter = &filter},
        (struct nt_observer){.span = print_span, .wait = print_wait, .event = print_event}, error);
    nt_model_free(part.model);
    checker->check->results[NT_CHECK_INDEX].checked++;
    if (ok && part.windows[0].fingerprint != window->fingerprint)
        violate(checker, NT_CHECK_INDEX, "reading from %s to %s differs from the full scan",
                when(checker, window->from_ns).text, when(checker, window->to_ns).text);
    return ok;
}

static void place_windows(struct checker *checker)
{
    uint64_t share_ns = (checker->facts->end_ns - checker->facts->start_ns) / WINDOWS;
    for (size_t i = 0; !checker->damaged && share_ns > 1 && i < WINDOWS; i++) {
        uint64_t from_ns = checker->facts->start_ns + i * share_ns + share_ns / 2;
        checker->windows[checker->window_count++] =
            (struct check_window){from_ns, from_ns + NT_MIN(share_ns / 2, WINDOW_NS), 0};
    }
}

static bool check_model(struct checker *checker, const struct nt_scan *scan, struct nt_error *error)
{
    struct nt_observer observer = {.span = check_span, .wait = check_wait, .event = check_event};
    struct nt_error problem;
    place_windows(checker);
    if (!run_model(checker, scan, observer, error))
        return false;
    checker->damaged = nt_reader_problem(checker->reader, 0, &problem);
    check_totals(checker);
    const struct nt_thread *busiest = check_lifetimes(checker);
    if (busiest && !check_path(checker, busiest, error))
        return false;
    for (size_t i = 0; !checker->damaged && i < checker->window_count; i++) {
        if (!check_window(checker, &checker->windows[i], error))
            return false;
    }
    return true;
}

bool nt_check_run(const struct nt_scan *scan, struct nt_check *check, struct nt_error *error)
{
    struct nt_check_result *storage = &check->results[NT_CHECK_STORAGE];
    struct checker checker = {
        .check = check, .reader = scan->reader, .facts = nt_reader_facts(scan->reader)};
    struct nt_scan whole = *scan;
    struct nt_error problem;
    whole.filter = NULL;
    *check = (struct nt_check){0};
    if (!nt_reader_verify(scan->reader, error))
        return false;
    checker.damaged = nt_reader_problem(scan->reader, 0, &problem);
    bool ok = check_model(&checker, &whole, error);
    storage->checked = nt_reader_inventory(scan->reader).blocks;
    for (size_t i = 0; nt_reader_problem(scan->reader, i, &problem); i++)
        violate(&checker, NT_CHECK_STORAGE, "%s", problem.message);
    nt_model_free(checker.model);
    for (size_t i = 0; i < checker.cpus.count; i++)
        nt_array_free(&checker.cpus.items[i].summaries);
    nt_array_free(&checker.cpus);
    nt_array_free(&checker.threads);
    return ok;
}
