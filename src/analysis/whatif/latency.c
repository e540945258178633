/*
 * Data cannot be read before it arrives, nor a message received before it is sent, even where the
 * reader never blocked. A request's latency changes by the gain at its end less that at its start.
 */
#include "analysis/whatif/replay.h"

#include "base/alloc.h"

#include <string.h>

/* A Unix socket can be read just before its arrival is announced. */
#define LATE_ARRIVAL_NS 20000
/* Requests that never end and messages that never arrive must not fill memory. */
#define MAX_MOMENTS 65536

/* A thread's gains at some time. */
struct moment {
    uint64_t time_ns; /* 0 if unset */
    double gains[];
};

struct socket {
    uint64_t flags;
    bool answered;
    bool read_early;
    struct moment *unread; /* the oldest arrival that has not been read */
    struct moment *start;  /* these two only where requests are measured */
    struct moment *written;
};

struct nt_latency_replay {
    struct nt_replay *replay;
    const struct nt_request_choice *choice;
    struct nt_request_tracker *tracker;
    struct nt_map sockets; /* to a struct socket */
    struct nt_map moments; /* to a struct moment: the start of a request, region or message */
    uint64_t count;
    double recorded_ns;
    double predicted_ns[NT_MAX_SCENARIOS];
};

static void *pointer(uint64_t value)
{
    return (void *)(uintptr_t)value;
}

/* `gains` NULL is none. */
static void remember(struct nt_replay *replay, struct moment **moment, const double *gains,
                     uint64_t time_ns)
{
    size_t size = replay->width * sizeof(double);
    if (!*moment && !(*moment = nt_malloc(sizeof **moment + size))) {
        nt_model_fail_memory(replay->model);
        return;
    }
    (*moment)->time_ns = time_ns;
    if (gains)
        memcpy((*moment)->gains, gains, size);
    else
        memset((*moment)->gains, 0, size);
}

static void wait_for(const struct nt_replay *replay, struct nt_runner *runner,
                     const struct moment *moment, uint64_t now_ns)
{
    for (size_t i = 0; i < replay->width; i++)
        runner->gains[i] =
            NT_MIN(runner->gains[i], moment->gains[i] + (double)(now_ns - moment->time_ns));
}

static void free_socket(struct socket *socket)
{
    if (!socket)
        return;
    free(socket->unread);
    free(socket->start);
    free(socket->written);
    free(socket);
}

static void describe_socket(struct nt_latency_replay *latency, struct socket *socket,
                            const struct nt_event *event)
{
    if (socket && event->kind == NT_EVENT_SOCKET && socket->flags == event->a)
        return;
    free_socket(socket);
    nt_map_remove(&latency->sockets, event->id);
    if (event->kind == NT_EVENT_SOCKET_CLOSE)
        return;
    socket = nt_calloc(1, sizeof *socket);
    if (socket && nt_map_put(&latency->sockets, event->id, (uintptr_t)socket)) {
        socket->flags = event->a;
        return;
    }
    free(socket);
    nt_model_fail_memory(latency->replay->model);
}

static bool is_measured(const struct nt_latency_replay *latency, const struct socket *socket)
{
    return latency->choice && (socket->flags & NT_SOCKET_ACCEPTED);
}

/* A local client moves with the replay. Requests from other machines come when they came. */
static void arrive(struct nt_latency_replay *latency, struct socket *socket,
                   const struct nt_runner *sender, uint64_t now_ns)
{
    struct nt_replay *replay = latency->replay;
    bool local = (socket->flags & NT_SOCKET_LOCAL_PEER) ||
                 (socket->flags >> NT_SOCKET_PROTOCOL_SHIFT & 15) == NT_SOCKET_UNIX;
    if (local ? !sender : !is_measured(latency, socket))
        return;
    if (!local)
        replay->remote_arrival_ns = now_ns;
    bool late = socket->read_early && !socket->answered && socket->start &&
                now_ns - socket->start->time_ns < LATE_ARRIVAL_NS;
    socket->read_early = false;
    if (!late && (!socket->unread || !socket->unread->time_ns))
        remember(replay, &socket->unread, local ? sender->gains : NULL, now_ns);
}

static void read_data(struct nt_latency_replay *latency, struct socket *socket,
                      struct nt_runner *reader, uint64_t now_ns)
{
    struct moment *unread = socket->unread && socket->unread->time_ns ? socket->unread : NULL;
    if (unread)
        wait_for(latency->replay, reader, unread, now_ns);
    if (is_measured(latency, socket) && (socket->answered || !socket->start)) {
        remember(latency->replay, &socket->start, unread ? unread->gains : reader->gains,
                 unread ? unread->time_ns : now_ns);
        socket->read_early = !unread;
        socket->answered = false;
    }
    if (unread)
        unread->time_ns = 0;
}

static void free_moments(struct nt_map *moments)
{
    uint64_t key = 0;
    uint64_t value = 0;
    for (size_t at = 0; nt_map_next(moments, &at, &key, &value);)
        free(pointer(value));
    nt_map_clear(moments);
}

static void put_moment(struct nt_latency_replay *latency, uint64_t key,
                       const struct nt_runner *runner, uint64_t now_ns)
{
    if (latency->moments.count == MAX_MOMENTS)
        free_moments(&latency->moments);
    uint64_t *value = nt_map_insert(&latency->moments, key);
    if (!value) {
        nt_model_fail_memory(latency->replay->model);
        return;
    }
    struct moment *moment = pointer(*value);
    remember(latency->replay, &moment, runner->gains, now_ns);
    *value = (uintptr_t)moment;
}

static struct moment *take_moment(struct nt_latency_replay *latency, uint64_t key)
{
    struct moment *moment = pointer(nt_map_get(&latency->moments, key, 0));
    nt_map_remove(&latency->moments, key);
    return moment;
}

static uint64_t region_key(const struct nt_thread *thread, uint64_t start_ns)
{
    return nt_hash_u64(start_ns) + thread->tid;
}

static void receive(struct nt_latency_replay *latency, struct nt_runner *runner, uint64_t key,
                    uint64_t now_ns)
{
    struct moment *sent = take_moment(latency, key);
    /* If it waited, the message took all that time, and not only its own to be picked up. */
    for (size_t i = 0; sent && runner->unexplained_ns && runner->unexplained_until_ns == now_ns &&
                       i < latency->replay->width;
         i++)
        runner->gains[i] =
            NT_MIN(runner->gains[i] + (double)runner->unexplained_ns, sent->gains[i]);
    if (sent)
        wait_for(latency->replay, runner, sent, now_ns);
    free(sent);
}

static void on_marker(struct nt_latency_replay *latency, const struct nt_event *event,
                      const struct nt_thread *thread, const struct nt_runner *runner,
                      uint64_t now_ns)
{
    if (!latency->choice)
        return;
    if (event->kind == NT_EVENT_REQUEST_BEGIN) {
        put_moment(latency, nt_marked_request_key(thread, event->b), runner, now_ns);
        return;
    }
    const struct nt_name *name =
        nt_names_get(nt_model_names(latency->replay->model), NT_NAMES_STRING, (uint32_t)event->a);
    if (name && latency->choice->region && strcmp(name->text, latency->choice->region) == 0)
        put_moment(latency, region_key(thread, now_ns), runner, now_ns);
}

static void on_socket(struct nt_latency_replay *latency, const struct nt_event *event,
                      struct nt_runner *runner, bool kernel, uint64_t now_ns)
{
    struct socket *socket = pointer(nt_map_get(&latency->sockets, event->id, 0));
    if (event->kind == NT_EVENT_SOCKET || event->kind == NT_EVENT_SOCKET_CLOSE) {
        describe_socket(latency, socket, event);
    } else if (socket && event->kind == NT_EVENT_SOCKET_ARRIVE) {
        arrive(latency, socket, kernel ? NULL : runner, now_ns);
    } else if (socket && runner && event->kind == NT_EVENT_SOCKET_READ) {
        read_data(latency, socket, runner, now_ns);
    } else if (socket && runner && is_measured(latency, socket)) {
        remember(latency->replay, &socket->written, runner->gains, now_ns);
        socket->answered = true;
    }
}

static void on_event(void *context, const struct nt_event *event, const struct nt_thread *thread)
{
    struct nt_latency_replay *latency = context;
    uint64_t now_ns = nt_model_now(latency->replay->model);
    struct nt_runner *runner =
        thread && !thread->idle ? nt_runner_of(latency->replay, thread) : NULL;
    if (event->kind <= NT_EVENT_SOCKET_CLOSE)
        on_socket(latency, event, runner, runner && thread->kernel, now_ns);
    else if (runner && event->kind == NT_EVENT_MESSAGE_SEND)
        put_moment(latency, ~event->a, runner, now_ns);
    else if (runner && event->kind == NT_EVENT_MESSAGE_RECEIVE)
        receive(latency, runner, ~event->a, now_ns);
    else if (runner)
        on_marker(latency, event, thread, runner, now_ns);
}

static void measure(struct nt_latency_replay *latency, const struct nt_request *request,
                    const struct moment *start, const double *end_gains)
{
    const struct nt_replay *replay = latency->replay;
    if (request->start_ns < replay->origin_ns || request->end_ns > replay->end_ns ||
        !nt_request_is_chosen(latency->choice, request) ||
        !nt_filter_cpu(replay->filter, request->thread->cpu))
        return;
    double ns = (double)(request->end_ns - request->start_ns);
    latency->count++;
    latency->recorded_ns += ns;
    for (size_t i = 0; i < replay->width; i++)
        latency->predicted_ns[i] +=
            start && end_gains ? NT_MAX(ns - end_gains[i] + start->gains[i], 0) : ns;
}

static void on_request(void *context, const struct nt_request *request)
{
    struct nt_latency_replay *latency = context;
    if (request->origin == NT_REQUEST_SOCKET) {
        const struct socket *socket = pointer(nt_map_get(&latency->sockets, request->number, 0));
        measure(latency, request, socket ? socket->start : NULL,
                socket && socket->written ? socket->written->gains : NULL);
        return;
    }
    const struct nt_runner *runner = nt_runner_of(latency->replay, request->thread);
    struct moment *start =
        take_moment(latency, request->origin == NT_REQUEST_MARKED
                                 ? nt_marked_request_key(request->thread, request->number)
                                 : region_key(request->thread, request->start_ns));
    measure(latency, request, start, runner ? runner->gains : NULL);
    free(start);
}

bool nt_latency_replay_observe(struct nt_replay *replay, const struct nt_request_choice *choice,
                               struct nt_error *error)
{
    struct nt_latency_replay *latency = replay->latency = nt_calloc(1, sizeof *latency);
    if (!latency)
        return nt_fail_memory(error);
    latency->replay = replay;
    latency->choice = choice;
    /* The tracker goes first, so that it reports a request before the next one is noted here. */
    struct nt_request_observer requests = {latency, on_request, choice ? choice->region : NULL,
                                           NULL};
    if (choice && !(latency->tracker = nt_request_tracker_new(replay->model, &requests, error)))
        return false;
    struct nt_observer observer = {
        .context = latency,
        .event = on_event,
        .event_kinds = NT_KIND_BIT(NT_EVENT_SOCKET) | NT_KIND_BIT(NT_EVENT_SOCKET_ARRIVE) |
                       NT_KIND_BIT(NT_EVENT_SOCKET_READ) | NT_KIND_BIT(NT_EVENT_SOCKET_WRITE) |
                       NT_KIND_BIT(NT_EVENT_SOCKET_CLOSE) | NT_KIND_BIT(NT_EVENT_REQUEST_BEGIN) |
                       NT_KIND_BIT(NT_EVENT_REGION_BEGIN) | NT_KIND_BIT(NT_EVENT_MESSAGE_SEND) |
                       NT_KIND_BIT(NT_EVENT_MESSAGE_RECEIVE)};
    return nt_model_observe(replay->model, &observer, error);
}

uint64_t nt_latency_replay_finish(struct nt_replay *replay, double *recorded_ns,
                                  double *predicted_ns)
{
    struct nt_latency_replay *latency = replay->latency;
    nt_request_tracker_flush(latency->tracker, UINT64_MAX);
    *recorded_ns = latency->recorded_ns;
    memcpy(predicted_ns, latency->predicted_ns, replay->width * sizeof(double));
    return latency->count;
}

void nt_latency_replay_free(struct nt_latency_replay *latency)
{
    if (!latency)
        return;
    uint64_t key = 0;
    uint64_t value = 0;
    for (size_t at = 0; nt_map_next(&latency->sockets, &at, &key, &value);)
        free_socket(pointer(value));
    free_moments(&latency->moments);
    nt_map_free(&latency->sockets);
    nt_map_free(&latency->moments);
    nt_request_tracker_free(latency->tracker);
    free(latency);
}
