/*
 * A Perfetto trace is read in two passes. The first takes packets apart, in the order of the file,
 * and spools a record for each event. The second turns the sorted records into events.
 */
#ifndef NT_IMPORT_PERFETTO_READER_H
#define NT_IMPORT_PERFETTO_READER_H

#include "base/intern.h"
#include "import/linux.h"
#include "import/perfetto/spool.h"

#define NT_PFTRACE_SHARED_CLOCKS 64 /* later ids belong to one sequence */

enum nt_pftrace_track_event_type {
    NT_PFTRACE_SLICE_BEGIN = 1,
    NT_PFTRACE_SLICE_END,
    NT_PFTRACE_INSTANT,
    NT_PFTRACE_COUNTER
};

/* What the process tree and the tracks' descriptors say of a thread. */
struct nt_pftrace_task {
    uint32_t pid;
    const char *name;      /* may be NULL */
    const char *program;   /* of the process that it leads; may be NULL */
    uint64_t throttled_ns; /* when the export last showed it held back by its quota */
    uint32_t carrier;      /* of a goroutine: the thread that last ran it */
    uint32_t later_tid;    /* what an exec made of its id, or 0 */
    uint16_t cpu;          /* that it last got */
    uint8_t state;         /* enum nt_switch_state, of its latest wait */
    bool kernel;
    bool described; /* to the second pass */
    bool placed;    /* the second pass has seen it get or leave a CPU */
};

/* A slice that has begun: the event that ends it, or 0, with that event's fields. */
struct nt_pftrace_open {
    uint32_t kind;
    uint32_t key;
    uint64_t value;
};

struct nt_pftrace_track {
    uint64_t uuid;
    uint64_t parent;
    uint32_t tid; /* its thread, or its process's first; 0 if it has neither */
    bool of_thread;
    const char *name; /* may be NULL */
    NT_ARRAY(struct nt_pftrace_open) open;
};

struct nt_pftrace_clock {
    uint64_t last;      /* in its own units */
    uint64_t unit_ns;   /* 0 if it is not defined */
    uint64_t offset_ns; /* to the shared clock `base` */
    uint32_t base;
    bool incremental;
};

/* The state of one writer's packets. */
struct nt_pftrace_sequence {
    struct nt_map names; /* an interned id -> its number in `texts` */
    struct nt_pftrace_clock clocks[NT_PFTRACE_SHARED_CLOCKS];
    uint32_t clock;
    uint64_t track;
    uint32_t tid;      /* of older writers, which describe a thread and no track */
    uint64_t last_us;  /* of those too */
    bool is_nanotrail; /* its categories are the kinds of activity */
};

/* One end of a slice from nanotrail's export, whose thread has no CPU yet. */
struct nt_pftrace_frame {
    uint32_t kind;
    uint32_t tid;
    uint32_t key;
    uint16_t cpu;   /* of a CPU's own track; else NT_NO_CPU */
    bool continued; /* it had begun unseen */
};

struct nt_pftrace {
    struct nt_import *import;
    struct nt_spool spool;
    struct nt_interner texts;
    NT_ARRAY(struct nt_pftrace_task) tasks;
    struct nt_map task_by_tid;
    uint64_t samples; /* which are not read */
    uint64_t damaged; /* packets */

    NT_ARRAY(struct nt_pftrace_sequence *) sequences;
    struct nt_map sequence_by_id;
    NT_ARRAY(struct nt_pftrace_track) tracks;
    struct nt_map track_by_uuid;
    uint64_t clock_offsets[NT_PFTRACE_SHARED_CLOCKS]; /* to the time since boot */
    struct nt_map last_by_cpu;                        /* the time of its latest record */
    uint64_t requests;
    uint64_t unplaced; /* track events that have no time or no thread */

    struct nt_linux state;
    NT_ARRAY(struct nt_pftrace_frame) frames;
    uint64_t frames_ns;
    bool has_frames; /* it is nanotrail's export */
};

/* tasks.c. The entry is valid until the next call; NULL if memory ran out. */
struct nt_pftrace_task *nt_pftrace_task(struct nt_pftrace *reader, uint32_t tid);
/* Keeps a copy, unless the text is empty. */
bool nt_pftrace_keep(struct nt_pftrace *reader, const char *text, const char **kept);
bool nt_pftrace_name_thread(struct nt_pftrace *reader, uint32_t tid, uint32_t pid,
                            const char *name);
bool nt_pftrace_name_process(struct nt_pftrace *reader, uint32_t pid, const char *command);
bool nt_pftrace_read_tree(struct nt_pftrace *reader, const Pftrace__ProcessTree *tree);
/* In the second pass: describes the thread if that is news, and gives it its best name. */
bool nt_pftrace_meet(struct nt_pftrace *reader, uint32_t tid, const char *comm,
                     struct nt_linux_task *task);
/* The same for the thread of a track, whose records come from no CPU. */
bool nt_pftrace_meet_on_track(struct nt_pftrace *reader, uint32_t tid, struct nt_linux_task *task);
/* A thread that has been met gets or leaves the present CPU. */
void nt_pftrace_place(struct nt_pftrace *reader, uint32_t tid);

/* sequences.c. Applies a packet's clocks, defaults and names. With no time, it gives UINT64_MAX. */
struct nt_pftrace_sequence *nt_pftrace_follow(struct nt_pftrace *reader,
                                              const Pftrace__Packet *packet, uint64_t *time_ns);

/* tracks.c */
bool nt_pftrace_read_tracks(struct nt_pftrace *reader, const Pftrace__Packet *packet);
bool nt_pftrace_marker(struct nt_pftrace *reader, const Pftrace__Record__Slice *marker);

/* frames.c: the slices of nanotrail's own export, which are calls and interrupts again. */
bool nt_pftrace_read_frame(struct nt_pftrace *reader, struct nt_pftrace_track *track,
                           uint64_t time_ns, const Pftrace__TrackEvent *event, const char *name);
bool nt_pftrace_frame(struct nt_pftrace *reader, const Pftrace__Record *record);
/* Applies the frames whose threads now have a CPU; with `all`, the others too. */
bool nt_pftrace_settle_frames(struct nt_pftrace *reader, bool all);

/* own.c. The kind is 0 for any event but one of nanotrail's own. */
enum nt_event_kind nt_pftrace_own_kind(const Pftrace__Ftrace *event);
bool nt_pftrace_own_event(struct nt_pftrace *reader, uint16_t cpu, const Pftrace__Ftrace *given);

/* kernel.c */
bool nt_pftrace_read_bundle(struct nt_pftrace *reader, const Pftrace__Bundle *bundle);
bool nt_pftrace_tracepoint(struct nt_pftrace *reader, uint32_t cpu, const Pftrace__Ftrace *event);

#endif
