/*
 * Where a path goes from a sleep. The model has said what the sleep was for and how far back its
 * cause reaches. Two things only a walk can know: whether an event loop woke for the request that
 * is being explained, and whether a lock's last holder had it for all of the wait.
 */
#include "analysis/why/frame.h"

#include "analysis/why/holders.h"

/* Threads that were woken together brush against each other's locks for less than this. */
#define BRIEF_SLEEP_NS 100000

static const struct nt_cause_label *label_of(const struct nt_walker *walker,
                                             const struct nt_frame_sleep *sleep)
{
    return nt_history_label(walker->history, sleep->label);
}

static bool is_timed(enum nt_dependency dependency)
{
    return dependency == NT_DEPENDS_TIMER || dependency == NT_DEPENDS_TIMEOUT;
}

/* Gives the time from `start` on to a label, and leaves the rest to the same thread. */
static void settle(struct nt_walker *walker, struct nt_walk_frame *frame, uint32_t label,
                   uint64_t start)
{
    start = NT_MAX(start, frame->from);
    frame->hops = 0;
    nt_frame_push(walker, frame, frame->from, start);
    nt_frame_push_settled(walker, frame, label, start, frame->to);
}

/*
 * An event loop wakes for everybody. Only the wake-up that led to the request's next step was its
 * own; until then, the request was waiting for whatever that wake-up brought.
 */
static bool explain_loop(struct nt_walker *walker, struct nt_walk_frame *frame,
                         struct nt_frame_sleep *sleep)
{
    const struct nt_cause_label *label = label_of(walker, sleep);
    struct nt_frame_loop *loop = &frame->loop;
    if (!(label->traits & NT_TRAIT_POLLS) || !nt_frame_is_parked(frame, frame->to) ||
        label->kind == NT_CAUSE_STOPPED || label->kind == NT_CAUSE_THROTTLED)
        return false;
    bool for_other = sleep->flow ? sleep->flow != frame->request.flow && !frame->request.marked
                                 : label->dependency == NT_DEPENDS_CLIENT;
    if (frame->request.marked && label->dependency == NT_DEPENDS_CLIENT)
        for_other = true;
    bool is_own = sleep->flow == frame->request.flow;
    bool foreign = for_other || (loop->slept && loop->multiplexed && !is_own);
    bool first = !loop->slept;
    loop->slept = true;
    loop->multiplexed = loop->multiplexed || for_other;
    /* If it went on as soon as another request got its reply, it had queued behind that call: for
     * a connection of a pool, or for a result that both wanted. */
    bool others_reply = !is_own && !frame->request.marked && sleep->source != NT_NO_THREAD &&
                        label->dependency == NT_DEPENDS_REPLY;
    loop->pooled = loop->pooled || (first && others_reply);
    if (loop->pooled && others_reply) {
        sleep->for_other = true;
        sleep->reach = NT_MAX(sleep->reach, frame->request.taken);
        return false;
    }
    if (foreign || (loop->timer && is_timed(label->dependency))) {
        settle(walker, frame, loop->timer ? NT_LABEL_LOOP_TIMER : NT_LABEL_PARKED, sleep->start);
        return true;
    }
    if (first && is_timed(label->dependency)) {
        loop->timer = true;
        /* A thread that has attended to nobody else since it read the request is no event loop. */
        struct nt_life_marks *marks = nt_history_find(walker->history, frame->thread)->marks;
        bool alone = marks && !frame->request.marked &&
                     nt_marks_is_alone(walker->history, marks, frame->request.flow,
                                       NT_MAX(frame->request.taken, frame->from), frame->to);
        if (alone)
            loop->timer = loop->slept = false;
        settle(walker, frame, alone ? sleep->label : NT_LABEL_LOOP_TIMER, sleep->start);
        return true;
    }
    loop->timer = false;
    /* Work handed to another thread has been out since the request was put aside. */
    if (label->dependency == NT_DEPENDS_RESULT)
        sleep->reach = NT_MIN(frame->request.marked ? 0 : frame->request.taken, sleep->start);
    return false;
}

/*
 * A thread that was idle held no lock, unless it was idle inside a transaction. So the path moves
 * to another that was at work then and released the lock later, and comes back if there is none.
 */
static bool explain_idle_holder(struct nt_walker *walker, struct nt_walk_frame *frame,
                                enum nt_dependency dependency, uint64_t start)
{
    struct nt_frame_contention *contention = &frame->contention;
    uint32_t holder = NT_NO_THREAD;
    if (!contention->until || (dependency != NT_DEPENDS_CLIENT && !is_timed(dependency)))
        return false;
    /* It went on to wait for the interpreter's lock itself, so it slept without that. */
    bool queued_later = contention->polled && contention->predecessor != NT_NO_THREAD;
    if (contention->predecessor != NT_NO_THREAD &&
        nt_holders_is_busy(walker->history, contention->predecessor, frame->to))
        holder = contention->predecessor;
    else if (dependency == NT_DEPENDS_CLIENT || queued_later)
        holder = nt_holders_find(walker->history, contention->lock, frame->to, contention->until,
                                 frame->thread);
    if (holder != NT_NO_THREAD) {
        if (contention->idle_holder == NT_NO_THREAD)
            contention->idle_holder = frame->thread;
    } else if (dependency == NT_DEPENDS_CLIENT && contention->doubtful) {
        settle(walker, frame, NT_LABEL_UNKNOWN, start);
        return true;
    } else if (dependency == NT_DEPENDS_CLIENT && contention->idle_holder != NT_NO_THREAD) {
        holder = contention->idle_holder;
        contention->until = 0;
    } else {
        return false;
    }
    nt_frame_move(frame, holder, NT_RELATION_BLOCKED_BY);
    nt_frame_push(walker, frame, frame->from, frame->to);
    return true;
}

static bool explain_timeout(struct nt_walker *walker, struct nt_walk_frame *frame,
                            const struct nt_frame_sleep *sleep)
{
    uint32_t label = NT_LABEL_UNKNOWN;
    if (label_of(walker, sleep)->dependency == NT_DEPENDS_TIMEOUT)
        label = nt_frame_timeout_label(walker->history, frame->thread, sleep);
    if (label != NT_LABEL_UNKNOWN)
        settle(walker, frame, label, sleep->start);
    return label != NT_LABEL_UNKNOWN;
}

/* A worker that fell asleep before the request was even read was waiting to be given it. */
static bool awaits_the_request(const struct nt_walk_frame *frame,
                               const struct nt_frame_sleep *sleep)
{
    const struct nt_frame_request *request = &frame->request;
    return request->own && request->flow && !request->marked && sleep->start < request->taken &&
           request->taken <= sleep->end;
}

/* Whether the thread has attended to other requests since this one was read. */
static bool serves_many(struct nt_history *history, const struct nt_walk_frame *frame)
{
    const struct nt_frame_request *request = &frame->request;
    struct nt_life_marks *marks = nt_history_find(history, frame->thread)->marks;
    return nt_frame_is_parked(frame, frame->to) && !request->marked && marks &&
           !nt_marks_is_alone(history, marks, request->flow, request->taken, frame->to);
}

/* A pool's worker sleeps alike for work and for locks. One that read the request had it in hand. */
static bool may_have_been_idle(struct nt_history *history, const struct nt_walk_frame *frame)
{
    const struct nt_frame_request *request = &frame->request;
    struct nt_life_marks *marks = nt_history_find(history, frame->thread)->marks;
    if (!request->own)
        return frame->contention.doubtful;
    bool handed = request->flow && !request->marked && request->taken &&
                  (!marks || !nt_marks_read_at(history, marks, request->flow, request->taken));
    return handed || serves_many(history, frame);
}

/*
 * A thread that serves many had put the request aside, or never had it. If another thread passed it
 * some news just before it took the request's next step, then the request had been waiting for that
 * news.
 */
static bool resumes_the_request(struct nt_history *history, struct nt_walk_frame *frame,
                                const struct nt_frame_sleep *sleep)
{
    if (frame->loop.waited || frame->loop.slept || sleep->end - sleep->start < BRIEF_SLEEP_NS)
        return false;
    frame->loop.waited = true;
    return !sleep->for_other && serves_many(history, frame) &&
           nt_holders_is_relay(history, sleep->source, sleep->end);
}

/* A thread that was working for another request was in the way, whatever woke the sleeper. */
static bool serves_another(struct nt_history *history, const struct nt_walk_frame *frame,
                           const struct nt_frame_sleep *sleep)
{
    const struct nt_life *life = nt_history_find(history, sleep->source);
    if (!frame->request.flow || frame->request.marked || !life || !life->marks)
        return false;
    uint32_t flow = nt_marks_service_at(history, life->marks, sleep->end).flow;
    return flow && flow != frame->request.flow;
}

static void enter_holder(struct nt_walker *walker, struct nt_walk_frame *frame,
                         struct nt_walk_frame *next, const struct nt_frame_sleep *sleep)
{
    uint32_t lock = nt_holders_lock(walker->history, sleep->source, sleep->end);
    bool same_lock = frame->contention.until && frame->contention.lock == lock;
    nt_frame_move(next, sleep->source, NT_RELATION_BLOCKED_BY);
    next->request.own = false;
    next->queued = true;
    if (same_lock)
        frame->contention.predecessor = sleep->source;
    else
        next->contention =
            (struct nt_frame_contention){sleep->end,
                                         lock,
                                         NT_NO_THREAD,
                                         NT_NO_THREAD,
                                         .doubtful = may_have_been_idle(walker->history, frame),
                                         .polled = sleep->reach < sleep->start};
}

/* Makes `next` the frame of the thread that was waited for. Returns how far back it reaches. */
static uint64_t enter_source(struct nt_walker *walker, struct nt_walk_frame *frame,
                             struct nt_walk_frame *next, const struct nt_frame_sleep *sleep)
{
    switch (label_of(walker, sleep)->dependency) {
    case NT_DEPENDS_REPLY:
        nt_frame_enter_tier(next, sleep->source, sleep->source_flow, 0);
        break;
    case NT_DEPENDS_CLIENT:
        nt_frame_move(next, sleep->source, NT_RELATION_WAITED_FOR);
        next->request = (struct nt_frame_request){0};
        next->contention.until = 0;
        break;
    case NT_DEPENDS_HOLDER:
    case NT_DEPENDS_RESULT:
        /* Passing the GIL to a thread that has no request looks like handing out work. */
        if (frame->contention.polled && label_of(walker, sleep)->traits & NT_TRAIT_FUTEX)
            frame->contention.predecessor = sleep->source;
        if (awaits_the_request(frame, sleep) ||
            resumes_the_request(walker->history, frame, sleep)) {
            nt_frame_move(next, sleep->source, NT_RELATION_TOOK_OVER_FROM);
            return 0;
        }
        if (label_of(walker, sleep)->dependency == NT_DEPENDS_HOLDER ||
            serves_another(walker->history, frame, sleep))
            enter_holder(walker, frame, next, sleep);
        else
            nt_frame_move(next, sleep->source, NT_RELATION_WAITED_FOR);
        break;
    default:
        nt_frame_move(next, sleep->source, NT_RELATION_WAITED_FOR);
        next->request.own = false;
        next->contention.until = 0;
    }
    return sleep->reach;
}

void nt_frame_explain_sleep(struct nt_walker *walker, struct nt_walk_frame *frame,
                            const struct nt_frame_sleep *found, bool for_other)
{
    struct nt_frame_sleep sleep = *found;
    sleep.for_other = for_other;
    const struct nt_cause_label *label = label_of(walker, &sleep);
    if (explain_timeout(walker, frame, &sleep) || explain_loop(walker, frame, &sleep) ||
        explain_idle_holder(walker, frame, label->dependency, sleep.start))
        return;
    if (sleep.source == NT_NO_THREAD && label->dependency == NT_DEPENDS_REPLY) {
        uint64_t reach = NT_MAX(sleep.reach, frame->from);
        bool had_left = sleep.source_until <= reach && sleep.source_until < sleep.end;
        struct nt_crossing crossing = {.away = frame,
                                       .away_label = had_left ? NT_LABEL_TRANSIT : sleep.label,
                                       .flow = sleep.source_flow};
        frame->hops = 0;
        nt_frame_push(walker, frame, frame->from, reach);
        nt_frame_push_crossing(walker, &crossing, reach, frame->to);
        return;
    }
    if (sleep.source == NT_NO_THREAD) {
        settle(walker, frame, sleep.label, sleep.reach);
        return;
    }
    struct nt_walk_frame next = *frame;
    if (next.waiter == NT_NO_THREAD) {
        next.waiter = frame->thread;
        next.waiter_label = sleep.label;
    }
    if (sleep.for_other) {
        next.queued = true;
        next.request.own = false;
    }
    uint64_t reach = NT_MAX(enter_source(walker, frame, &next, &sleep), frame->from);
    uint64_t until = NT_MIN(NT_MAX(sleep.source_until, reach), frame->to);
    frame->hops = 0;
    nt_frame_push(walker, frame, frame->from, reach);
    if (label->dependency == NT_DEPENDS_REPLY) {
        struct nt_crossing crossing = {&next, frame, NT_LABEL_TRANSIT, sleep.source_flow,
                                       reach, until};
        nt_frame_push_crossing(walker, &crossing, reach, frame->to);
        return;
    }
    nt_frame_push(walker, &next, reach, until);
    nt_frame_push_settled(walker, frame,
                          label->kind == NT_CAUSE_NETWORK ? NT_LABEL_TRANSIT : sleep.label, until,
                          frame->to);
}
