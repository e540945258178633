/* The events that nanotrail's export writes as generic ones, since ftrace has none like them. */
#ifdef NT_HAVE_PROTOBUF
#include "import/perfetto/reader.h"

#include "format/perfetto.h"

enum nt_event_kind nt_pftrace_own_kind(const Pftrace__Ftrace *event)
{
    const char *name =
        event->event_case == PFTRACE__FTRACE__EVENT_GENERIC ? event->generic->name : "";
    enum nt_event_kind kind =
        nt_take(&name, NT_PERFETTO_OWN_PREFIX) ? nt_kind_find(name, strlen(name)) : 0;
    return NT_KIND_BIT(kind) & NT_PERFETTO_OWN_KINDS ? kind : 0;
}

static bool read_field(struct nt_pftrace *reader, const Pftrace__Ftrace__Generic__Field *given,
                       struct nt_event *event, struct nt_blob *text)
{
    const struct nt_kind_field *fields = nt_kinds[event->kind].fields;
    size_t i = 0;
    while (i < NT_MAX_FIELDS && fields[i].name && strcmp(fields[i].name, given->name) != 0)
        i++;
    if (i == NT_MAX_FIELDS || !fields[i].name)
        return true;
    if (fields[i].type == NT_VALUE_TEXT) {
        *text = (struct nt_blob){given->str_value,
                                 (uint32_t)strnlen(given->str_value, NT_IMPORT_NAME_LIMIT)};
        return true;
    }
    uint32_t key = 0;
    bool is_name = fields[i].type == NT_VALUE_NAME;
    if (is_name && fields[i].space == NT_NAMES_STRING &&
        !nt_linux_key(&reader->state, NT_NAMES_STRING, nt_slice_of(given->str_value), &key))
        return false;
    reader->damaged += !nt_kind_field_set(&fields[i], event, is_name ? key : given->uint_value);
    return true;
}

static bool on_running(struct nt_pftrace *reader, const struct nt_event *event)
{
    struct nt_linux_task task;
    if (!nt_pftrace_meet(reader, event->id, "", &task))
        return false;
    struct nt_linux_cpu *cpu = &reader->state.cpus.items[event->cpu];
    cpu->tid = task.tid;
    cpu->known = true;
    cpu->first_ns = 0;
    nt_pftrace_place(reader, task.tid);
    return nt_linux_event(&reader->state, NT_EVENT_RUNNING, task.tid, 0, event->b);
}

/* The thread's slices stay on the track of its former id. */
static bool on_exec(struct nt_pftrace *reader, const struct nt_event *event)
{
    uint32_t former = nt_linux_current(&reader->state);
    struct nt_linux_task task;
    if (!nt_pftrace_meet(reader, event->id, "", &task))
        return false;
    struct nt_pftrace_task *caller = nt_pftrace_task(reader, former);
    if (!caller || !former || !task.tid)
        return caller != NULL;
    caller->later_tid = former == task.tid ? 0 : task.tid;
    nt_pftrace_place(reader, task.tid);
    return nt_linux_exec(&reader->state, task.tid, (uint32_t)event->a, nt_slice_of(""));
}

static bool on_cpu(struct nt_pftrace *reader, const struct nt_event *event)
{
    struct nt_linux *state = &reader->state;
    struct nt_linux_place place = {state->time_ns, event->cpu, .tid = NT_LINUX_UNKNOWN};
    if (!nt_linux_at(state, &place))
        return false;
    if (event->kind == NT_EVENT_RUNNING)
        return on_running(reader, event);
    if (event->kind == NT_EVENT_EXEC)
        return on_exec(reader, event);
    if (event->kind == NT_EVENT_GAP || (event->kind == NT_EVENT_CPU && !(event->a & NT_CPU_ONLINE)))
        state->cpus.items[event->cpu].known = false;
    return nt_import_event(reader->import, event);
}

static bool without_cpu(struct nt_pftrace *reader, const struct nt_event *event)
{
    struct nt_linux *state = &reader->state;
    struct nt_linux_task described;
    if (event->kind == NT_EVENT_THREAD_STATE &&
        !nt_pftrace_meet_on_track(reader, event->id, &described))
        return false;
    if (event->kind == NT_EVENT_GROUPS) {
        state->groups_are_given = true;
        state->groups |= (uint32_t)event->a;
        for (size_t i = 0; !(event->a & NT_GROUP_SCHED) && i < state->cpus.count; i++)
            state->cpus.items[i].known = false;
    } else if (nt_kind_names_task(event->kind)) {
        struct nt_pftrace_task *task = nt_pftrace_task(reader, (uint32_t)event->a);
        if (!task)
            return false;
        task->placed = true;
        task->carrier = event->kind == NT_EVENT_TASK_RUN ? event->id : task->carrier;
    }
    return nt_import_event(reader->import, event);
}

bool nt_pftrace_own_event(struct nt_pftrace *reader, uint16_t cpu, const Pftrace__Ftrace *given)
{
    struct nt_event event = {reader->state.time_ns, nt_pftrace_own_kind(given), .cpu = cpu};
    struct nt_blob text = {"", 0};
    if (nt_kinds[event.kind].has_blob)
        event.blob = &text;
    for (size_t i = 0; i < given->generic->n_field; i++) {
        if (!read_field(reader, given->generic->field[i], &event, &text))
            return false;
    }
    /* Perfetto wants a CPU for each. A gap with no length is only counted. */
    if (nt_kinds[event.kind].marker || event.kind == NT_EVENT_GROUPS ||
        event.kind == NT_EVENT_THREAD || event.kind == NT_EVENT_THREAD_STATE ||
        (event.kind == NT_EVENT_GAP && !event.b))
        event.cpu = NT_NO_CPU;
    return event.cpu == NT_NO_CPU ? without_cpu(reader, &event) : on_cpu(reader, &event);
}
#else
typedef int nt_no_perfetto_own_events; /* C forbids an empty file */
#endif
