/*
 * The one table printer: aligned text, CSV or JSON from the same rows. Add cells left to right; a
 * row ends with its last column. Running out of memory is reported when the table is printed.
 *
 *     static const struct nt_column columns[] = {
 *         {"name", "NAME", NT_COLUMN_TEXT}, {"self_ns", "SELF", NT_COLUMN_DURATION}, {0}};
 *     struct nt_table table = {.columns = columns};
 *     nt_table_text(&table, "read");
 *     nt_table_u64(&table, 1200);
 *     ok = nt_table_print(&table, stdout, NT_OUTPUT_TEXT, &error);
 *     nt_table_free(&table);
 */
#ifndef NT_CLI_TABLE_H
#define NT_CLI_TABLE_H

#include "base/array.h"
#include "base/buffer.h"
#include "base/json.h"

enum nt_output_format {
    NT_OUTPUT_TEXT,
    NT_OUTPUT_CSV,
    NT_OUTPUT_JSON,
};

/* How text shows a cell. CSV and JSON always have the plain number. */
enum nt_column_type {
    NT_COLUMN_TEXT,     /* nt_table_text */
    NT_COLUMN_NUMBER,   /* nt_table_u64 or _i64: 12345, for ids */
    NT_COLUMN_COUNT,    /* nt_table_u64: 12,345 */
    NT_COLUMN_DURATION, /* nt_table_u64: 1.23 ms; nt_table_i64: +1.23 ms */
    NT_COLUMN_TIME,     /* nt_table_u64: 1.000230017s */
    NT_COLUMN_SIZE,     /* nt_table_u64: 1.50 MiB */
    NT_COLUMN_HEX,      /* nt_table_u64: 0x1f, and a string in CSV and JSON too */
    NT_COLUMN_PERCENT,  /* nt_table_double, of a fraction: 12.3% */
    NT_COLUMN_REAL,     /* nt_table_double: 1.234 */
    NT_COLUMN_BAR,      /* nt_table_double, of a fraction: a bar of up to 20 characters */
    NT_COLUMN_BOOL,     /* nt_table_u64: yes or no; true or false in CSV and JSON */
};

struct nt_column {
    const char *key;     /* in CSV and JSON; NULL to show the column in text only */
    const char *heading; /* in text; NULL to leave the column out of it */
    enum nt_column_type type;
};

struct nt_cell {
    enum {
        NT_CELL_NONE,
        NT_CELL_TEXT,
        NT_CELL_U64,
        NT_CELL_I64,
        NT_CELL_DOUBLE
    } type;
    union {
        uint64_t u64; /* for text, its offset in the table's `texts` */
        int64_t i64;
        double real;
    };
};

struct nt_table {
    const struct nt_column *columns; /* ends with {0}; at most 64 */
    uint64_t hidden;                 /* bit N leaves column N out everywhere; still add its cells */
    size_t text_rows;                /* text stops after so many and counts the rest; 0 for all */
    NT_ARRAY(struct nt_cell) cells;
    struct nt_buffer texts;
    bool failed;
};

void nt_table_text(struct nt_table *table, const char *text); /* copied; NULL is an empty cell */
void nt_table_printf(struct nt_table *table, const char *format, ...) NT_PRINTF(2, 3);
void nt_table_u64(struct nt_table *table, uint64_t value);
void nt_table_i64(struct nt_table *table, int64_t value);
void nt_table_double(struct nt_table *table, double value);
void nt_table_none(struct nt_table *table); /* blank in text and CSV; JSON omits the key */

/* As JSON this prints {"rows":[...]}. */
bool nt_table_print(const struct nt_table *table, FILE *out, enum nt_output_format format,
                    struct nt_error *error);

/* Writes the rows as the member `key` of a larger object. */
bool nt_table_json(const struct nt_table *table, struct nt_json *json, const char *key,
                   struct nt_error *error);

/* Drops the rows; the table can be filled again. */
void nt_table_free(struct nt_table *table);

#endif
