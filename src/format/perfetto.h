/* What the Perfetto export and its import agree on, beyond Perfetto's own schema. */
#ifndef NT_FORMAT_PERFETTO_H
#define NT_FORMAT_PERFETTO_H

#include "format/kinds.h"

/* Before a kind's name, it makes the name of a generic ftrace event. */
#define NT_PERFETTO_OWN_PREFIX "nanotrail_"

/* The kinds that go out so. */
#define NT_PERFETTO_OWN_KINDS                                                                      \
    (NT_KIND_BIT(NT_EVENT_GAP) | NT_KIND_BIT(NT_EVENT_GROUPS) | NT_KIND_BIT(NT_EVENT_CPU) |        \
     NT_KIND_BIT(NT_EVENT_RUNNING) | NT_KIND_BIT(NT_EVENT_STEAL) | NT_KIND_BIT(NT_EVENT_EXEC) |    \
     NT_KIND_BIT(NT_EVENT_THREAD) | NT_KIND_BIT(NT_EVENT_THREAD_STATE) |                           \
     NT_KIND_BIT(NT_EVENT_TASK_START) | NT_KIND_BIT(NT_EVENT_TASK_RUN) |                           \
     NT_KIND_BIT(NT_EVENT_TASK_STOP) | NT_KIND_BIT(NT_EVENT_TASK_WAKE) |                           \
     NT_KIND_BIT(NT_EVENT_TASK_GC) | NT_KIND_BIT(NT_EVENT_RANK) |                                  \
     NT_KIND_BIT(NT_EVENT_BARRIER_ARRIVE) | NT_KIND_BIT(NT_EVENT_BARRIER_LEAVE) |                  \
     NT_KIND_BIT(NT_EVENT_BARRIER_RELEASE))

/* Whether the low half of `a` is a task's id. */
static inline bool nt_kind_names_task(enum nt_event_kind kind)
{
    return kind == NT_EVENT_TASK_START || kind == NT_EVENT_TASK_RUN || kind == NT_EVENT_TASK_STOP ||
           kind == NT_EVENT_TASK_WAKE;
}

#endif
