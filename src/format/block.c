/* The file header, block headers and the trailer, with their checksums. */
#include "format/block.h"

#include <xxhash.h>

#define FILE_MAGIC "\x89NTR\r\n\x1a\n"
#define TRAILER_MAGIC "\xb1NTE"
#define KNOWN_REQUIRED_FEATURES 0U

struct stored_file_header {
    char magic[8];
    uint32_t version;
    uint32_t required_features;
    uint32_t optional_features;
    uint32_t checksum;
};

struct stored_block_header {
    char magic[4];
    uint8_t type;
    uint8_t codec;
    uint16_t notes_size;
    uint32_t stream;
    uint32_t payload_size;
    uint32_t sequence;
    uint32_t count;
    uint64_t first_entry;
    uint64_t start;
    uint64_t end;
    uint32_t payload_checksum;
    uint32_t checksum;
};

struct stored_trailer {
    uint64_t directory_offset;
    uint32_t checksum;
    char magic[4];
};

_Static_assert(sizeof(struct stored_file_header) == NT_FILE_HEADER_SIZE, "has padding");
_Static_assert(sizeof(struct stored_block_header) == NT_BLOCK_HEADER_SIZE, "has padding");
_Static_assert(sizeof(struct stored_trailer) == NT_FILE_TRAILER_SIZE, "has padding");

static uint32_t header_checksum(const struct stored_block_header *stored, const void *block)
{
    uint32_t seed = XXH32(stored, offsetof(struct stored_block_header, checksum), 0);
    return XXH32(nt_block_notes(block), stored->notes_size, seed);
}

void nt_block_begin(struct nt_buffer *block)
{
    static const uint8_t blank[NT_BLOCK_HEADER_SIZE];
    nt_buffer_clear(block);
    nt_buffer_put(block, blank, sizeof blank);
}

void nt_block_end_notes(const struct nt_buffer *block, struct nt_block_header *header)
{
    header->notes_size = block->failed ? 0 : (uint16_t)(block->size - NT_BLOCK_HEADER_SIZE);
}

bool nt_block_seal(struct nt_buffer *block, struct nt_block_header *header, struct nt_error *error)
{
    if (block->failed)
        return nt_fail_memory(error);
    size_t size = block->size - NT_BLOCK_HEADER_SIZE - header->notes_size;
    if (size > NT_MAX_PAYLOAD_SIZE)
        return nt_fail(error, NT_ERROR_LIMIT, "a block of %zu bytes is too large to store", size);
    header->payload_size = (uint32_t)size;
    header->payload_checksum = XXH32(nt_block_payload(header, block->data), size, 0);
    nt_block_rewrite(block->data, header);
    return true;
}

void nt_block_rewrite(void *block, const struct nt_block_header *header)
{
    struct stored_block_header stored = {.magic = NT_BLOCK_MAGIC,
                                         .type = header->type,
                                         .codec = header->codec,
                                         .notes_size = header->notes_size,
                                         .stream = header->stream,
                                         .payload_size = header->payload_size,
                                         .sequence = header->sequence,
                                         .count = header->count,
                                         .first_entry = header->first_entry,
                                         .start = header->start,
                                         .end = header->end,
                                         .payload_checksum = header->payload_checksum};
    stored.checksum = header_checksum(&stored, block);
    memcpy(block, &stored, sizeof stored);
}

bool nt_block_parse(const void *block, size_t size, struct nt_block_header *header,
                    struct nt_error *error)
{
    struct stored_block_header stored;
    if (size < sizeof stored)
        return nt_fail(error, NT_ERROR_TRUNCATED, "a block's header is cut short");
    memcpy(&stored, block, sizeof stored);
    if (memcmp(stored.magic, NT_BLOCK_MAGIC, sizeof stored.magic) != 0 ||
        stored.notes_size > NT_MAX_NOTES_SIZE)
        return nt_fail(error, NT_ERROR_CORRUPT, "a block's header is damaged");
    if (size - sizeof stored < stored.notes_size)
        return nt_fail(error, NT_ERROR_TRUNCATED, "a block's header is cut short");
    if (stored.checksum != header_checksum(&stored, block) ||
        stored.payload_size > NT_MAX_PAYLOAD_SIZE || stored.end < stored.start)
        return nt_fail(error, NT_ERROR_CORRUPT, "a block's header is damaged");
    *header = (struct nt_block_header){.type = stored.type,
                                       .codec = stored.codec,
                                       .notes_size = stored.notes_size,
                                       .stream = stored.stream,
                                       .payload_size = stored.payload_size,
                                       .sequence = stored.sequence,
                                       .count = stored.count,
                                       .payload_checksum = stored.payload_checksum,
                                       .first_entry = stored.first_entry,
                                       .start = stored.start,
                                       .end = stored.end};
    return true;
}

bool nt_block_verify_payload(const struct nt_block_header *header, const void *payload,
                             struct nt_error *error)
{
    return XXH32(payload, header->payload_size, 0) == header->payload_checksum ||
           nt_fail(error, NT_ERROR_CORRUPT, "a block's data does not match its checksum");
}

bool nt_block_verify(const void *block, size_t size, struct nt_block_header *header,
                     struct nt_error *error)
{
    if (!nt_block_parse(block, size, header, error) || nt_block_size(header) != size)
        return nt_fail(error, NT_ERROR_CORRUPT, "a block's header is damaged");
    return nt_block_verify_payload(header, nt_block_payload(header, block), error);
}

void nt_file_header_write(uint8_t header[NT_FILE_HEADER_SIZE])
{
    struct stored_file_header stored = {.magic = FILE_MAGIC, .version = NT_FORMAT_VERSION};
    stored.checksum = XXH32(&stored, offsetof(struct stored_file_header, checksum), 0);
    memcpy(header, &stored, sizeof stored);
}

bool nt_file_header_check(const void *bytes, size_t size, struct nt_error *error)
{
    struct stored_file_header stored;
    if (size == 0)
        return nt_fail(error, NT_ERROR_TRUNCATED, "the file is empty");
    if (memcmp(bytes, FILE_MAGIC, NT_MIN(size, sizeof stored.magic)) != 0)
        return nt_fail(error, NT_ERROR_FOREIGN,
                       "not a nanotrail trace; 'nanotrail import' converts other formats");
    if (size < sizeof stored)
        return nt_fail(error, NT_ERROR_TRUNCATED, "the file is truncated inside its header");
    memcpy(&stored, bytes, sizeof stored);
    if (stored.checksum != XXH32(&stored, offsetof(struct stored_file_header, checksum), 0))
        return nt_fail(error, NT_ERROR_CORRUPT, "the file's header is damaged");
    if (stored.version > NT_FORMAT_VERSION)
        return nt_fail(error, NT_ERROR_TOO_NEW,
                       "the file has format version %u, and this nanotrail reads up to %u; "
                       "upgrade nanotrail",
                       stored.version, NT_FORMAT_VERSION);
    if (stored.required_features & ~KNOWN_REQUIRED_FEATURES)
        return nt_fail(error, NT_ERROR_TOO_NEW,
                       "the file needs newer features (%#x) than this nanotrail has; "
                       "upgrade nanotrail",
                       stored.required_features);
    return true;
}

void nt_file_trailer_write(uint8_t trailer[NT_FILE_TRAILER_SIZE], uint64_t directory_offset)
{
    struct stored_trailer stored = {
        directory_offset, XXH32(&directory_offset, sizeof directory_offset, 0), TRAILER_MAGIC};
    memcpy(trailer, &stored, sizeof stored);
}

bool nt_file_trailer_read(const uint8_t trailer[NT_FILE_TRAILER_SIZE], uint64_t *directory_offset)
{
    uint8_t expected[NT_FILE_TRAILER_SIZE];
    memcpy(directory_offset, trailer, sizeof *directory_offset);
    nt_file_trailer_write(expected, *directory_offset);
    return memcmp(trailer, expected, sizeof expected) == 0;
}
