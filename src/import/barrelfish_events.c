/*
 * Dispatchers become threads, and those of one name a process. A dispatcher that blocks or polls
 * keeps its core, with no switch, so state events put it to sleep and the core to idle.
 */
#include "import/barrelfish_events.h"

#include <stdio.h>

#define MESSAGE_BITS ((UINT64_C(1) << 56) - 1)
#define SEQUENCE_BITS 12

/* Kept in a record's `kind`. Its `b` is the index of the core's next record, or 0. */
enum meaning {
    OTHER,
    SWITCH,
    SEND,
    RECEIVE,
    BLOCK,
    RESUME,
    TAKEN
};

static enum meaning classify(const struct nt_barrelfish *state, uint64_t word)
{
    if (word >> 56 == 0xea || word >> 56 == 0xeb)
        return word >> 56 == 0xea ? SEND : RECEIVE;
    if (word >> 32 == (state->newer ? 0 : NT_BARRELFISH_OLD_SWITCH))
        return SWITCH;
    if (word == 0xbbbb || word == 0xbbb)
        return BLOCK;
    return word == 0xaaaa || word == 0xaaa ? RESUME : OTHER;
}

static bool emit(struct nt_barrelfish *state, const struct nt_event *record,
                 enum nt_event_kind kind, uint32_t id, uint64_t a, uint64_t b)
{
    struct nt_event event = {record->time_ns, (uint16_t)kind, record->cpu, id, a, {b}};
    return nt_import_event(state->import, &event);
}

static uint64_t address_key(uint16_t core, uint64_t address)
{
    return (uint64_t)core << 32 | (uint32_t)address;
}

static struct nt_dispatcher *dispatcher(struct nt_barrelfish *state, uint32_t tid)
{
    return &state->dispatchers.items[tid - 1];
}

bool nt_barrelfish_name(struct nt_barrelfish *state, uint16_t core, uint64_t address,
                        struct nt_slice name)
{
    uint32_t index = nt_intern_bytes(&state->dispatcher_names, name.text, NT_MIN(name.length, 63));
    uint64_t *tid = nt_map_insert(&state->by_address, address_key(core, address));
    if (index == NT_INTERN_NONE || !tid)
        return nt_fail_memory(state->import->error);
    if (*tid != 0 && dispatcher(state, (uint32_t)*tid)->name == index)
        return true;
    if (!nt_array_push(&state->dispatchers, (struct nt_dispatcher){.name = index}))
        return nt_fail_memory(state->import->error);
    *tid = state->dispatchers.count;
    return true;
}

/* The thread that a switch brings in, announced if it is new. */
static bool find_thread(struct nt_barrelfish *state, const struct nt_event *record, uint32_t *tid)
{
    uint64_t key = address_key(record->cpu, record->a);
    *tid = 0;
    if ((uint32_t)record->a == 0)
        return true;
    if (!nt_map_find(&state->by_address, key)) {
        char name[32];
        snprintf(name, sizeof name, "dcb-%x", (uint32_t)record->a);
        if (!nt_barrelfish_name(state, record->cpu, record->a, nt_slice_of(name)))
            return false;
    }
    *tid = (uint32_t)nt_map_get(&state->by_address, key, 0);
    struct nt_dispatcher *found = dispatcher(state, *tid);
    if (found->announced)
        return true;
    found->announced = true;
    uint64_t *pid = nt_map_insert(&state->processes, found->name);
    if (!pid)
        return nt_fail_memory(state->import->error);
    *pid = *pid ? *pid : *tid;
    const struct nt_interned *name = &state->dispatcher_names.strings.items[found->name];
    struct nt_blob blob = {name->text, name->length};
    struct nt_event event = {record->time_ns, NT_EVENT_THREAD, record->cpu, *tid, *pid,
                             .blob = &blob};
    return nt_import_event(state->import, &event);
}

static uint32_t current_thread(const struct nt_barrelfish *state, uint16_t core)
{
    return (uint32_t)nt_map_get(&state->current, core, 0);
}

static bool set_blocked(struct nt_barrelfish *state, const struct nt_event *record, bool blocked)
{
    uint32_t tid = current_thread(state, record->cpu);
    if (tid == 0 || dispatcher(state, tid)->blocked == blocked)
        return true;
    dispatcher(state, tid)->blocked = blocked;
    return emit(state, record, NT_EVENT_RUNNING, blocked ? 0 : tid, 0, 0) &&
           (!blocked || emit(state, record, NT_EVENT_THREAD_STATE, tid, NT_SWITCH_SLEEPING, 0));
}

static enum meaning next_meaning(const struct nt_event *records, const struct nt_event *record)
{
    return record->b ? records[record->b].kind : OTHER;
}

/* A dispatcher whose next word is a resume is still blocked, unless the one before it called it. */
static bool on_switch(struct nt_barrelfish *state, struct nt_event *records,
                      const struct nt_event *record)
{
    uint32_t next = 0;
    if (!find_thread(state, record, &next))
        return false;
    uint32_t previous = current_thread(state, record->cpu);
    if (previous != 0 && dispatcher(state, previous)->blocked)
        previous = 0;
    bool waits = next != 0 && next_meaning(records, record) == RESUME;
    if (waits && previous != 0 && previous != next &&
        next_meaning(records, &records[record->b]) != RECEIVE) {
        records[record->b].kind = TAKEN;
        waits = false;
        if (!emit(state, record, NT_EVENT_WAKEUP, next, 0, 0))
            return false;
    }
    if (!nt_map_put(&state->current, record->cpu, next))
        return nt_fail_memory(state->import->error);
    if (next != 0)
        dispatcher(state, next)->blocked = false;
    return emit(state, record, NT_EVENT_SWITCH, next, previous, NT_SWITCH_RUNNABLE) &&
           set_blocked(state, record, waits);
}

static bool number_send(struct nt_barrelfish *state, uint64_t key, uint32_t *number)
{
    *number = ++state->messages;
    state->import->result->unpaired_sends++;
    uint64_t *queue = nt_map_insert(&state->queues, key);
    if (!queue || (*queue != 0 && !nt_map_put(&state->later_send, (uint32_t)*queue, *number)))
        return nt_fail_memory(state->import->error);
    *queue = (*queue ? *queue >> 32 : *number) << 32 | *number;
    return true;
}

static uint32_t number_receive(struct nt_barrelfish *state, uint64_t key)
{
    uint64_t *queue = nt_map_find(&state->queues, key);
    if (!queue) {
        state->import->result->unpaired_receives++;
        return ++state->messages;
    }
    state->import->result->unpaired_sends--;
    uint32_t number = (uint32_t)(*queue >> 32);
    uint64_t later = nt_map_get(&state->later_send, number, 0);
    nt_map_remove(&state->later_send, number);
    if (later)
        *queue = later << 32 | (uint32_t)*queue;
    else
        nt_map_remove(&state->queues, key);
    return number;
}

static bool on_message(struct nt_barrelfish *state, const struct nt_event *record)
{
    uint64_t key = record->a & MESSAGE_BITS;
    uint32_t number = 0;
    if (record->kind == RECEIVE)
        number = number_receive(state, key);
    else if (!number_send(state, key, &number))
        return false;
    return set_blocked(state, record, false) &&
           emit(state, record,
                record->kind == SEND ? NT_EVENT_MESSAGE_SEND : NT_EVENT_MESSAGE_RECEIVE,
                (uint32_t)(key >> SEQUENCE_BITS), number, 0);
}

static bool emit_tracepoint(struct nt_barrelfish *state, const struct nt_event *record)
{
    uint32_t number = (uint32_t)(record->a >> 32);
    const char *name = state->newer ? nt_pleco_name(&state->pleco, number) : NULL;
    char text[32];
    if (record->kind == BLOCK)
        name = record->a == 0xbbbb ? "block" : "poll";
    else if (record->kind == RESUME)
        name = record->a == 0xaaaa ? "resume" : "poll_end";
    else if (!name)
        snprintf(text, sizeof text, state->newer ? "event.%u.%u" : "event.%04x.%04x", number >> 16,
                 number & UINT16_MAX);
    name = name ? name : text;
    uint32_t key = 0;
    return nt_names_intern(state->import->sink->names, NT_NAMES_STRING, 0, name, strlen(name), &key,
                           state->import->error) &&
           emit(state, record, NT_EVENT_TRACEPOINT, key,
                record->kind == OTHER ? (uint32_t)record->a : 0, 0);
}

static bool translate(struct nt_barrelfish *state, struct nt_event *records,
                      const struct nt_event *record)
{
    switch (record->kind) {
    case SWITCH:
        return on_switch(state, records, record);
    case SEND:
    case RECEIVE:
        return on_message(state, record);
    case BLOCK:
        return emit_tracepoint(state, record) && set_blocked(state, record, true);
    case RESUME:
        /* A wait for a message ends on its receipt, which ties the wait to the sender. */
        return (next_meaning(records, record) == RECEIVE || set_blocked(state, record, false)) &&
               emit_tracepoint(state, record);
    case OTHER:
        return emit_tracepoint(state, record);
    default:
        return true;
    }
}

bool nt_barrelfish_translate(struct nt_barrelfish *state, struct nt_event *records, size_t count)
{
    struct nt_map following = {0};
    bool ok = true;
    for (size_t i = count; ok && i-- > 0;) {
        records[i].kind = (uint16_t)classify(state, records[i].a);
        records[i].b = nt_map_get(&following, records[i].cpu, 0);
        ok = nt_map_put(&following, records[i].cpu, i) || nt_fail_memory(state->import->error);
    }
    nt_map_free(&following);
    for (size_t i = 0; ok && i < count; i++)
        ok = translate(state, records, &records[i]);
    return ok;
}

bool nt_barrelfish_gap(struct nt_barrelfish *state, uint64_t from_ns, uint64_t to_ns)
{
    for (uint16_t core = 0; core < NT_MAX_CPUS && from_ns < to_ns; core++) {
        struct nt_event at = {.time_ns = from_ns, .cpu = core};
        if (nt_map_find(&state->current, core) &&
            !emit(state, &at, NT_EVENT_GAP, 0, 0, to_ns - from_ns))
            return false;
    }
    nt_map_clear(&state->current);
    nt_map_clear(&state->queues);
    nt_map_clear(&state->later_send);
    return true;
}

void nt_barrelfish_free(struct nt_barrelfish *state)
{
    nt_pleco_free(&state->pleco);
    nt_array_free(&state->dispatchers);
    nt_interner_free(&state->dispatcher_names);
    nt_map_free(&state->by_address);
    nt_map_free(&state->processes);
    nt_map_free(&state->current);
    nt_map_free(&state->queues);
    nt_map_free(&state->later_send);
}
