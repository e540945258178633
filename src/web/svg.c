/* Writes SVG. A name from a trace only ever becomes character data, and only of legal characters.
 */
#include "web/svg.h"

#include "base/escape.h"

#include <string.h>

#define CHARACTER_WIDTH 6.6 /* generous, since the reader's font is unknown */

static size_t next_character(const char *text, uint32_t *code)
{
    size_t length = nt_utf8_decode(text, strnlen(text, 4), code);
    if (length == 0 || *code < 0x20 || (*code >= 0x7f && *code < 0xa0) || *code == 0xfffe ||
        *code == 0xffff)
        *code = 0xfffd;
    return length == 0 ? 1 : length;
}

static void write_escaped(FILE *out, const char *text, size_t room)
{
    for (; *text; room--) {
        uint32_t code = 0;
        text += next_character(text, &code);
        if (room == 1 && *text) {
            fputs("&#x2026;", out);
            return;
        }
        if (code < 0x80 && !strchr("<>&\"", (int)code))
            fputc((int)code, out);
        else
            fprintf(out, "&#x%x;", code);
    }
}

void nt_svg_begin(FILE *out, double width, double height, const char *title)
{
    fprintf(out,
            "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"%.0f\" height=\"%.0f\" "
            "viewBox=\"0 0 %.0f %.0f\" font-family=\"Inter, Helvetica, Arial, sans-serif\" "
            "font-size=\"11\" fill=\"#16191d\">\n<title>",
            width, height, width, height);
    write_escaped(out, title, SIZE_MAX);
    fputs("</title>\n<defs><pattern id=\"hatch\" width=\"6\" height=\"6\" "
          "patternUnits=\"userSpaceOnUse\" patternTransform=\"rotate(45)\">"
          "<rect width=\"6\" height=\"6\" fill=\"#fbe3df\"/>"
          "<rect width=\"2\" height=\"6\" fill=\"#d9786a\"/></pattern></defs>\n",
          out);
    nt_svg_rect(out, (struct nt_box){0, 0, width, height}, "#ffffff");
}

void nt_svg_end(FILE *out)
{
    fputs("</svg>\n", out);
}

void nt_svg_rect(FILE *out, struct nt_box box, const char *fill)
{
    fprintf(out, "<rect x=\"%.6g\" y=\"%.6g\" width=\"%.5g\" height=\"%.5g\" fill=\"%s\"/>\n",
            box.x, box.y, box.width, box.height, fill);
}

void nt_svg_text(FILE *out, struct nt_box box, enum nt_text_style style, const char *text)
{
    static const char *const styles[] = {"", " fill=\"#5d6672\"", " font-weight=\"600\""};
    if (box.width < 4 * CHARACTER_WIDTH || !text[0])
        return;
    fprintf(out, "<text x=\"%.6g\" y=\"%.6g\"%s>", box.x, box.y + box.height / 2 + 4,
            styles[style]);
    write_escaped(out, text, (size_t)(box.width / CHARACTER_WIDTH));
    fputs("</text>\n", out);
}

static void write_staircase(FILE *out, struct nt_box box, const double *levels, bool backwards)
{
    size_t count = (size_t)box.width;
    long last = -1;
    for (size_t step = 0; step < count; step++) {
        size_t i = backwards ? count - 1 - step : step;
        long tenths = (long)(levels[i] * box.height * 10 + 0.5);
        if (tenths != last)
            fprintf(out, "H%.6gV%.6g", box.x + (double)(i + backwards),
                    box.y + box.height - (double)tenths / 10);
        last = tenths;
    }
    fprintf(out, "H%.6g", backwards ? box.x : box.x + box.width);
}

void nt_svg_steps(FILE *out, struct nt_box box, const double *low, const double *high,
                  const char *fill)
{
    if (memcmp(low, high, (size_t)box.width * sizeof *low) == 0)
        return;
    fprintf(out, "<path fill=\"%s\" d=\"M%.6g %.6g", fill, box.x, box.y + box.height);
    write_staircase(out, box, high, false);
    write_staircase(out, box, low, true);
    fputs("Z\"/>\n", out);
}
