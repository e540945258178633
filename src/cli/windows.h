/* How `critical` and `top` print windows of critical participation. */
#ifndef NT_CLI_WINDOWS_H
#define NT_CLI_WINDOWS_H

#include "analysis/critical/critical.h"
#include "cli/table.h"

/* Writes the members of an object that the caller has begun. `limit` rows at most; 0 for all. */
void nt_window_json(struct nt_json *json, const struct nt_critical_window *window, size_t limit);

void nt_window_csv_heading(FILE *out);
void nt_window_csv(FILE *out, const struct nt_critical_window *window, size_t limit);

/* One line for each window. */
void nt_window_line_heading(FILE *out);
void nt_window_line(FILE *out, const struct nt_critical_window *window);

/*
 * The rows worth showing in a short table: the `limit` with most CP, and then the largest users of
 * CPU time, since a busy thread that is on no path is half of the answer. Returns their number.
 */
#define NT_BUSIEST_ROWS 3
size_t nt_window_pick(const struct nt_critical_rows *rows, size_t limit,
                      const struct nt_critical_row **picked);

/* The four summaries as tables. */
bool nt_window_tables(FILE *out, const struct nt_critical_window *window, size_t limit,
                      struct nt_error *error);

#endif
