/*
 * A write is seen when its syscall ends, by when a quick client may have sent its next request. So
 * a write answers the data that was last read, and an arrival waits until it is read in turn.
 */
#include "model/requests.h"

#include "base/alloc.h"
#include "model/state.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

/* A Unix socket can be read just before its arrival is announced. */
#define LATE_ARRIVAL_NS 20000
/* Marked requests that never end must not fill a recorder's memory. */
#define MAX_OPEN_MARKED 262144

struct slot {
    struct nt_request request;
    uint64_t key;
    uint64_t next_arrival_ns;
    uint32_t pid;
    bool open;
    bool read;
    bool answered;
    bool arrival_waiting;
    bool began_at_read;
    bool predates_range;
};

/* Dense: removing a slot moves the last one into its place. */
struct slots {
    struct nt_map by_key;
    NT_ARRAY(struct slot) all;
};

struct nt_request_tracker {
    struct nt_model *model;
    struct nt_request_observer observer;
    struct slots sockets;
    struct slots marked;
    NT_ARRAY(uint32_t) references; /* by thread index: how many slots point to it */
    uint32_t connections;
};

static struct slot *find(const struct slots *slots, uint64_t key)
{
    const uint64_t *index = nt_map_find(&slots->by_key, key);
    return index ? &slots->all.items[*index] : NULL;
}

static struct slot *add(struct nt_request_tracker *tracker, struct slots *slots, uint64_t key)
{
    if (!nt_array_reserve(&slots->all, slots->all.count + 1) ||
        !nt_map_put(&slots->by_key, key, slots->all.count)) {
        nt_model_fail_memory(tracker->model);
        return NULL;
    }
    struct slot *slot = &slots->all.items[slots->all.count++];
    *slot = (struct slot){.key = key};
    return slot;
}

static void set_thread(struct nt_request_tracker *tracker, struct slot *slot,
                       const struct nt_thread *thread)
{
    if (slot->request.thread == thread)
        return;
    if (slot->request.thread)
        tracker->references.items[slot->request.thread->index]--;
    slot->request.thread = NULL;
    if (!thread)
        return;
    if (thread->index >= tracker->references.count &&
        !nt_array_resize(&tracker->references, (size_t)thread->index + 1)) {
        nt_model_fail_memory(tracker->model);
        return;
    }
    tracker->references.items[thread->index]++;
    slot->request.thread = thread;
}

static void drop(struct nt_request_tracker *tracker, struct slots *slots, struct slot *slot)
{
    set_thread(tracker, slot, NULL);
    nt_map_remove(&slots->by_key, slot->key);
    const struct slot *last = &slots->all.items[--slots->all.count];
    if (last != slot) {
        *slot = *last;
        *nt_map_find(&slots->by_key, slot->key) = (uint64_t)(slot - slots->all.items);
    }
}

static void begin(struct slot *slot, uint64_t start_ns)
{
    slot->request.start_ns = start_ns;
    slot->request.irregular = false;
    slot->open = true;
    slot->read = slot->answered = slot->arrival_waiting = slot->began_at_read = false;
    slot->predates_range = false;
}

/* Reports the connection's request if it was answered, and moves on to any that waits. */
static void finish(struct nt_request_tracker *tracker, struct slot *slot)
{
    if (slot->open && slot->answered && slot->request.thread && tracker->observer.request)
        tracker->observer.request(tracker->observer.context, &slot->request);
    slot->open = slot->answered = false;
    if (slot->arrival_waiting)
        begin(slot, slot->next_arrival_ns);
}

static void arrive(struct nt_request_tracker *tracker, struct slot *slot, uint64_t now_ns)
{
    if (slot->open && slot->answered && !slot->read)
        finish(tracker, slot);
    if (!slot->open) {
        begin(slot, now_ns);
    } else if (slot->began_at_read && !slot->answered &&
               now_ns - slot->request.start_ns < LATE_ARRIVAL_NS) {
        slot->began_at_read = slot->request.irregular = false;
    } else if (slot->read && !slot->arrival_waiting) {
        slot->arrival_waiting = true;
        slot->next_arrival_ns = now_ns;
    }
}

static void read_data(struct nt_request_tracker *tracker, struct slot *slot, uint64_t now_ns)
{
    if (slot->open && slot->read && slot->answered)
        finish(tracker, slot);
    if (!slot->open && slot->predates_range)
        return;
    if (!slot->open) {
        begin(slot, now_ns);
        slot->began_at_read = slot->request.irregular = true;
    } else if (slot->arrival_waiting) {
        slot->arrival_waiting = false;
        slot->request.irregular = true;
    }
    slot->read = true;
    slot->answered = false;
}

static void describe_socket(struct nt_request_tracker *tracker, struct slot *slot,
                            const struct nt_event *event)
{
    uint16_t port = (uint16_t)event->a;
    uint16_t peer_port = (uint16_t)(event->a >> 16);
    bool accepted = event->a & NT_SOCKET_ACCEPTED;
    if (slot && accepted && slot->request.port == port && slot->request.peer_port == peer_port)
        return;
    if (slot) {
        finish(tracker, slot);
        drop(tracker, &tracker->sockets, slot);
    }
    slot = accepted ? add(tracker, &tracker->sockets, event->id) : NULL;
    if (!slot)
        return;
    slot->predates_range = tracker->model->now_ns < tracker->model->from_ns;
    slot->request = (struct nt_request){.number = event->id,
                                        .connection = ++tracker->connections,
                                        .port = port,
                                        .peer_port = peer_port,
                                        .origin = NT_REQUEST_SOCKET};
}

static void on_socket(struct nt_request_tracker *tracker, const struct nt_event *event,
                      const struct nt_thread *thread)
{
    uint64_t now_ns = tracker->model->now_ns;
    struct slot *slot = find(&tracker->sockets, event->id);
    if (event->kind == NT_EVENT_SOCKET) {
        describe_socket(tracker, slot, event);
    } else if (!slot) {
        return;
    } else if (event->kind == NT_EVENT_SOCKET_ARRIVE) {
        arrive(tracker, slot, now_ns);
    } else if (event->kind == NT_EVENT_SOCKET_READ) {
        read_data(tracker, slot, now_ns);
        set_thread(tracker, slot, thread);
    } else if (event->kind == NT_EVENT_SOCKET_CLOSE) {
        finish(tracker, slot);
        drop(tracker, &tracker->sockets, slot);
    } else if (slot->open) {
        slot->answered = true;
        slot->request.end_ns = now_ns;
        set_thread(tracker, slot, thread);
    }
}

static void drop_older_marked(struct nt_request_tracker *tracker)
{
    struct slots *marked = &tracker->marked;
    __uint128_t sum_ns = 0;
    for (size_t i = 0; i < marked->all.count; i++)
        sum_ns += marked->all.items[i].request.start_ns;
    uint64_t mean_ns = (uint64_t)(sum_ns / marked->all.count);
    for (size_t i = marked->all.count; i-- > 0;) {
        struct slot *slot = &marked->all.items[i];
        if (slot->request.start_ns > mean_ns)
            continue;
        if (tracker->observer.abandoned)
            tracker->observer.abandoned(tracker->observer.context, &slot->request);
        drop(tracker, marked, slot);
    }
}

static void on_marker(struct nt_request_tracker *tracker, const struct nt_event *event,
                      const struct nt_thread *thread)
{
    uint64_t key = nt_marked_request_key(thread, event->b);
    if (event->kind == NT_EVENT_REQUEST_BEGIN && tracker->marked.all.count >= MAX_OPEN_MARKED)
        drop_older_marked(tracker);
    struct slot *slot = find(&tracker->marked, key);
    if (!slot && event->kind == NT_EVENT_REQUEST_BEGIN)
        slot = add(tracker, &tracker->marked, key);
    if (!slot)
        return;
    set_thread(tracker, slot, thread);
    if (event->kind == NT_EVENT_REQUEST_BEGIN) {
        uint32_t name = nt_activity_of(tracker->model, NT_EVENT_REGION_BEGIN, (uint32_t)event->a);
        begin(slot, tracker->model->now_ns);
        slot->pid = thread->pid;
        slot->request.name = nt_model_activity(tracker->model, name)->name;
        slot->request.number = event->b;
        slot->request.origin = NT_REQUEST_MARKED;
    } else if (event->kind == NT_EVENT_REQUEST_END) {
        slot->answered = true;
        slot->request.end_ns = tracker->model->now_ns;
        finish(tracker, slot);
        drop(tracker, &tracker->marked, slot);
    }
}

/* A request across a gap could be several whose ends were lost, so it is not measured. */
static void forget_open(struct nt_request_tracker *tracker, bool sockets, bool marked)
{
    for (size_t i = 0; sockets && i < tracker->sockets.all.count; i++) {
        tracker->sockets.all.items[i].arrival_waiting = false;
        finish(tracker, &tracker->sockets.all.items[i]);
    }
    while (marked && tracker->marked.all.count)
        drop(tracker, &tracker->marked, nt_array_last(&tracker->marked.all));
}

static void on_event(void *context, const struct nt_event *event, const struct nt_thread *thread)
{
    struct nt_request_tracker *tracker = context;
    if (event->kind <= NT_EVENT_SOCKET_CLOSE) {
        on_socket(tracker, event, thread);
        /* One CPU's gap lasts while other CPUs go on reporting. */
        struct slot *slot = NULL;
        if (NT_UNLIKELY(tracker->model->now_ns < tracker->model->loss_ns))
            slot = find(&tracker->sockets, event->id);
        if (slot)
            slot->open = slot->arrival_waiting = false;
    } else if (event->kind == NT_EVENT_GAP) {
        forget_open(tracker, event->cpu != NT_NO_CPU && event->b, event->cpu == NT_NO_CPU);
    } else if (event->kind == NT_EVENT_GROUPS) {
        forget_open(tracker, !(event->a & NT_GROUP_SOCKET), !(event->a & NT_GROUP_MARKER));
    } else if (thread) {
        on_marker(tracker, event, thread);
    }
}

static bool region_request(const struct nt_request_tracker *tracker, const struct nt_call *call,
                           struct nt_request *request)
{
    const struct nt_activity *activity = &tracker->model->activities.items[call->activity].public;
    if (activity->kind != NT_ACTIVITY_REGION || !call->entered || !call->thread ||
        (tracker->observer.region[0] && strcmp(activity->name, tracker->observer.region) != 0))
        return false;
    *request = (struct nt_request){.start_ns = call->start_ns,
                                   .end_ns = call->end_ns,
                                   .thread = call->thread,
                                   .name = activity->name,
                                   .number = call->thread->tid,
                                   .origin = NT_REQUEST_REGION};
    return true;
}

static void on_call(void *context, const struct nt_call *call)
{
    struct nt_request_tracker *tracker = context;
    struct nt_request request;
    if (call->exited && region_request(tracker, call, &request) && tracker->observer.request)
        tracker->observer.request(tracker->observer.context, &request);
}

static void on_thread_end(void *context, const struct nt_thread *thread)
{
    struct nt_request_tracker *tracker = context;
    if (!tracker->model->options.forget_dead || thread->state != NT_THREAD_DEAD ||
        thread->index >= tracker->references.count || !tracker->references.items[thread->index])
        return;
    for (size_t i = 0; i < tracker->sockets.all.count; i++) {
        struct slot *slot = &tracker->sockets.all.items[i];
        if (slot->request.thread != thread)
            continue;
        if (slot->answered)
            finish(tracker, slot);
        set_thread(tracker, slot, NULL);
    }
    for (size_t i = tracker->marked.all.count; i-- > 0;) {
        struct slot *slot = &tracker->marked.all.items[i];
        if (thread->tid == thread->pid && slot->pid == thread->pid)
            drop(tracker, &tracker->marked, slot);
        else if (slot->request.thread == thread)
            set_thread(tracker, slot, NULL);
    }
}

struct nt_request_tracker *nt_request_tracker_new(struct nt_model *model,
                                                  const struct nt_request_observer *observer,
                                                  struct nt_error *error)
{
    struct nt_request_tracker *tracker = nt_calloc(1, sizeof *tracker);
    if (!tracker) {
        nt_fail_memory(error);
        return NULL;
    }
    tracker->model = model;
    tracker->observer = *observer;
    struct nt_observer own = {.context = tracker,
                              .call = observer->region ? on_call : NULL,
                              .thread_end = on_thread_end,
                              .event = on_event,
                              .event_kinds = NT_REQUEST_EVENTS | NT_KIND_BIT(NT_EVENT_GAP) |
                                             NT_KIND_BIT(NT_EVENT_GROUPS)};
    if (nt_model_observe(model, &own, error))
        return tracker;
    free(tracker);
    return NULL;
}

void nt_request_tracker_free(struct nt_request_tracker *tracker)
{
    if (!tracker)
        return;
    nt_map_free(&tracker->sockets.by_key);
    nt_map_free(&tracker->marked.by_key);
    nt_array_free(&tracker->sockets.all);
    nt_array_free(&tracker->marked.all);
    nt_array_free(&tracker->references);
    free(tracker);
}

void nt_request_tracker_flush(struct nt_request_tracker *tracker, uint64_t time_ns)
{
    for (size_t i = 0; i < tracker->sockets.all.count; i++) {
        struct slot *slot = &tracker->sockets.all.items[i];
        if (slot->open && slot->answered && slot->request.end_ns < time_ns)
            finish(tracker, slot);
    }
}

struct visitor {
    const struct nt_request_tracker *tracker;
    void (*visit)(void *context, const struct nt_request *request);
    void *context;
};

static void visit_region(void *context, const struct nt_call *call)
{
    const struct visitor *visitor = context;
    struct nt_request request;
    if (region_request(visitor->tracker, call, &request))
        visitor->visit(visitor->context, &request);
}

static void visit_slots(const struct visitor *visitor, const struct slots *slots)
{
    for (size_t i = 0; i < slots->all.count; i++) {
        const struct slot *slot = &slots->all.items[i];
        struct nt_request request = slot->request;
        request.end_ns = visitor->tracker->model->now_ns;
        if (slot->answered)
            request.start_ns = slot->next_arrival_ns;
        if (slot->open && (!slot->answered || slot->arrival_waiting))
            visitor->visit(visitor->context, &request);
    }
}

void nt_request_tracker_visit_open(const struct nt_request_tracker *tracker,
                                   void (*visit)(void *context, const struct nt_request *request),
                                   void *context)
{
    struct visitor visitor = {tracker, visit, context};
    visit_slots(&visitor, &tracker->sockets);
    visit_slots(&visitor, &tracker->marked);
    if (tracker->observer.region)
        nt_model_visit_open(tracker->model,
                            &(struct nt_observer){.context = &visitor, .call = visit_region});
}

void nt_request_id(const struct nt_request *request, char id[NT_REQUEST_ID_SIZE])
{
    (void)snprintf(id, NT_REQUEST_ID_SIZE, "%c%" PRIu64 "-%" PRIu64, "smr"[request->origin],
                   request -> number, request -> start_ns);
}

bool nt_request_id_start(const char *id, uint64_t *start_ns)
{
    const char *dash = strchr(id, '-');
    char *end = NULL;
    if (!dash || !strchr("smr", id[0]) || dash[1] < '0' || dash[1] > '9')
        return false;
    *start_ns = strtoull(dash + 1, &end, 10);
    return *end == '\0';
}
