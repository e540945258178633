/*
 * Parses printf's conversions. The marker library and the renderer must agree on which arguments a
 * format takes, so both use this. Header only, since that library links nothing of ours.
 */
#ifndef NT_FORMAT_CONVERSION_H
#define NT_FORMAT_CONVERSION_H

#include <stdbool.h>
#include <string.h>

#define NT_CONVERSION_ABSENT (-1)
#define NT_CONVERSION_STAR (-2)
#define NT_CONVERSION_MAX_NUMBER 255 /* larger widths and precisions are cut to this */

struct nt_conversion {
    char flags[8]; /* each at most once */
    int width;
    int precision;
    char length; /* 0, 'H' for hh, 'q' for ll, or the modifier itself */
    char letter;
};

static inline int nt_conversion_number(const char **text)
{
    if (**text == '*') {
        ++*text;
        return NT_CONVERSION_STAR;
    }
    int number = NT_CONVERSION_ABSENT;
    for (; **text >= '0' && **text <= '9'; ++*text) {
        number = (number < 0 ? 0 : number * 10) + (**text - '0');
        if (number > NT_CONVERSION_MAX_NUMBER)
            number = NT_CONVERSION_MAX_NUMBER;
    }
    return number;
}

/* `text` is just past a '%'. Returns the conversion's end, or NULL if it is not one that we know,
 * such as "%1$d": no later argument can then be found. */
static inline const char *nt_conversion_parse(const char *text, struct nt_conversion *conversion)
{
    *conversion = (struct nt_conversion){.precision = NT_CONVERSION_ABSENT};
    for (size_t count = 0; *text && strchr("-+ #0'", *text); text++) {
        if (*text != '\'' && !strchr(conversion->flags, *text))
            conversion->flags[count++] = *text;
    }
    conversion->width = nt_conversion_number(&text);
    if (*text == '.') {
        text++;
        int precision = nt_conversion_number(&text);
        conversion->precision = precision == NT_CONVERSION_ABSENT ? 0 : precision;
    }
    if ((*text == 'h' || *text == 'l') && text[1] == *text) {
        conversion->length = *text == 'h' ? 'H' : 'q';
        text += 2;
    } else if (*text && strchr("hlqjztL", *text)) {
        conversion->length = *text++;
    }
    if (!*text || !strchr("diouxXcfFeEgGaAspnm%", *text))
        return NULL;
    conversion->letter = *text;
    return text + 1;
}

#endif
