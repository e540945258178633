/* Renders a marker's message. snprintf sees only single conversions, rebuilt from checked parts. */
#include "format/mark_text.h"

#include "format/conversion.h"

#include <stdio.h>
#include <stdlib.h>

struct output {
    char *text;
    size_t size;
    size_t length;
};

bool nt_mark_next_argument(struct nt_bytes *cursor, struct nt_mark_argument *argument)
{
    *argument = (struct nt_mark_argument){.type = (char)nt_bytes_u8(cursor)};
    switch (argument->type) {
    case NT_MARK_SIGNED:
    case NT_MARK_UNSIGNED:
    case NT_MARK_DOUBLE:
        argument->unsigned_value = nt_bytes_u64(cursor);
        return !cursor->failed;
    case NT_MARK_STRING:
        argument->length = nt_bytes_u8(cursor);
        argument->text = (const char *)nt_bytes_take(cursor, argument->length);
        return !cursor->failed;
    default:
        return false;
    }
}

static void put(struct output *output, const char *text, size_t length)
{
    length = NT_MIN(length, output->size - 1 - output->length);
    memcpy(output->text + output->length, text, length);
    output->length += length;
}

/* Replaces each star by the argument that it stands for. A width may then be negative. */
static bool resolve_stars(struct nt_conversion *conversion, struct nt_bytes *cursor)
{
    const int64_t limit = NT_CONVERSION_MAX_NUMBER;
    struct nt_mark_argument star;
    if (conversion->width == NT_CONVERSION_ABSENT) {
        conversion->width = 0;
    } else if (conversion->width == NT_CONVERSION_STAR) {
        if (!nt_mark_next_argument(cursor, &star) || star.type != NT_MARK_SIGNED)
            return false;
        conversion->width = (int)NT_MAX(-limit, NT_MIN(star.signed_value, limit));
    }
    if (conversion->precision == NT_CONVERSION_STAR) {
        if (!nt_mark_next_argument(cursor, &star) || star.type != NT_MARK_SIGNED)
            return false;
        conversion->precision = (int)NT_MAX(-1, NT_MIN(star.signed_value, limit));
    }
    return true;
}

/* Returns false if the argument's type does not suit the conversion. */
static bool convert(struct output *output, const struct nt_conversion *conversion,
                    const struct nt_mark_argument *argument)
{
    char piece[1024];
    char pattern[24];
    char letter = conversion->letter;
    int width = conversion->width;
    int text_width = strchr(conversion->flags, '-') ? -abs(width) : width;
    bool integer = argument->type == NT_MARK_SIGNED || argument->type == NT_MARK_UNSIGNED;
    if (letter == 's' && argument->type == NT_MARK_STRING) {
        size_t length = NT_MIN(argument->length, (size_t)conversion->precision);
        snprintf(piece, sizeof piece, "%*.*s", text_width, (int)length, argument->text);
    } else if (letter == 'c' && integer) {
        snprintf(piece, sizeof piece, "%*c", text_width, (char)argument->unsigned_value);
    } else if ((letter == 'p' || letter == 's') && integer) {
        snprintf(pattern, sizeof pattern, "0x%llx", (unsigned long long)argument->unsigned_value);
        snprintf(piece, sizeof piece, "%*s", text_width, pattern);
    } else if (strchr("diouxX", letter) && integer) {
        snprintf(pattern, sizeof pattern, "%%%s*.*ll%c", conversion->flags, letter);
        snprintf(piece, sizeof piece, pattern, width, conversion->precision,
                 (long long)argument->signed_value);
    } else if (strchr("fFeEgGaA", letter) && argument->type == NT_MARK_DOUBLE) {
        snprintf(pattern, sizeof pattern, "%%%s*.*%c", conversion->flags, letter);
        snprintf(piece, sizeof piece, pattern, width, conversion->precision,
                 argument->double_value);
    } else if (letter == 'm' && integer) {
        snprintf(piece, sizeof piece, "errno %lld", (long long)argument->signed_value);
    } else if (letter == 'n') {
        return true;
    } else {
        return false;
    }
    put(output, piece, strlen(piece));
    return true;
}

size_t nt_mark_render(const char *format, const struct nt_blob *arguments, char *text, size_t size)
{
    struct output output = {.text = text, .size = size};
    struct nt_bytes cursor = nt_bytes_over(arguments->data, arguments->size);
    for (const char *percent; (percent = strchr(format, '%'));) {
        struct nt_conversion conversion;
        struct nt_mark_argument argument;
        const char *end = nt_conversion_parse(percent + 1, &conversion);
        if (!end)
            break;
        put(&output, format, (size_t)(percent - format));
        if (conversion.letter == '%')
            put(&output, "%", 1);
        else if (!resolve_stars(&conversion, &cursor) ||
                 !nt_mark_next_argument(&cursor, &argument) ||
                 !convert(&output, &conversion, &argument))
            put(&output, percent, (size_t)(end - percent));
        format = end;
    }
    put(&output, format, strlen(format));
    text[output.length] = '\0';
    return output.length;
}
