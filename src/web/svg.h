/* The few shapes that a figure is made of. */
#ifndef NT_WEB_SVG_H
#define NT_WEB_SVG_H

#include <stdbool.h>
#include <stdio.h>

#define NT_SVG_HATCH "url(#hatch)"

struct nt_box {
    double x;
    double y;
    double width;
    double height;
};

enum nt_text_style {
    NT_TEXT_PLAIN,
    NT_TEXT_FAINT,
    NT_TEXT_BOLD
};

void nt_svg_begin(FILE *out, double width, double height, const char *title);
void nt_svg_end(FILE *out);
void nt_svg_rect(FILE *out, struct nt_box box, const char *fill);

/* One line, in the middle of the box's height, cut to its width. `text` may hold any bytes. */
void nt_svg_text(FILE *out, struct nt_box box, enum nt_text_style style, const char *text);

/* The area between two staircases, of one step to a unit of width, in shares of the height. */
void nt_svg_steps(FILE *out, struct nt_box box, const double *low, const double *high,
                  const char *fill);

#endif
