/* Making, observing and finishing a model. */
#include "base/alloc.h"
#include "model/state.h"

struct nt_model *nt_model_new(const struct nt_model_options *options, struct nt_error *error)
{
    struct nt_model *model = nt_calloc(1, sizeof *model);
    if (model) {
        model->options = *options;
        model->from_ns = options->from_ns;
        model->started = options->from_ns != 0;
        model->to_ns = options->to_ns ? options->to_ns : UINT64_MAX;
        model->groups = NT_GROUP_ALL;
        model->user_activity = ACTIVITY_USER;
    }
    if (!model || !nt_activities_start(model)) {
        nt_model_free(model);
        nt_fail_memory(error);
        return NULL;
    }
    return model;
}

void nt_model_free(struct nt_model *model)
{
    if (!model)
        return;
    for (size_t i = 0; i < model->cpus.count; i++)
        free(model->cpus.items[i]);
    for (size_t i = 0; i < model->threads.count; i++)
        nt_thread_free(model->threads.items[i]);
    nt_array_free(&model->cpus);
    nt_array_free(&model->threads);
    nt_array_free(&model->free_indexes);
    nt_array_free(&model->activities);
    nt_array_free(&model->checkpoint);
    nt_array_free(&model->checkpoint_blobs);
    nt_map_free(&model->activity_by_key);
    nt_map_free(&model->activity_by_name);
    nt_map_free(&model->thread_by_tid);
    nt_sockets_free(model);
    nt_barriers_free(model);
    nt_array_free(&model->marked);
    nt_map_free(&model->marked_by_key);
    nt_map_free(&model->marked_by_process);
    nt_interner_free(&model->strings);
    nt_pending_clear(&model->blocks);
    nt_pending_clear(&model->work);
    nt_pending_clear(&model->messages);
    free(model);
}

#define SUBSCRIBE(callbacks, callback)                                                             \
    if (observer->callback) {                                                                      \
        (callbacks).items[(callbacks).count].function = observer->callback;                        \
        (callbacks).items[(callbacks).count++].context = observer->context;                        \
    }

bool nt_model_observe(struct nt_model *model, const struct nt_observer *observer,
                      struct nt_error *error)
{
    if (model->observer_count == MAX_OBSERVERS)
        return nt_fail(error, NT_ERROR_LIMIT, "a model has at most %d observers", MAX_OBSERVERS);
    model->observers[model->observer_count++] = *observer;
    model->event_kinds |= observer->event_kinds;
    SUBSCRIBE(model->on_span, span)
    SUBSCRIBE(model->on_steal, steal)
    SUBSCRIBE(model->on_call, call)
    SUBSCRIBE(model->on_wait, wait)
    SUBSCRIBE(model->on_link, link)
    SUBSCRIBE(model->on_block, block)
    SUBSCRIBE(model->on_flow, flow)
    SUBSCRIBE(model->on_request, request)
    SUBSCRIBE(model->on_hold_up, hold_up)
    SUBSCRIBE(model->on_dropped, dropped)
    SUBSCRIBE(model->on_work_cause, work_cause)
    SUBSCRIBE(model->on_outcome, outcome)
    SUBSCRIBE(model->on_barrier, barrier)
    SUBSCRIBE(model->on_thread_end, thread_end)
    return true;
}

bool nt_model_advance(struct nt_model *model, uint64_t time_ns, struct nt_error *error)
{
    model->now_ns = NT_MAX(model->now_ns, time_ns);
    for (size_t i = 0; i < model->cpus.count; i++) {
        struct cpu *cpu = model->cpus.items[i];
        if (cpu && cpu->reported_ns < time_ns)
            nt_cpu_report_until(model, cpu, time_ns);
    }
    return nt_model_feed(model, NULL, 0, error);
}

bool nt_model_finish(struct nt_model *model, uint64_t time_ns, struct nt_error *error)
{
    model->now_ns = NT_MAX(model->now_ns, time_ns);
    for (size_t i = 0; i < model->cpus.count; i++) {
        struct cpu *cpu = model->cpus.items[i];
        if (!cpu)
            continue;
        settle(model, cpu, cpu_activity(model, cpu));
        nt_cpu_end_summary(model, cpu);
        nt_call_unwind(model, &cpu->interrupts, 0, cpu->current);
    }
    nt_model_flush_requests(model, UINT64_MAX);
    for (size_t i = 0; i < model->threads.count; i++) {
        struct thread *thread = model->threads.items[i];
        if (thread && thread->public.state != NT_THREAD_DEAD) {
            nt_thread_close(model, thread);
            NOTIFY(model->on_thread_end, &thread->public);
        }
    }
    return nt_model_feed(model, NULL, 0, error);
}

static void visit_frames(const struct nt_model *model, const struct nt_observer *observer,
                         const struct frame *frames, size_t count, const struct thread *thread,
                         uint16_t cpu)
{
    for (size_t depth = 0; observer->call && depth < count; depth++) {
        struct nt_call call = nt_call_of(model, &frames[depth], (unsigned)depth, thread);
        call.cpu = cpu;
        observer->call(observer->context, &call);
    }
}

static void visit_thread(const struct nt_model *model, const struct nt_observer *observer,
                         const struct thread *thread)
{
    uint16_t cpu = thread->public.cpu;
    visit_frames(model, observer, thread->calls.frames, thread->calls.depth, thread, cpu);
    visit_frames(model, observer, thread->regions.items, thread->regions.count, thread, cpu);
    for (unsigned depth = 0; observer->region && depth < thread->regions.count; depth++) {
        struct nt_call region = nt_call_of(model, &thread->regions.items[depth], depth, thread);
        nt_region_as_request(model, observer, &region);
    }
    if (observer->wait && (thread->public.state == NT_THREAD_RUNNABLE ||
                           thread->public.state == NT_THREAD_SLEEPING)) {
        struct nt_wait wait;
        nt_wait_describe(model, thread, &wait);
        observer->wait(observer->context, &wait);
    }
}

static void visit_requests(const struct nt_model *model, const struct nt_observer *observer)
{
    struct endpoint *socket = NULL;
    for (size_t at = 0; next_socket(model, &at, &socket);) {
        struct nt_request request;
        if (nt_request_as_open(model, socket, &request))
            observer->request(observer->context, &request);
    }
    for (size_t i = 0; i < model->marked.count; i++) {
        struct nt_request request = model->marked.items[i].public;
        request.end_ns = model->now_ns;
        observer->request(observer->context, &request);
    }
}

void nt_model_visit_open(const struct nt_model *model, const struct nt_observer *observer)
{
    if (observer->request)
        visit_requests(model, observer);
    for (size_t i = 0; i < model->cpus.count; i++) {
        const struct cpu *cpu = model->cpus.items[i];
        if (cpu)
            visit_frames(model, observer, cpu->interrupts.frames, cpu->interrupts.depth,
                         cpu->current, cpu->number);
    }
    bool wants_threads = observer->call || observer->wait || observer->region;
    for (size_t i = 0; wants_threads && i < model->threads.count; i++) {
        if (model->threads.items[i])
            visit_thread(model, observer, model->threads.items[i]);
    }
    uint64_t request = 0;
    uint64_t slot = 0;
    for (size_t at = 0;
         observer->block && nt_map_next(&model->blocks.slots, &at, &request, &slot);) {
        struct nt_block block = nt_block_of(model, &model->blocks.items.items[slot - 1]);
        observer->block(observer->context, &block);
    }
}
