/* Wraps descriptors and events in packets of one sequence. */
#ifdef NT_HAVE_PROTOBUF
#include "export/perfetto.h"
#include "export/protobuf.h"

#define SEQUENCE 1

void nt_perfetto_packet(FILE *out, Perfetto__TracePacket *packet)
{
    packet->has_trusted_packet_sequence_id = true;
    packet->trusted_packet_sequence_id = SEQUENCE;
    packet->has_sequence_flags = packet->sequence_flags != 0;
    Perfetto__Trace trace = PERFETTO__TRACE__INIT;
    trace.n_packet = 1;
    trace.packet = &packet;
    nt_protobuf_write(out, &trace.base);
}

void nt_perfetto_describe(FILE *out, Perfetto__TrackDescriptor *track)
{
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    track->has_parent_uuid = track->parent_uuid != 0;
    packet.track_descriptor = track;
    nt_perfetto_packet(out, &packet);
}

void nt_perfetto_event(FILE *out, uint64_t time_ns, Perfetto__TrackEvent *event)
{
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    packet.has_timestamp = true;
    packet.timestamp = time_ns;
    packet.track_event = event;
    packet.sequence_flags = event->has_name_iid ? NT_PERFETTO_NEEDS_STATE : 0;
    nt_perfetto_packet(out, &packet);
}

void nt_perfetto_ftrace(FILE *out, uint16_t cpu, Perfetto__FtraceEvent *event, bool lost)
{
    Perfetto__FtraceEventBundle bundle = PERFETTO__FTRACE_EVENT_BUNDLE__INIT;
    bundle.cpu = cpu;
    bundle.n_event = 1;
    bundle.event = &event;
    bundle.has_lost_events = bundle.lost_events = lost;
    Perfetto__TracePacket packet = PERFETTO__TRACE_PACKET__INIT;
    packet.ftrace_events = &bundle;
    nt_perfetto_packet(out, &packet);
}
#else
typedef int nt_no_perfetto_packets; /* C forbids an empty file */
#endif
