/* A sentence says who did what, for whom, and who was waiting. */
#include "analysis/path/words.h"

#include "base/units.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void NT_PRINTF(2, 3) say(char *sentence, const char *format, ...)
{
    size_t used = strlen(sentence);
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(sentence + used, NT_SENTENCE_SIZE - used, format, arguments);
    va_end(arguments);
}

static bool is_named(const struct nt_label *label, const char *name)
{
    return strcmp(label->name, name) == 0;
}

static void say_wait(char *sentence, const struct nt_label *label, const char *who)
{
    switch (label->kind) {
    case NT_CAUSE_DISK:
        say(sentence, is_named(label, "disk") ? "%s waited for the %s" : "%s waited for disk %s",
            who, label->name);
        break;
    case NT_CAUSE_TIMER:
        say(sentence, label->inside ? "%s slept on a timer" : "%s waited for a timer", who);
        break;
    case NT_CAUSE_NETWORK:
        say(sentence, "%s waited for the network", who);
        break;
    case NT_CAUSE_STOPPED:
        say(sentence, "%s was stopped by a signal or a debugger", who);
        return;
    case NT_CAUSE_THROTTLED:
        say(sentence, "%s was throttled %s", who,
            is_named(label, "cpu_quota")     ? "by its cgroup's CPU quota"
            : is_named(label, "dirty_pages") ? "for dirtying pages faster than the disk writes them"
                                             : "by its cgroup's I/O limit");
        break;
    case NT_CAUSE_LOCK:
        say(sentence, "%s waited for a kernel lock (%s)", who, label->name);
        return;
    case NT_CAUSE_UNKNOWN:
        say(sentence, "%s slept with no wake-up in the trace", who);
        break;
    default:
        say(sentence, "%s waited for the interrupt %s", who, label->name);
    }
    if (label->inside)
        say(sentence, label->kind == NT_CAUSE_THROTTLED ? " (in %s)" : " in %s", label->inside);
}

static void say_activity(char *sentence, const struct nt_label *label, const char *who)
{
    switch (label->kind) {
    case NT_CAUSE_USER:
        say(sentence, is_named(label, "user") ? "%s ran user code" : "%s ran user code or syscalls",
            who);
        break;
    case NT_CAUSE_SYSCALL:
        say(sentence, "%s ran the syscall %s", who, label->name);
        break;
    case NT_CAUSE_FAULT:
        say(sentence, "%s took page faults", who);
        break;
    case NT_CAUSE_IRQ:
        say(sentence, "%s was interrupted by %s", who, label->name);
        break;
    case NT_CAUSE_SOFTIRQ:
        say(sentence, "%s ran the softirq %s", who, label->name);
        break;
    case NT_CAUSE_KERNEL:
        say(sentence, "%s ran %s", who,
            is_named(label, "kernel_thread") ? "kernel code" : label->name);
        break;
    case NT_CAUSE_LOCK:
        say(sentence, "%s spun on a kernel lock (%s)", who, label->name);
        break;
    case NT_CAUSE_RUNQUEUE:
        if (is_named(label, "idle_cpu"))
            say(sentence, "runnable, waiting for an idle CPU to wake up");
        else
            say(sentence, "runnable while %s held the CPU", who);
        break;
    case NT_CAUSE_NETWORK:
        say(sentence, "%s waited for a back end on another machine", who);
        break;
    case NT_CAUSE_MESSAGE:
        say(sentence, "a message from %s was on its way", who);
        break;
    case NT_CAUSE_STALL:
        say(sentence, "the CPU of %s stalled (hypervisor, firmware or interrupts off)", who);
        break;
    default:
        say(sentence, "the trace does not tell what %s did", who);
    }
}

void nt_sentence(const struct nt_wording *wording, char sentence[NT_SENTENCE_SIZE])
{
    const struct nt_cause *cause = wording->cause;
    /* A server's name says more than its options do, and so does a thread's. */
    bool by_command = cause->command && !cause->serving &&
                      strncmp(cause->command, cause->comm, strlen(cause->comm)) == 0;
    const char *who = by_command ? cause->command : cause->comm;
    sentence[0] = '\0';
    if (cause->serving)
        say(sentence, "queued while ");
    if (wording->label->asleep)
        say_wait(sentence, wording->label, who);
    else
        say_activity(sentence, wording->label, who);
    if (cause->serving_comm)
        say(sentence, wording->label->asleep ? ", serving %s" : " for %s", cause->serving_comm);
    else if (cause->serving && wording->one_port && cause->serving_port)
        say(sentence, " for the client on port %u", cause->serving_port);
    else if (cause->serving)
        say(sentence, " for other clients");
    if (cause->faults)
        say(sentence, ", with %s page fault%s", nt_format_count(cause->faults).text,
            cause->faults == 1 ? "" : "s");
    if (!wording->waiter || cause->kind == NT_CAUSE_RUNQUEUE || cause->kind == NT_CAUSE_MESSAGE ||
        is_named(wording->wait, "child"))
        return;
    say(sentence,
        strcmp(wording->waiter, cause->comm) ? ", as %s waited" : ", as another %s waited",
        wording->waiter);
    if (wording->wait->inside)
        say(sentence, " in %s", wording->wait->inside);
}

struct word {
    const char *text;
    int length;
};

static struct word next_word(const char **at)
{
    const char *start = *at + strspn(*at, " ");
    *at = start + strcspn(start, " ");
    return (struct word){start, (int)(*at - start)};
}

static struct word base_name(struct word word)
{
    const char *slash = memrchr(word.text, '/', (size_t)word.length);
    return slash ? (struct word){slash + 1, word.length - (int)(slash + 1 - word.text)} : word;
}

static bool ends_with(struct word word, const char *ending)
{
    size_t length = strlen(ending);
    return (size_t)word.length >= length &&
           !memcmp(word.text + word.length - length, ending, length);
}

static bool is_source_file(struct word word)
{
    static const char *const endings[] = {".c", ".cc",  ".cpp", ".cxx", ".C",   ".m",
                                          ".S", ".f90", ".rs",  ".go",  ".java"};
    for (size_t i = 0; word.text[0] != '-' && i < NT_COUNT(endings); i++) {
        if (ends_with(word, endings[i]))
            return true;
    }
    return false;
}

const char *nt_short_command(const char *command, char buffer[NT_SHORT_COMMAND_SIZE])
{
    if (!command)
        return NULL;
    struct word program = base_name(next_word(&command));
    struct word rest = {command, (int)strlen(command)};
    const char *joint = "";
    bool output_follows = false;
    bool long_line = program.length + rest.length >= NT_SHORT_COMMAND_SIZE;
    for (const char *at = command; *at && !ends_with(program, "sh");) {
        struct word word = next_word(&at);
        if (is_source_file(word) || (output_follows && long_line)) {
            rest = base_name(word);
            joint = output_follows ? " -o " : " ";
        }
        if (is_source_file(word))
            break;
        output_follows = word.length == 2 && ends_with(word, "-o");
    }
    int length = snprintf(buffer, NT_SHORT_COMMAND_SIZE, "%.*s%s%.*s", program.length, program.text,
                          joint, rest.length, rest.text);
    if (length >= NT_SHORT_COMMAND_SIZE)
        memcpy(buffer + NT_SHORT_COMMAND_SIZE - sizeof "...", "...", sizeof "...");
    return buffer;
}
