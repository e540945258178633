/* The directory: the header and notes of every block before it, which follow each other closely. */
#ifndef NT_FORMAT_DIRECTORY_H
#define NT_FORMAT_DIRECTORY_H

#include "format/block.h"

/* All zeroes is empty. One that outgrows a block stays empty, which tells readers to scan. */
struct nt_directory {
    struct nt_buffer plain;
    uint32_t count;
    bool overflowed;
};

void nt_directory_add(struct nt_directory *directory, const struct nt_block_header *header,
                      const void *notes);

/* Also frees the directory. */
bool nt_directory_encode(struct nt_directory *directory, struct nt_buffer *block,
                         struct nt_block_header *header, struct nt_error *error);

/* Reads an entry of an expanded directory, all but the checksum. Returns the notes, or NULL. */
const uint8_t *nt_directory_next(struct nt_bytes *bytes, struct nt_block_header *header);

#endif
