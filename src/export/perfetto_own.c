/*
 * What ftrace has no event for goes out as generic ones, named nanotrail_KIND, with the fields of
 * the text form: losses, the state of CPUs, goroutines and barriers. Perfetto lists them, and an
 * import needs them to account for the time as this trace does.
 */
#ifdef NT_HAVE_PROTOBUF
#include "export/perfetto.h"

#include "format/info.h"
#include "format/perfetto.h"

/* The other groups' events are not in the file. */
#define EXPORTED_GROUPS                                                                            \
    (NT_GROUP_ALL & ~(NT_GROUP_SIGNAL | NT_GROUP_BLOCK | NT_GROUP_TIMER | NT_GROUP_SOCKET))

static void put_field(struct nt_perfetto_own *own, const struct nt_kind_field *field,
                      const struct nt_event *event, Perfetto__GenericFtraceEvent__Field *out)
{
    perfetto__generic_ftrace_event__field__init(out);
    out->name = (char *)field->name;
    if (field->type == NT_VALUE_TEXT) {
        out->str_value = (char *)nt_slices_text(own->slices, event->blob->data, "");
    } else if (field->type == NT_VALUE_NAME) {
        const struct nt_name *name = nt_names_get(nt_model_names(own->model), field->space,
                                                  (uint32_t)nt_kind_field_get(field, event));
        out->str_value = (char *)nt_slices_text(own->slices, name ? name->text : "", "");
    } else {
        out->has_uint_value = true;
        out->uint_value = nt_kind_field_get(field, event);
    }
}

/* No kind that is written has more than one text. */
static void write_own(struct nt_perfetto_own *own, struct nt_event event)
{
    const struct nt_kind *kind = &nt_kinds[event.kind];
    Perfetto__GenericFtraceEvent__Field fields[NT_MAX_FIELDS];
    Perfetto__GenericFtraceEvent__Field *list[NT_MAX_FIELDS];
    Perfetto__GenericFtraceEvent generic = PERFETTO__GENERIC_FTRACE_EVENT__INIT;
    Perfetto__FtraceEvent record = PERFETTO__FTRACE_EVENT__INIT;
    char name[64];
    if (event.kind == NT_EVENT_GAP && event.cpu == NT_NO_CPU)
        event.b = 0;
    snprintf(name, sizeof name, NT_PERFETTO_OWN_PREFIX "%s", kind->name);
    for (size_t i = 0; i < NT_MAX_FIELDS && kind->fields[i].name; i++) {
        if (kind->fields[i].type == NT_VALUE_NAME && kind->fields[i].space == NT_NAMES_STACK)
            continue;
        list[generic.n_field] = &fields[i];
        put_field(own, &kind->fields[i], &event, list[generic.n_field++]);
    }
    generic.event_name = name;
    generic.field = list;
    record.timestamp = event.time_ns;
    record.generic = &generic;
    nt_perfetto_ftrace(own->slices->export->out, event.cpu == NT_NO_CPU ? 0 : event.cpu, &record,
                       event.kind == NT_EVENT_GAP && event.a != 0 && event.cpu != NT_NO_CPU);
}

uint32_t nt_perfetto_tid(const struct nt_slices *slices, const struct nt_model *model, uint32_t tid)
{
    const struct nt_thread *thread = tid ? nt_model_find_thread(model, tid) : NULL;
    bool shown = thread ? thread->selected : !nt_filter_names_threads(slices->export->scan->filter);
    return !shown ? 0 : thread ? nt_model_carrier(model, thread)->tid : tid;
}

static bool is_shown(const struct nt_perfetto_own *own, const struct nt_thread *thread)
{
    return thread && thread->selected && nt_slices_lane(own->slices, thread);
}

static void write_running(struct nt_perfetto_own *own, uint64_t time_ns, uint16_t cpu, uint32_t tid,
                          uint64_t quiet_ns)
{
    write_own(own, (struct nt_event){time_ns, NT_EVENT_RUNNING, cpu,
                                     nt_perfetto_tid(own->slices, own->model, tid), .b = quiet_ns});
}

static void write_groups(struct nt_perfetto_own *own, uint64_t time_ns, uint64_t groups)
{
    write_own(
        own, (struct nt_event){time_ns, NT_EVENT_GROUPS, NT_NO_CPU, .a = groups & EXPORTED_GROUPS});
    own->groups = (uint32_t)groups;
}

/* Tells the state in which the range begins. No event in it has been applied yet. */
static void begin_range(struct nt_perfetto_own *own)
{
    if (own->begun)
        return;
    own->begun = true;
    write_groups(own, own->slices->from_ns, nt_model_groups(own->model));
    for (size_t i = 0; i < nt_model_thread_count(own->model); i++) {
        const struct nt_thread *task = nt_model_thread(own->model, i);
        const struct nt_thread *carrier = nt_model_carrier(own->model, task);
        if (carrier != task && is_shown(own, task) && is_shown(own, carrier))
            write_own(own, (struct nt_event){own->slices->from_ns, NT_EVENT_TASK_RUN, NT_NO_CPU,
                                             carrier->tid, .a = task->tid});
    }
}

/* NULL if memory ran out. */
static struct nt_perfetto_cpu *cpu_of(struct nt_perfetto_own *own, uint16_t number)
{
    while (own->cpus.count <= number) {
        struct nt_perfetto_cpu cpu = {
            .state = {.kind = NT_EVENT_CPU, .cpu = (uint16_t)own->cpus.count, .a = NT_CPU_ONLINE}};
        if (!nt_array_push(&own->cpus, cpu)) {
            nt_model_fail_memory(own->model);
            return NULL;
        }
    }
    return &own->cpus.items[number];
}

static void begin_cpu(struct nt_perfetto_own *own, struct nt_perfetto_cpu *cpu)
{
    const struct nt_thread *current = nt_model_current(own->model, cpu->state.cpu);
    if (cpu->begun)
        return;
    cpu->begun = true;
    cpu->state.time_ns = own->slices->from_ns;
    write_own(own, cpu->state);
    if (cpu->gap.kind)
        write_own(own, cpu->gap);
    if (current)
        write_running(own, cpu->state.time_ns, cpu->state.cpu, current->tid, 0);
}

/* A stall is a silence, and the events at its two ends may be of kinds that the file lacks. */
static void mark_silence(struct nt_perfetto_own *own, struct nt_perfetto_cpu *cpu,
                         const struct nt_span *stall)
{
    const struct nt_reader *reader = own->slices->export->scan->reader;
    uint64_t quiet_ns = nt_quiet_limit_ns(nt_reader_info_number(reader, NT_INFO_TICK_NS, 0));
    uint64_t shown_ns = NT_MIN(quiet_ns, stall->start_ns - own->slices->from_ns);
    uint32_t tid = stall->thread->tid;
    if (!(cpu->state.a & NT_CPU_TICK_SEEN)) {
        cpu->state.a |= NT_CPU_TICK_SEEN;
        cpu->state.time_ns = stall->start_ns - shown_ns;
        write_own(own, cpu->state);
    }
    write_running(own, stall->start_ns - shown_ns, stall->cpu, tid, quiet_ns - shown_ns);
    write_running(own, stall->end_ns, stall->cpu, tid, 0);
}

static void on_span(void *context, const struct nt_span *span)
{
    struct nt_perfetto_own *own = context;
    struct nt_perfetto_cpu *cpu = cpu_of(own, span->cpu);
    begin_range(own);
    if (!cpu || !nt_filter_cpu(own->slices->export->scan->filter, span->cpu))
        return;
    begin_cpu(own, cpu);
    if (nt_model_activity(own->model, span->activity)->kind == NT_ACTIVITY_STALL &&
        is_shown(own, span->thread))
        mark_silence(own, cpu, span);
}

/* The kernel may tell of it after the range has ended. */
static void on_steal(void *context, const struct nt_steal *steal)
{
    struct nt_perfetto_own *own = context;
    const struct nt_span *stall = &steal->stall;
    if (is_shown(own, stall->thread) &&
        nt_filter_cpu(own->slices->export->scan->filter, stall->cpu))
        write_own(own, (struct nt_event){stall->end_ns, NT_EVENT_STEAL, stall->cpu,
                                         .a = stall->end_ns - stall->start_ns});
}

static bool is_wanted(const struct nt_perfetto_own *own, const struct nt_event *event,
                      const struct nt_thread *thread)
{
    const struct nt_thread *other = nt_model_find_thread(own->model, (uint32_t)event->a);
    switch (event->kind) {
    case NT_EVENT_CPU:
        return true;
    case NT_EVENT_GAP:
        return !event->id || nt_perfetto_tid(own->slices, own->model, event->id);
    case NT_EVENT_BARRIER_RELEASE:
        return is_shown(own, thread) && is_shown(own, other);
    default:
        return is_shown(own, thread) && (!nt_kind_names_task(event->kind) || is_shown(own, other));
    }
}

static void on_event(void *context, const struct nt_event *event, const struct nt_thread *thread)
{
    struct nt_perfetto_own *own = context;
    const struct nt_slices *slices = own->slices;
    struct nt_perfetto_cpu *cpu = event->cpu == NT_NO_CPU ? NULL : cpu_of(own, event->cpu);
    if (event->time_ns >= slices->from_ns)
        begin_range(own);
    if (cpu && !nt_filter_cpu(slices->export->scan->filter, event->cpu))
        return;
    bool in_range = event->time_ns >= slices->from_ns && event->time_ns <= slices->to_ns;
    if (cpu && in_range)
        begin_cpu(own, cpu);
    if (cpu && event->kind == NT_EVENT_CPU)
        cpu->state = *event;
    if (cpu && event->kind == NT_EVENT_GAP && event->time_ns < slices->from_ns &&
        event->b > slices->from_ns - event->time_ns) {
        cpu->gap = *event;
        cpu->gap.b -= slices->from_ns - event->time_ns;
        cpu->gap.time_ns = slices->from_ns;
    }
    if (!in_range || event->kind == NT_EVENT_SWITCH)
        return;
    if (event->kind == NT_EVENT_GROUPS)
        write_groups(own, event->time_ns, event->a);
    else if (event->kind == NT_EVENT_RUNNING && cpu)
        write_running(own, event->time_ns, event->cpu, event->id, event->b);
    else if (is_wanted(own, event, thread))
        write_own(own, *event);
}

/* What a thread's descriptor cannot say. */
static void describe(struct nt_perfetto_own *own, const struct nt_lane *lane)
{
    const struct nt_thread *thread = lane->thread;
    struct nt_blob name = {thread->comm, (uint32_t)strlen(thread->comm)};
    if (thread->task)
        write_own(own, (struct nt_event){lane->start_ns, NT_EVENT_THREAD, NT_NO_CPU, lane->tid,
                                         thread->pid | NT_THREAD_TASK, .blob = &name});
    if (lane->rank == 0 && thread->process->state == NT_THREAD_DEAD &&
        !nt_slices_lane(own->slices, thread->process))
        write_own(own, (struct nt_event){own->slices->from_ns, NT_EVENT_THREAD_STATE, NT_NO_CPU,
                                         thread->pid, .a = NT_SWITCH_DEAD});
}

bool nt_perfetto_own_begin(struct nt_perfetto_own *own, struct nt_slices *slices,
                           struct nt_model *model)
{
    *own = (struct nt_perfetto_own){slices, .model = model};
    for (size_t i = 0; i < slices->lanes.count; i++) {
        if (slices->lanes.items[i].shown && slices->lanes.items[i].thread)
            describe(own, &slices->lanes.items[i]);
    }
    /* A switch is not written here, but its CPU's first state must precede it. */
    nt_kind_set made = NT_KIND_BIT(NT_EVENT_THREAD) | NT_KIND_BIT(NT_EVENT_THREAD_STATE) |
                       NT_KIND_BIT(NT_EVENT_STEAL);
    struct nt_observer observer = {own, .span = on_span, .steal = on_steal, .event = on_event,
                                   .event_kinds = (NT_PERFETTO_OWN_KINDS & ~made) |
                                                  NT_KIND_BIT(NT_EVENT_SWITCH)};
    return nt_model_observe(model, &observer, slices->export->error);
}

/* A trace lasts until its last event, so a quiet end needs one that changes nothing. */
void nt_perfetto_own_end(struct nt_perfetto_own *own)
{
    write_groups(own, own->slices->to_ns, own->groups);
}
#else
typedef int nt_no_perfetto_own; /* C forbids an empty file */
#endif
