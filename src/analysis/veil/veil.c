/*
 * The table of kinds says which fields are ids and which are text, so a new kind is hidden without
 * being named here: of another process, an event with any text is dropped.
 */
#include "analysis/veil/veil.h"

#include "analysis/veil/chosen.h"
#include "base/alloc.h"
#include "base/error.h"
#include "base/intern.h"
#include "format/details.h"
#include "format/command_line.h"
#include "format/info.h"
#include "format/kinds.h"
#include "format/syscalls.h"
#include "store/lens.h"

#define SIEVE 1024U
#define FIRST_STAND_IN 0x20000U /* above the keys of both tables of syscalls */

struct veil_rule {
    uint8_t id_fields;  /* a bit for each field that is a thread's or a process's id */
    bool about_id;      /* it tells of the thread in `id`, and not of the current one */
    bool names_syscall; /* in `id`, with its argument or result in `a` */
    bool has_text;
};

struct veil {
    struct nt_chosen *chosen; /* NULL if nobody is hidden */
    bool reduces_commands;
    struct nt_map limits;    /* a syscall's key -> nt_syscall_result_limit */
    bool limited[SIEVE];     /* by a key's low bits: spares most calls the look-up */
    struct nt_map stand_ins; /* a syscall's key -> that of the name which hides it */
    uint32_t plain_stand_in;
    struct veil_rule rules[NT_EVENT_KIND_COUNT];
};

/* One cursor's. */
struct pass {
    const struct veil *veil;
    struct nt_interner commands;
    NT_ARRAY(struct nt_blob *) command_blobs; /* by number in `commands` */
    uint32_t current[NT_MAX_CPUS];            /* NT_HIDDEN_ID if unknown */
};

static bool is_id(const char *field)
{
    const char *last_word = strrchr(field, '_') ? strrchr(field, '_') + 1 : field;
    return strcmp(last_word, "tid") == 0 || strcmp(last_word, "pid") == 0 ||
           strcmp(field, "prev") == 0 || strcmp(field, "next") == 0 || strcmp(field, "parent") == 0;
}

static struct veil_rule rule_for(const struct nt_kind *kind)
{
    struct veil_rule rule = {.about_id = kind->marker, .has_text = kind->marker || kind->has_blob};
    for (unsigned i = 0; i < NT_MAX_FIELDS && kind->fields[i].name; i++) {
        const struct nt_kind_field *field = &kind->fields[i];
        if (is_id(field->name)) {
            rule.id_fields |= (uint8_t)(1U << i);
            rule.about_id |= field->slot == NT_SLOT_ID;
        }
        rule.names_syscall |= field->type == NT_VALUE_NAME && field->space == NT_NAMES_SYSCALL;
        /* Interrupts, devices and the kernel's functions are the machine's, not a process's. */
        rule.has_text |= field->type == NT_VALUE_NAME && field->space >= NT_NAMES_STRING &&
                         !(kind->group & (NT_GROUP_WORK | NT_GROUP_TIMER));
    }
    return rule;
}

static bool reduce_command(struct pass *pass, struct nt_event *event)
{
    char line[NT_COMMAND_LINE_SIZE];
    size_t length = NT_MIN(event->blob->size, sizeof line);
    if (length == 0)
        return true;
    memcpy(line, event->blob->data, length);
    length = nt_command_line_reduce(line, length, ' ', NULL, NULL);
    uint32_t number = nt_intern_bytes(&pass->commands, line, length);
    if (number == NT_INTERN_NONE)
        return false;
    if (number == pass->command_blobs.count) {
        struct nt_blob *blob = nt_malloc(sizeof *blob);
        if (!blob || !nt_array_push(&pass->command_blobs, blob)) {
            free(blob);
            return false;
        }
        *blob = (struct nt_blob){nt_interner_text(&pass->commands, number), (uint32_t)length};
    }
    event->blob = pass->command_blobs.items[number];
    return true;
}

static uint32_t stand_in(const struct veil *veil, uint32_t syscall)
{
    return (uint32_t)nt_map_get(&veil->stand_ins, syscall, veil->plain_stand_in);
}

static bool tells_of_its_own(enum nt_detail field)
{
    if (field >= NT_DETAIL_RANK_PROCESS && field <= NT_DETAIL_BARRIER_ABSENCE)
        return true;
    return field == NT_DETAIL_SLEEP_CALL || field == NT_DETAIL_SLEEP_ARGUMENT ||
           field == NT_DETAIL_CALL_ARGUMENT;
}

/* Takes from an event of another process all that is its own. False if nothing is left. */
static bool strip(const struct veil *veil, struct nt_event *event, bool ever_shown)
{
    static const struct nt_blob name = {NT_ANOTHER_PROCESS, sizeof NT_ANOTHER_PROCESS - 1};
    static const struct nt_blob nothing = {"", 0};
    if (veil->rules[event->kind].names_syscall) {
        event->id = stand_in(veil, event->id);
        event->a = event->kind == NT_EVENT_SYSCALL_EXIT ? NT_NO_RESULT : NT_NO_ARGUMENT;
        return true;
    }
    switch (event->kind) {
    case NT_EVENT_THREAD_FRAME:
        if (event->a >> 32 == NT_EVENT_SYSCALL_ENTER)
            event->a = (event->a >> 32 << 32) | stand_in(veil, (uint32_t)event->a);
        return event->a >> 32 < NT_EVENT_KIND_COUNT && !veil->rules[event->a >> 32].has_text;
    case NT_EVENT_DETAIL:
        return !tells_of_its_own((uint8_t)event->b);
    case NT_EVENT_THREAD:
    case NT_EVENT_RENAME:
        event->blob = &name;
        return true;
    case NT_EVENT_COMMAND:
        event->blob = &nothing;
        return true;
    case NT_EVENT_REQUEST_PENDING: /* the details that follow it are about it */
        event->a = 0;
        return true;
    case NT_EVENT_THREAD_INFO: /* which is not said again when the thread comes to be chosen */
        return ever_shown;
    default:
        return !veil->rules[event->kind].has_text;
    }
}

static uint32_t subject_of(struct pass *pass, const struct nt_event *event)
{
    uint32_t *current = event->cpu < NT_MAX_CPUS ? &pass->current[event->cpu] : NULL;
    if (current && (event->kind == NT_EVENT_SWITCH || event->kind == NT_EVENT_RUNNING ||
                    event->kind == NT_EVENT_EXEC))
        *current = event->id;
    else if (current && event->kind == NT_EVENT_GAP && event->b != 0)
        *current = NT_HIDDEN_ID;
    if (event->kind == NT_EVENT_STACK && event->a != 0)
        return (uint32_t)event->a;
    if (event->kind == NT_EVENT_IN_SYSCALL && event->b != 0)
        return (uint32_t)event->b;
    if (pass->veil->rules[event->kind].about_id)
        return event->id;
    return current ? *current : 0;
}

static bool hide_others(struct pass *pass, struct nt_event *event)
{
    const struct veil *veil = pass->veil;
    uint32_t subject = subject_of(pass, event);
    struct nt_standing standing = nt_chosen_standing(veil->chosen, subject, event->time_ns);
    if (!standing.shown && !strip(veil, event, standing.id < NT_HIDDEN_ID))
        return false;
    for (unsigned rest = veil->rules[event->kind].id_fields; rest; rest &= rest - 1) {
        const struct nt_kind_field *field = &nt_kinds[event->kind].fields[__builtin_ctz(rest)];
        uint32_t id = (uint32_t)nt_kind_field_get(field, event);
        nt_kind_field_set(field, event, nt_chosen_standing(veil->chosen, id, event->time_ns).id);
    }
    /* An MPI job's group is its launcher's id. Other groups are no ids, and must stay apart. */
    if (event->kind == NT_EVENT_BARRIER_ARRIVE) {
        uint64_t id = nt_chosen_standing(veil->chosen, event->a >> 32, event->time_ns).id;
        event->a = id == NT_HIDDEN_ID ? event->a : id << 32 | (uint32_t)event->a;
    }
    return true;
}

static bool edit(void *state, struct nt_event *events, size_t *count, struct nt_error *error)
{
    struct pass *pass = state;
    const struct veil *veil = pass->veil;
    for (struct nt_event *event = events; event < events + *count; event++) {
        if (NT_UNLIKELY(veil->limited[event->id % SIEVE]) && event->kind == NT_EVENT_SYSCALL_EXIT)
            event->a =
                nt_syscall_result(event->a, nt_map_get(&veil->limits, event->id, NT_NO_RESULT));
        else if (event->kind == NT_EVENT_COMMAND && veil->reduces_commands &&
                 !reduce_command(pass, event))
            return nt_fail_memory(error);
    }
    if (!veil->chosen)
        return true;
    size_t kept = 0;
    for (size_t i = 0; i < *count; i++) {
        if (hide_others(pass, &events[i]))
            events[kept++] = events[i];
    }
    *count = kept;
    return true;
}

static void *begin_pass(void *context)
{
    struct pass *pass = nt_calloc(1, sizeof *pass);
    if (!pass)
        return NULL;
    pass->veil = context;
    for (size_t cpu = 0; cpu < NT_MAX_CPUS; cpu++)
        pass->current[cpu] = NT_HIDDEN_ID;
    return pass;
}

static void end_pass(void *state)
{
    struct pass *pass = state;
    for (size_t i = 0; i < pass->command_blobs.count; i++)
        free(pass->command_blobs.items[i]);
    nt_array_free(&pass->command_blobs);
    nt_interner_free(&pass->commands);
    free(pass);
}

static void free_veil(void *context)
{
    struct veil *veil = context;
    nt_chosen_free(veil->chosen);
    nt_map_free(&veil->limits);
    nt_map_free(&veil->stand_ins);
    free(veil);
}

static bool name_stand_in(struct nt_names *names, const char *syscall, uint32_t *key,
                          struct nt_error *error)
{
    const char *name = nt_syscall_stand_in(syscall);
    return nt_names_intern(names, NT_NAMES_SYSCALL, FIRST_STAND_IN, name, strlen(name), key, error);
}

static bool learn_syscalls(struct veil *veil, struct nt_names *names, struct nt_error *error)
{
    for (size_t i = 0, count = nt_names_count(names); i < count; i++) {
        const struct nt_name *name = nt_names_at(names, i);
        uint32_t key = 0;
        if (name->space != NT_NAMES_SYSCALL)
            continue;
        veil->limited[name->key % SIEVE] |= nt_syscall_result_limit(name->text) != NT_NO_RESULT;
        if (veil->chosen && !name_stand_in(names, name->text, &key, error))
            return false;
        if (!nt_map_put(&veil->limits, name->key, nt_syscall_result_limit(name->text)) ||
            !nt_map_put(&veil->stand_ins, name->key, key))
            return nt_fail_memory(error);
    }
    return !veil->chosen || name_stand_in(names, "", &veil->plain_stand_in, error);
}

static bool shows(const struct veil *veil, const struct nt_reader *reader, const char *id_key,
                  uint64_t time_ns)
{
    uint32_t id = (uint32_t)nt_reader_info_number(reader, id_key, 0);
    return !veil->chosen || (id && nt_chosen_standing(veil->chosen, id, time_ns).id == id);
}

static bool edit_info(const struct veil *veil, struct nt_reader *reader, struct nt_error *error)
{
    uint64_t start_ns = nt_reader_facts(reader)->start_ns;
    if (!shows(veil, reader, NT_INFO_TRIGGER_TID,
               nt_reader_info_number(reader, NT_INFO_TRIGGER_START_NS, start_ns)))
        nt_reader_forget_info(reader, NT_INFO_TRIGGER);
    if (!shows(veil, reader, NT_INFO_COMMAND_PID, start_ns))
        nt_reader_forget_info(reader, NT_INFO_COMMAND);
    if (!shows(veil, reader, NT_INFO_RECORDER_PID, start_ns))
        nt_reader_forget_info(reader, NT_INFO_RECORDER_PID);
    const char *command = nt_reader_info(reader, NT_INFO_COMMAND);
    if (!command || !veil->reduces_commands)
        return true;
    char line[NT_COMMAND_LINE_SIZE];
    size_t length = strnlen(command, sizeof line - 1);
    memcpy(line, command, length);
    line[nt_command_line_reduce(line, length, ' ', NULL, NULL)] = '\0';
    return nt_reader_set_info(reader, NT_INFO_COMMAND, line, error);
}

bool nt_veil_draw(const struct nt_scan *scan, struct nt_veil_options options,
                  struct nt_error *error)
{
    struct veil *veil = nt_calloc(1, sizeof *veil);
    if (!veil)
        return nt_fail_memory(error);
    const char *kept = nt_reader_info(scan->reader, NT_INFO_COMMAND_LINES);
    veil->reduces_commands = !options.whole_command_lines && !(kept && strcmp(kept, "files") == 0);
    for (size_t kind = 1; kind < NT_EVENT_KIND_COUNT; kind++)
        veil->rules[kind] = rule_for(&nt_kinds[kind]);
    bool hides = options.hide_others && nt_filter_names_threads(scan->filter);
    if ((hides && !(veil->chosen = nt_chosen_find(scan, error))) ||
        !learn_syscalls(veil, nt_reader_open_names(scan->reader), error) ||
        !edit_info(veil, scan->reader, error)) {
        free_veil(veil);
        return false;
    }
    nt_reader_set_lens(scan->reader,
                       &(struct nt_lens){veil, begin_pass, edit, end_pass, free_veil});
    return true;
}
