/* Reports the waits that end, also where the trace loses sight of a thread or a CPU. */
#include "model/state.h"

void nt_wait_report(struct nt_model *model, struct thread *thread, struct nt_wait *wait)
{
    uint64_t ns = wait->end_ns - wait->start_ns;
    if (thread->public.state == NT_THREAD_RUNNABLE) {
        thread->runqueue_ns += ns;
        if (thread->last_sleep.length_ns)
            thread->last_sleep.woke_ns += ns;
    } else if (thread->public.state == NT_THREAD_SLEEPING) {
        thread->sleep_ns += ns;
        if (thread->told_reason)
            wait->activity = nt_activity_of(model, NT_EVENT_WAKEUP, thread->told_reason);
    }
    wait->ended = wait->exited;
    thread->public.since_ns = wait->end_ns;
    if (!model->on_wait.count ||
        !clip(model, &wait->start_ns, &wait->end_ns, &wait->entered, &wait->exited))
        return;
    if (wait->entered || wait->start_ns < wait->end_ns)
        NOTIFY(model->on_wait, wait);
}

static void report_until(struct nt_model *model, struct thread *thread, uint64_t end_ns)
{
    struct nt_wait wait;
    nt_wait_describe(model, thread, &wait);
    wait.end_ns = wait.source_ns = end_ns;
    wait.exited = true;
    nt_wait_report(model, thread, &wait);
}

/* A wait can change its reason at an event that the source lacks, such as the arrival of data. */
void nt_wait_tell_reason(struct nt_model *model, struct thread *thread, uint32_t name,
                         uint64_t start_ns)
{
    enum nt_thread_state state = thread->public.state;
    if (nt_activity_of(model, NT_EVENT_WAKEUP, name) >= FIXED_ACTIVITY_COUNT)
        return;
    bool changes = (state == NT_THREAD_SLEEPING || state == NT_THREAD_RUNNABLE) &&
                   thread->public.since_ns < start_ns && start_ns < model->now_ns;
    if (changes)
        report_until(model, thread, start_ns);
    thread->told_reason = name;
    /* As nt_schedule_late_reply has it. */
    if (changes && state == NT_THREAD_RUNNABLE) {
        thread->public.state = NT_THREAD_SLEEPING;
        report_until(model, thread, model->now_ns);
        thread->public.state = NT_THREAD_RUNNABLE;
        thread->told_reason = 0;
    }
}

static bool is_waiting(const struct thread *thread)
{
    return !thread->public.idle && thread->public.state != NT_THREAD_RUNNING &&
           thread->public.state != NT_THREAD_DEAD;
}

void nt_schedule_end_wait(struct nt_model *model, struct thread *thread)
{
    if (!is_waiting(thread))
        return;
    struct nt_wait wait;
    nt_wait_describe(model, thread, &wait);
    if (model->options.some_cpus && !is_held_back(&wait))
        make_unknown(&wait);
    nt_wait_report(model, thread, &wait);
    set_state(model, thread, NT_THREAD_UNSEEN);
    thread->lost_track = true;
    thread->told_call.kind = 0;
}

/* The CPU must be settled. */
void nt_schedule_lose_cpu(struct nt_model *model, struct cpu *cpu)
{
    struct thread *thread = cpu->current;
    nt_call_unwind(model, &cpu->interrupts, 0, thread);
    cpu->in_timer = false;
    cpu->has_completion = false;
    cpu->current = NULL;
    if (thread) {
        nt_call_unwind(model, &thread->calls, 0, thread);
        thread->told_call.kind = 0;
        set_state(model, thread, NT_THREAD_UNSEEN);
    }
}
