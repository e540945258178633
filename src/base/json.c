/* The JSON writer. Exporters send it millions of values, so it avoids printf and stdio's locks. */
#include "base/json.h"

#include "base/escape.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static void write_string(FILE *out, const char *text, size_t size)
{
    putc_unlocked('"', out);
    for (size_t i = 0; i < size;) {
        uint32_t code = (unsigned char)text[i];
        size_t length = code < 0x80 ? 1 : nt_utf8_decode(text + i, size - i, &code);
        if (length == 0) {
            fputs_unlocked("\\ufffd", out);
            length = 1;
        } else if (code == '"' || code == '\\') {
            putc_unlocked('\\', out);
            putc_unlocked((int)code, out);
        } else if (code < 0x20 || code == '<' || (code >= 0x7f && code < 0xa0)) {
            fprintf(out, "\\u%04x", code);
        } else if (length == 1) {
            putc_unlocked((int)code, out);
        } else {
            fwrite_unlocked(text + i, 1, length, out);
        }
        i += length;
    }
    putc_unlocked('"', out);
}

static void begin_value(struct nt_json *json, const char *key)
{
    if (json->after_value && json->depth != 0)
        putc_unlocked(',', json->out);
    json->after_value = true;
    if (key) {
        write_string(json->out, key, strlen(key));
        putc_unlocked(':', json->out);
    }
}

static void open_container(struct nt_json *json, const char *key, char bracket)
{
    begin_value(json, key);
    putc_unlocked(bracket, json->out);
    json->depth++;
    json->after_value = false;
}

static void close_container(struct nt_json *json, char bracket)
{
    putc_unlocked(bracket, json->out);
    json->after_value = true;
    if (--json->depth == 0)
        putc_unlocked('\n', json->out);
}

void nt_json_begin_object(struct nt_json *json, const char *key)
{
    open_container(json, key, '{');
}

void nt_json_end_object(struct nt_json *json)
{
    close_container(json, '}');
}

void nt_json_begin_array(struct nt_json *json, const char *key)
{
    open_container(json, key, '[');
}

void nt_json_end_array(struct nt_json *json)
{
    close_container(json, ']');
}

void nt_json_raw(struct nt_json *json, const char *key, const char *text)
{
    begin_value(json, key);
    fputs_unlocked(text, json->out);
}

void nt_json_bytes(struct nt_json *json, const char *key, const char *text, size_t size)
{
    begin_value(json, key);
    write_string(json->out, text, size);
}

void nt_json_string(struct nt_json *json, const char *key, const char *text)
{
    if (text)
        nt_json_bytes(json, key, text, strlen(text));
    else
        nt_json_null(json, key);
}

static void write_integer(struct nt_json *json, const char *key, bool negative, uint64_t magnitude)
{
    char digits[24];
    char *at = digits + sizeof digits;
    *--at = '\0';
    do {
        *--at = (char)('0' + magnitude % 10);
        magnitude /= 10;
    } while (magnitude != 0);
    if (negative)
        *--at = '-';
    nt_json_raw(json, key, at);
}

void nt_json_u64(struct nt_json *json, const char *key, uint64_t value)
{
    write_integer(json, key, false, value);
}

void nt_json_i64(struct nt_json *json, const char *key, int64_t value)
{
    write_integer(json, key, value < 0, value < 0 ? 0 - (uint64_t)value : (uint64_t)value);
}

void nt_json_double(struct nt_json *json, const char *key, double value)
{
    char text[32] = "null";
    if (isfinite(value)) {
        snprintf(text, sizeof text, "%.15g", value);
        if (strtod(text, NULL) != value)
            snprintf(text, sizeof text, "%.17g", value);
    }
    nt_json_raw(json, key, text);
}

void nt_json_bool(struct nt_json *json, const char *key, bool value)
{
    nt_json_raw(json, key, value ? "true" : "false");
}

void nt_json_null(struct nt_json *json, const char *key)
{
    nt_json_raw(json, key, "null");
}
