/* What one context starts and another picks up: block requests, work items and messages. */
#include "model/state.h"

static void put(struct nt_model *model, struct pending_set *set, uint64_t key,
                const struct pending *pending)
{
    if (!nt_array_reserve(&set->items, set->items.count + 1)) {
        nt_model_fail_memory(model);
        return;
    }
    uint64_t *slot = nt_map_insert(&set->slots, key);
    if (!slot) {
        nt_model_fail_memory(model);
        return;
    }
    if (*slot == 0 && set->first_free) {
        *slot = set->first_free;
        set->first_free = set->items.items[*slot - 1].next_free;
    } else if (*slot == 0) {
        *slot = ++set->items.count;
    }
    set->items.items[*slot - 1] = *pending;
}

static bool take(struct pending_set *set, uint64_t key, struct pending *pending)
{
    uint32_t slot = (uint32_t)nt_map_get(&set->slots, key, 0);
    if (!slot)
        return false;
    nt_map_remove(&set->slots, key);
    *pending = set->items.items[slot - 1];
    set->items.items[slot - 1].next_free = set->first_free;
    set->first_free = slot;
    return true;
}

void nt_pending_clear(struct pending_set *set)
{
    nt_map_free(&set->slots);
    nt_array_free(&set->items);
    set->first_free = 0;
}

struct nt_block nt_block_of(const struct nt_model *model, const struct pending *pending)
{
    uint64_t key = (uint64_t)NT_EVENT_BLOCK_ISSUE << 32 | pending->device;
    return (struct nt_block){
        .start_ns = pending->start_ns,
        .end_ns = model->now_ns,
        .thread = public_thread(find_source(model, pending->tid)),
        .bytes = pending->bytes,
        .activity = (uint32_t)nt_map_get(&model->activity_by_key, key, ACTIVITY_UNKNOWN),
        .operation = NT_MIN(pending->operation, NT_BLOCK_OTHER)};
}

static void issue(struct nt_model *model, const struct nt_event *event, struct pending *pending)
{
    pending->device = (uint32_t)event->a;
    if (event->kind == NT_EVENT_BLOCK_ISSUE) {
        pending->operation = (uint8_t)(event->a >> 32);
        pending->bytes = event->b;
    } else {
        pending->operation = NT_BLOCK_OTHER;
        pending->tid = (uint32_t)(event->a >> 32);
        pending->start_ns -= NT_MIN(event->b, model->now_ns);
    }
    nt_activity_of(model, NT_EVENT_BLOCK_ISSUE, pending->device);
    put(model, &model->blocks, event->id, pending);
}

static void complete(struct nt_model *model, struct cpu *cpu, uint32_t request)
{
    struct pending pending;
    if (!take(&model->blocks, request, &pending))
        return;
    cpu->has_completion = true;
    cpu->completion = pending;
    cpu->completion_depth = cpu->interrupts.depth;
    struct nt_block block = nt_block_of(model, &pending);
    if (block.end_ns >= model->from_ns && block.start_ns < model->to_ns)
        NOTIFY(model->on_block, &block);
}

static void pick_up(struct nt_model *model, const struct cpu *cpu, struct pending_set *set,
                    uint64_t key, enum nt_link_kind kind)
{
    struct pending pending;
    if (!take(set, key, &pending) || !cpu->current || cpu->current->public.idle)
        return;
    if (pending.interrupt && model->on_work_cause.count) {
        struct nt_wait cause = nt_work_cause(model, &pending);
        cause.thread = &cpu->current->public;
        NOTIFY(model->on_work_cause, &cause);
    }
    if (pending.interrupt || !model->on_link.count)
        return;
    struct nt_link link = {kind, public_thread(find_source(model, pending.tid)),
                           &cpu->current->public, pending.start_ns, model->now_ns};
    if (link.from)
        NOTIFY(model->on_link, &link);
}

/* A worker serves everyone, so only the interrupt can tell why it queued an item when it did. */
static void note_interrupt(const struct nt_model *model, const struct cpu *cpu,
                           struct pending *item)
{
    const struct frame *interrupt = top_frame(&cpu->interrupts);
    bool unrecorded = !(model->groups & NT_GROUP_IRQ);
    /* The thread may be a bystander. If it is not, its wake-up of the worker will show that. */
    if (unrecorded && (cpu->in_timer || (cpu->current && !cpu->current->public.kernel)))
        item->tid = 0;
    bool completes = cpu->has_completion && cpu->completion_depth == cpu->interrupts.depth &&
                     (interrupt || (unrecorded && cpu->last_kind == NT_EVENT_BLOCK_COMPLETE));
    if (completes) {
        item->interrupt = NT_EVENT_BLOCK_ISSUE;
        item->device = cpu->completion.device;
        item->tid = cpu->completion.tid;
        item->issued_ns = cpu->completion.start_ns;
    } else if (cpu->in_timer) {
        item->interrupt = NT_EVENT_TIMER_ENTER;
        item->device = cpu->timer_function;
    } else if (interrupt) {
        item->interrupt = interrupt->kind;
        item->device = interrupt->key;
    }
}

void nt_handoff_restore(struct nt_model *model, const struct nt_event *event)
{
    struct pending pending = {.start_ns = model->now_ns};
    if (event->kind == NT_EVENT_BLOCK_PENDING) {
        issue(model, event, &pending);
        model->restored_block = event->id;
        return;
    }
    pending.start_ns -= NT_MIN(event->b, model->now_ns);
    if (event->kind == NT_EVENT_MESSAGE_PENDING) {
        pending.tid = event->id;
        put(model, &model->messages, event->a, &pending);
        return;
    }
    pending.device = (uint32_t)event->a;
    pending.interrupt = (uint8_t)(event->a >> 32);
    put(model, &model->work, event->id, &pending);
    model->restored_work = event->id;
}

void nt_handoff(struct nt_model *model, struct cpu *cpu, const struct nt_event *event)
{
    struct pending pending = {.start_ns = model->now_ns};
    if (cpu->current && !cpu->interrupts.depth)
        pending.tid = cpu->current->public.tid;
    switch (event->kind) {
    case NT_EVENT_BLOCK_ISSUE:
        issue(model, event, &pending);
        break;
    case NT_EVENT_BLOCK_COMPLETE:
        complete(model, cpu, event->id);
        break;
    case NT_EVENT_WORK_QUEUE:
        note_interrupt(model, cpu, &pending);
        put(model, &model->work, event->id, &pending);
        break;
    case NT_EVENT_WORK_BEGIN:
        pick_up(model, cpu, &model->work, event->id, NT_LINK_WORK);
        break;
    case NT_EVENT_MESSAGE_SEND:
        put(model, &model->messages, event->a, &pending);
        break;
    default:
        pick_up(model, cpu, &model->messages, event->a, NT_LINK_MESSAGE);
    }
}
