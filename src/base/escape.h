/* Writing text that came from a trace, where a name may hold any bytes. */
#ifndef NT_BASE_ESCAPE_H
#define NT_BASE_ESCAPE_H

#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

/* The length of the valid UTF-8 character at `text`, stored in `*code`, or 0 if there is none. */
size_t nt_utf8_decode(const char *text, size_t size, uint32_t *code);

/* One field, quoted if it needs to be (RFC 4180). */
void nt_write_csv_field(FILE *out, const char *text);

/*
 * Writes control characters and invalid bytes as \xNN, so that a name cannot drive the terminal.
 * Returns the width in columns; with `out` NULL it only measures.
 */
size_t nt_write_terminal(FILE *out, const char *text);

/* The same as a value, for printf("%s", nt_printable(name).text). Long text is cut. */
struct nt_printable {
    char text[256];
};
struct nt_printable nt_printable(const char *text);

struct nt_buffer;

/* The same, appended with an uncounted NUL. The characters in `also` are escaped too. */
void nt_put_printable(struct nt_buffer *out, const char *text, const char *also);

/* The same as a CSV field, with an apostrophe before what a spreadsheet would take for a formula.
 */
void nt_write_csv_text(FILE *out, const char *text);

#endif
