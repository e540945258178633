/* Who each thread is. The process tree may come long after a thread's events. */
#ifdef NT_HAVE_PROTOBUF
#include "import/perfetto/reader.h"

#define KTHREADD 2

struct nt_pftrace_task *nt_pftrace_task(struct nt_pftrace *reader, uint32_t tid)
{
    uint64_t *number = nt_map_insert(&reader->task_by_tid, tid);
    if (number && *number == 0 && nt_array_push(&reader->tasks, (struct nt_pftrace_task){0}))
        *number = reader->tasks.count;
    if (number && *number != 0)
        return &reader->tasks.items[*number - 1];
    nt_fail_memory(reader->import->error);
    return NULL;
}

bool nt_pftrace_keep(struct nt_pftrace *reader, const char *text, const char **kept)
{
    if (!*text)
        return true;
    uint32_t number = nt_intern_bytes(&reader->texts, text, strnlen(text, NT_IMPORT_NAME_LIMIT));
    *kept = nt_interner_text(&reader->texts, number);
    return *kept || nt_fail_memory(reader->import->error);
}

bool nt_pftrace_name_thread(struct nt_pftrace *reader, uint32_t tid, uint32_t pid, const char *name)
{
    struct nt_pftrace_task *task = nt_pftrace_task(reader, tid);
    if (task && pid <= INT32_MAX)
        task->pid = pid;
    return task && nt_pftrace_keep(reader, name, &task->name);
}

/* Of a path, only the file's name is kept, and none of the arguments that may follow it. */
bool nt_pftrace_name_process(struct nt_pftrace *reader, uint32_t pid, const char *command)
{
    char program[NT_LINUX_COMM_SIZE + 1] = "";
    const char *end = command + strcspn(command, " ");
    const char *slash = strchr("/.", *command) ? memrchr(command, '/', end - command) : NULL;
    const char *start = slash ? slash + 1 : command;
    memcpy(program, start, NT_MIN((size_t)(end - start), NT_LINUX_COMM_SIZE));
    struct nt_pftrace_task *task = nt_pftrace_task(reader, pid);
    if (task && pid <= INT32_MAX)
        task->pid = pid;
    return task && nt_pftrace_keep(reader, program, &task->program);
}

bool nt_pftrace_read_tree(struct nt_pftrace *reader, const Pftrace__ProcessTree *tree)
{
    for (size_t i = 0; i < tree->n_processes; i++) {
        const Pftrace__ProcessTree__Process *process = tree->processes[i];
        if (!nt_pftrace_name_process(reader, process->pid,
                                     process->n_cmdline ? process->cmdline[0] : ""))
            return false;
        nt_pftrace_task(reader, process->pid)->kernel =
            process->is_kthread || process->ppid == KTHREADD;
    }
    for (size_t i = 0; i < tree->n_threads; i++) {
        const Pftrace__ProcessTree__Thread *thread = tree->threads[i];
        if (!nt_pftrace_name_thread(reader, thread->tid, thread->tgid, thread->name))
            return false;
    }
    return true;
}

/* The kernel keeps 15 bytes of a name: on Android, the end of the package's. */
static const char *best_name(const struct nt_pftrace_task *known, const char *comm)
{
    const char *name = *comm || known->described ? comm : known->name ? known->name : "";
    bool shortened =
        known->program && (*name ? strstr(known->program, name) != NULL : !known->described);
    return shortened ? known->program : name;
}

static bool describe(struct nt_pftrace *reader, uint32_t tid, struct nt_slice name)
{
    struct nt_pftrace_task *known = nt_pftrace_task(reader, tid);
    struct nt_linux_thread *thread = known ? nt_linux_thread(&reader->state, tid) : NULL;
    if (!thread)
        return false;
    thread->kernel |= known->kernel;
    known->described = true;
    return nt_linux_describe(&reader->state, tid, thread->pid ? 0 : known->pid, name);
}

bool nt_pftrace_meet(struct nt_pftrace *reader, uint32_t tid, const char *comm,
                     struct nt_linux_task *task)
{
    *task = (struct nt_linux_task){tid <= INT32_MAX ? tid : 0, nt_slice_of("")};
    const struct nt_pftrace_task *known = nt_pftrace_task(reader, task->tid);
    if (!known || task->tid == 0)
        return known != NULL;
    task->comm = nt_slice_of(best_name(known, comm));
    if (known->described)
        return true;
    uint32_t pid = known->pid;
    const struct nt_pftrace_task *leader = nt_pftrace_task(reader, pid);
    if (!leader)
        return false;
    /* A process has its name even if its first thread never runs. */
    if (pid != tid && leader->program && !leader->described &&
        !describe(reader, pid, nt_slice_of(leader->program)))
        return false;
    return describe(reader, tid, task->comm);
}

bool nt_pftrace_meet_on_track(struct nt_pftrace *reader, uint32_t tid, struct nt_linux_task *task)
{
    const struct nt_pftrace_task *known = nt_pftrace_task(reader, tid);
    uint16_t cpu = reader->state.cpu;
    reader->state.cpu = NT_NO_CPU;
    bool ok = known && nt_pftrace_meet(reader, known->later_tid ? known->later_tid : tid, "", task);
    reader->state.cpu = cpu;
    return ok;
}

void nt_pftrace_place(struct nt_pftrace *reader, uint32_t tid)
{
    struct nt_pftrace_task *task = nt_pftrace_task(reader, tid);
    task->placed = true;
    task->cpu = reader->state.cpu;
}
#else
typedef int nt_no_perfetto_tasks; /* C forbids an empty file */
#endif
