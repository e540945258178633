/* Perfetto's protobuf. Its reader sorts by time, so the tracks follow one another in the file. */
#include "export/slices.h"

#ifdef NT_HAVE_PROTOBUF
#include "export/perfetto.h"
#include "format/info.h"

#define PATH_STEPS 200000
#define CONTINUED NT_ACTIVITY_KIND_COUNT /* a second category, of slices that had begun unseen */
#define CATEGORY_COUNT (CONTINUED + 1)

struct track_writer {
    struct nt_slices slices;
    FILE *out;
    uint64_t track; /* the present lane's */
};

/* Activities are the names, and their kinds the categories. Both count from 1. */
static void write_names(struct track_writer *writer)
{
    size_t count = CATEGORY_COUNT + nt_model_activity_count(writer->slices.model);
    for (uint32_t i = 0; i < count; i++) {
        Perfetto__InternedName name = PERFETTO__INTERNED_NAME__INIT;
        Perfetto__InternedData data = PERFETTO__INTERNED_DATA__INIT;
        data.event_categories = data.event_names = (Perfetto__InternedName *[]){&name};
        if (i < CATEGORY_COUNT) {
            data.n_event_categories = 1;
            name.iid = i + 1;
            name.name = (char *)(i == CONTINUED ? "continued" : nt_activity_kind_name(i));
        } else {
            data.n_event_names = 1;
            name.iid = i - CATEGORY_COUNT + 1;
            name.name =
                (char *)nt_slices_activity_name(&writer->slices, (uint32_t)name.iid - 1, "");
        }
        Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
        packet.interned_data = &data;
        packet.sequence_flags = i == 0 ? NT_PERFETTO_STATE_CLEARED : NT_PERFETTO_NEEDS_STATE;
        nt_perfetto_packet(writer->out, &packet);
    }
}

static void write_fact(struct track_writer *writer, const char *name)
{
    const char *value = nt_reader_info(writer->slices.export->scan->reader, name);
    Perfetto__ChromeMetadata fact = PERFETTO__CHROME_METADATA__INIT;
    Perfetto__ChromeEventBundle facts = PERFETTO__CHROME_EVENT_BUNDLE__INIT;
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    if (!value)
        return;
    fact.name = (char *)name;
    fact.string_value = (char *)nt_slices_text(&writer->slices, value, "");
    facts.n_metadata = 1;
    facts.metadata = (Perfetto__ChromeMetadata *[]){&fact};
    packet.chrome_events = &facts;
    nt_perfetto_packet(writer->out, &packet);
}

static void mark_kernel_thread(struct track_writer *writer, uint32_t tid)
{
    Perfetto__ProcessTree__Process process = PERFETTO__PROCESS_TREE__PROCESS__INIT;
    Perfetto__ProcessTree tree = PERFETTO__PROCESS_TREE__INIT;
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    process.pid = (int32_t)tid;
    process.is_kthread = true;
    tree.n_processes = 1;
    tree.processes = (Perfetto__ProcessTree__Process *[]){&process};
    packet.process_tree = &tree;
    nt_perfetto_packet(writer->out, &packet);
}

static void describe_node(struct track_writer *writer, const struct nt_lane *lane)
{
    Perfetto__ProcessDescriptor process = PERFETTO__PROCESS_DESCRIPTOR__INIT;
    Perfetto__TrackDescriptor track = PERFETTO__TRACK_DESCRIPTOR__INIT;
    track.uuid = nt_perfetto_track(NT_PERFETTO_NODE, lane->node);
    if (lane->thread) {
        process.pid = (int32_t)lane->thread->pid;
        process.process_name =
            (char *)nt_slices_text(&writer->slices, lane->thread->process->comm, "");
        track.process = &process;
    } else {
        track.name = (char *)"Idle CPUs and gaps";
    }
    nt_perfetto_describe(writer->out, &track);
}

static bool begin_lane(void *context, const struct nt_lane *lane)
{
    struct track_writer *writer = context;
    if (lane->rank == 0)
        describe_node(writer, lane);
    if (lane->thread && lane->thread->kernel)
        mark_kernel_thread(writer, lane->tid);
    Perfetto__ThreadDescriptor thread = PERFETTO__THREAD_DESCRIPTOR__INIT;
    Perfetto__TrackDescriptor track = PERFETTO__TRACK_DESCRIPTOR__INIT;
    track.uuid = writer->track = nt_perfetto_track(NT_PERFETTO_LANE, lane->number);
    if (lane->thread) {
        thread.pid = (int32_t)lane->thread->pid;
        thread.tid = (int32_t)lane->tid;
        thread.thread_name = (char *)nt_slices_text(&writer->slices, lane->thread->comm, "");
        track.thread = &thread;
    } else {
        track.parent_uuid = nt_perfetto_track(NT_PERFETTO_NODE, lane->node);
        track.name = (char *)nt_slices_lane_name(&writer->slices, lane, "");
    }
    nt_perfetto_describe(writer->out, &track);
    return true;
}

static bool enter(void *context, uint64_t time_ns, uint32_t activity, bool entered)
{
    struct track_writer *writer = context;
    Perfetto__TrackEvent event = PERFETTO__TRACK_EVENT__INIT;
    event.type = PERFETTO__TRACK_EVENT__TYPE__TYPE_SLICE_BEGIN;
    event.track_uuid = writer->track;
    event.has_name_iid = true;
    event.name_iid = activity + 1;
    event.n_category_iids = entered ? 1 : 2;
    event.category_iids =
        (uint64_t[]){nt_model_activity(writer->slices.model, activity)->kind + 1, CONTINUED + 1};
    nt_perfetto_event(writer->out, time_ns, &event);
    return true;
}

static bool leave(void *context, uint64_t time_ns, uint32_t activity)
{
    (void)activity;
    struct track_writer *writer = context;
    Perfetto__TrackEvent event = PERFETTO__TRACK_EVENT__INIT;
    event.type = PERFETTO__TRACK_EVENT__TYPE__TYPE_SLICE_END;
    event.track_uuid = writer->track;
    nt_perfetto_event(writer->out, time_ns, &event);
    return true;
}

static void write_steps(struct track_writer *writer, const struct nt_why *why)
{
    uint64_t origin_ns = nt_reader_facts(writer->slices.export->scan->reader)->start_ns;
    char label[128];
    char name[256];
    snprintf(name, sizeof name, "Critical path: %s", why->subject);
    Perfetto__TrackDescriptor track = PERFETTO__TRACK_DESCRIPTOR__INIT;
    track.uuid = writer->track = nt_perfetto_track(NT_PERFETTO_PATH, 0);
    track.name = (char *)nt_slices_text(&writer->slices, name, "");
    nt_perfetto_describe(writer->out, &track);
    for (size_t i = 0; i < why->step_count; i++) {
        const struct nt_step *step = &why->path[i];
        nt_export_label(label, sizeof label, nt_cause_kind_name(step->kind), step->name);
        snprintf(name, sizeof name, "%s %s", step->comm ? step->comm : "unknown", label);
        Perfetto__TrackEvent event = PERFETTO__TRACK_EVENT__INIT;
        event.type = PERFETTO__TRACK_EVENT__TYPE__TYPE_SLICE_BEGIN;
        event.track_uuid = track.uuid;
        event.name = (char *)nt_slices_text(&writer->slices, name, "");
        nt_perfetto_event(writer->out, origin_ns + step->start_ns, &event);
        leave(writer, origin_ns + step->start_ns + step->ns, 0);
    }
}

/* A trace may have nothing that a path could be of. That is a failure only if one was asked for. */
static bool write_path(struct track_writer *writer, struct nt_export *export)
{
    struct nt_why_options options = export->options->why;
    options.path_limit = PATH_STEPS;
    struct nt_why *why = nt_why_run(export->scan, &options, export->error);
    if (!why) {
        enum nt_status status = export->error->status;
        if (options.target != NT_WHY_DEFAULT || options.choice.port || options.choice.region ||
            !nt_export_lacks_subject(status))
            return false;
        nt_export_warn(export, "there is no track for a critical path; choose one with --tid, "
                               "--slowest or --request");
        return true;
    }
    if (why->path_truncated)
        nt_export_warn(export, "the critical path's track has only its %d longest steps",
                       PATH_STEPS);
    write_steps(writer, why);
    nt_why_free(why);
    return true;
}

static bool write_perfetto(struct nt_export *export)
{
    struct track_writer writer = {.out = export->out};
    struct nt_slice_visitor visitor = {&writer, begin_lane, enter, leave, NULL, NULL};
    bool ok = nt_slices_read_all(&writer.slices, export);
    if (ok) {
        write_names(&writer);
        write_fact(&writer, NT_INFO_TICK_NS);
        write_fact(&writer, NT_INFO_ONLY_CPUS);
    }
    ok = ok && write_path(&writer, export) && nt_slices_visit(&writer.slices, &visitor) &&
         nt_perfetto_write_events(&writer.slices);
    nt_slices_free(&writer.slices);
    return ok;
}
#else
#define write_perfetto NULL
#endif

const struct nt_export_format nt_export_perfetto = {
    .name = "perfetto",
    .output = "nanotrail.pftrace",
    .unit = "slices",
    .next = "open",
    .next_suffix = " at https://ui.perfetto.dev",
    .binary = true,
    .needs = "protobuf-c",
    .write = write_perfetto,
};
