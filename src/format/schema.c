/* Every layout is parsed from its stored form, so a caller's schema and a file's get one check. */
#include "format/schema.h"

#include "base/alloc.h"
#include "format/compress.h"
#include "format/metadata.h"

#define MAX_NAME_LENGTH 255U
#define DEFAULT_SEGMENT_SIZE (4U << 20)
#define LEAST_DATA_SEGMENT_SIZE 16U

bool nt_copy_sized(void *to, size_t size, const void *from, struct nt_error *error)
{
    size_t given = 0;
    memset(to, 0, size);
    if (!from)
        return true;
    memcpy(&given, from, sizeof given);
    if (given < sizeof given)
        return nt_fail(error, NT_ERROR_INVALID, "set the struct's `size` to its sizeof");
    for (size_t i = size; i < given; i++) {
        if (((const char *)from)[i])
            return nt_fail(error, NT_ERROR_TOO_NEW,
                           "the struct sets a member that this library lacks; upgrade nanotrail");
    }
    memcpy(to, from, NT_MIN(size, given));
    return true;
}

static bool check_name(const char *name, const char *what, struct nt_error *error)
{
    size_t length = 0;
    while (name[length] > ' ' && name[length] <= '~')
        length++;
    if (length > 0 && length <= MAX_NAME_LENGTH && name[length] == '\0')
        return true;
    return nt_fail(error, NT_ERROR_INVALID,
                   "%s must be 1 to %u bytes of printable ASCII without spaces", what,
                   MAX_NAME_LENGTH);
}

static bool size_suits(const struct nt_field *field)
{
    switch (field->type) {
    case NT_FIELD_UNSIGNED:
    case NT_FIELD_SIGNED:
    case NT_FIELD_HEX:
        return field->size == 1 || field->size == 2 || field->size == 4 || field->size == 8;
    case NT_FIELD_FLOAT:
        return field->size == 4 || field->size == 8;
    case NT_FIELD_TIME:
        return field->size == 8;
    case NT_FIELD_TEXT:
    case NT_FIELD_BYTES:
        return field->size > 0;
    }
    return false;
}

static bool check_field(struct nt_layout *layout, size_t index, struct nt_error *error)
{
    const struct nt_field *field = &layout->fields[index];
    uint32_t entry_size = layout->schema.entry_size;
    bool opaque = field->type == NT_FIELD_TEXT || field->type == NT_FIELD_BYTES;
    if (!check_name(field->name, "a field's name", error))
        return false;
    if (entry_size == 0)
        return (index == 0 && opaque && field->offset == 0 && field->size == 0) ||
               nt_fail(error, NT_ERROR_INVALID,
                       "variable-size data may have one field, of text or bytes and with size 0");
    if (!size_suits(field))
        return nt_fail(error, NT_ERROR_INVALID, "the field %s has a wrong type or size",
                       field->name);
    if ((uint64_t)field->offset + field->size > entry_size)
        return nt_fail(error, NT_ERROR_INVALID, "the field %s lies outside the entry", field->name);
    for (const struct nt_field *other = layout->fields; other < field; other++) {
        if (strcmp(other->name, field->name) == 0)
            return nt_fail(error, NT_ERROR_INVALID, "two fields are named %s", field->name);
        if (other->offset < field->offset + field->size &&
            field->offset < other->offset + other->size)
            return nt_fail(error, NT_ERROR_INVALID, "the fields %s and %s overlap", other->name,
                           field->name);
    }
    if (field->type == NT_FIELD_TIME && layout->time_offset != NT_NO_TIME_FIELD)
        return nt_fail(error, NT_ERROR_INVALID, "only one field may be the time");
    if (field->type == NT_FIELD_TIME)
        layout->time_offset = field->offset;
    layout->columns[layout->column_count++] = (struct nt_entry_column){field->offset, field->size};
    return true;
}

static int compare_columns(const void *first, const void *second)
{
    const struct nt_entry_column *one = first;
    const struct nt_entry_column *other = second;
    return NT_COMPARE(one->offset, other->offset);
}

/* Adds a column for each hole between fields, and puts all in order. */
static void complete_columns(struct nt_layout *layout)
{
    struct nt_entry_column *columns = layout->columns;
    size_t fields = layout->column_count;
    uint32_t covered = 0;
    qsort(columns, fields, sizeof *columns, compare_columns);
    for (size_t i = 0; i <= fields; i++) {
        uint32_t next = i < fields ? columns[i].offset : layout->schema.entry_size;
        if (next > covered)
            columns[layout->column_count++] = (struct nt_entry_column){covered, next - covered};
        if (i < fields)
            covered = next + columns[i].size;
    }
    qsort(columns, layout->column_count, sizeof *columns, compare_columns);
}

static bool check_schema(struct nt_layout *layout, struct nt_error *error)
{
    const struct nt_schema *schema = &layout->schema;
    uint32_t least = schema->entry_size ? schema->entry_size : LEAST_DATA_SEGMENT_SIZE;
    if (!check_name(schema->name, "a stream's name", error) ||
        (*schema->type && !check_name(schema->type, "a stream's type", error)))
        return false;
    if (schema->entry_size > NT_MAX_ENTRY_SIZE)
        return nt_fail(error, NT_ERROR_LIMIT, "an entry may have at most %u bytes",
                       NT_MAX_ENTRY_SIZE);
    if (schema->segment_size < least || schema->segment_size > NT_MAX_SEGMENT_SIZE)
        return nt_fail(error, schema->segment_size < least ? NT_ERROR_INVALID : NT_ERROR_LIMIT,
                       "a segment must have from %u to %u bytes", least, NT_MAX_SEGMENT_SIZE);
    for (size_t i = 0; i < schema->field_count; i++) {
        if (!check_field(layout, i, error))
            return false;
    }
    complete_columns(layout);
    return true;
}

static uint32_t take_u32(struct nt_bytes *bytes)
{
    uint64_t value = nt_bytes_varint(bytes);
    bytes->failed |= value > UINT32_MAX;
    return (uint32_t)value;
}

static bool parse(struct nt_layout *layout, struct nt_error *error)
{
    struct nt_schema *schema = &layout->schema;
    struct nt_bytes bytes = nt_bytes_over(layout->stored.data, layout->stored.size);
    layout->time_offset = NT_NO_TIME_FIELD;
    schema->size = sizeof *schema;
    schema->name = nt_bytes_string(&bytes);
    schema->type = nt_bytes_string(&bytes);
    schema->entry_size = take_u32(&bytes);
    schema->segment_size = take_u32(&bytes);
    schema->compression = take_u32(&bytes);
    schema->field_count = take_u32(&bytes);
    if (bytes.failed || schema->field_count > NT_MAX_SCHEMA_FIELDS)
        return nt_fail_malformed(error);
    schema->fields = layout->fields = nt_calloc(schema->field_count, sizeof *layout->fields);
    layout->columns = nt_calloc(2 * (size_t)schema->field_count + 1, sizeof *layout->columns);
    if (!layout->fields || !layout->columns)
        return nt_fail_memory(error);
    for (size_t i = 0; i < schema->field_count; i++) {
        layout->fields[i].name = nt_bytes_string(&bytes);
        layout->fields[i].type = take_u32(&bytes);
        layout->fields[i].offset = take_u32(&bytes);
        layout->fields[i].size = take_u32(&bytes);
    }
    return bytes.failed ? nt_fail_malformed(error) : check_schema(layout, error);
}

/* Takes the memory of `stored`. */
static struct nt_layout *from_stored(struct nt_buffer *stored, struct nt_error *error)
{
    struct nt_layout *layout = stored->failed ? NULL : nt_calloc(1, sizeof *layout);
    if (!layout) {
        nt_buffer_free(stored);
        nt_fail_memory(error);
        return NULL;
    }
    layout->stored = *stored;
    if (parse(layout, error))
        return layout;
    nt_layout_free(layout);
    return NULL;
}

static void put_string(struct nt_buffer *buffer, const char *text)
{
    nt_buffer_put(buffer, text, text ? strlen(text) : 0);
    nt_buffer_put_u8(buffer, 0);
}

static bool check_arguments(const struct nt_schema *schema, struct nt_error *error)
{
    if (schema->field_count > NT_MAX_SCHEMA_FIELDS || (schema->field_count && !schema->fields))
        return nt_fail(error, schema->fields ? NT_ERROR_LIMIT : NT_ERROR_INVALID,
                       "a schema must list its fields, at most %u", NT_MAX_SCHEMA_FIELDS);
    return (unsigned)schema->compression <= NT_COMPRESS_LZMA ||
           nt_fail(error, NT_ERROR_INVALID, "there is no compression numbered %u",
                   schema->compression);
}

struct nt_layout *nt_layout_new(const struct nt_schema *schema, struct nt_error *error)
{
    struct nt_schema given;
    struct nt_buffer stored = {0};
    if (!nt_copy_sized(&given, sizeof given, schema, error) || !check_arguments(&given, error))
        return NULL;
    put_string(&stored, given.name);
    put_string(&stored, given.type);
    nt_buffer_put_varint(&stored, given.entry_size);
    nt_buffer_put_varint(&stored, given.segment_size ? given.segment_size : DEFAULT_SEGMENT_SIZE);
    nt_buffer_put_varint(&stored, given.compression);
    nt_buffer_put_varint(&stored, given.field_count);
    for (size_t i = 0; i < given.field_count; i++) {
        put_string(&stored, given.fields[i].name);
        nt_buffer_put_varint(&stored, (uint32_t)given.fields[i].type);
        nt_buffer_put_varint(&stored, given.fields[i].offset);
        nt_buffer_put_varint(&stored, given.fields[i].size);
    }
    return from_stored(&stored, error);
}

void nt_layout_free(struct nt_layout *layout)
{
    if (!layout)
        return;
    free(layout->columns);
    free(layout->fields);
    nt_buffer_free(&layout->stored);
    free(layout);
}

bool nt_layout_encode(const struct nt_layout *layout, uint32_t stream, struct nt_buffer *block,
                      struct nt_block_header *header, struct nt_error *error)
{
    struct nt_buffer plain = {0};
    *header = (struct nt_block_header){.type = NT_BLOCK_TYPE_SCHEMA, .stream = stream, .count = 1};
    nt_buffer_put(&plain, layout->stored.data, layout->stored.size);
    return nt_metadata_seal(&plain, block, header, error);
}

struct nt_layout *nt_layout_decode(const struct nt_block_header *header, const void *payload,
                                   struct nt_error *error)
{
    struct nt_buffer stored = {0};
    if (!nt_metadata_expand(header, payload, &stored, error)) {
        nt_buffer_free(&stored);
        return NULL;
    }
    struct nt_layout *layout = from_stored(&stored, error);
    if (!layout && (error->status == NT_ERROR_INVALID || error->status == NT_ERROR_LIMIT))
        error->status = NT_ERROR_CORRUPT;
    return layout;
}
