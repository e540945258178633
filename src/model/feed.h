/* The steps that feed.c, which takes any event, shares with shortcuts.c and silence.c. */
#ifndef NT_MODEL_FEED_H
#define NT_MODEL_FEED_H

#include "model/state.h"

#define SUMMARY_EVENTS 1024
#define SUMMARY_MIN_EVENTS 16
#define SUMMARY_NS 16000000
#define SOFTIRQ_AFTER_IRQ_NS 50000
#define RESULT_TRY_AGAIN ((uint64_t)-11) /* Linux's EAGAIN */

void nt_feed_event(struct nt_model *model, const struct nt_event *event);
void nt_feed_show(struct nt_model *model, const struct nt_event *event,
                  const struct thread *thread);

NT_ALWAYS_INLINE void show_event(struct nt_model *model, const struct nt_event *event,
                                 const struct thread *thread)
{
    if (model->event_kinds & NT_KIND_BIT(event->kind))
        nt_feed_show(model, event, thread);
}

static inline uint32_t syscall_activity(struct nt_model *model, uint32_t key)
{
    if (NT_LIKELY(key < CACHED_SYSCALLS && model->syscall_activities[key]))
        return model->syscall_activities[key];
    return nt_activity_of(model, NT_EVENT_SYSCALL_ENTER, key);
}

NT_ALWAYS_INLINE void push_syscall(struct nt_model *model, struct thread *thread,
                                   const struct nt_event *event)
{
    thread->calls.depth = 1;
    thread->calls.frames[0] = (struct frame){.start_ns = model->now_ns,
                                             .argument = event->a,
                                             .sleep_before_ns = thread->sleep_ns,
                                             .runqueue_before_ns = thread->runqueue_ns,
                                             .activity = syscall_activity(model, event->id),
                                             .key = event->id,
                                             .kind = NT_EVENT_SYSCALL_ENTER,
                                             .entered = true};
    if (thread->server && event->kind == NT_EVENT_SYSCALL_ENTER &&
        traits_of(model, &thread->calls.frames[0]) & NT_TRAIT_POLLS)
        nt_server_poll(model, thread);
}

/* The syscall must be the thread's only open call. */
NT_ALWAYS_INLINE void pop_syscall(struct nt_model *model, const struct cpu *cpu,
                                  struct thread *thread, const struct nt_event *event, bool reports)
{
    const struct frame *frame = &thread->calls.frames[0];
    thread->calls.depth = 0;
    thread->woken_early = false;
    if (NT_UNLIKELY(event->a == RESULT_TRY_AGAIN) && traits_of(model, frame) & NT_TRAIT_LOCKS_FILE)
        thread->refused_ns = model->now_ns;
    if (!reports)
        return;
    struct nt_call call = {.start_ns = frame->start_ns,
                           .end_ns = model->now_ns,
                           .thread = &thread->public,
                           .argument = frame->argument,
                           .result = (int64_t)event->a,
                           .sleep_ns = thread->sleep_ns - frame->sleep_before_ns,
                           .runqueue_ns = thread->runqueue_ns - frame->runqueue_before_ns,
                           .activity = frame->activity,
                           .cpu = cpu->number,
                           .entered = frame->entered,
                           .exited = frame->key == event->id || frame->start_ns >= model->loss_ns};
    report_call(model, &call);
}

/* What the CPU did since its last event. Some events show that it was not what the model held. */
static inline uint32_t activity_before(struct nt_model *model, struct cpu *cpu,
                                       const struct nt_event *event)
{
    struct thread *thread = cpu->current;
    if (NT_UNLIKELY(!thread))
        return cpu_activity(model, cpu);
    if (event->kind == NT_EVENT_SYSCALL_EXIT) {
        if (NT_UNLIKELY(!thread->calls.depth && !thread->public.idle)) {
            push_syscall(model, thread, event);
            thread->calls.frames[0].start_ns = cpu->settled_ns;
            thread->calls.frames[0].argument = NT_NO_ARGUMENT;
            thread->calls.frames[0].entered = false;
        }
    } else if (event->kind == NT_EVENT_SWITCH) {
        if (NT_UNLIKELY(!acts_for(thread, (uint32_t)event->a) && !thread->exiting))
            return ACTIVITY_UNKNOWN;
    } else if (NT_UNLIKELY(event->kind == NT_EVENT_RUNNING) && !acts_for(thread, event->id)) {
        return ACTIVITY_UNKNOWN;
    }
    return cpu_activity(model, cpu);
}

/* Restoring a CPU's state is no sign of life from it. */
static inline bool is_sign_of_life(const struct nt_event *event)
{
    return event->kind != NT_EVENT_DETAIL && event->kind != NT_EVENT_THREAD_FRAME &&
           event->kind != NT_EVENT_IN_SYSCALL;
}

/* As a softirq begins: those that an interrupt raised run just after its exit event. */
static inline void trace_softirq(const struct nt_model *model, struct cpu *cpu)
{
    cpu->softirq_of_device =
        cpu->device_exit_ns &&
        (cpu->last_kind == NT_EVENT_IRQ_EXIT || cpu->last_kind == NT_EVENT_SOFTIRQ_EXIT) &&
        model->now_ns - cpu->device_exit_ns < SOFTIRQ_AFTER_IRQ_NS;
}

static inline void apply_arrival(struct nt_model *model, struct cpu *cpu,
                                 const struct nt_event *event)
{
    nt_socket_use(model, cpu, event);
    nt_tasks_arrive(model, cpu);
    nt_schedule_late_reply(model, cpu);
}

static inline void count_event(struct nt_model *model, struct cpu *cpu)
{
    if (NT_UNLIKELY(++cpu->summary_events % SUMMARY_MIN_EVENTS == 0) &&
        (cpu->summary_events >= SUMMARY_EVENTS ||
         model->now_ns - cpu->summary.start_ns >= SUMMARY_NS))
        nt_cpu_end_summary(model, cpu);
}

#endif
