/*
 * A reader of sound files that follows docs/format.md step by step and shares no code with the
 * product, so that the two check each other. It asserts on anything unexpected.
 */
#ifndef NT_TESTS_SUPPORT_SECOND_READER_H
#define NT_TESTS_SUPPORT_SECOND_READER_H

#include <nanotrail/event.h>
#include <stddef.h>

/* Each is called in the file's order. Checkpoints are decoded, and not shown. */
struct second_visitor {
    void *context;
    void (*event)(void *context, uint32_t stream, const struct nt_event *event);
    void (*entry)(void *context, uint32_t stream, const uint8_t *bytes, size_t size);
    void (*name)(void *context, unsigned space, uint32_t key, const uint8_t *text, size_t size);
};

void second_read(const uint8_t *file, size_t size, const struct second_visitor *visitor);

#endif
