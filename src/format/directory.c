/* An entry is a header's fields as varints, then the notes. */
#include "format/directory.h"

#include "format/metadata.h"

#define MAX_DIRECTORY_SIZE (NT_MAX_PAYLOAD_SIZE / 2)

void nt_directory_add(struct nt_directory *directory, const struct nt_block_header *header,
                      const void *notes)
{
    struct nt_buffer *plain = &directory->plain;
    if (directory->overflowed)
        return;
    nt_buffer_put_u8(plain, header->type);
    nt_buffer_put_u8(plain, header->codec);
    nt_buffer_put_varint(plain, header->stream);
    nt_buffer_put_varint(plain, header->payload_size);
    nt_buffer_put_varint(plain, header->sequence);
    nt_buffer_put_varint(plain, header->count);
    nt_buffer_put_varint(plain, header->first_entry);
    nt_buffer_put_varint(plain, header->start);
    nt_buffer_put_varint(plain, header->end - header->start);
    nt_buffer_put_blob(plain, notes, header->notes_size);
    directory->count++;
    if (plain->failed || plain->size > MAX_DIRECTORY_SIZE) {
        nt_buffer_free(plain);
        *directory = (struct nt_directory){.overflowed = true};
    }
}

bool nt_directory_encode(struct nt_directory *directory, struct nt_buffer *block,
                         struct nt_block_header *header, struct nt_error *error)
{
    *header = (struct nt_block_header){.type = NT_BLOCK_TYPE_DIRECTORY, .count = directory->count};
    return nt_metadata_seal(&directory->plain, block, header, error);
}

const uint8_t *nt_directory_next(struct nt_bytes *bytes, struct nt_block_header *header)
{
    size_t notes_size = 0;
    *header = (struct nt_block_header){.type = nt_bytes_u8(bytes)};
    header->codec = nt_bytes_u8(bytes);
    header->stream = (uint32_t)nt_bytes_varint(bytes);
    header->payload_size = (uint32_t)nt_bytes_varint(bytes);
    header->sequence = (uint32_t)nt_bytes_varint(bytes);
    header->count = (uint32_t)nt_bytes_varint(bytes);
    header->first_entry = nt_bytes_varint(bytes);
    header->start = nt_bytes_varint(bytes);
    header->end = header->start + nt_bytes_varint(bytes);
    const uint8_t *notes = nt_bytes_blob(bytes, &notes_size);
    header->notes_size = (uint16_t)notes_size;
    bool sound = !bytes->failed && notes_size <= NT_MAX_NOTES_SIZE &&
                 header->payload_size <= NT_MAX_PAYLOAD_SIZE && header->end >= header->start;
    return sound ? notes : NULL;
}
