/*
 * Track events become markers. A slice on a thread's track is a region, and one on any other track
 * a request, as Android's asynchronous slices are.
 */
#ifdef NT_HAVE_PROTOBUF
#include "import/perfetto/reader.h"

#include "base/clock.h"

#include <math.h>

#define ANCESTOR_LIMIT 16
#define MONOTONIC_CLOCK 3

static struct nt_pftrace_track *track_of(struct nt_pftrace *reader, uint64_t uuid)
{
    uint64_t *number = nt_map_insert(&reader->track_by_uuid, uuid);
    if (number && *number == 0 && nt_array_push(&reader->tracks, (struct nt_pftrace_track){0}))
        *number = reader->tracks.count;
    if (number && *number != 0)
        return &reader->tracks.items[*number - 1];
    nt_fail_memory(reader->import->error);
    return NULL;
}

static bool describe_track(struct nt_pftrace *reader, const Pftrace__Track *given)
{
    struct nt_pftrace_track *track = track_of(reader, given->uuid);
    if (!track)
        return false;
    const Pftrace__Thread *thread = given->thread;
    const Pftrace__Process *process = given->process;
    track->parent = given->parent_uuid;
    track->of_thread = thread != NULL;
    track->tid = thread ? thread->tid : process ? process->pid : 0;
    return nt_pftrace_keep(reader, *given->name ? given->name : given->static_name, &track->name) &&
           (!thread ||
            nt_pftrace_name_thread(reader, thread->tid, thread->pid, thread->thread_name)) &&
           (!process || nt_pftrace_name_process(reader, process->pid, process->process_name));
}

/* The thread of the track or of its nearest ancestor that has one. */
static uint32_t owner_of(const struct nt_pftrace *reader, const struct nt_pftrace_track *track)
{
    for (int depth = 0; !track->tid && track->parent && depth < ANCESTOR_LIMIT; depth++) {
        uint64_t number = nt_map_get(&reader->track_by_uuid, track->parent, 0);
        if (!number)
            break;
        track = &reader->tracks.items[number - 1];
    }
    return track->tid;
}

static bool add(struct nt_pftrace *reader, uint64_t time_ns, Pftrace__Record__Slice marker,
                enum nt_event_kind kind)
{
    Pftrace__Record record = PFTRACE__RECORD__INIT;
    marker.kind = kind;
    record.what_case = PFTRACE__RECORD__WHAT_MARKER;
    record.marker = &marker;
    return nt_spool_add(&reader->spool, time_ns, &record);
}

/* Older writers give Chrome's phase letters. The id of an asynchronous slice goes with its name. */
static bool read_legacy(struct nt_pftrace *reader, uint64_t time_ns, Pftrace__Record__Slice marker,
                        const Pftrace__TrackEvent__Legacy *legacy)
{
    marker.value = nt_hash_u64(legacy->unscoped_id ^ legacy->local_id ^ legacy->global_id) +
                   nt_intern(&reader->texts, marker.text);
    switch (legacy->phase) {
    case 'B':
        return add(reader, time_ns, marker, NT_EVENT_REGION_BEGIN);
    case 'E':
        return add(reader, time_ns, marker, NT_EVENT_REGION_END);
    case 'X':
        return add(reader, time_ns, marker, NT_EVENT_REGION_BEGIN) &&
               add(reader, time_ns + legacy->duration_us * NT_MICROSECOND, marker,
                   NT_EVENT_REGION_END);
    case 'b':
    case 'S':
        return add(reader, time_ns, marker, NT_EVENT_REQUEST_BEGIN);
    case 'e':
    case 'F':
        return add(reader, time_ns, marker, NT_EVENT_REQUEST_END);
    default:
        return add(reader, time_ns, marker, NT_EVENT_MARK);
    }
}

static bool read_request(struct nt_pftrace *reader, struct nt_pftrace_track *track,
                         uint64_t time_ns, Pftrace__Record__Slice marker, bool begins)
{
    if (!begins && track->open.count == 0)
        return true;
    marker.value = begins ? ++reader->requests : track->open.items[--track->open.count].value;
    if (begins && !nt_array_push(&track->open, ((struct nt_pftrace_open){.value = marker.value})))
        return nt_fail_memory(reader->import->error);
    return add(reader, time_ns, marker, begins ? NT_EVENT_REQUEST_BEGIN : NT_EVENT_REQUEST_END);
}

static const char *name_of(const struct nt_pftrace *reader,
                           const struct nt_pftrace_sequence *sequence,
                           const Pftrace__TrackEvent *event)
{
    uint64_t iid =
        event->legacy_event && !event->name_iid ? event->legacy_event->name_iid : event->name_iid;
    uint64_t number = nt_map_get(&sequence->names, iid, NT_INTERN_NONE);
    const char *interned = iid ? nt_interner_text(&reader->texts, (uint32_t)number) : NULL;
    return interned ? interned : event->name;
}

static bool read_event(struct nt_pftrace *reader, struct nt_pftrace_sequence *sequence,
                       uint64_t time_ns, const Pftrace__TrackEvent *event)
{
    uint64_t uuid = event->track_uuid ? event->track_uuid : sequence->track;
    struct nt_pftrace_track *track = track_of(reader, uuid);
    if (!track)
        return false;
    Pftrace__Record__Slice marker = PFTRACE__RECORD__SLICE__INIT;
    marker.text = (char *)name_of(reader, sequence, event);
    marker.tid = owner_of(reader, track);
    bool is_slice = event->type == NT_PFTRACE_SLICE_BEGIN || event->type == NT_PFTRACE_SLICE_END;
    /* The export's flows only repeat its wake-ups. */
    if (sequence->is_nanotrail && (event->n_flow_ids || event->n_terminating_flow_ids))
        return true;
    if (sequence->is_nanotrail && (is_slice || (event->type == NT_PFTRACE_INSTANT && !marker.tid)))
        return nt_pftrace_read_frame(reader, track, time_ns, event, marker.text);
    if (!marker.tid) {
        uint64_t own = nt_map_get(&reader->track_by_uuid, sequence->track, 0);
        marker.tid = own && sequence->track ? reader->tracks.items[own - 1].tid : sequence->tid;
    }
    if (!marker.tid || marker.tid > INT32_MAX) {
        reader->unplaced++;
        return true;
    }
    if (!*marker.text)
        marker.text = (char *)(track->name ? track->name : "unnamed");
    if (event->type == NT_PFTRACE_COUNTER) {
        marker.value = (uint64_t)(event->counter_value ? event->counter_value
                                                       : llround(event->double_counter_value));
        return add(reader, time_ns, marker, NT_EVENT_COUNTER);
    }
    if (!event->type && event->legacy_event)
        return read_legacy(reader, time_ns, marker, event->legacy_event);
    if (is_slice && uuid && !track->of_thread)
        return read_request(reader, track, time_ns, marker, event->type == NT_PFTRACE_SLICE_BEGIN);
    return add(reader, time_ns, marker,
               !is_slice                               ? NT_EVENT_MARK
               : event->type == NT_PFTRACE_SLICE_BEGIN ? NT_EVENT_REGION_BEGIN
                                                       : NT_EVENT_REGION_END);
}

bool nt_pftrace_read_tracks(struct nt_pftrace *reader, const Pftrace__Packet *packet)
{
    uint64_t time_ns = 0;
    struct nt_pftrace_sequence *sequence = nt_pftrace_follow(reader, packet, &time_ns);
    const Pftrace__Thread *thread = packet->thread_descriptor;
    const Pftrace__Process *process = packet->process_descriptor;
    const Pftrace__TrackEvent *event = packet->track_event;
    if (!sequence)
        return false;
    if (packet->track_descriptor)
        return describe_track(reader, packet->track_descriptor);
    if (process)
        return nt_pftrace_name_process(reader, process->pid, process->process_name);
    if (thread) {
        sequence->tid = thread->tid;
        sequence->last_us = thread->reference_timestamp_us;
        return nt_pftrace_name_thread(reader, thread->tid, thread->pid, thread->thread_name);
    }
    if (!event)
        return true;
    if (event->time_case) {
        bool is_delta = event->time_case == PFTRACE__TRACK_EVENT__TIME_TIMESTAMP_DELTA_US;
        uint64_t us = is_delta ? sequence->last_us += event->timestamp_delta_us
                               : event->timestamp_absolute_us;
        time_ns = us * NT_MICROSECOND + reader->clock_offsets[MONOTONIC_CLOCK];
    }
    reader->unplaced += time_ns > INT64_MAX;
    return time_ns > INT64_MAX || read_event(reader, sequence, time_ns, event);
}

bool nt_pftrace_marker(struct nt_pftrace *reader, const Pftrace__Record__Slice *marker)
{
    struct nt_linux *state = &reader->state;
    struct nt_slice text = nt_slice_of(marker->text);
    struct nt_linux_task task;
    uint32_t key = 0;
    if (!nt_pftrace_meet_on_track(reader, marker->tid, &task))
        return false;
    if (marker->kind == NT_EVENT_MARK)
        return nt_linux_mark(state, task.tid, text);
    bool ends = marker->kind == NT_EVENT_REGION_END || marker->kind == NT_EVENT_REQUEST_END;
    bool is_region = marker->kind == NT_EVENT_REGION_BEGIN || marker->kind == NT_EVENT_REGION_END;
    return (ends || nt_linux_key(state, NT_NAMES_STRING, text, &key)) &&
           nt_linux_event(state, marker->kind, task.tid, key, is_region ? 0 : marker->value);
}
#else
typedef int nt_no_perfetto_tracks; /* C forbids an empty file */
#endif
