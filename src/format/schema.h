/* The schemas of typed streams: checking, storing and loading them. */
#ifndef NT_FORMAT_SCHEMA_H
#define NT_FORMAT_SCHEMA_H

#include "format/block.h"

#include <nanotrail/store.h>

#define NT_MAX_SCHEMA_FIELDS 1024U
#define NT_NO_TIME_FIELD UINT32_MAX

/* A range of every entry: a field, or bytes that no field covers. */
struct nt_entry_column {
    uint32_t offset;
    uint32_t size;
};

/* A checked schema that owns its memory, and what follows from it. */
struct nt_layout {
    struct nt_schema schema; /* its type is never NULL, nor its segment size 0 */
    uint32_t time_offset;    /* or NT_NO_TIME_FIELD */
    struct nt_entry_column *columns;
    size_t column_count;
    struct nt_field *fields;
    struct nt_buffer stored; /* holds the names */
};

/* Fails with NT_ERROR_INVALID or _LIMIT, saying what is wrong with the schema. */
struct nt_layout *nt_layout_new(const struct nt_schema *schema, struct nt_error *error);
void nt_layout_free(struct nt_layout *layout);

bool nt_layout_encode(const struct nt_layout *layout, uint32_t stream, struct nt_buffer *block,
                      struct nt_block_header *header, struct nt_error *error);
struct nt_layout *nt_layout_decode(const struct nt_block_header *header, const void *payload,
                                   struct nt_error *error);

/*
 * Copies a caller's struct that starts with its size into ours, of `size` bytes. An older one is
 * padded with zeroes, and a newer one is refused if it sets what we do not know. `from` may be
 * NULL.
 */
bool nt_copy_sized(void *to, size_t size, const void *from, struct nt_error *error);

#endif
