/*
 * nanotrail's export draws calls, interrupts and waits as slices, with the kind of activity as the
 * category. This makes events of them again. A thread's slice belongs to the CPU that the thread
 * is on, so one that comes at the instant of a switch waits for that switch.
 */
#ifdef NT_HAVE_PROTOBUF
#include "import/perfetto/reader.h"

#include "format/kinds.h"
#include "format/text.h"
#include "model/model.h"

/* The first row that fits a slice gives its two events. */
static const struct frame_form {
    enum nt_activity_kind activity;
    const char *name; /* NULL for any */
    enum nt_event_kind begin;
    enum nt_event_kind end;
    uint32_t key;
    enum nt_name_space space; /* of the key, if `is_named` */
    bool is_named;
} forms[] = {
    {NT_ACTIVITY_SYSCALL, NULL, NT_EVENT_SYSCALL_ENTER, NT_EVENT_SYSCALL_EXIT, 0, NT_NAMES_SYSCALL,
     true},
    {NT_ACTIVITY_IRQ, NULL, NT_EVENT_IRQ_ENTER, NT_EVENT_IRQ_EXIT, 0, NT_NAMES_IRQ, true},
    {NT_ACTIVITY_SOFTIRQ, NULL, NT_EVENT_SOFTIRQ_ENTER, NT_EVENT_SOFTIRQ_EXIT, 0, NT_NAMES_SOFTIRQ,
     true},
    {NT_ACTIVITY_REGION, NULL, NT_EVENT_REGION_BEGIN, NT_EVENT_REGION_END, 0, NT_NAMES_STRING,
     true},
    {NT_ACTIVITY_FAULT, NULL, NT_EVENT_FAULT_ENTER, .end = NT_EVENT_FAULT_EXIT},
    {NT_ACTIVITY_KERNEL, "reclaim", NT_EVENT_RECLAIM_BEGIN, .end = NT_EVENT_RECLAIM_END},
    {NT_ACTIVITY_KERNEL, "cgroup_reclaim", NT_EVENT_RECLAIM_BEGIN, NT_EVENT_RECLAIM_END, .key = 1},
    {NT_ACTIVITY_KERNEL, "compaction", NT_EVENT_COMPACT_BEGIN, .end = NT_EVENT_COMPACT_END},
    {NT_ACTIVITY_KERNEL, NULL, NT_EVENT_WORK_BEGIN, NT_EVENT_WORK_END, 0, NT_NAMES_STRING, true},
    {NT_ACTIVITY_LOCK, NULL, NT_EVENT_LOCK_BEGIN, .end = NT_EVENT_LOCK_END},
    {NT_ACTIVITY_WAIT, "cpu_quota", NT_EVENT_THREAD_STATE, .key = NT_SWITCH_THROTTLED},
    {NT_ACTIVITY_WAIT, .begin = NT_EVENT_THREAD_STATE, .key = NT_SWITCH_SLEEPING},
    {NT_ACTIVITY_RUNQUEUE, .begin = NT_EVENT_THREAD_STATE, .key = NT_SWITCH_RUNNABLE},
    {NT_ACTIVITY_UNKNOWN, .begin = NT_EVENT_THREAD}, /* it only says that the thread exists */
};

static bool add(struct nt_pftrace *reader, const struct nt_pftrace_track *track, uint64_t time_ns,
                struct nt_pftrace_open event)
{
    Pftrace__Record record = PFTRACE__RECORD__INIT;
    Pftrace__Record__Slice frame = PFTRACE__RECORD__SLICE__INIT;
    const char *name = track->name ? track->name : "";
    uint64_t cpu = NT_NO_CPU;
    bool of_cpu = nt_take(&name, "CPU ") && nt_take_decimal(&name, &cpu) && cpu < NT_MAX_CPUS;
    if (!event.kind || track->tid > INT32_MAX || (track->of_thread ? !track->tid : !of_cpu))
        return true;
    frame.kind = event.kind;
    frame.key = event.key;
    frame.value = event.value;
    frame.tid = track->of_thread ? track->tid : 0;
    record.cpu = track->of_thread ? NT_NO_CPU : (uint32_t)cpu;
    record.what_case = PFTRACE__RECORD__WHAT_FRAME;
    record.frame = &frame;
    return nt_spool_add(&reader->spool, time_ns, &record);
}

static bool add_named(struct nt_pftrace *reader, const struct nt_pftrace_track *track,
                      uint64_t time_ns, enum nt_event_kind kind, const char *name)
{
    struct nt_pftrace_open event = {.kind = kind};
    return nt_linux_key(&reader->state, NT_NAMES_STRING, nt_slice_of(name), &event.key) &&
           add(reader, track, time_ns, event);
}

bool nt_pftrace_read_frame(struct nt_pftrace *reader, struct nt_pftrace_track *track,
                           uint64_t time_ns, const Pftrace__TrackEvent *event, const char *name)
{
    struct nt_import *import = reader->import;
    reader->has_frames = true;
    if (event->type == NT_PFTRACE_INSTANT)
        return add_named(reader, track, time_ns, NT_EVENT_TRACEPOINT, name);
    if (event->type != NT_PFTRACE_SLICE_BEGIN)
        return !track->open.count ||
               add(reader, track, time_ns, track->open.items[--track->open.count]);
    uint64_t activity = event->n_category_iids ? event->category_iids[0] - 1 : UINT64_MAX;
    const char *bare = name;
    if (activity < NT_ACTIVITY_KIND_COUNT && activity != NT_ACTIVITY_REGION &&
        nt_take(&bare, nt_activity_kind_name(activity)) && nt_take(&bare, ":"))
        name = bare;
    struct frame_form form = {0};
    for (size_t i = 0; i < NT_COUNT(forms) && !form.begin; i++) {
        if (forms[i].activity == activity && (!forms[i].name || strcmp(forms[i].name, name) == 0))
            form = forms[i];
    }
    if (form.begin == NT_EVENT_LOCK_BEGIN)
        form.key = nt_lock_flags_named(name);
    if (form.is_named &&
        !nt_text_intern(import->sink->names, form.space, name, strnlen(name, NT_IMPORT_NAME_LIMIT),
                        &form.key, import->error))
        return false;
    bool continued = event->n_category_iids > 1;
    if (!nt_array_push(&track->open, ((struct nt_pftrace_open){form.end, form.key, 0})))
        return nt_fail_memory(import->error);
    /* The sockets and devices that gave a wait its reason are not in the file, but the reason is.
     * It is told a nanosecond late, since at its own instant the last wait may not have ended. */
    return add(reader, track, time_ns, (struct nt_pftrace_open){form.begin, form.key, continued}) &&
           (activity != NT_ACTIVITY_WAIT || form.name ||
            add_named(reader, track, time_ns + 1, NT_EVENT_WAKEUP, name));
}

static bool is_opening(enum nt_event_kind kind)
{
    for (size_t i = 0; i < NT_COUNT(forms); i++) {
        if (forms[i].begin == kind && forms[i].end)
            return true;
    }
    return false;
}

static bool restore(struct nt_import *import, const struct nt_pftrace_frame *frame,
                    uint64_t time_ns)
{
    struct nt_event event = {time_ns,
                             NT_EVENT_THREAD_FRAME,
                             NT_NO_CPU,
                             frame->tid,
                             .a = frame->key | (uint64_t)frame->kind << 32,
                             .b = frame->kind == NT_EVENT_WAKEUP};
    return nt_import_event(import, &event);
}

static bool on_cpu(struct nt_linux *state, const struct nt_pftrace_frame *frame, uint16_t number)
{
    struct nt_linux_place place = {state->time_ns, number, .tid = NT_LINUX_UNKNOWN};
    bool at_event =
        number < state->cpus.count && state->cpus.items[number].last_ns == place.time_ns;
    if (!nt_linux_at(state, &place))
        return false;
    bool interrupts = frame->kind == NT_EVENT_IRQ_ENTER || frame->kind == NT_EVENT_SOFTIRQ_ENTER;
    /* A restored frame would also claim the time since the CPU's last event. */
    if (frame->continued && at_event && is_opening(frame->kind) && !interrupts)
        return restore(state->import, frame, state->time_ns);
    switch (frame->kind) {
    case NT_EVENT_THREAD_STATE:
        return true;
    case NT_EVENT_SYSCALL_ENTER:
        /* An exit with no entry gives a call that began at the CPU's last event. */
        if (frame->continued)
            return nt_linux_event(state, NT_EVENT_RUNNING, nt_linux_current(state), 0, 0);
        return nt_linux_event(state, frame->kind, frame->key, NT_NO_ARGUMENT, 0);
    case NT_EVENT_SYSCALL_EXIT:
        return nt_linux_event(state, frame->kind, frame->key, NT_NO_RESULT, 0);
    case NT_EVENT_WORK_BEGIN:
        return nt_linux_event(state, frame->kind, 0, frame->key, 0);
    case NT_EVENT_TRACEPOINT:
    case NT_EVENT_IRQ_EXIT:
    case NT_EVENT_SOFTIRQ_EXIT:
        return nt_linux_event(state, frame->kind, frame->key, 0, 0);
    default:
        return nt_linux_event(state, frame->kind, is_opening(frame->kind) ? frame->key : 0, 0, 0);
    }
}

/* Only a slice that was open when the trace began, or a new thread's first wait, comes so. */
static bool off_cpu(struct nt_pftrace *reader, const struct nt_pftrace_frame *frame)
{
    struct nt_pftrace_task *task = nt_pftrace_task(reader, frame->tid);
    if (!task)
        return false;
    if (frame->kind != NT_EVENT_THREAD_STATE)
        return !is_opening(frame->kind) || restore(reader->import, frame, reader->frames_ns);
    if (task->placed)
        return true;
    task->placed = true;
    struct nt_event event = {reader->frames_ns, NT_EVENT_THREAD_STATE, NT_NO_CPU, frame->tid,
                             .a = task->state};
    return nt_import_event(reader->import, &event);
}

/* NT_NO_CPU while the frame's thread, which must have been met, or its idle task is on none. */
static uint16_t cpu_of(struct nt_pftrace *reader, const struct nt_pftrace_frame *frame)
{
    if (frame->cpu != NT_NO_CPU)
        return nt_linux_is_on(&reader->state, 0, frame->cpu) ? frame->cpu : NT_NO_CPU;
    uint32_t carrier = nt_pftrace_task(reader, frame->tid)->carrier;
    uint32_t tid = carrier ? carrier : frame->tid;
    const struct nt_pftrace_task *task = nt_pftrace_task(reader, tid);
    return task && nt_linux_is_on(&reader->state, tid, task->cpu) ? task->cpu : NT_NO_CPU;
}

bool nt_pftrace_settle_frames(struct nt_pftrace *reader, bool all)
{
    size_t count = reader->frames.count;
    reader->frames.count = 0;
    for (size_t i = 0; i < count; i++) {
        struct nt_pftrace_frame frame = reader->frames.items[i];
        uint16_t cpu = all && frame.cpu != NT_NO_CPU ? frame.cpu : cpu_of(reader, &frame);
        if (cpu == NT_NO_CPU && !all)
            reader->frames.items[reader->frames.count++] = frame;
        else if (cpu == NT_NO_CPU ? !off_cpu(reader, &frame) : !on_cpu(&reader->state, &frame, cpu))
            return false;
    }
    return true;
}

bool nt_pftrace_frame(struct nt_pftrace *reader, const Pftrace__Record *record)
{
    const Pftrace__Record__Slice *slice = record->frame;
    struct nt_pftrace_frame frame = {slice->kind, slice->tid, slice->key, (uint16_t)record->cpu,
                                     slice->value};
    struct nt_linux *state = &reader->state;
    struct nt_linux_task task;
    if (!nt_pftrace_meet_on_track(reader, frame.tid, &task))
        return false;
    frame.tid = task.tid;
    if (frame.kind == NT_EVENT_THREAD)
        return true;
    /* The innermost slice tells it: one for a barrier may enclose a wait for a CPU. */
    if (frame.kind == NT_EVENT_THREAD_STATE)
        nt_pftrace_task(reader, task.tid)->state = (uint8_t)frame.key;
    /* To Linux such a thread is runnable. Its switch or wake-up follows, at the same time. */
    if (frame.kind == NT_EVENT_THREAD_STATE && frame.key == NT_SWITCH_THROTTLED)
        nt_pftrace_task(reader, task.tid)->throttled_ns = state->time_ns;
    if (frame.kind == NT_EVENT_WAKEUP || (frame.kind == NT_EVENT_REGION_BEGIN && frame.continued))
        return restore(reader->import, &frame, state->time_ns);
    if (nt_kinds[frame.kind].marker)
        return nt_linux_event(state, frame.kind, frame.tid, is_opening(frame.kind) ? frame.key : 0,
                              0);
    uint16_t cpu = cpu_of(reader, &frame);
    reader->frames_ns = state->time_ns;
    return cpu != NT_NO_CPU
               ? on_cpu(state, &frame, cpu)
               : nt_array_push(&reader->frames, frame) || nt_fail_memory(reader->import->error);
}
#else
typedef int nt_no_perfetto_frames; /* C forbids an empty file */
#endif
