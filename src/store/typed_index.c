/* Finds a trace's typed streams and their segments. */
#include "store/entries.h"

#include "base/alloc.h"
#include "store/index.h"

#include <inttypes.h>

static bool add_schema(struct nt_reader *reader, const struct nt_block_place *place,
                       struct nt_map *numbers, struct nt_error *error)
{
    struct nt_buffer block = {0};
    struct nt_error why;
    if (nt_map_find(numbers, place->header.stream))
        return true;
    const uint8_t *payload = nt_place_read(place, &block, &why);
    struct nt_layout *layout = payload ? nt_layout_decode(&place->header, payload, &why) : NULL;
    nt_buffer_free(&block);
    if (!layout)
        return nt_reader_excuse(reader, place, &why, error);
    struct nt_typed_stream stream = {.layout = layout, .facts.schema = &layout->schema};
    if (nt_map_put(numbers, place->header.stream, reader->typed.count) &&
        nt_array_push(&reader->typed, stream))
        return true;
    nt_layout_free(layout);
    return nt_fail_memory(error);
}

static bool add_segment(struct nt_reader *reader, const struct nt_block_place *place,
                        const struct nt_map *numbers, struct nt_error *error)
{
    const struct nt_block_header *header = &place->header;
    const uint64_t *index = nt_map_find(numbers, header->stream);
    struct nt_typed_stream *stream = index ? &reader->typed.items[*index] : NULL;
    struct nt_error why;
    if (!stream || header->count == 0 || header->first_entry < stream->facts.entries ||
        header->first_entry > UINT64_MAX - header->count ||
        header->start < stream->facts.last_time) {
        nt_fail(&why, NT_ERROR_CORRUPT, stream ? "a block is out of place" : "its schema is lost");
        return nt_reader_excuse(reader, place, &why, error);
    }
    struct nt_stream_facts *facts = &stream->facts;
    uint64_t missing = header->first_entry - facts->entries;
    if (missing)
        nt_reader_add_problem(reader, NT_ERROR_CORRUPT,
                              "%s: %" PRIu64 " entries of %s are missing before byte %" PRIu64,
                              place->piece->name, missing, facts->schema->name, place->offset);
    stream->lost_entries += missing;
    facts->entries = header->first_entry + header->count;
    facts->stored_bytes += nt_block_size(header);
    if (header->codec == NT_CODEC_NONE) {
        stream->lost_entries += header->count;
        return true;
    }
    if (facts->segments++ == 0)
        facts->first_time = header->start;
    facts->last_time = header->end;
    return nt_array_push(&stream->segments, place) || nt_fail_memory(error);
}

bool nt_index_typed(struct nt_reader *reader, const struct nt_piece *piece, struct nt_error *error)
{
    struct nt_map numbers = {0};
    bool ok = true;
    for (size_t i = 0; ok && i < piece->blocks.count; i++) {
        if (piece->blocks.items[i].header.type == NT_BLOCK_TYPE_SCHEMA)
            ok = add_schema(reader, &piece->blocks.items[i], &numbers, error);
    }
    for (size_t i = 0; ok && i < piece->blocks.count; i++) {
        if (piece->blocks.items[i].header.type == NT_BLOCK_TYPE_ENTRIES)
            ok = add_segment(reader, &piece->blocks.items[i], &numbers, error);
    }
    nt_map_free(&numbers);
    return ok;
}

const struct nt_stream_facts *nt_reader_stream(const struct nt_reader *reader, size_t index)
{
    return index < reader->typed.count ? &reader->typed.items[index].facts : NULL;
}

bool nt_reader_find_stream(const struct nt_reader *reader, const char *name, size_t *index,
                           struct nt_error *error)
{
    for (size_t i = 0; i < reader->typed.count; i++) {
        if (strcmp(reader->typed.items[i].facts.schema->name, name) == 0) {
            *index = i;
            return true;
        }
    }
    return nt_fail(error, NT_ERROR_NOT_FOUND,
                   "the trace has no stream named %s; 'nanotrail info' lists its streams", name);
}
