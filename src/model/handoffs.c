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
        .thread = public_thread(find_thread(model, pending->tid)),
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
    if (!take(set, key, &pending))
        return;
    struct nt_link link = {kind, public_thread(find_thread(model, pending.tid)),
                           public_thread(cpu->current), pending.start_ns, model->now_ns};
    if (link.from && link.to && !link.to->idle)
        NOTIFY(model->on_link, &link);
}

void nt_handoff(struct nt_model *model, struct cpu *cpu, const struct nt_event *event)
{
    struct pending pending = {.start_ns = model->now_ns};
    if (cpu && cpu->current && !cpu->interrupts.depth)
        pending.tid = cpu->current->public.tid;
    if (event->kind == NT_EVENT_BLOCK_ISSUE || event->kind == NT_EVENT_BLOCK_PENDING)
        issue(model, event, &pending);
    else if (!cpu)
        return;
    else if (event->kind == NT_EVENT_BLOCK_COMPLETE)
        complete(model, cpu, event->id);
    else if (!model->on_link.count)
        return;
    else if (event->kind == NT_EVENT_WORK_QUEUE)
        put(model, &model->work, event->id, &pending);
    else if (event->kind == NT_EVENT_WORK_BEGIN)
        pick_up(model, cpu, &model->work, event->id, NT_LINK_WORK);
    else if (event->kind == NT_EVENT_MESSAGE_SEND)
        put(model, &model->messages, event->a, &pending);
    else
        pick_up(model, cpu, &model->messages, event->a, NT_LINK_MESSAGE);
}
