/* What the parts of the Perfetto export share: tracks and slices, and the events over them. */
#ifndef NT_EXPORT_PERFETTO_H
#define NT_EXPORT_PERFETTO_H

#include "export/slices.h"
#include "perfetto.pb-c.h"

/* A packet's sequence_flags. */
#define NT_PERFETTO_STATE_CLEARED 1
#define NT_PERFETTO_NEEDS_STATE 2

/* The high half of a track's id. The low half is a number within that family. */
enum nt_perfetto_family {
    NT_PERFETTO_LANE = 1,
    NT_PERFETTO_NODE,
    NT_PERFETTO_COUNTER,
    NT_PERFETTO_PATH,
};

static inline uint64_t nt_perfetto_track(enum nt_perfetto_family family, uint32_t number)
{
    return (uint64_t)family << 32 | number;
}

void nt_perfetto_packet(FILE *out, Perfetto__TracePacket *packet);
void nt_perfetto_describe(FILE *out, Perfetto__TrackDescriptor *track);
void nt_perfetto_event(FILE *out, uint64_t time_ns, Perfetto__TrackEvent *event);
/* `lost` makes Perfetto warn of a loss on that CPU. */
void nt_perfetto_ftrace(FILE *out, uint16_t cpu, Perfetto__FtraceEvent *event, bool lost);

/* A thread that the filter leaves out passes for the idle task. */
uint32_t nt_perfetto_tid(const struct nt_slices *slices, const struct nt_model *model,
                         uint32_t tid);

struct nt_perfetto_cpu {
    struct nt_event state; /* its last `cpu` event */
    struct nt_event gap;   /* one that reaches into the range, if it has a kind */
    bool begun;
};

/* perfetto_own.c: an observer that writes nanotrail's own events. The caller frees `cpus`. */
struct nt_perfetto_own {
    struct nt_slices *slices;
    struct nt_model *model;
    NT_ARRAY(struct nt_perfetto_cpu) cpus;
    uint32_t groups;
    bool begun;
};

bool nt_perfetto_own_begin(struct nt_perfetto_own *own, struct nt_slices *slices,
                           struct nt_model *model);
void nt_perfetto_own_end(struct nt_perfetto_own *own);

/* Reads the trace again, for scheduling, flows, marks and counters on the lanes' tracks. */
bool nt_perfetto_write_events(struct nt_slices *slices);

#endif
