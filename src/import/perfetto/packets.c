/* Perfetto's protobuf: a row of packets, some of which hold further packets, compressed. */
#include "import/format.h"

#define PACKET_TAG 0x0a
#define SAMPLE_SIZE 4096

/* Gives the length of a packet's tag and size, or 0 if there is none. */
static size_t read_frame(const uint8_t *data, size_t available, uint64_t *size)
{
    struct nt_bytes bytes = nt_bytes_over(data, available);
    bool tagged = nt_bytes_u8(&bytes) == PACKET_TAG;
    *size = nt_bytes_varint(&bytes);
    return tagged && !bytes.failed ? available - nt_bytes_left(&bytes) : 0;
}

/* Text that starts with a blank line has the same first byte, but no control characters. */
static bool claims_start(struct nt_import *import)
{
    const struct nt_buffer *head = &import->lines.buffer;
    if (head->size == 0 || head->data[0] != PACKET_TAG ||
        !nt_lines_peek(&import->lines, SAMPLE_SIZE, import->error))
        return false;
    size_t sample = NT_MIN(head->size, SAMPLE_SIZE);
    uint64_t size = 0;
    size_t frame = read_frame(head->data, sample, &size);
    bool binary = false;
    for (size_t i = 0; i < sample; i++)
        binary |= head->data[i] < '\t';
    return binary && frame && (size >= sample - frame || head->data[frame + size] == PACKET_TAG);
}

#ifdef NT_HAVE_PROTOBUF
#include "format/info.h"
#include "import/perfetto/reader.h"

#include <inttypes.h>
#include <stdio.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#define PACKET_LIMIT ((size_t)256 << 20)
#define FIRST_ROOM ((size_t)1 << 20)

static bool read_facts(struct nt_pftrace *reader, const Pftrace__Packet *packet)
{
    struct nt_import *import = reader->import;
    const Pftrace__SystemInfo__Utsname *system =
        packet->system_info ? packet->system_info->utsname : NULL;
    if (system && *system->machine &&
        (!nt_import_info(import, NT_INFO_KERNEL, system->release) ||
         !nt_linux_syscalls_state(&reader->state.syscalls, import, system->machine)))
        return false;
    for (size_t i = 0; packet->chrome_events && i < packet->chrome_events->n_metadata; i++) {
        const Pftrace__ChromeEvents__Fact *fact = packet->chrome_events->metadata[i];
        bool is_ours =
            strcmp(fact->name, NT_INFO_TICK_NS) == 0 || strcmp(fact->name, NT_INFO_ONLY_CPUS) == 0;
        if (is_ours && !nt_import_info(import, fact->name, fact->string_value))
            return false;
    }
    return true;
}

static bool read_plain(struct nt_pftrace *reader, const Pftrace__Packet *packet)
{
    reader->samples += packet->perf_sample != NULL;
    return (!packet->ftrace_events || nt_pftrace_read_bundle(reader, packet->ftrace_events)) &&
           (!packet->process_tree || nt_pftrace_read_tree(reader, packet->process_tree)) &&
           read_facts(reader, packet) && nt_pftrace_read_tracks(reader, packet);
}

/* Neither form need say how large it is. Returns false if it is damaged, or memory ran out. */
static bool decompress(const Pftrace__Packet *packet, struct nt_buffer *out)
{
    const ProtobufCBinaryData *zlib = &packet->compressed_packets;
    const ProtobufCBinaryData *zstd = &packet->zstd_compressed_packets;
    for (size_t room = FIRST_ROOM; room <= PACKET_LIMIT && nt_buffer_reserve(out, room);
         room *= 4) {
        uLongf size = room;
        if (zlib->len) {
            int status = uncompress(out->data, &size, zlib->data, zlib->len);
            out->size = status == Z_OK ? size : 0;
            if (status != Z_BUF_ERROR)
                return status == Z_OK;
        } else {
            size = ZSTD_decompress(out->data, room, zstd->data, zstd->len);
            out->size = ZSTD_isError(size) ? 0 : size;
            if (ZSTD_getErrorCode(size) != ZSTD_error_dstSize_tooSmall)
                return !ZSTD_isError(size);
        }
    }
    return false;
}

static bool read_compressed(struct nt_pftrace *reader, const Pftrace__Packet *packet)
{
    struct nt_buffer plain = {0};
    Pftrace__Trace *trace =
        decompress(packet, &plain) ? pftrace__trace__unpack(NULL, plain.size, plain.data) : NULL;
    bool ok = !plain.failed || nt_fail_memory(reader->import->error);
    reader->damaged += !trace;
    for (size_t i = 0; ok && trace && i < trace->n_packet; i++) {
        Pftrace__Packet *inner =
            pftrace__packet__unpack(NULL, trace->packet[i].len, trace->packet[i].data);
        reader->damaged += !inner;
        ok = !inner || read_plain(reader, inner);
        pftrace__packet__free_unpacked(inner, NULL);
    }
    pftrace__trace__free_unpacked(trace, NULL);
    nt_buffer_free(&plain);
    return ok;
}

static bool read_packet(struct nt_pftrace *reader, const uint8_t *data, size_t size)
{
    Pftrace__Packet *packet = pftrace__packet__unpack(NULL, size, data);
    reader->damaged += !packet;
    if (!packet)
        return true;
    bool compressed = packet->compressed_packets.len || packet->zstd_compressed_packets.len;
    bool ok = compressed ? read_compressed(reader, packet) : read_plain(reader, packet);
    pftrace__packet__free_unpacked(packet, NULL);
    return ok;
}

static bool read_packets(struct nt_pftrace *reader)
{
    struct nt_import *import = reader->import;
    struct nt_lines *lines = &import->lines;
    for (;;) {
        uint64_t size = 0;
        if (!nt_lines_peek(lines, 1 + NT_VARINT_MAX, import->error))
            return false;
        size_t left = lines->buffer.size - lines->at;
        if (left == 0)
            return true;
        size_t frame = read_frame(lines->buffer.data + lines->at, left, &size);
        if (frame && size <= PACKET_LIMIT && !nt_lines_peek(lines, frame + size, import->error))
            return false;
        if (!frame || size > lines->buffer.size - lines->at - frame) {
            nt_import_warn(import, "it is cut short or damaged at byte %" PRIu64, lines->offset);
            nt_import_partial(import, "Only the start of the input could be read.");
            return true;
        }
        if (!read_packet(reader, lines->buffer.data + lines->at + frame, size))
            return false;
        lines->at += frame + size;
        lines->offset += frame + size;
    }
}

static bool on_record(void *context, uint64_t time_ns, const Pftrace__Record *record)
{
    struct nt_pftrace *reader = context;
    if (time_ns != reader->frames_ns && !nt_pftrace_settle_frames(reader, true))
        return false;
    reader->state.time_ns = time_ns;
    switch (record->what_case) {
    case PFTRACE__RECORD__WHAT_FTRACE:
        return nt_pftrace_tracepoint(reader, record->cpu, record->ftrace) &&
               nt_pftrace_settle_frames(reader, false);
    case PFTRACE__RECORD__WHAT_MARKER:
        return nt_pftrace_marker(reader, record->marker);
    case PFTRACE__RECORD__WHAT_FRAME:
        return nt_pftrace_frame(reader, record);
    default:
        return nt_linux_lost(&reader->state, record->cpu, 1);
    }
}

static void tell_left_out(const struct nt_pftrace *reader)
{
    struct nt_import *import = reader->import;
    if (reader->samples)
        nt_import_missing(import, "Its %" PRIu64 " stack samples are not imported.",
                          reader->samples);
    if (reader->damaged) {
        nt_import_warn(import, "%" PRIu64 " packets are damaged", reader->damaged);
        nt_import_partial(import, "Damaged packets: %" PRIu64 ".", reader->damaged);
    }
    if (reader->unplaced) {
        nt_import_warn(import, "%" PRIu64 " track events have no thread or no known clock",
                       reader->unplaced);
        nt_import_partial(import, "Track events with no thread or no known clock: %" PRIu64 ".",
                          reader->unplaced);
    }
}

static void free_reader(struct nt_pftrace *reader)
{
    for (size_t i = 0; i < reader->sequences.count; i++) {
        nt_map_free(&reader->sequences.items[i]->names);
        free(reader->sequences.items[i]);
    }
    for (size_t i = 0; i < reader->tracks.count; i++)
        nt_array_free(&reader->tracks.items[i].open);
    nt_array_free(&reader->sequences);
    nt_array_free(&reader->tracks);
    nt_array_free(&reader->tasks);
    nt_array_free(&reader->frames);
    nt_map_free(&reader->sequence_by_id);
    nt_map_free(&reader->track_by_uuid);
    nt_map_free(&reader->task_by_tid);
    nt_map_free(&reader->last_by_cpu);
    nt_interner_free(&reader->texts);
    nt_spool_free(&reader->spool);
    nt_linux_free(&reader->state);
}

static bool read_perfetto(struct nt_import *import)
{
    struct nt_pftrace reader = {import, .spool = {.error = import->error}};
    bool ok = nt_linux_start(&reader.state, import) && read_packets(&reader) &&
              nt_spool_drain(&reader.spool, on_record, &reader) &&
              nt_pftrace_settle_frames(&reader, true) && nt_linux_finish(&reader.state);
    if (ok)
        tell_left_out(&reader);
    free_reader(&reader);
    return ok;
}
#else
static bool read_perfetto(struct nt_import *import)
{
    return nt_fail(import->error, NT_ERROR_UNSUPPORTED,
                   "this nanotrail was built without protobuf-c, which Perfetto's traces need");
}
#endif

const struct nt_import_format nt_import_perfetto = {
    .name = "perfetto",
    .title = "a Perfetto trace",
    .claims_start = claims_start,
    .read = read_perfetto,
};
