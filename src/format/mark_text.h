/*
 * The text and the typed arguments of an NT_EVENT_MARK. Neither its format nor its blob is
 * trusted. docs/markers.md specifies the blob.
 */
#ifndef NT_FORMAT_MARK_TEXT_H
#define NT_FORMAT_MARK_TEXT_H

#include "base/buffer.h"
#include "format/mark_layout.h"

#include <nanotrail/event.h>

#define NT_MARK_TEXT_SIZE 2048 /* enough for all but contrived messages */

struct nt_mark_argument {
    char type; /* NT_MARK_SIGNED, NT_MARK_UNSIGNED, NT_MARK_DOUBLE or NT_MARK_STRING */
    union {
        int64_t signed_value;
        uint64_t unsigned_value;
        double double_value;
    };
    const char *text; /* not terminated */
    size_t length;
};

/* False at the end of the blob, and at anything that is not an argument. */
bool nt_mark_next_argument(struct nt_bytes *cursor, struct nt_mark_argument *argument);

/*
 * Writes the message as printf would have, cut to `size` (above 0) and terminated, and returns its
 * length. A conversion with no argument of its type is copied as written. The result may hold any
 * byte but NUL, so escape it for display.
 */
size_t nt_mark_render(const char *format, const struct nt_blob *arguments, char *text, size_t size);

#endif
