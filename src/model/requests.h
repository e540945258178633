/*
 * Finds requests as the model runs. On an accepted socket, one lasts from the arrival of data to
 * the last write before the next arrival. A marked request, or a chosen region, is one too.
 */
#ifndef NT_MODEL_REQUESTS_H
#define NT_MODEL_REQUESTS_H

#include "model/model.h"

#define NT_REQUEST_ID_SIZE 48

#define NT_ANY_REGION "" /* in place of a name */

enum nt_request_origin {
    NT_REQUEST_SOCKET,
    NT_REQUEST_MARKED,
    NT_REQUEST_REGION
};

struct nt_request {
    uint64_t start_ns;
    uint64_t end_ns;
    const struct nt_thread *thread; /* that ended it; in an open one, that has it now, or NULL */
    const char *name;               /* of a marked request or region, else NULL */
    uint64_t number;                /* the socket, the marked id, or the region's thread id */
    uint32_t connection;            /* never reused, unlike the socket's number; 0 if marked */
    uint16_t port;                  /* the server's; 0 for a Unix socket */
    uint16_t peer_port;
    enum nt_request_origin origin;
    bool irregular; /* data kept arriving before any reply: pipelined or multiplexed, perhaps */
};

struct nt_request_observer {
    void *context;
    /* Called some time after the end, since only the next arrival shows which write was last. */
    void (*request)(void *context, const struct nt_request *request);
    const char *region; /* regions of this name are requests too; may be NULL */
    /* A marked request that is given up, since too many are open. May be NULL. */
    void (*abandoned)(void *context, const struct nt_request *request);
};

#define NT_REQUEST_EVENTS                                                                          \
    (NT_KIND_BIT(NT_EVENT_SOCKET) | NT_KIND_BIT(NT_EVENT_SOCKET_ARRIVE) |                          \
     NT_KIND_BIT(NT_EVENT_SOCKET_READ) | NT_KIND_BIT(NT_EVENT_SOCKET_WRITE) |                      \
     NT_KIND_BIT(NT_EVENT_SOCKET_CLOSE) | NT_KIND_BIT(NT_EVENT_REQUEST_BEGIN) |                    \
     NT_KIND_BIT(NT_EVENT_REQUEST_PAUSE) | NT_KIND_BIT(NT_EVENT_REQUEST_RESUME) |                  \
     NT_KIND_BIT(NT_EVENT_REQUEST_END))

/* A marked request's number is unique only within its process. */
static inline uint64_t nt_marked_request_key(const struct nt_thread *thread, uint64_t number)
{
    return number + thread->pid * UINT64_C(0x9e3779b97f4a7c15);
}

struct nt_request_tracker;

/* Adds an observer to the model, so free it only once the model gets no more events. */
struct nt_request_tracker *nt_request_tracker_new(struct nt_model *model,
                                                  const struct nt_request_observer *observer,
                                                  struct nt_error *error);
void nt_request_tracker_free(struct nt_request_tracker *tracker);

/* Reports the answered requests whose last write was before `time_ns`; UINT64_MAX at the end. */
void nt_request_tracker_flush(struct nt_request_tracker *tracker, uint64_t time_ns);

/* Shows each request that has no answer yet, as if it ended now. */
void nt_request_tracker_visit_open(const struct nt_request_tracker *tracker,
                                   void (*visit)(void *context, const struct nt_request *request),
                                   void *context);

/* The start time that an id holds. False if it is no id. */
bool nt_request_id_start(const char *id, uint64_t *start_ns);

/* The id is the same under any filter, and in every snapshot that holds the request. */
void nt_request_id(const struct nt_request *request, char id[NT_REQUEST_ID_SIZE]);

#endif
