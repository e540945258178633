/* Every field is little-endian and aligned to a byte. A stream's file is open only to add a packet.
 */
#include "export/ctf_writer.h"

#include "base/clock.h"
#include "base/escape.h"
#include "format/info.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>

#define PACKET_SIZE ((size_t)64 * 1024)
#define MAGIC 0xc1fc1fc1U

struct __attribute__((packed)) packet_head {
    uint32_t magic;
    uint32_t stream_id;
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t content_bits;
    uint64_t packet_bits;
    uint64_t sequence;
    uint64_t lost_events;
    uint32_t cpu;
};

static const char layout[] =
    "typealias integer { size = 64; align = 8; signed = false; map = clock.monotonic.value; }"
    " := time_t;\n"
    "stream {\n"
    "\tid = 0;\n"
    "\tpacket.context := struct { time_t timestamp_begin; time_t timestamp_end;\n"
    "\t\tuint64_t content_size; uint64_t packet_size; uint64_t packet_seq_num;\n"
    "\t\tuint64_t events_discarded; uint32_t cpu_id; };\n"
    "\tevent.header := struct { uint32_t id; time_t timestamp; };\n"
    "\tevent.context := struct { int32_t _tid; };\n"
    "};\n";

static void fail_memory(struct nt_ctf_writer *writer)
{
    if (!writer->failed)
        nt_fail_memory(writer->export->error);
    writer->failed = true;
}

static bool write_packet(struct nt_ctf_writer *writer, uint16_t cpu)
{
    struct nt_export *export = writer->export;
    struct nt_ctf_stream *stream = &writer->streams.items[cpu];
    char name[16];
    char path[PATH_MAX];
    snprintf(name, sizeof name, "cpu_%u", cpu);
    if (stream->events.failed)
        return nt_fail_memory(export->error);
    if (!nt_export_path(export, name, path))
        return false;
    FILE *out = stream->packets ? fopen(path, "ae") : nt_export_open(export, name);
    if (!out)
        return stream->packets && nt_fail_errno(export->error, errno, "cannot write %s", path);
    uint64_t bits = 8 * (sizeof(struct packet_head) + stream->events.size);
    struct packet_head head = {MAGIC, 0,    stream->start_ns,  stream->end_ns,
                               bits,  bits, stream->packets++, stream->lost_events,
                               cpu};
    fwrite(&head, sizeof head, 1, out);
    if (stream->events.size > 0)
        fwrite(stream->events.data, 1, stream->events.size, out);
    stream->events.size = 0;
    stream->used = false;
    return nt_export_close(export, out, name);
}

/* With an open packet that reaches the place's time. NULL after a failure. */
static struct nt_ctf_stream *stream_at(struct nt_ctf_writer *writer,
                                       const struct nt_ctf_place *place)
{
    if (place->cpu >= writer->streams.count &&
        !nt_array_resize(&writer->streams, (size_t)place->cpu + 1))
        fail_memory(writer);
    if (writer->failed)
        return NULL;
    struct nt_ctf_stream *stream = &writer->streams.items[place->cpu];
    if (stream->events.size >= PACKET_SIZE)
        writer->failed = !write_packet(writer, place->cpu);
    stream->end_ns = NT_MAX(stream->end_ns, place->time_ns);
    if (!stream->used)
        stream->start_ns = stream->end_ns;
    stream->used = true;
    return stream;
}

static void declare(struct nt_ctf_writer *writer, uint64_t id, const char *const parts[3])
{
    nt_buffer_printf(&writer->declarations, "event {\n\tname = \"");
    for (size_t i = 0; i < 3; i++) {
        for (const char *at = parts[i]; *at; at++)
            nt_buffer_put_u8(&writer->declarations,
                             isalnum(*at & 0x7f) && *at > 0 ? (uint8_t)*at : '_');
    }
    nt_buffer_printf(&writer->declarations,
                     "\";\n\tid = %" PRIu64 ";\n\tstream_id = 0;\n\tfields := struct {", id);
}

void nt_ctf_begin(struct nt_ctf_writer *writer, const struct nt_ctf_place *place, uint64_t key,
                  const char *prefix, const char *name, const char *suffix)
{
    struct nt_ctf_stream *stream = stream_at(writer, place);
    uint64_t *id = nt_map_insert(&writer->classes, key);
    writer->event = stream ? &stream->events : &writer->spare;
    writer->spare.size = 0;
    if (!id)
        fail_memory(writer);
    if (!stream || !id)
        return;
    writer->declaring = *id == 0;
    if (writer->declaring) {
        *id = writer->classes.count;
        declare(writer, *id - 1, (const char *const[]){prefix, name, suffix});
    }
    nt_buffer_put_u32(writer->event, (uint32_t)*id - 1);
    nt_buffer_put_u64(writer->event, stream->end_ns);
    nt_buffer_put_u32(writer->event, (uint32_t)place->tid);
    writer->export->count++;
}

/* Readers drop the underscore, which keeps a name from being taken for a keyword. */
static void declare_field(struct nt_ctf_writer *writer, const char *type, const char *field)
{
    if (writer->declaring)
        nt_buffer_printf(&writer->declarations, " %s _%s;", type, field);
}

void nt_ctf_int(struct nt_ctf_writer *writer, const char *field, int64_t value)
{
    declare_field(writer, "int32_t", field);
    nt_buffer_put_u32(writer->event, (uint32_t)value);
}

void nt_ctf_signed(struct nt_ctf_writer *writer, const char *field, int64_t value)
{
    declare_field(writer, "int64_t", field);
    nt_buffer_put_u64(writer->event, (uint64_t)value);
}

void nt_ctf_unsigned(struct nt_ctf_writer *writer, const char *field, uint64_t value)
{
    declare_field(writer, "uint64_t", field);
    nt_buffer_put_u64(writer->event, value);
}

void nt_ctf_string(struct nt_ctf_writer *writer, const char *field, const char *text)
{
    declare_field(writer, "string", field);
    nt_put_printable(writer->event, text, "");
    nt_buffer_put_u8(writer->event, 0);
}

void nt_ctf_end(struct nt_ctf_writer *writer)
{
    if (writer->declaring)
        nt_buffer_printf(&writer->declarations, " };\n};\n");
    writer->declaring = false;
}

/* Readers see a loss as a difference between two packets, and take it to follow the second. */
void nt_ctf_lose(struct nt_ctf_writer *writer, const struct nt_ctf_place *place, uint64_t count)
{
    struct nt_ctf_stream *stream = stream_at(writer, place);
    if (!stream || writer->failed)
        return;
    writer->failed = !write_packet(writer, place->cpu);
    stream->lost_events += count;
    if (stream_at(writer, place))
        writer->failed = !write_packet(writer, place->cpu);
}

static void write_setting(FILE *out, const char *key, const char *value)
{
    if (!value)
        return;
    fprintf(out, "\t%s = \"", key);
    for (; *value; value++)
        fputc(*value < ' ' || *value > '~' || *value == '"' || *value == '\\' ? '_' : *value, out);
    fputs("\";\n", out);
}

/* Trace Compass picks its names for events by the tracer that the environment gives. */
static bool write_metadata(struct nt_ctf_writer *writer)
{
    const struct nt_reader *reader = writer->export->scan->reader;
    uint64_t offset_ns = nt_reader_info_number(reader, NT_INFO_WALL_OFFSET_NS, 0);
    FILE *out = nt_export_open(writer->export, "metadata");
    if (!out)
        return false;
    fputs("/* CTF 1.8 */\n", out);
    for (int bits = 32; bits <= 64; bits *= 2)
        fprintf(out,
                "typealias integer { size = %d; align = 8; signed = false; } := uint%d_t;\n"
                "typealias integer { size = %d; align = 8; signed = true; } := int%d_t;\n",
                bits, bits, bits, bits);
    fputs("trace {\n\tmajor = 1;\n\tminor = 8;\n\tbyte_order = le;\n"
          "\tpacket.header := struct { uint32_t magic; uint32_t stream_id; };\n};\n"
          "env {\n\tdomain = \"kernel\";\n\tsysname = \"Linux\";\n"
          "\ttracer_name = \"lttng-modules\";\n\ttracer_major = 2;\n\ttracer_minor = 13;\n"
          "\ttracer_patchlevel = 0;\n\texported_by = \"nanotrail " NT_VERSION "\";\n",
          out);
    write_setting(out, "hostname", nt_reader_info(reader, NT_INFO_HOST));
    write_setting(out, "kernel_release", nt_reader_info(reader, NT_INFO_KERNEL));
    write_setting(out, "architecture", nt_reader_info(reader, NT_INFO_ARCHITECTURE));
    fprintf(out,
            "};\nclock {\n\tname = monotonic;\n\tfreq = 1000000000;\n\toffset_s = %" PRIu64
            ";\n\toffset = %" PRIu64 ";\n};\n%s",
            offset_ns / NT_SECOND, offset_ns % NT_SECOND, layout);
    if (writer->declarations.size > 0)
        fwrite(writer->declarations.data, 1, writer->declarations.size, out);
    return nt_export_close(writer->export, out, "metadata");
}

bool nt_ctf_writer_finish(struct nt_ctf_writer *writer)
{
    if (writer->declarations.failed)
        fail_memory(writer);
    for (size_t cpu = 0; !writer->failed && cpu < writer->streams.count; cpu++)
        writer->failed = writer->streams.items[cpu].used && !write_packet(writer, (uint16_t)cpu);
    return !writer->failed && write_metadata(writer);
}

void nt_ctf_writer_free(struct nt_ctf_writer *writer)
{
    for (size_t cpu = 0; cpu < writer->streams.count; cpu++)
        nt_buffer_free(&writer->streams.items[cpu].events);
    nt_array_free(&writer->streams);
    nt_map_free(&writer->classes);
    nt_buffer_free(&writer->declarations);
    nt_buffer_free(&writer->spare);
}
