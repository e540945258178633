/* ftrace's events: whole, or in the compact form that lists each field of many in a row. */
#ifdef NT_HAVE_PROTOBUF
#include "import/perfetto/reader.h"

#include <stdio.h>

#define IN_INTERRUPT 0x18 /* of common_flags: a hard interrupt, or a softirq */
#define EVENT(name) PFTRACE__FTRACE__EVENT_##name

struct bundle_reader {
    struct nt_pftrace *reader;
    const Pftrace__Bundle *bundle;
    uint64_t last_ns;
};

static bool add(struct bundle_reader *from, Pftrace__Ftrace *event)
{
    Pftrace__Record record = PFTRACE__RECORD__INIT;
    uint64_t time_ns =
        event->timestamp + from->bundle->boot_timestamp - from->bundle->ftrace_timestamp;
    record.cpu = from->bundle->cpu;
    record.what_case = PFTRACE__RECORD__WHAT_FTRACE;
    record.ftrace = event;
    from->last_ns = NT_MAX(from->last_ns, time_ns);
    return nt_spool_add(&from->reader->spool, time_ns, &record);
}

static char *compact_name(const Pftrace__Bundle__Compact *compact, const uint32_t *indexes,
                          size_t count, size_t i)
{
    return i < count && indexes[i] < compact->n_intern_table ? compact->intern_table[indexes[i]]
                                                             : (char *)"";
}

/* Each time is counted from the one before. No record names the thread that it happens in. */
static bool read_compact(struct bundle_reader *from, const Pftrace__Bundle__Compact *compact)
{
    size_t switches = compact->n_switch_timestamp;
    size_t wakings = compact->n_waking_timestamp;
    if (compact->n_switch_next_pid != switches || compact->n_switch_prev_state != switches ||
        compact->n_waking_pid != wakings) {
        from->reader->damaged++;
        return true;
    }
    Pftrace__Ftrace event = PFTRACE__FTRACE__INIT;
    Pftrace__Ftrace__Task task = PFTRACE__FTRACE__TASK__INIT;
    event.event_case = EVENT(SCHED_WAKING);
    event.sched_waking = &task;
    for (size_t i = 0; i < wakings; i++) {
        bool has_flags = i < compact->n_waking_common_flags;
        event.timestamp += compact->waking_timestamp[i];
        event.flags_case = has_flags ? PFTRACE__FTRACE__FLAGS_COMMON_FLAGS : 0;
        event.common_flags = has_flags ? compact->waking_common_flags[i] : 0;
        task.pid = compact->waking_pid[i];
        task.comm =
            compact_name(compact, compact->waking_comm_index, compact->n_waking_comm_index, i);
        if (!add(from, &event))
            return false;
    }
    Pftrace__Ftrace__Switch change = PFTRACE__FTRACE__SWITCH__INIT;
    pftrace__ftrace__init(&event);
    event.event_case = EVENT(SCHED_SWITCH);
    event.sched_switch = &change;
    for (size_t i = 0; i < switches; i++) {
        event.timestamp += compact->switch_timestamp[i];
        change.prev_state = compact->switch_prev_state[i];
        change.next_pid = compact->switch_next_pid[i];
        change.next_comm = compact_name(compact, compact->switch_next_comm_index,
                                        compact->n_switch_next_comm_index, i);
        if (!add(from, &event))
            return false;
    }
    return true;
}

bool nt_pftrace_read_bundle(struct nt_pftrace *reader, const Pftrace__Bundle *bundle)
{
    struct bundle_reader from = {reader, bundle, 0};
    if (bundle->cpu >= NT_MAX_CPUS) {
        reader->damaged++;
        return true;
    }
    uint64_t *last_ns = nt_map_insert(&reader->last_by_cpu, bundle->cpu);
    if (!last_ns)
        return nt_fail_memory(reader->import->error);
    /* A loss lies between this CPU's bundles. One before the first is only where the trace begins.
     */
    Pftrace__Record loss = PFTRACE__RECORD__INIT;
    loss.cpu = bundle->cpu;
    loss.what_case = PFTRACE__RECORD__WHAT_LOST;
    loss.lost = true;
    bool has_gap = bundle->n_event > 0 && nt_pftrace_own_kind(bundle->event[0]) == NT_EVENT_GAP;
    bool ok = !bundle->lost_events || has_gap || !*last_ns ||
              nt_spool_add(&reader->spool, *last_ns, &loss);
    for (size_t i = 0; ok && i < bundle->n_event; i++)
        ok = add(&from, bundle->event[i]);
    ok = ok && (!bundle->compact_sched || read_compact(&from, bundle->compact_sched));
    *last_ns = NT_MAX(*last_ns, from.last_ns);
    return ok;
}

/* The task must have been met. */
static bool is_throttled_now(struct nt_pftrace *reader, uint32_t tid)
{
    uint64_t since_ns = nt_pftrace_task(reader, tid)->throttled_ns;
    return since_ns != 0 && since_ns == reader->state.time_ns;
}

static bool on_switch(struct nt_pftrace *reader, const Pftrace__Ftrace__Switch *change)
{
    struct nt_linux *state = &reader->state;
    const struct nt_linux_cpu *cpu = &state->cpus.items[state->cpu];
    bool knows_previous = change->previous_case || cpu->known;
    struct nt_linux_task previous;
    struct nt_linux_task next;
    if (!nt_pftrace_meet(reader, change->previous_case ? change->prev_pid : nt_linux_current(state),
                         change->prev_comm, &previous) ||
        !nt_pftrace_meet(reader, change->next_pid, change->next_comm, &next))
        return false;
    nt_pftrace_place(reader, previous.tid);
    nt_pftrace_place(reader, next.tid);
    if (is_throttled_now(reader, previous.tid))
        return nt_linux_switch(state, previous, NT_SWITCH_THROTTLED, next);
    if (knows_previous)
        return nt_linux_switch(state, previous,
                               nt_linux_state_of(state, previous.tid, change->prev_state), next);
    /* A CPU's first compact switch does not say whom it ends. That is no switch missed. */
    struct nt_linux_place place = {state->time_ns, state->cpu, next.tid, .comm = next.comm};
    uint64_t unseen = state->unseen_switches;
    bool ok = nt_linux_switch_in(state, &place);
    state->unseen_switches = unseen;
    return ok;
}

static bool on_fork(struct nt_pftrace *reader, const Pftrace__Ftrace *event)
{
    bool has_flags = event->event_case == EVENT(TASK_NEWTASK);
    struct nt_linux_task child = {
        has_flags ? event->task_newtask->pid : event->sched_process_fork->child_pid,
        nt_slice_of(has_flags ? event->task_newtask->comm : event->sched_process_fork->child_comm)};
    struct nt_pftrace_task *known = nt_pftrace_task(reader, child.tid);
    if (!known)
        return false;
    known->described = known->placed = true;
    known->later_tid = 0;
    if (child.tid == 0 || child.tid > INT32_MAX)
        return true;
    return has_flags ? nt_linux_clone(&reader->state, child, event->task_newtask->clone_flags)
                     : nt_linux_fork(&reader->state, child, known->pid);
}

static bool on_task(struct nt_pftrace *reader, const Pftrace__Ftrace *event)
{
    struct nt_linux *state = &reader->state;
    struct nt_linux_task task;
    const Pftrace__Ftrace__Rename *rename = event->task_rename;
    if (event->event_case == EVENT(TASK_RENAME))
        return nt_pftrace_meet(reader, rename->pid ? rename->pid : nt_linux_current(state),
                               rename->newcomm, &task) &&
               nt_linux_rename(state, task);
    const Pftrace__Ftrace__Task *given = event->sched_waking;
    bool execs = event->event_case == EVENT(SCHED_PROCESS_EXEC);
    if (!nt_pftrace_meet(reader, given->pid, execs ? "" : given->comm, &task))
        return false;
    if (execs)
        return nt_linux_exec(state, task.tid, given->old_pid & INT32_MAX, nt_slice_of(given->comm));
    if (event->event_case == EVENT(SCHED_PROCESS_EXIT))
        return nt_linux_exit(state, task);
    if (is_throttled_now(reader, task.tid))
        return nt_linux_event(state, NT_EVENT_WAKEUP, task.tid, NT_WAKEUP_THROTTLED, 0);
    return nt_linux_wake(state,
                         event->event_case == EVENT(SCHED_WAKING)   ? NT_LINUX_WAKING
                         : event->event_case == EVENT(SCHED_WAKEUP) ? NT_LINUX_WAKEUP
                                                                    : NT_LINUX_WAKEUP_NEW,
                         task);
}

static bool on_call(struct nt_linux *state, const Pftrace__Ftrace__Call *call)
{
    for (size_t i = 0; i < call->n_args; i++)
        nt_linux_syscalls_weigh(&state->syscalls, call->args[i]);
    return nt_linux_event(state, NT_EVENT_SYSCALL_ENTER,
                          nt_linux_syscalls_number(&state->syscalls, call->id),
                          call->n_args ? nt_linux_argument(call->args[0]) : NT_NO_ARGUMENT, 0);
}

static bool on_block(struct nt_linux *state, enum nt_event_kind kind,
                     const Pftrace__Ftrace__Block *given)
{
    /* The device's number is as user code sees it, with its minor part split in two. */
    uint32_t major = (uint32_t)(given->dev >> 8) & 0xfff;
    uint32_t minor = (uint32_t)((given->dev & 0xff) | (given->dev >> 12 & 0xfff00));
    struct nt_linux_block block = {major << 20 | minor, given->sector, given->nr_sector,
                                   .operation = nt_linux_block_operation(nt_slice_of(given->rwbs))};
    return nt_linux_block(state, kind, &block);
}

static bool on_print(struct nt_linux *state, char *text)
{
    if (*text)
        text[strcspn(text, "\n")] = '\0';
    return nt_linux_user_text(state, text);
}

static bool on_other(struct nt_linux *state, const Pftrace__Ftrace *event)
{
    const ProtobufCFieldDescriptor *field =
        protobuf_c_message_descriptor_get_field(event->base.descriptor, event->event_case);
    char name[32];
    snprintf(name, sizeof name, "perfetto_event_%u",
             event->base.n_unknown_fields ? event->base.unknown_fields[0].tag : 0);
    bool generic = event->event_case == EVENT(GENERIC) && *event->generic->name;
    return nt_linux_tracepoint(state, nt_slice_of(generic ? event->generic->name
                                                  : field ? field->name
                                                          : name));
}

static bool on_interrupt(struct nt_linux *state, const Pftrace__Ftrace *event)
{
    const Pftrace__Ftrace__Pair *pair = event->softirq_entry;
    struct nt_slice none = nt_slice_of("");
    switch (event->event_case) {
    case EVENT(IRQ_HANDLER_ENTRY):
        return nt_linux_interrupt(state, NT_EVENT_IRQ_ENTER,
                                  (uint16_t)event->irq_handler_entry->irq,
                                  nt_slice_of(event->irq_handler_entry->name));
    case EVENT(IRQ_HANDLER_EXIT):
        return nt_linux_interrupt(state, NT_EVENT_IRQ_EXIT, (uint16_t)pair->first, none);
    case EVENT(SOFTIRQ_ENTRY):
        return nt_linux_interrupt(state, NT_EVENT_SOFTIRQ_ENTER, (uint16_t)pair->first, none);
    case EVENT(SOFTIRQ_EXIT):
        return nt_linux_interrupt(state, NT_EVENT_SOFTIRQ_EXIT, (uint16_t)pair->first, none);
    case EVENT(LOCAL_TIMER_ENTRY):
        return nt_linux_vector(state, NT_EVENT_IRQ_ENTER, nt_slice_of("local_timer"));
    case EVENT(LOCAL_TIMER_EXIT):
        return nt_linux_vector(state, NT_EVENT_IRQ_EXIT, nt_slice_of("local_timer"));
    case EVENT(IPI_ENTRY):
        return nt_linux_vector(state, NT_EVENT_IRQ_ENTER, nt_slice_of(event->ipi_entry->name));
    case EVENT(IPI_EXIT):
        return nt_linux_vector(state, NT_EVENT_IRQ_EXIT, nt_slice_of(event->ipi_exit->name));
    case EVENT(HRTIMER_EXPIRE_ENTRY):
    case EVENT(TIMER_EXPIRE_ENTRY):
        return nt_linux_timer(state, NT_EVENT_TIMER_ENTER, none);
    case EVENT(HRTIMER_EXPIRE_EXIT):
    case EVENT(TIMER_EXPIRE_EXIT):
        return nt_linux_timer(state, NT_EVENT_TIMER_EXIT, none);
    default:
        return on_other(state, event);
    }
}

static bool on_event(struct nt_pftrace *reader, const Pftrace__Ftrace *event)
{
    struct nt_linux *state = &reader->state;
    const Pftrace__Ftrace__Pair *pair = event->cpu_idle;
    switch (event->event_case) {
    case EVENT(SCHED_SWITCH):
        return on_switch(reader, event->sched_switch);
    case EVENT(SCHED_WAKING):
    case EVENT(SCHED_WAKEUP):
    case EVENT(SCHED_WAKEUP_NEW):
    case EVENT(SCHED_PROCESS_EXEC):
    case EVENT(SCHED_PROCESS_EXIT):
    case EVENT(TASK_RENAME):
        return on_task(reader, event);
    case EVENT(TASK_NEWTASK):
    case EVENT(SCHED_PROCESS_FORK):
        return on_fork(reader, event);
    case EVENT(PRINT):
        return on_print(state, event->print->buf);
    case EVENT(SYS_ENTER):
        return on_call(state, event->sys_enter);
    case EVENT(SYS_EXIT):
        return nt_linux_event(state, NT_EVENT_SYSCALL_EXIT,
                              nt_linux_syscalls_number(&state->syscalls, pair->first), pair->second,
                              0);
    case EVENT(CPU_IDLE):
        return nt_linux_event(state, NT_EVENT_IDLE, (uint32_t)pair->first, 0, 0);
    case EVENT(CPU_FREQUENCY):
        return nt_linux_event(state, NT_EVENT_FREQUENCY, (uint32_t)pair->second,
                              (uint32_t)pair->first, 0);
    case EVENT(BLOCK_RQ_ISSUE):
        return on_block(state, NT_EVENT_BLOCK_ISSUE, event->block_rq_issue);
    case EVENT(BLOCK_RQ_COMPLETE):
        return on_block(state, NT_EVENT_BLOCK_COMPLETE, event->block_rq_complete);
    case EVENT(WORKQUEUE_QUEUE_WORK):
        return nt_linux_work(state, NT_EVENT_WORK_QUEUE, pair->first, nt_slice_of(""));
    case EVENT(WORKQUEUE_EXECUTE_START):
        return nt_linux_work(state, NT_EVENT_WORK_BEGIN, pair->first, nt_slice_of(""));
    case EVENT(WORKQUEUE_EXECUTE_END):
        return nt_linux_event(state, NT_EVENT_WORK_END, 0, 0, 0);
    case EVENT(MM_VMSCAN_DIRECT_RECLAIM_BEGIN):
        return nt_linux_event(state, NT_EVENT_RECLAIM_BEGIN, 0, 0, 0);
    case EVENT(MM_VMSCAN_DIRECT_RECLAIM_END):
        return nt_linux_event(state, NT_EVENT_RECLAIM_END, 0, pair->first, 0);
    case EVENT(SIGNAL_GENERATE):
        return nt_linux_event(state, NT_EVENT_SIGNAL_SEND, event->signal_generate->pid,
                              event->signal_generate->sig, 0);
    case EVENT(SIGNAL_DELIVER):
        return nt_linux_event(state, NT_EVENT_SIGNAL_DELIVER, event->signal_deliver->sig, 0, 0);
    case EVENT(MARK_VICTIM):
        return nt_linux_event(state, NT_EVENT_OOM_KILL, (uint32_t)pair->first, 0, 0);
    default:
        return on_interrupt(state, event);
    }
}

/* The export follows `running` with a switch from the idle task, which is only for Perfetto. */
static bool repeats_running(const struct nt_linux *state, uint32_t number,
                            const Pftrace__Ftrace *event)
{
    return state->groups_are_given && event->event_case == EVENT(SCHED_SWITCH) &&
           event->sched_switch->prev_pid == 0 &&
           nt_linux_is_on(state, event->sched_switch->next_pid, number) &&
           state->cpus.items[number].last_ns == state->time_ns;
}

bool nt_pftrace_tracepoint(struct nt_pftrace *reader, uint32_t cpu, const Pftrace__Ftrace *event)
{
    struct nt_linux *state = &reader->state;
    if (nt_pftrace_own_kind(event))
        return nt_pftrace_own_event(reader, (uint16_t)cpu, event);
    if (repeats_running(state, cpu, event)) {
        reader->import->result->events++;
        return true;
    }
    struct nt_linux_place place = {state->time_ns, cpu, NT_LINUX_UNKNOWN,
                                   .in_interrupt = event->common_flags & IN_INTERRUPT};
    struct nt_linux_task task;
    state->has_flags |= event->flags_case != 0;
    /* The export must name a thread, and gives 0 where it knew none. Only its switches tell. */
    bool doubtful = reader->has_frames && !event->pid && event->event_case != EVENT(SCHED_SWITCH);
    if (event->thread_case && !doubtful) {
        if (!nt_pftrace_meet(reader, event->pid, "", &task))
            return false;
        place.tid = task.tid;
    }
    return nt_linux_at(state, &place) && on_event(reader, event);
}
#else
typedef int nt_no_perfetto_kernel; /* C forbids an empty file */
#endif
