/* The one table of event kinds. It drives the text form, the codecs and the counts. */
#ifndef NT_FORMAT_KINDS_H
#define NT_FORMAT_KINDS_H

#include <nanotrail/event.h>
#include <stdbool.h>
#include <stddef.h>

#define NT_WITHHELD "withheld"
#define NT_MAX_FIELDS 8
#define NT_GROUP_COUNT 13

/* A set of event kinds, with room for all 127 that the file format can number. */
__extension__ typedef unsigned __int128 nt_kind_set;
#define NT_KIND_BIT(kind) ((nt_kind_set)1 << (kind))

enum nt_slot {
    NT_SLOT_ID,
    NT_SLOT_A,
    NT_SLOT_B
};

enum nt_value_type {
    NT_VALUE_UNSIGNED,
    NT_VALUE_SIGNED,
    NT_VALUE_NAME,   /* a key into `space` */
    NT_VALUE_LABEL,  /* an index into `labels` */
    NT_VALUE_GROUPS, /* a mask of enum nt_group */
    NT_VALUE_KIND,   /* an enum nt_event_kind */
    NT_VALUE_TEXT,   /* the blob */
    NT_VALUE_BYTES,  /* the blob */
};

struct nt_kind_field {
    const char *name;
    enum nt_slot slot;
    uint8_t shift;
    uint8_t width;
    enum nt_value_type type;
    enum nt_name_space space;
    const char *const *labels; /* ends with NULL */
    bool optional;             /* the text form leaves it out when it equals `absent` */
    uint64_t absent;
    bool may_be_withheld; /* by NT_NO_RESULT, which the text form gives as NT_WITHHELD */
};

struct nt_kind {
    const char *name;
    uint32_t group; /* enum nt_group, or 0 */
    bool marker;    /* has no CPU; `id` is its thread */
    bool state;     /* bookkeeping, not a probe firing; may have a CPU or not */
    bool has_blob;
    struct nt_kind_field fields[NT_MAX_FIELDS]; /* ends at the first with no name */
};

/* Indexed by enum nt_event_kind. Entry 0 has no name. */
extern const struct nt_kind nt_kinds[NT_EVENT_KIND_COUNT];

/* Indexed by bit number. */
extern const char *const nt_group_names[NT_GROUP_COUNT];

/* Returns 0 if there is no such kind. */
enum nt_event_kind nt_kind_find(const char *name, size_t length);

/* For every field but a blob. Setting fails if the value does not fit the field. */
uint64_t nt_kind_field_get(const struct nt_kind_field *field, const struct nt_event *event);
bool nt_kind_field_set(const struct nt_kind_field *field, struct nt_event *event, uint64_t value);

/* Whether the kind is known, and the event has a CPU and a blob if and as its kind requires. */
bool nt_event_is_valid(const struct nt_event *event);

#endif
