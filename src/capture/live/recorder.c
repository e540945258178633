/* A recording from its start to its finish. */
#include "base/clock.h"
#include "format/info.h"
#include "capture/live/session.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <sys/resource.h>

/* An upkeep flushes, and a recorder that is killed must lose less than a second. */
#define UPKEEP_PERIOD_NS (970 * NT_MILLISECOND)
#define UNHURRIED_UPKEEPS 4

/* Whatever reads the clock and then publishes an event has this long to do so in order. */
#define SETTLING_NS (2 * NT_MILLISECOND)

#define COMMAND_PATIENCE_MS 2000

static bool emit_state(struct nt_recorder *recorder, enum nt_event_kind kind, uint64_t a,
                       struct nt_error *error)
{
    struct nt_event event = {recorder->drain.watermark_ns, (uint16_t)kind, NT_NO_CPU, 0, a, {0}};
    struct nt_decoded *batch = &recorder->drain.decoder.batch;
    batch->events[batch->count++] = event;
    return nt_drain_flush(&recorder->drain, error);
}

static bool report_misses(struct nt_recorder *recorder, struct nt_error *error)
{
    uint64_t before = recorder->misses;
    recorder->misses = nt_recorder_misses(recorder);
    if (recorder->misses <= before)
        return true;
    recorder->skipped_events += recorder->misses - before;
    return emit_state(recorder, NT_EVENT_GAP, recorder->misses - before, error);
}

/* A CPU that comes online shows that by its first entry. */
static bool report_offline_cpus(struct nt_recorder *recorder, struct nt_error *error)
{
    struct nt_drain *drain = &recorder->drain;
    struct nt_cpu_set online;
    if (!nt_machine_cpus("online", &online))
        return true;
    for (size_t i = 0; i < recorder->rings.list.count; i++) {
        struct nt_cpu_cursor *cursor = &drain->lanes.items[i].cursor;
        const struct nt_cpu_ring *ring = drain->lanes.items[i].ring;
        if (!cursor->online || nt_cpu_set_has(&online, cursor->cpu) ||
            ring->tail != nt_ring_head(ring) || drain->read_ns > drain->watermark_ns ||
            cursor->time_ns > drain->watermark_ns)
            continue;
        cursor->time_ns = drain->watermark_ns;
        nt_decode_cpu(&drain->decoder, cursor, false);
        if (!nt_drain_flush(drain, error))
            return false;
    }
    return true;
}

static bool keep_up(struct nt_recorder *recorder, struct nt_error *error)
{
    /* Asking about every probe takes a syscall for each. */
    bool asks = recorder->groups &&
                (!recorder->options.unhurried || ++recorder->upkeeps % UNHURRIED_UPKEEPS == 0);
    return (!asks || report_misses(recorder, error)) && report_offline_cpus(recorder, error) &&
           nt_recorder_flush(recorder, error);
}

bool nt_recorder_start(struct nt_recorder *recorder, struct nt_error *error)
{
    if (recorder->options.handle_signals)
        nt_loop_handle_signals(&recorder->loop);
    for (size_t i = 0; i < recorder->drain.sources.count; i++) {
        const struct nt_source *source = &recorder->drain.sources.items[i].source;
        if (source->start && !source->start(source->context, error))
            return false;
    }
    /* A user who has chosen a priority keeps it. */
    recorder->is_urgent = getpriority(PRIO_PROCESS, 0) == 0 && sched_getscheduler(0) == SCHED_OTHER;
    if (recorder->is_urgent)
        nt_machine_set_urgent(true);
    if (!nt_recorder_prime(recorder, recorder->groups, error))
        return false;
    /* Without the state at its start, a file that is cut short would not know its threads. */
    if (recorder->options.path &&
        !(nt_recorder_flush(recorder, error) && nt_writer_publish(recorder->writer, error)))
        return false;
    recorder->started = true;
    recorder->start_ns = recorder->drain.watermark_ns;
    recorder->start_cpu_ns = nt_clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    recorder->drained_ns = recorder->start_ns;
    recorder->upkeep_due_ns = recorder->start_ns + UPKEEP_PERIOD_NS;
    nt_recorder_pace(recorder);
    /* So that a flight ring begins before the command does. */
    return nt_loop_run_periodic(&recorder->loop, recorder->start_ns, error) &&
           nt_command_release(&recorder->command, error);
}

static void heed_signal(struct nt_recorder *recorder)
{
    unsigned signals = nt_loop_take_signals(&recorder->loop);
    if (signals)
        recorder->stopping = recorder->interrupted = true;
    for (signals &= ~1U; signals; signals &= signals - 1)
        nt_command_signal(&recorder->command, __builtin_ctz(signals));
}

static uint64_t deadline_ns(const struct nt_recorder *recorder)
{
    uint64_t duration_ns = recorder->options.duration_ns;
    return duration_ns && duration_ns < UINT64_MAX - recorder->start_ns
               ? recorder->start_ns + duration_ns
               : UINT64_MAX;
}

bool nt_recorder_step(struct nt_recorder *recorder, struct nt_error *error)
{
    struct nt_drain *drain = &recorder->drain;
    uint64_t now_ns = nt_recorder_now_ns(recorder);
    uint64_t due_ns = NT_MIN(recorder->drain_due_ns, deadline_ns(recorder));
    if (!nt_loop_wait(&recorder->loop, due_ns > now_ns ? due_ns - now_ns : 0, error))
        return false;
    heed_signal(recorder);
    /* Whoever caught the signal acts on it after a drain. */
    if (recorder->loop.was_interrupted)
        nt_recorder_drain_by(recorder, 0);
    now_ns = nt_recorder_now_ns(recorder);
    recorder->stopping |= now_ns >= deadline_ns(recorder);
    if (recorder->stopping || now_ns < recorder->drain_due_ns)
        return true;
    uint64_t settling_ns = NT_MIN(SETTLING_NS, recorder->drain_period_ns / 4);
    recorder->slice_start_ns = recorder->drained_ns = now_ns;
    bool drained = nt_drain_until(drain, now_ns - settling_ns, false, error);
    recorder->slice_start_ns = 0;
    if (!drained ||
        (!recorder->journal && !nt_model_advance(recorder->model, drain->watermark_ns, error)))
        return false;
    if (now_ns >= recorder->upkeep_due_ns) {
        recorder->upkeep_due_ns = now_ns + UPKEEP_PERIOD_NS;
        if (!keep_up(recorder, error))
            return false;
    }
    nt_recorder_pace(recorder);
    return nt_loop_run_periodic(&recorder->loop, now_ns, error);
}

bool nt_recorder_running(const struct nt_recorder *recorder)
{
    return recorder->started && !recorder->stopping;
}

void nt_recorder_stop(struct nt_recorder *recorder)
{
    recorder->stopping = true;
}

/* Gives a preempted probe a moment to finish its entry, and then does without it. */
static bool drain_fully(struct nt_recorder *recorder, uint64_t until_ns, struct nt_error *error)
{
    struct nt_drain *drain = &recorder->drain;
    for (int attempt = 0; attempt < 100; attempt++) {
        if (!nt_drain_until(drain, until_ns, false, error))
            return false;
        if (drain->watermark_ns >= until_ns)
            return true;
        nt_sleep_ns(NT_MILLISECOND);
    }
    return nt_drain_until(drain, until_ns, true, error);
}

/* The rings stop at one instant, and every CPU has an event just before it. */
static bool stop_rings(struct nt_recorder *recorder, struct nt_error *error)
{
    nt_recorder_visit_cpus(recorder);
    nt_recorder_enable_rings(recorder, false);
    uint64_t end_ns = nt_recorder_now_ns(recorder);
    /* Twice, since releasing a stopped ring is what tells of its last losses. */
    return drain_fully(recorder, end_ns, error) && drain_fully(recorder, end_ns + 1, error) &&
           report_misses(recorder, error);
}

static bool finish_output(struct nt_recorder *recorder, struct nt_error *error)
{
    for (size_t i = 0; i < recorder->drain.sources.count; i++) {
        const struct nt_source *source = &recorder->drain.sources.items[i].source;
        if (source->finish && !source->finish(source->context, error))
            return false;
    }
    if (!recorder->journal &&
        !nt_model_finish(recorder->model, recorder->drain.watermark_ns, error))
        return false;
    if (!recorder->writer)
        return true;
    struct nt_recorder_stats stats;
    char overhead[32];
    nt_recorder_stats(recorder, &stats);
    (void)snprintf(overhead, sizeof overhead, "%" PRIu64, stats.overhead_ppm);
    return nt_writer_set_info(recorder->writer, NT_INFO_OVERHEAD_PPM, overhead, error) &&
           (recorder->journal ? nt_journal_finish(recorder->journal, error)
                              : nt_writer_finish(recorder->writer, error));
}

bool nt_recorder_finish(struct nt_recorder *recorder, struct nt_error *error)
{
    if (recorder->finished)
        return true;
    recorder->finished = recorder->stopping = true;
    /* A process is reported dead a moment before its last switch. */
    if (recorder->command.status >= 0)
        nt_sleep_ns(NT_MILLISECOND / 2);
    for (size_t i = 0; i < recorder->drain.sources.count; i++) {
        const struct nt_source *source = &recorder->drain.sources.items[i].source;
        if (source->stop)
            source->stop(source->context);
    }
    recorder->end_ns = nt_recorder_now_ns(recorder);
    bool ok = (recorder->drain.failed || stop_rings(recorder, error)) &&
              nt_loader_attach(recorder->loader, 0, error) && finish_output(recorder, error);
    if (recorder->is_urgent)
        nt_machine_set_urgent(false);
    return ok && nt_command_wait(&recorder->command,
                                 recorder->interrupted ? COMMAND_PATIENCE_MS : 0, error);
}

bool nt_recorder_run(struct nt_recorder *recorder, struct nt_error *error)
{
    if (!nt_recorder_start(recorder, error))
        return false;
    while (nt_recorder_running(recorder)) {
        if (!nt_recorder_step(recorder, error)) {
            struct nt_error secondary;
            nt_recorder_finish(recorder, &secondary);
            return false;
        }
    }
    return nt_recorder_finish(recorder, error);
}

bool nt_recorder_set_groups(struct nt_recorder *recorder, uint32_t groups, struct nt_error *error)
{
    groups &= nt_loader_groups(recorder->loader);
    uint32_t old = recorder->groups;
    if (!recorder->started || groups == old) {
        recorder->groups = groups;
        return true;
    }
    if (groups & ~old & NT_GROUP_SCHED)
        return drain_fully(recorder, nt_recorder_now_ns(recorder), error) &&
               nt_recorder_prime(recorder, groups, error);
    if (!nt_loader_attach(recorder->loader, old | groups, error))
        return false;
    if (old & ~groups & NT_GROUP_SCHED
            ? !stop_rings(recorder, error)
            : !drain_fully(recorder, nt_recorder_now_ns(recorder), error))
        return false;
    nt_recorder_enable_rings(recorder, groups != 0);
    recorder->groups = groups;
    nt_recorder_route(recorder);
    if ((old ^ groups) & NT_GROUP_BLOCK)
        nt_decoder_lose_requests(&recorder->drain.decoder);
    return emit_state(recorder, NT_EVENT_GROUPS, groups, error) &&
           nt_loader_attach(recorder->loader, groups, error);
}

bool nt_recorder_add_source(struct nt_recorder *recorder, const struct nt_source *source,
                            struct nt_error *error)
{
    if (nt_drain_add_source(&recorder->drain, source, error))
        return true;
    if (source->free)
        source->free(source->context);
    return false;
}

bool nt_recorder_tap(struct nt_recorder *recorder, nt_recorder_tapper *tap, void *context,
                     struct nt_error *error)
{
    if (recorder->tap)
        return nt_fail(error, NT_ERROR_LIMIT, "the recorder has a tap already");
    recorder->tap = tap;
    recorder->tap_context = context;
    return true;
}

bool nt_recorder_watch(struct nt_recorder *recorder, int fd, uint32_t events,
                       nt_recorder_callback *callback, void *context, struct nt_error *error)
{
    return nt_loop_watch(&recorder->loop, fd, events, callback, context, error);
}

bool nt_recorder_every(struct nt_recorder *recorder, uint64_t period_ns,
                       nt_recorder_callback *callback, void *context, struct nt_error *error)
{
    struct nt_loop_call call = {.callback = callback, .context = context, .period_ns = period_ns};
    return nt_array_push(&recorder->loop.periodic, call) || nt_fail_memory(error);
}

void nt_recorder_stats(const struct nt_recorder *recorder, struct nt_recorder_stats *stats)
{
    *stats = (struct nt_recorder_stats){.lost_events = recorder->lost_events,
                                        .skipped_events = recorder->skipped_events,
                                        .event_cost_ns = recorder->event_cost_ns,
                                        .command_status = recorder->command.status,
                                        .interrupted = recorder->interrupted};
    uint64_t probed = 0;
    for (size_t i = 0; i < recorder->drain.lanes.count; i++) {
        probed += recorder->drain.lanes.items[i].firings;
        stats->cpus += recorder->drain.lanes.items[i].cursor.online;
    }
    stats->events = probed + recorder->drain.markers;
    if (!recorder->started)
        return;
    uint64_t end_ns = recorder->end_ns ? recorder->end_ns : recorder->drain.watermark_ns;
    stats->elapsed_ns = end_ns - recorder->start_ns;
    stats->recorder_cpu_ns = nt_clock_ns(CLOCK_PROCESS_CPUTIME_ID) - recorder->start_cpu_ns;
    double cost_ns = (double)probed * stats->event_cost_ns + (double)stats->recorder_cpu_ns;
    if (stats->elapsed_ns && stats->cpus)
        stats->overhead_ppm = (uint64_t)(cost_ns * 1e6 / (double)stats->elapsed_ns / stats->cpus);
}

uint64_t nt_recorder_firings(const struct nt_recorder *recorder, unsigned cpu)
{
    return nt_cpu_set_has(&recorder->cpus, cpu) ? recorder->drain.lane_of_cpu.items[cpu]->firings
                                                : 0;
}

uint32_t nt_recorder_groups(const struct nt_recorder *recorder)
{
    return recorder->groups;
}

struct nt_model *nt_recorder_model(struct nt_recorder *recorder)
{
    return recorder->model;
}

struct nt_writer *nt_recorder_writer(struct nt_recorder *recorder)
{
    return recorder->writer;
}

struct nt_names *nt_recorder_names(struct nt_recorder *recorder)
{
    return recorder->names;
}

uint64_t nt_recorder_watermark_ns(const struct nt_recorder *recorder)
{
    return recorder->drain.watermark_ns;
}

uint64_t nt_recorder_now_ns(const struct nt_recorder *recorder)
{
    return nt_drain_now_ns(&recorder->drain);
}

uint64_t nt_recorder_tick_ns(const struct nt_recorder *recorder)
{
    return recorder->tick_ns;
}

const struct nt_loader *nt_recorder_loader(const struct nt_recorder *recorder)
{
    return recorder->loader;
}

uint32_t nt_recorder_command_pid(const struct nt_recorder *recorder)
{
    return (uint32_t)recorder->command.pid;
}

uint32_t nt_recorder_nested_thread(const struct nt_recorder *recorder, uint32_t pid,
                                   uint32_t inner_tid)
{
    return nt_loader_nested_thread(recorder->loader, pid, inner_tid);
}

bool nt_recorder_records_cpu(const struct nt_recorder *recorder, unsigned cpu)
{
    return nt_cpu_set_has(&recorder->cpus, cpu);
}

const char *nt_recorder_missing(const struct nt_recorder *recorder)
{
    return nt_loader_missing(recorder->loader);
}
