/* The words of the text form, which docs/text-form.md describes. `dump` and `import` share them. */
#ifndef NT_FORMAT_TEXT_H
#define NT_FORMAT_TEXT_H

#include "base/buffer.h"
#include "format/kinds.h"
#include "format/names.h"

#define NT_TEXT_HEADER "# nanotrail text "
#define NT_TEXT_VERSION 1

/* Marks a kernel function in a stack, as flame graphs have it. */
#define NT_TEXT_KERNEL_SUFFIX "_[k]"

extern const char *const nt_name_space_names[NT_NAME_SPACE_COUNT];

/* Whether the field is a key into the names, and into which. `event` has its earlier fields. */
bool nt_text_field_space(const struct nt_kind_field *field, const struct nt_event *event,
                         enum nt_name_space *space);

/* The key that a name alone stands for. Softirqs get Linux's numbers; CPU vectors their flag. */
bool nt_text_intern(struct nt_names *names, enum nt_name_space space, const char *text, size_t size,
                    uint32_t *key, struct nt_error *error);

/* Appends a stack as "leaf;caller;main". Returns whether that text leads back to the same key. */
bool nt_text_put_stack(struct nt_buffer *out, const struct nt_names *names,
                       const struct nt_name *stack);

/* Appends text, in quotes and with escapes if it needs them. */
void nt_text_put_text(struct nt_buffer *out, const char *text, size_t size);

/* Each appends one line. */
void nt_text_put_info(struct nt_buffer *out, const char *key, const char *value);
void nt_text_put_name(struct nt_buffer *out, const struct nt_name *name);
void nt_text_put_event(struct nt_buffer *out, const struct nt_names *names,
                       const struct nt_event *event);

/* Adds a comment to the line just appended. */
void nt_text_put_comment(struct nt_buffer *out, const char *text);

/* Appends a value of type label, groups, kind or bytes. */
void nt_text_put_word(struct nt_buffer *out, const struct nt_kind_field *field,
                      const struct nt_event *event);

/* Whether the text form leaves the field out. */
bool nt_text_omits(const struct nt_kind_field *field, const struct nt_event *event);

#endif
