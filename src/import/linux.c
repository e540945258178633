/* Follows which thread is on each CPU and who it is, and which groups of events have been seen. */
#include "import/linux.h"

#include "format/kinds.h"

/* Without switches, a CPU this quiet is not taken to be still running its last thread. */
#define QUIET_NS 25000000
#define QUIET_PERIODS 2 /* of sampling, if that is known */

/* Text traces do not mark kernel threads, so these names do. */
static const char *const kernel_prefixes[] = {
    "kworker/", "ksoftirqd/", "migration/", "watchdog/", "cpuhp/",     "irq/",        "rcu_",
    "rcuo",     "rcuc/",      "jbd2/",      "kswapd",    "kcompactd",  "khugepaged",  "kthreadd",
    "xfsaild/", "mmcqd/",     "kauditd",    "napi/",     "khungtaskd", "idle_inject/"};

/* Nothing says beforehand which tracepoints were on, so this looks at what the window holds. */
static bool prepare(void *context, uint64_t time_ns, struct nt_error *error)
{
    struct nt_linux *state = context;
    const struct nt_import_sink *sink = state->import->sink;
    if (!nt_linux_syscalls_name(&state->syscalls, state->import))
        return false;
    if (state->groups_are_given || (state->started && state->groups == state->groups_told))
        return true;
    state->started = true;
    state->groups_told = state->groups;
    struct nt_event event = {time_ns, NT_EVENT_GROUPS, NT_NO_CPU, .a = state->groups};
    return sink->events(sink->context, &event, 1, error);
}

bool nt_linux_start(struct nt_linux *state, struct nt_import *import)
{
    *state = (struct nt_linux){.import = import};
    import->window.prepare = prepare;
    import->window.prepare_context = state;
    const char *chosen = import->options->architecture;
    return !chosen || nt_linux_syscalls_choose(&state->syscalls, chosen) ||
           nt_fail(import->error, NT_ERROR_INVALID,
                   "--arch takes x86_64, i386, arm64 or arm, and this is none of them");
}

bool nt_linux_event(struct nt_linux *state, enum nt_event_kind kind, uint32_t id, uint64_t a,
                    uint64_t b)
{
    const struct nt_kind *facts = &nt_kinds[kind];
    struct nt_event event = {
        state->time_ns, (uint16_t)kind, facts->marker ? NT_NO_CPU : state->cpu, id, a, {b}};
    state->groups |= facts->group;
    return nt_import_event(state->import, &event);
}

bool nt_linux_blob_event(struct nt_linux *state, enum nt_event_kind kind, uint32_t id, uint64_t a,
                         struct nt_slice text)
{
    struct nt_blob blob = {text.text, (uint32_t)NT_MIN(text.length, NT_MAX_BLOB_SIZE)};
    struct nt_event event = {.blob = &blob};
    return nt_linux_event(state, kind, id, a, event.b);
}

bool nt_linux_key(struct nt_linux *state, enum nt_name_space space, struct nt_slice name,
                  uint32_t *key)
{
    *key = 0;
    return name.length == 0 ||
           nt_names_intern(state->import->sink->names, space, 0, name.text,
                           NT_MIN(name.length, NT_IMPORT_NAME_LIMIT), key, state->import->error);
}

struct nt_linux_thread *nt_linux_thread(struct nt_linux *state, uint32_t tid)
{
    uint64_t *number = nt_map_insert(&state->thread_by_tid, tid);
    if (number && *number == 0 && nt_array_push(&state->threads, (struct nt_linux_thread){0}))
        *number = state->threads.count;
    if (number && *number != 0)
        return &state->threads.items[*number - 1];
    nt_fail_memory(state->import->error);
    return NULL;
}

static bool is_kernel_name(struct nt_slice comm)
{
    for (size_t i = 0; i < NT_COUNT(kernel_prefixes); i++) {
        size_t length = strlen(kernel_prefixes[i]);
        if (comm.length >= length && memcmp(comm.text, kernel_prefixes[i], length) == 0)
            return true;
    }
    return false;
}

static bool describe(struct nt_linux *state, uint32_t tid, uint32_t pid, struct nt_slice comm,
                     bool replaces)
{
    if (tid == 0 || tid == NT_LINUX_UNKNOWN)
        return true;
    struct nt_linux_thread *thread = nt_linux_thread(state, tid);
    if (!thread)
        return false;
    comm.length = NT_MIN(comm.length, sizeof thread->comm);
    bool new_comm =
        comm.length > 0 && (replaces || thread->comm_length == 0) &&
        (comm.length != thread->comm_length || memcmp(comm.text, thread->comm, comm.length) != 0);
    bool new_pid = pid != 0 && pid != NT_LINUX_UNKNOWN && pid != thread->pid;
    if (new_pid) {
        thread->pid = pid;
        state->has_pids = true;
    }
    if (new_comm) {
        memcpy(thread->comm, comm.text, comm.length);
        thread->comm_length = (uint8_t)comm.length;
        thread->kernel |= is_kernel_name(comm);
    }
    return (!new_comm && !new_pid) || thread->comm_length == 0 ||
           nt_linux_blob_event(state, NT_EVENT_THREAD, tid,
                               thread->pid | (thread->kernel ? NT_THREAD_KERNEL : 0),
                               (struct nt_slice){thread->comm, thread->comm_length});
}

bool nt_linux_describe(struct nt_linux *state, uint32_t tid, uint32_t pid, struct nt_slice comm)
{
    return describe(state, tid, pid, comm, true);
}

static struct nt_linux_cpu *cpu_of(struct nt_linux *state, uint32_t number)
{
    if (number < state->cpus.count || nt_array_resize(&state->cpus, (size_t)number + 1))
        return &state->cpus.items[number];
    nt_fail_memory(state->import->error);
    return NULL;
}

static uint64_t quiet_ns(const struct nt_linux *state)
{
    return state->period_ns ? QUIET_PERIODS * NT_MIN(state->period_ns, QUIET_NS) : QUIET_NS;
}

/* With no CPUs given, a thread keeps one until it has been quiet for a while. */
static uint32_t invent_cpu(struct nt_linux *state, const struct nt_linux_place *place)
{
    size_t vacant = NT_MIN(state->cpus.count, NT_MAX_CPUS - 1);
    for (size_t i = state->cpus.count; i-- > 0;) {
        const struct nt_linux_cpu *cpu = &state->cpus.items[i];
        if (cpu->known && cpu->tid == place->tid)
            return (uint32_t)i;
        if (cpu->last_ns + quiet_ns(state) < place->time_ns)
            vacant = i;
    }
    /* perf's samples may lack the CPU that its tracepoints have. */
    uint64_t number = nt_map_get(&state->thread_by_tid, place->tid, 0);
    if (state->has_cpus)
        return number ? state->threads.items[number - 1].cpu : 0;
    return (uint32_t)vacant;
}

/* The gap starts as far back as events can still be put. */
static bool close_gap(struct nt_linux *state, struct nt_linux_cpu *cpu, uint64_t end_ns)
{
    uint64_t start_ns = NT_MAX(cpu->seen ? cpu->last_ns : end_ns, state->import->window.last_ns);
    struct nt_event gap = {start_ns, NT_EVENT_GAP, (uint16_t)(cpu - state->cpus.items),
                           .a = cpu->lost, .b = end_ns > start_ns ? end_ns - start_ns : 0};
    cpu->lost = 0;
    cpu->known = false;
    cpu->first_ns = 0;
    cpu->depth = 0;
    return nt_import_event(state->import, &gap);
}

static bool cover_late_start(struct nt_linux *state, struct nt_linux_cpu *cpu, uint64_t time_ns)
{
    if (!state->first_ns)
        state->first_ns = time_ns;
    if (time_ns <= state->first_ns)
        return true;
    cpu->seen = true;
    cpu->last_ns = state->first_ns;
    return close_gap(state, cpu, time_ns);
}

static struct nt_linux_thread *known_thread(const struct nt_linux *state, uint32_t tid)
{
    uint64_t number = nt_map_get(&state->thread_by_tid, tid, 0);
    return number ? &state->threads.items[number - 1] : NULL;
}

static bool shows_all_switches(const struct nt_linux *state)
{
    return state->switches > 0 && state->unseen_switches <= state->switches / 4;
}

/* A source that follows single threads, or has no switches, never shows a thread's last one. */
static bool end_if_exiting(struct nt_linux *state, struct nt_linux_cpu *cpu)
{
    struct nt_linux_thread *thread = cpu->known ? known_thread(state, cpu->tid) : NULL;
    if (!thread || !thread->exiting || shows_all_switches(state))
        return true;
    *thread = (struct nt_linux_thread){.dead = true};
    cpu->known = false;
    uint16_t number = (uint16_t)(cpu - state->cpus.items);
    uint64_t time_ns = NT_MAX(cpu->last_ns, state->import->window.last_ns);
    struct nt_event last = {time_ns, NT_EVENT_SWITCH, number, .a = cpu->tid, .b = NT_SWITCH_DEAD};
    struct nt_event unknown = {time_ns, NT_EVENT_GAP, number, .b = 1};
    return nt_import_event(state->import, &last) && nt_import_event(state->import, &unknown);
}

static bool end_quiet_exits(struct nt_linux *state, uint64_t now_ns)
{
    state->exit_due_ns = 0;
    for (size_t i = 0; i < state->cpus.count; i++) {
        struct nt_linux_cpu *cpu = &state->cpus.items[i];
        const struct nt_linux_thread *thread = cpu->known ? known_thread(state, cpu->tid) : NULL;
        if (thread && thread->exiting && cpu->last_ns + quiet_ns(state) >= now_ns)
            state->exit_due_ns = now_ns + quiet_ns(state);
        else if (!end_if_exiting(state, cpu))
            return false;
    }
    return true;
}

/*
 * A thread that calls exec and is not its process's leader waits for the leader to exit, and then
 * takes its id. That shows as a dead thread's id in place of the CPU's own, with no switch.
 */
static bool takes_leaders_id(const struct nt_linux *state, const struct nt_linux_cpu *cpu,
                             uint32_t tid)
{
    const struct nt_linux_thread *caller = known_thread(state, cpu->tid);
    const struct nt_linux_thread *leader = known_thread(state, tid);
    if (!cpu->tid || !caller || caller->exiting || !leader || !(leader->dead || leader->exiting))
        return false;
    return caller->pid ? caller->pid == tid : leader->dead && shows_all_switches(state);
}

static bool take_id(struct nt_linux *state, struct nt_linux_cpu *cpu, uint32_t tid)
{
    uint32_t old_tid = cpu->tid;
    struct nt_linux_thread *caller = known_thread(state, old_tid);
    struct nt_linux_thread *leader = known_thread(state, tid);
    *leader = *caller;
    leader->took_over = true;
    *caller = (struct nt_linux_thread){0};
    cpu->tid = tid;
    return nt_linux_event(state, NT_EVENT_EXEC, tid, old_tid, 0);
}

/* A record names another thread than the CPU had, and no switch came between. */
static bool find_other_thread(struct nt_linux *state, struct nt_linux_cpu *cpu, uint32_t tid)
{
    return takes_leaders_id(state, cpu, tid) ? take_id(state, cpu, tid)
                                             : end_if_exiting(state, cpu);
}

bool nt_linux_at(struct nt_linux *state, const struct nt_linux_place *place)
{
    uint32_t number = place->cpu == NT_LINUX_UNKNOWN ? invent_cpu(state, place) : place->cpu;
    struct nt_linux_cpu *cpu = cpu_of(state, number);
    if (!cpu)
        return false;
    if (NT_UNLIKELY(state->wrapped && !cpu->seen) && !cover_late_start(state, cpu, place->time_ns))
        return false;
    state->time_ns = place->time_ns;
    state->cpu = (uint16_t)number;
    state->in_interrupt = place->in_interrupt;
    if (NT_UNLIKELY(state->exit_due_ns) && place->time_ns > state->exit_due_ns &&
        !end_quiet_exits(state, place->time_ns))
        return false;
    if (NT_UNLIKELY(cpu->tid != place->tid) && cpu->known && !cpu->lost &&
        place->tid != NT_LINUX_UNKNOWN && !find_other_thread(state, cpu, place->tid))
        return false;
    bool quiet = !(state->groups & (NT_GROUP_SCHED | NT_GROUP_SYSCALL)) && cpu->known &&
                 cpu->last_ns + quiet_ns(state) < place->time_ns;
    if (NT_UNLIKELY(cpu->lost || quiet) && !close_gap(state, cpu, place->time_ns))
        return false;
    state->has_cpus |= place->cpu != NT_LINUX_UNKNOWN;
    if (NT_UNLIKELY(!cpu->seen))
        cpu->first_ns = place->time_ns;
    cpu->seen = true;
    cpu->last_ns = place->time_ns;
    bool same = cpu->known && cpu->tid == place->tid;
    if ((same && cpu->described) || place->tid == NT_LINUX_UNKNOWN)
        return true;
    struct nt_linux_thread *thread = nt_linux_thread(state, place->tid);
    if (!thread)
        return false;
    thread->cpu = state->cpu;
    thread->dead = false;
    state->unseen_switches += cpu->known && !same;
    cpu->tid = place->tid;
    cpu->known = true;
    cpu->first_ns = 0;
    /* Where nothing reports a new name, every record's is looked at. */
    cpu->described = !place->comm_is_current || state->switches > 0;
    return describe(state, place->tid, place->pid, place->comm, place->comm_is_current) &&
           (same || nt_linux_event(state, NT_EVENT_RUNNING, place->tid, 0, 0));
}

bool nt_linux_switch_in(struct nt_linux *state, const struct nt_linux_place *place)
{
    struct nt_linux_place before = *place;
    before.tid = NT_LINUX_UNKNOWN;
    before.cpu = place->cpu == NT_LINUX_UNKNOWN ? invent_cpu(state, place) : place->cpu;
    bool has_cpus = state->has_cpus || place->cpu != NT_LINUX_UNKNOWN;
    struct nt_linux_cpu *cpu = cpu_of(state, before.cpu);
    if (!cpu || (cpu->tid != place->tid && !end_if_exiting(state, cpu)) ||
        !nt_linux_at(state, &before))
        return false;
    state->has_cpus = has_cpus;
    if (cpu->known && cpu->tid == place->tid)
        return true;
    struct nt_linux_thread *thread = nt_linux_thread(state, place->tid);
    if (!thread)
        return false;
    thread->cpu = state->cpu;
    state->unseen_switches++;
    *cpu = (struct nt_linux_cpu){place->tid, .known = true, .seen = true, .last_ns = cpu->last_ns};
    return nt_linux_describe(state, place->tid, place->pid, place->comm) &&
           nt_linux_event(state, NT_EVENT_SWITCH, place->tid, 0, NT_SWITCH_RUNNABLE);
}

bool nt_linux_lost(struct nt_linux *state, uint32_t number, uint64_t count)
{
    struct nt_linux_cpu *cpu = cpu_of(state, number < NT_MAX_CPUS ? number : 0);
    if (cpu)
        cpu->lost += NT_MIN(count, UINT32_MAX);
    return cpu != NULL;
}

uint32_t nt_linux_current(const struct nt_linux *state)
{
    const struct nt_linux_cpu *cpu = &state->cpus.items[state->cpu];
    return cpu->known ? cpu->tid : 0;
}

bool nt_linux_is_on(const struct nt_linux *state, uint32_t tid, uint32_t cpu)
{
    return cpu < state->cpus.count && state->cpus.items[cpu].known &&
           state->cpus.items[cpu].tid == tid;
}

static void tell_missing(const struct nt_linux *state)
{
    struct nt_import *import = state->import;
    if (state->switches == 0)
        nt_import_missing(import, "The source has no sched_switch, so waits are unknown and CPU "
                                  "times are rough.");
    else if (!state->has_wakeups)
        nt_import_missing(import, "The source has no sched_waking, so waits have no cause.");
    else if (!shows_all_switches(state))
        nt_import_missing(import, "The source follows only some threads, as perf does without -a, "
                                  "so what held up the others is unknown.");
    if (!(state->groups & NT_GROUP_SYSCALL))
        nt_import_missing(import, "It has no syscalls, so their time counts with the user's.");
    if (!(state->groups & NT_GROUP_IRQ))
        nt_import_missing(import,
                          "It has no interrupts, so their time%s count%s as the "
                          "interrupted thread's.",
                          state->has_flags ? "" : " and wake-ups", state->has_flags ? "s" : "");
    if (state->wrapped)
        nt_import_missing(import, "Its buffers wrapped, so CPUs start at different times.");
    if (!state->has_pids)
        nt_import_missing(import, "It gives no process ids, so each thread is a process.");
    if (!state->has_cpus)
        nt_import_missing(import, "It gives no CPUs, so their numbers are made up.");
    nt_linux_syscalls_tell(&state->syscalls, import);
}

bool nt_linux_finish(struct nt_linux *state)
{
    if (!end_quiet_exits(state, UINT64_MAX))
        return false;
    for (size_t i = 0; i < state->cpus.count; i++) {
        if (state->cpus.items[i].lost && !close_gap(state, &state->cpus.items[i], state->time_ns))
            return false;
    }
    if (state->import->failed || !nt_window_flush(&state->import->window, state->import->error))
        return false;
    if (!state->groups_are_given)
        tell_missing(state);
    return true;
}

void nt_linux_free(struct nt_linux *state)
{
    state->import->window.prepare = NULL;
    nt_array_free(&state->cpus);
    nt_array_free(&state->threads);
    nt_map_free(&state->thread_by_tid);
    nt_map_free(&state->blocks.by_key);
    nt_array_free(&state->blocks.keys);
    nt_map_free(&state->work.by_key);
    nt_array_free(&state->work.keys);
    nt_buffer_free(&state->stack);
}
