/* Mostly scheduling, syscalls and sockets, so that the analyses have something to follow. */
#include "support/random_trace.h"

#include "format/info.h"
#include "format/kinds.h"
#include "model/journal.h"
#include "support/test.h"

#define CPUS TEST_RANDOM_CPUS
#define THREADS 6
#define START_NS 1000

static struct nt_event random_event(uint64_t *seed, uint64_t time_ns, uint32_t running[CPUS],
                                    bool wild)
{
    static const struct nt_blob names[] = {{"ann", 3}, {"bob", 3}};
    static const uint16_t common[] = {
        NT_EVENT_SWITCH,       NT_EVENT_SWITCH,        NT_EVENT_WAKEUP,      NT_EVENT_SYSCALL_ENTER,
        NT_EVENT_SYSCALL_EXIT, NT_EVENT_SOCKET_ARRIVE, NT_EVENT_SOCKET_READ, NT_EVENT_SOCKET_WRITE};
    struct nt_event event = {.time_ns = time_ns,
                             .kind = common[test_random(seed) % 8],
                             .cpu = test_random(seed) % CPUS,
                             .id = test_random(seed) % (THREADS + 1),
                             .a = test_random(seed) % (THREADS + 1),
                             .b = test_random(seed) % 7};
    if (test_random(seed) % 3 == 0)
        event.kind =
            1 + test_random(seed) % (wild ? NT_EVENT_KIND_COUNT - 1 : NT_EVENT_MESSAGE_RECEIVE);
    if (test_random(seed) % 100 == 0)
        event.kind = NT_EVENT_SOCKET;
    if (event.kind == NT_EVENT_SOCKET)
        event.a = event.id | (event.id % 2 ? NT_SOCKET_ACCEPTED : 0);
    if (event.kind == NT_EVENT_GROUPS) {
        event.a = test_random(seed);
        event.a = NT_GROUP_ALL & (event.a | test_random(seed));
    }
    if (event.kind == NT_EVENT_SWITCH && test_random(seed) % 20)
        event.a = running[event.cpu];
    if (event.kind == NT_EVENT_SWITCH)
        running[event.cpu] = event.id;
    if (nt_kinds[event.kind].marker)
        event.cpu = NT_NO_CPU;
    if (nt_kinds[event.kind].has_blob)
        event.blob = &names[event.a % 2];
    return event;
}

/* Fields that a kind does not use must be 0. */
static bool make_valid(struct nt_event *event)
{
    for (unsigned cleared = 0; cleared < 8; cleared++) {
        struct nt_event tried = *event;
        tried.b = cleared & 1 && !nt_kinds[event->kind].has_blob ? 0 : tried.b;
        tried.a = cleared & 2 ? 0 : tried.a;
        tried.id = cleared & 4 ? 0 : tried.id;
        if (nt_event_is_valid(&tried)) {
            *event = tried;
            return true;
        }
    }
    return false;
}

struct nt_reader *test_random_trace(uint64_t seed, size_t count)
{
    struct nt_error error;
    const char *path = test_path("random.ntr");
    struct nt_writer *writer =
        nt_writer_create(path, &(struct nt_writer_options){.threads = 1}, &error);
    assert_ok(writer && nt_writer_set_info(writer, NT_INFO_TICK_NS, "2000", &error));
    struct nt_journal *journal = nt_journal_new(writer, &error);
    assert_ok(journal);
    uint32_t running[CPUS] = {0};
    uint64_t time_ns = START_NS;
    bool wild = seed % 2;
    for (size_t i = 0; i < count; i++) {
        struct nt_event event = random_event(&seed, time_ns, running, wild);
        if (make_valid(&event))
            assert_ok(nt_journal_add(journal, &event, 1, &error));
        time_ns += test_random(&seed) % 4 ? test_random(&seed) % 1000 : 0;
    }
    assert_ok(nt_journal_finish(journal, &error));
    nt_journal_free(journal);
    nt_writer_free(writer);
    struct nt_reader *reader = nt_reader_open(&path, 1, &error);
    assert_ok(reader);
    return reader;
}
