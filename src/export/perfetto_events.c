/* Scheduling goes out as ftrace's events, from which Perfetto makes its CPU and state tracks. */
#ifdef NT_HAVE_PROTOBUF
#include "export/perfetto.h"

#include "analysis/veil/veil.h"
#include "base/map.h"
#include "format/mark_text.h"

#include <sched.h>

#define PRIORITY 120 /* Linux's default: traces do not record it */

struct ftrace_writer {
    struct nt_slices *slices;
    struct nt_model *model;
    const struct nt_filter *filter;
    FILE *out;
    uint64_t flows;
    struct nt_map counters; /* a node and a name -> the counter's number, from 1 */
    struct nt_map cpus;     /* a CPU -> the thread that the last switch written put on it */
};

struct task {
    int32_t tid;
    char comm[4 * NT_COMM_SIZE];
};

static struct task task_of(struct ftrace_writer *writer, uint32_t tid)
{
    struct task task = {(int32_t)nt_perfetto_tid(writer->slices, writer->model, tid), "swapper"};
    const struct nt_thread *thread = nt_model_find_thread(writer->model, (uint32_t)task.tid);
    if (task.tid)
        snprintf(task.comm, sizeof task.comm, "%s",
                 thread ? nt_slices_text(writer->slices, thread->comm, "") : "");
    return task;
}

static void write_switch(struct ftrace_writer *writer, const struct nt_event *event,
                         struct task previous, Perfetto__FtraceEvent record)
{
    struct task next = task_of(writer, event->id);
    if (!nt_map_put(&writer->cpus, event->cpu, (uint32_t)next.tid))
        nt_model_fail_memory(writer->model);
    if (!previous.tid && !next.tid && nt_filter_names_threads(writer->filter))
        return;
    Perfetto__SchedSwitchFtraceEvent fields = PERFETTO__SCHED_SWITCH_FTRACE_EVENT__INIT;
    fields.prev_comm = previous.comm;
    fields.prev_pid = previous.tid;
    fields.prev_state = previous.tid ? nt_export_task_state(event->b) : 0;
    fields.next_comm = next.comm;
    fields.next_pid = next.tid;
    fields.prev_prio = fields.next_prio = PRIORITY;
    record.pid = (uint32_t)previous.tid;
    record.sched_switch = &fields;
    nt_perfetto_ftrace(writer->out, event->cpu, &record, false);
}

/* The CPU that the thread will get is not known yet, so the one that it last had stands in. */
static void write_waking(struct ftrace_writer *writer, const struct nt_event *event,
                         Perfetto__FtraceEvent record)
{
    struct task target = task_of(writer, event->id);
    const struct nt_thread *thread = nt_model_find_thread(writer->model, event->id);
    Perfetto__SchedWakingFtraceEvent fields = PERFETTO__SCHED_WAKING_FTRACE_EVENT__INIT;
    fields.comm = target.comm;
    fields.pid = target.tid;
    fields.prio = PRIORITY;
    fields.target_cpu = thread && thread->cpu != NT_NO_CPU ? thread->cpu : event->cpu;
    record.sched_waking = &fields;
    if (target.tid)
        nt_perfetto_ftrace(writer->out, event->cpu, &record, false);
}

/* `thread` is the parent, or the one that exits. */
static void write_birth_or_exit(struct ftrace_writer *writer, const struct nt_event *event,
                                const struct nt_thread *thread, Perfetto__FtraceEvent record)
{
    Perfetto__TaskNewtaskFtraceEvent birth = PERFETTO__TASK_NEWTASK_FTRACE_EVENT__INIT;
    Perfetto__SchedProcessExitFtraceEvent end = PERFETTO__SCHED_PROCESS_EXIT_FTRACE_EVENT__INIT;
    struct task task = task_of(writer, record.pid);
    if (!thread || !task.tid)
        return;
    birth.comm = end.comm = task.comm;
    birth.pid = (int32_t)event->id;
    birth.clone_flags = event->a == event->id ? 0 : CLONE_THREAD;
    end.pid = task.tid;
    end.tgid = (int32_t)thread->pid;
    record.task_newtask = event->kind == NT_EVENT_FORK ? &birth : NULL;
    record.sched_process_exit = event->kind == NT_EVENT_EXIT ? &end : NULL;
    /* A child of a chosen process need not be chosen itself. */
    if (event->kind == NT_EVENT_EXIT || !nt_filter_names_threads(writer->filter))
        nt_perfetto_ftrace(writer->out, event->cpu, &record, false);
}

static void write_cpu_event(struct ftrace_writer *writer, const struct nt_event *event,
                            const struct nt_thread *thread)
{
    Perfetto__FtraceEvent record = PERFETTO__FTRACE_EVENT__INIT;
    Perfetto__CpuStateFtraceEvent state = PERFETTO__CPU_STATE_FTRACE_EVENT__INIT;
    bool idle = event->kind == NT_EVENT_IDLE;
    record.timestamp = event->time_ns;
    record.pid = thread ? nt_perfetto_tid(writer->slices, writer->model, thread->tid) : 0;
    if (event->kind == NT_EVENT_SWITCH) {
        write_switch(writer, event, task_of(writer, (uint32_t)event->a), record);
    } else if (event->kind == NT_EVENT_RUNNING) {
        /* Perfetto learns only from a switch who has a CPU. */
        if (!thread || record.pid != nt_perfetto_tid(writer->slices, writer->model, event->id))
            write_switch(writer, event, task_of(writer, 0), record);
    } else if (event->kind == NT_EVENT_FORK || event->kind == NT_EVENT_EXIT) {
        write_birth_or_exit(writer, event, thread, record);
    } else if (event->kind == NT_EVENT_WAKEUP) {
        write_waking(writer, event, record);
    } else {
        state.state = idle ? event->id : (uint32_t)event->a;
        state.cpu_id = idle ? event->cpu : event->id;
        *(idle ? &record.cpu_idle : &record.cpu_frequency) = &state;
        nt_perfetto_ftrace(writer->out, event->cpu, &record, false);
    }
}

static Perfetto__TrackEvent instant(struct ftrace_writer *writer, const struct nt_lane *lane,
                                    const char *name)
{
    Perfetto__TrackEvent event = PERFETTO__TRACK_EVENT__INIT;
    event.type = PERFETTO__TRACK_EVENT__TYPE__TYPE_INSTANT;
    event.track_uuid = nt_perfetto_track(NT_PERFETTO_LANE, lane->number);
    event.name = (char *)nt_slices_text(writer->slices, name, "");
    return event;
}

static void write_counter(struct ftrace_writer *writer, const struct nt_event *event,
                          const struct nt_lane *lane, const char *name)
{
    uint64_t *number =
        nt_map_insert(&writer->counters, (uint64_t)lane->node << 32 | (uint32_t)event->a);
    if (!number) {
        nt_model_fail_memory(writer->model);
        return;
    }
    if (*number == 0) {
        *number = writer->counters.count;
        Perfetto__CounterDescriptor counter = PERFETTO__COUNTER_DESCRIPTOR__INIT;
        Perfetto__TrackDescriptor track = PERFETTO__TRACK_DESCRIPTOR__INIT;
        track.uuid = nt_perfetto_track(NT_PERFETTO_COUNTER, (uint32_t)*number);
        track.parent_uuid = nt_perfetto_track(NT_PERFETTO_NODE, lane->node);
        track.name = (char *)nt_slices_text(writer->slices, name, "");
        track.counter = &counter;
        nt_perfetto_describe(writer->out, &track);
    }
    Perfetto__TrackEvent value = PERFETTO__TRACK_EVENT__INIT;
    value.type = PERFETTO__TRACK_EVENT__TYPE__TYPE_COUNTER;
    value.track_uuid = nt_perfetto_track(NT_PERFETTO_COUNTER, (uint32_t)*number);
    value.has_counter_value = true;
    value.counter_value = (int64_t)event->b;
    nt_perfetto_event(writer->out, event->time_ns, &value);
}

static void write_lane_event(struct ftrace_writer *writer, const struct nt_event *event,
                             const struct nt_lane *lane)
{
    uint32_t key = event->kind == NT_EVENT_TRACEPOINT ? event->id : (uint32_t)event->a;
    const struct nt_name *name = nt_names_get(nt_model_names(writer->model), NT_NAMES_STRING, key);
    const char *text = name ? name->text : "unnamed";
    char rendered[NT_MARK_TEXT_SIZE];
    if (event->kind == NT_EVENT_COUNTER) {
        write_counter(writer, event, lane, text);
        return;
    }
    if (event->kind == NT_EVENT_MARK) {
        nt_mark_render(text, event->blob, rendered, sizeof rendered);
        text = rendered;
    }
    Perfetto__TrackEvent mark = instant(writer, lane, text);
    nt_perfetto_event(writer->out, event->time_ns, &mark);
}

/*
 * A range begins with threads on the CPUs, which got them before it. And a new name can bring a
 * running thread into the filter, or take it out: then it ends, as far as the file shows.
 */
static void on_span(void *context, const struct nt_span *span)
{
    struct ftrace_writer *writer = context;
    if (!span->thread || !nt_filter_cpu(writer->filter, span->cpu))
        return;
    const uint64_t *shown = nt_map_find(&writer->cpus, span->cpu);
    uint32_t tid = nt_perfetto_tid(writer->slices, writer->model, span->thread->tid);
    if (shown && !*shown == !tid)
        return;
    struct nt_event change = {.cpu = span->cpu, .id = tid, .b = NT_SWITCH_DEAD};
    struct task previous = task_of(writer, 0);
    if (shown && *shown)
        previous = (struct task){(int32_t)*shown, NT_ANOTHER_PROCESS};
    Perfetto__FtraceEvent record = PERFETTO__FTRACE_EVENT__INIT;
    record.timestamp = span->start_ns;
    write_switch(writer, &change, previous, record);
}

static void on_event(void *context, const struct nt_event *event, const struct nt_thread *thread)
{
    struct ftrace_writer *writer = context;
    uint16_t cpu = event->cpu == NT_NO_CPU && thread ? thread->cpu : event->cpu;
    if (event->time_ns < writer->slices->from_ns || event->time_ns > writer->slices->to_ns ||
        !nt_filter_cpu(writer->filter, cpu))
        return;
    const struct nt_lane *lane = nt_slices_lane(writer->slices, thread);
    if (event->cpu != NT_NO_CPU && event->kind != NT_EVENT_TRACEPOINT)
        write_cpu_event(writer, event, thread);
    else if (lane && thread->selected)
        write_lane_event(writer, event, lane);
}

static void write_flow(struct ftrace_writer *writer, const struct nt_link *link, const char *cause,
                       const char *effect)
{
    const struct nt_lane *from = nt_slices_lane(writer->slices, link->from);
    const struct nt_lane *to = nt_slices_lane(writer->slices, link->to);
    if (!from || !to || link->from_ns < writer->slices->from_ns ||
        link->to_ns > writer->slices->to_ns)
        return;
    writer->flows++;
    Perfetto__TrackEvent event = instant(writer, from, cause);
    event.n_flow_ids = 1;
    event.flow_ids = &writer->flows;
    nt_perfetto_event(writer->out, link->from_ns, &event);
    event = instant(writer, to, effect);
    event.n_terminating_flow_ids = 1;
    event.terminating_flow_ids = &writer->flows;
    nt_perfetto_event(writer->out, link->to_ns, &event);
}

static void on_wait(void *context, const struct nt_wait *wait)
{
    struct nt_link link = {.from = wait->source,
                           .to = wait->thread,
                           .from_ns = wait->source_ns,
                           .to_ns = wait->end_ns};
    if (wait->exited && (wait->waker || wait->dependency == NT_DEPENDS_DISK))
        write_flow(context, &link, wait->dependency == NT_DEPENDS_DISK ? "block request" : "wakes",
                   "woken");
}

static void on_link(void *context, const struct nt_link *link)
{
    static const char *const ends[][2] = {[NT_LINK_FORK] = {"forks", "forked"},
                                          [NT_LINK_WORK] = {"queues work", "takes work"},
                                          [NT_LINK_MESSAGE] = {"sends", "receives"}};
    write_flow(context, link, ends[link->kind][0], ends[link->kind][1]);
}

bool nt_perfetto_write_events(struct nt_slices *slices)
{
    struct nt_export *export = slices->export;
    struct ftrace_writer writer = {slices, nt_scan_model(export->scan, export->error),
                                   export->scan->filter, .out = export->out};
    struct nt_observer observer = {
        &writer,
        .span = on_span,
        .wait = on_wait,
        .link = on_link,
        .event = on_event,
        .event_kinds = NT_KIND_BIT(NT_EVENT_SWITCH) | NT_KIND_BIT(NT_EVENT_RUNNING) |
                       NT_KIND_BIT(NT_EVENT_FORK) | NT_KIND_BIT(NT_EVENT_EXIT) |
                       NT_KIND_BIT(NT_EVENT_WAKEUP) | NT_KIND_BIT(NT_EVENT_IDLE) |
                       NT_KIND_BIT(NT_EVENT_FREQUENCY) | NT_KIND_BIT(NT_EVENT_TRACEPOINT) |
                       NT_KIND_BIT(NT_EVENT_MARK) | NT_KIND_BIT(NT_EVENT_COUNTER)};
    struct nt_perfetto_own own = {0};
    bool ok = writer.model && nt_perfetto_own_begin(&own, slices, writer.model) &&
              nt_model_observe(writer.model, &observer, export->error) &&
              nt_scan_run(export->scan, writer.model, export->error);
    if (ok)
        nt_perfetto_own_end(&own);
    nt_model_free(writer.model);
    nt_array_free(&own.cpus);
    nt_map_free(&writer.counters);
    nt_map_free(&writer.cpus);
    return ok;
}
#else
typedef int nt_no_perfetto_events; /* C forbids an empty file */
#endif
