/*
 * A streaming JSON writer. `key` names the member inside an object and is NULL elsewhere. Bytes
 * that are not UTF-8 become U+FFFD, and "<" is escaped so that output can sit in an HTML script.
 * Closing the outermost value writes a newline. Write errors are left in the FILE; to write to
 * memory use open_memstream. One thread uses the FILE at a time.
 *
 *     struct nt_json json = {.out = stdout};
 *     nt_json_begin_object(&json, NULL);
 *     nt_json_u64(&json, "events", 12);
 *     nt_json_end_object(&json);
 */
#ifndef NT_BASE_JSON_H
#define NT_BASE_JSON_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

struct nt_json {
    FILE *out;
    unsigned depth;
    bool after_value;
};

void nt_json_begin_object(struct nt_json *json, const char *key);
void nt_json_end_object(struct nt_json *json);
void nt_json_begin_array(struct nt_json *json, const char *key);
void nt_json_end_array(struct nt_json *json);

void nt_json_string(struct nt_json *json, const char *key, const char *text); /* NULL is null */
void nt_json_bytes(struct nt_json *json, const char *key, const char *text, size_t size);
void nt_json_u64(struct nt_json *json, const char *key, uint64_t value);
void nt_json_i64(struct nt_json *json, const char *key, int64_t value);
void nt_json_double(struct nt_json *json, const char *key, double value); /* null unless finite */
void nt_json_bool(struct nt_json *json, const char *key, bool value);
void nt_json_null(struct nt_json *json, const char *key);

/* `text` is already a JSON value. */
void nt_json_raw(struct nt_json *json, const char *key, const char *text);

#endif
