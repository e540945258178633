/* UTF-8 validation, and escaping for CSV and terminals. */
#include "base/escape.h"

#include "base/buffer.h"

#include <stdbool.h>
#include <string.h>
#include <wchar.h>

size_t nt_utf8_decode(const char *text, size_t size, uint32_t *code)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (size == 0)
        return 0;
    *code = bytes[0];
    if (bytes[0] < 0x80)
        return 1;
    size_t length = 2 + (size_t)(bytes[0] >= 0xe0) + (size_t)(bytes[0] >= 0xf0);
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > size)
        return 0;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

void nt_write_csv_field(FILE *out, const char *text)
{
    if (!strpbrk(text, ",\"\r\n")) {
        fputs(text, out);
        return;
    }
    fputc('"', out);
    for (; *text; text++) {
        if (*text == '"')
            fputc('"', out);
        fputc(*text, out);
    }
    fputc('"', out);
}

static bool is_control(uint32_t code)
{
    bool reorders_text = (code >= 0x202a && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || reorders_text;
}

/* Puts the safe form of the next character in `piece`, steps over it and returns its width. */
static size_t next_piece(const char **text, char piece[5])
{
    uint32_t code = 0;
    size_t length = nt_utf8_decode(*text, strnlen(*text, 4), &code);
    if (length == 0 || is_control(code)) {
        snprintf(piece, 5, "\\x%02x", (unsigned char)*(*text)++);
        return 4;
    }
    memcpy(piece, *text, length);
    piece[length] = '\0';
    *text += length;
    int width = wcwidth((wchar_t)code);
    return width < 0 ? 1 : (size_t)width;
}

size_t nt_write_terminal(FILE *out, const char *text)
{
    size_t width = 0;
    while (*text) {
        char piece[5];
        width += next_piece(&text, piece);
        if (out)
            fputs(piece, out);
    }
    return width;
}

struct nt_printable nt_printable(const char *text)
{
    struct nt_printable result;
    result.text[0] = '\0';
    for (size_t used = 0; *text && used + 5 <= sizeof result.text;) {
        next_piece(&text, result.text + used);
        used += strlen(result.text + used);
    }
    return result;
}

void nt_put_printable(struct nt_buffer *out, const char *text, const char *also)
{
    while (*text) {
        char piece[5];
        if (strchr(also, *text))
            snprintf(piece, sizeof piece, "\\x%02x", (unsigned char)*text++);
        else
            next_piece(&text, piece);
        nt_buffer_put(out, piece, strlen(piece));
    }
    if (nt_buffer_reserve(out, 1))
        out->data[out->size] = 0;
}

void nt_write_csv_text(FILE *out, const char *text)
{
    bool quoted = strpbrk(text, ",\"") || text[0] == ' ';
    if (quoted)
        fputc('"', out);
    if (*text && strchr("=+-@'", text[strspn(text, " ")]))
        fputc('\'', out);
    while (*text) {
        char piece[5];
        next_piece(&text, piece);
        fputs(piece[0] == '"' ? "\"\"" : piece, out);
    }
    if (quoted)
        fputc('"', out);
}
