/* Explains an interval of one thread: a chosen one, the recorded command, or a snapshot's trigger.
 */
#include "analysis/why/inquiry.h"
#include "base/clock.h"
#include "format/info.h"

#include <inttypes.h>
#include <stdio.h>

/* How often a scan past the range asks whether it has read enough. */
#define STEP_NS (10 * NT_MILLISECOND)

struct thread_choice {
    const struct nt_thread *thread;
    uint64_t from;
    uint64_t to;
};

/* A scan that goes on past its range until the subject's wait there has ended. */
struct patient_scan {
    struct nt_inquiry *inquiry;
    uint32_t tid; /* 0 for the filter's choice */
    const struct nt_thread *subject;
};

/* The thread's life within the range. */
static struct thread_choice life_in_range(const struct nt_history *history,
                                          const struct nt_thread *thread)
{
    uint64_t died = thread->died_ns ? nt_history_time(history, thread->died_ns) : UINT64_MAX;
    uint64_t to = NT_MIN(died, history->range_end);
    return (struct thread_choice){thread, NT_MIN(nt_history_time(history, thread->born_ns), to),
                                  to};
}

/* The longest-lived thread with this id, or with 0 of those selected; a leader if there is one. */
static struct thread_choice choose(const struct nt_inquiry *inquiry, uint32_t tid)
{
    struct thread_choice best = {0};
    for (uint32_t i = 0; i < nt_model_thread_count(inquiry->model); i++) {
        const struct nt_thread *thread = nt_model_thread(inquiry->model, i);
        struct thread_choice life = life_in_range(&inquiry->history, thread);
        if (thread->idle || life.from == life.to || (tid ? thread->tid != tid : !thread->selected))
            continue;
        int order = best.thread ? NT_COMPARE(thread->tid == thread->pid,
                                             best.thread->tid == best.thread->pid)
                                : 1;
        if (order == 0)
            order = NT_COMPARE(life.to - life.from, best.to - best.from);
        if (order > 0 || (order == 0 && thread->tid < best.thread->tid))
            best = life;
    }
    return best;
}

static bool check_progress(void *context, uint64_t time_ns, bool *enough, struct nt_error *error)
{
    (void)error;
    struct patient_scan *scan = context;
    const struct nt_history *history = &scan->inquiry->history;
    if (nt_history_time(history, time_ns) <= history->range_end)
        return true;
    if (!scan->subject)
        scan->subject = choose(scan->inquiry, scan->tid).thread;
    *enough = scan->subject &&
              nt_history_time(history, nt_model_waiting_since(history->model, scan->subject)) >=
                  history->range_end;
    return true;
}

static bool read_between(struct nt_inquiry *inquiry, uint64_t from_ns, uint64_t to_ns, uint32_t tid,
                         struct thread_choice *choice, struct nt_error *error)
{
    struct nt_scan scan = nt_inquiry_scan(inquiry, from_ns, 0);
    struct patient_scan patient = {.inquiry = inquiry, .tid = tid};
    bool to_the_end = to_ns == nt_reader_facts(scan.reader)->end_ns;
    if (!nt_inquiry_observe(inquiry, nt_scan_model(&scan, error), from_ns, to_ns, error))
        return false;
    bool ok = nt_scan_run_steps(&scan, inquiry->model, STEP_NS, to_the_end ? NULL : check_progress,
                                &patient, error);
    if (ok)
        *choice = patient.subject ? life_in_range(&inquiry->history, patient.subject)
                                  : choose(inquiry, tid);
    return ok && nt_history_check(&inquiry->history, error);
}

static bool read_range(struct nt_inquiry *inquiry, uint32_t tid, struct thread_choice *choice,
                       struct nt_error *error)
{
    uint64_t from_ns = 0;
    uint64_t to_ns = 0;
    return nt_scan_range(inquiry->scan, &from_ns, &to_ns, error) &&
           read_between(inquiry, from_ns, to_ns, tid, choice, error);
}

struct thread_title {
    char text[NT_COMM_SIZE + 128];
};

static struct thread_title title_of(const struct nt_thread *thread)
{
    const struct nt_host *host = thread->host;
    struct thread_title title;
    (void)snprintf(title.text, sizeof title.text, "%s (thread %u)%s%s", thread->comm,
                   nt_own_id(host, thread->tid), host ? " on " : "", host ? host->name : "");
    return title;
}

static bool show(struct nt_inquiry *inquiry, struct thread_choice choice, struct nt_error *error)
{
    struct nt_walk_subject subject = {choice.from, choice.to, .thread = choice.thread->index};
    inquiry->why->target = NT_WHY_THREAD;
    return nt_inquiry_show(inquiry, subject, error);
}

bool nt_explain_thread(struct nt_inquiry *inquiry, struct nt_error *error)
{
    struct thread_choice choice = {0};
    if (!nt_filter_names_threads(inquiry->scan->filter))
        return nt_fail(error, NT_ERROR_INVALID, "name a thread with --tid, --pid or --comm");
    if (!read_range(inquiry, 0, &choice, error))
        return false;
    if (!choice.thread)
        return nt_fail(
            error, NT_ERROR_NOT_FOUND,
            "no thread matches in that range; 'nanotrail report --by thread' lists them");
    return show(inquiry, choice, error) &&
           nt_inquiry_conclude(inquiry, 1, 0, error, "%s", title_of(choice.thread).text);
}

/* A second thread that calls exec takes over the process's id, so several may have had it. */
static struct thread_choice follow_command(const struct nt_inquiry *inquiry, uint32_t pid)
{
    bool from_start = inquiry->history.from_ns == nt_reader_facts(inquiry->scan->reader)->start_ns;
    struct thread_choice choice = {0};
    for (uint32_t i = 0; i < inquiry->history.lives.count; i++) {
        const struct nt_life *life = inquiry->history.lives.items[i];
        const struct nt_thread *thread = nt_model_thread(inquiry->model, i);
        if (!life || thread->tid != pid)
            continue;
        struct thread_choice lived = life_in_range(&inquiry->history, thread);
        if (lived.from == lived.to)
            continue;
        if (!choice.thread) {
            choice = lived;
            /* Until its first exec, the process was the recorder's. */
            if (life->execed && from_start && life->first_exec < lived.to)
                choice.from = NT_MAX(choice.from, life->first_exec);
        } else if (lived.from < choice.to && lived.to > choice.to) {
            choice.thread = thread;
            choice.to = lived.to;
        }
    }
    return choice;
}

bool nt_explain_command(struct nt_inquiry *inquiry, struct nt_error *error)
{
    const struct nt_reader *reader = inquiry->scan->reader;
    uint32_t pid = (uint32_t)nt_reader_info_number(reader, NT_INFO_COMMAND_PID, 0);
    struct thread_choice choice = {0};
    if (!read_range(inquiry, pid, &choice, error))
        return false;
    if (pid)
        choice = follow_command(inquiry, pid);
    if (!choice.thread)
        return nt_fail(
            error, NT_ERROR_NOT_FOUND,
            "the recorded command is not in that part of the trace; name a thread with --tid");
    const char *command = nt_reader_info(reader, NT_INFO_COMMAND);
    return show(inquiry, choice, error) &&
           nt_inquiry_conclude(inquiry, 1, 0, error, "%s", command ? command : choice.thread->comm);
}

/* A trigger that is an instant, such as a signal, is explained by the second before it. */
bool nt_explain_trigger(struct nt_inquiry *inquiry, struct nt_error *error)
{
    const struct nt_reader *reader = inquiry->scan->reader;
    const struct nt_trace_facts *facts = nt_reader_facts(reader);
    uint32_t tid = (uint32_t)nt_reader_info_number(reader, NT_INFO_TRIGGER_TID, 0);
    uint64_t to_ns = nt_reader_info_number(reader, NT_INFO_TRIGGER_END_NS, facts->end_ns);
    uint64_t from_ns = nt_reader_info_number(reader, NT_INFO_TRIGGER_START_NS, to_ns);
    if (from_ns >= to_ns)
        from_ns = to_ns - NT_MIN(to_ns, NT_SECOND);
    bool cut = from_ns < facts->start_ns;
    from_ns = NT_MAX(from_ns, facts->start_ns);
    to_ns = NT_MIN(to_ns, facts->end_ns);
    struct thread_choice choice = {0};
    if (from_ns < to_ns && !read_between(inquiry, from_ns, to_ns, tid, &choice, error))
        return false;
    if (!choice.thread)
        return nt_fail(error, NT_ERROR_NOT_FOUND,
                       "the trigger's thread, %" PRIu32 ", did nothing that this snapshot holds",
                       tid);
    const char *trigger = nt_reader_info(reader, NT_INFO_TRIGGER);
    return show(inquiry, choice, error) &&
           nt_inquiry_conclude(inquiry, 1, 0, error, "%s, which fired %s%s",
                               title_of(choice.thread).text, trigger ? trigger : "the trigger",
                               cut ? ", from the snapshot's start" : "");
}
