/* Collects cells, then prints them. Text takes two passes: one to measure, one to write. */
#include "cli/table.h"

#include "base/escape.h"
#include "base/units.h"
#include "cli/cli.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>

enum {
    MAX_COLUMNS = 64,
    BAR_WIDTH = 20
};

static void add_cell(struct nt_table *table, struct nt_cell cell)
{
    if (!nt_array_push(&table->cells, cell))
        table->failed = true;
}

void nt_table_text(struct nt_table *table, const char *text)
{
    add_cell(table, (struct nt_cell){.type = text ? NT_CELL_TEXT : NT_CELL_NONE,
                                     .u64 = table->texts.size});
    if (text)
        nt_buffer_put(&table->texts, text, strlen(text) + 1);
}

void nt_table_printf(struct nt_table *table, const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    if (length < 0) {
        table->failed = true;
        return;
    }
    nt_table_text(table, text);
    free(text);
}

void nt_table_u64(struct nt_table *table, uint64_t value)
{
    add_cell(table, (struct nt_cell){.type = NT_CELL_U64, .u64 = value});
}

void nt_table_i64(struct nt_table *table, int64_t value)
{
    add_cell(table, (struct nt_cell){.type = NT_CELL_I64, .i64 = value});
}

void nt_table_double(struct nt_table *table, double value)
{
    add_cell(table, (struct nt_cell){.type = isfinite(value) ? NT_CELL_DOUBLE : NT_CELL_NONE,
                                     .real = value});
}

void nt_table_none(struct nt_table *table)
{
    nt_table_text(table, NULL);
}

void nt_table_free(struct nt_table *table)
{
    nt_array_free(&table->cells);
    nt_buffer_free(&table->texts);
    table->failed = false;
}

/* The columns that one format shows. */
struct layout {
    size_t shown[MAX_COLUMNS];
    size_t shown_count;
    size_t stride;
    size_t rows;
};

static struct layout lay_out(const struct nt_table *table, bool for_people)
{
    struct layout layout = {0};
    for (; layout.stride < MAX_COLUMNS; layout.stride++) {
        const struct nt_column *column = &table->columns[layout.stride];
        if (!column->key && !column->heading)
            break;
        if ((for_people ? column->heading : column->key) && !(table->hidden >> layout.stride & 1))
            layout.shown[layout.shown_count++] = layout.stride;
    }
    layout.rows = layout.stride ? table->cells.count / layout.stride : 0;
    return layout;
}

static const char *plain_text(const struct nt_table *table, const struct nt_cell *cell,
                              enum nt_column_type type, struct nt_quantity *scratch)
{
    if (cell->type == NT_CELL_NONE)
        return "";
    if (cell->type == NT_CELL_TEXT)
        return (const char *)table->texts.data + cell->u64;
    if (type == NT_COLUMN_BOOL)
        return cell->u64 ? "true" : "false";
    if (cell->type == NT_CELL_DOUBLE)
        snprintf(scratch->text, sizeof scratch->text, "%.12g", cell->real);
    else if (cell->type == NT_CELL_I64)
        snprintf(scratch->text, sizeof scratch->text, "%" PRId64, cell->i64);
    else if (type == NT_COLUMN_HEX)
        snprintf(scratch->text, sizeof scratch->text, "0x%" PRIx64, cell->u64);
    else
        snprintf(scratch->text, sizeof scratch->text, "%" PRIu64, cell->u64);
    return scratch->text;
}

static const char *human_text(const struct nt_table *table, const struct nt_cell *cell,
                              enum nt_column_type type, struct nt_quantity *scratch)
{
    bool is_unsigned = cell->type == NT_CELL_U64;
    bool is_real = cell->type == NT_CELL_DOUBLE;
    if (type == NT_COLUMN_BOOL && is_unsigned)
        return cell->u64 ? "yes" : "no";
    if (type == NT_COLUMN_COUNT && is_unsigned)
        *scratch = nt_format_count(cell->u64);
    else if (type == NT_COLUMN_DURATION && is_unsigned)
        *scratch = nt_format_duration(cell->u64);
    else if (type == NT_COLUMN_DURATION && cell->type == NT_CELL_I64)
        *scratch = nt_format_duration_change(cell->i64);
    else if (type == NT_COLUMN_TIME && is_unsigned)
        snprintf(scratch->text, sizeof scratch->text, "%" PRIu64 ".%09" PRIu64 "s",
                 cell->u64 / 1000000000, cell->u64 % 1000000000);
    else if (type == NT_COLUMN_SIZE && is_unsigned)
        *scratch = nt_format_size(cell->u64);
    else if (type == NT_COLUMN_PERCENT && is_real)
        *scratch = nt_format_percent(cell->real);
    else if (type == NT_COLUMN_BAR && is_real)
        snprintf(scratch->text, sizeof scratch->text, "%.*s",
                 (int)lround(fmin(fmax(cell->real, 0), 1) * BAR_WIDTH), "####################");
    else if (is_real)
        snprintf(scratch->text, sizeof scratch->text, "%.3f", cell->real);
    else
        return plain_text(table, cell, type, scratch);
    return scratch->text;
}

/* Line 0 is the headings. */
static const char *text_at(const struct nt_table *table, const struct layout *layout, size_t line,
                           size_t position, struct nt_quantity *scratch)
{
    size_t index = layout->shown[position];
    if (line == 0)
        return table->columns[index].heading;
    return human_text(table, &table->cells.items[(line - 1) * layout->stride + index],
                      table->columns[index].type, scratch);
}

static void print_line(const struct nt_table *table, const struct layout *layout,
                       const size_t *widths, size_t line, FILE *out)
{
    /* Padding is owed, not written, until text follows it: no line ends in spaces. */
    size_t owed = 0;
    for (size_t i = 0; i < layout->shown_count; i++) {
        struct nt_quantity scratch;
        const char *text = text_at(table, layout, line, i, &scratch);
        enum nt_column_type type = table->columns[layout->shown[i]].type;
        size_t padding = widths[i] - nt_write_terminal(NULL, text);
        size_t before = type == NT_COLUMN_TEXT || type == NT_COLUMN_BAR ? 0 : padding;
        owed += before;
        if (*text) {
            fprintf(out, "%*s", (int)owed, "");
            nt_write_terminal(out, text);
            owed = 0;
        }
        owed += padding - before + 2;
    }
}

static void print_text(const struct nt_table *table, FILE *out)
{
    struct layout layout = lay_out(table, true);
    size_t rows = table->text_rows ? NT_MIN(table->text_rows, layout.rows) : layout.rows;
    size_t widths[MAX_COLUMNS] = {0};
    for (size_t line = 0; line <= rows; line++) {
        for (size_t i = 0; i < layout.shown_count; i++) {
            struct nt_quantity scratch;
            size_t width = nt_write_terminal(NULL, text_at(table, &layout, line, i, &scratch));
            widths[i] = NT_MAX(widths[i], width);
        }
    }
    fputs(nt_cli_style(out, NT_STYLE_BOLD), out);
    for (size_t line = 0; line <= rows; line++) {
        print_line(table, &layout, widths, line, out);
        fprintf(out, "%s\n", line == 0 ? nt_cli_style(out, NT_STYLE_RESET) : "");
    }
    if (rows < layout.rows)
        fprintf(out, "... and %s more\n", nt_format_count(layout.rows - rows).text);
}

static void print_csv(const struct nt_table *table, FILE *out)
{
    struct layout layout = lay_out(table, false);
    for (size_t line = 0; line <= layout.rows; line++) {
        for (size_t i = 0; i < layout.shown_count; i++) {
            const struct nt_column *column = &table->columns[layout.shown[i]];
            const char *text = column->key;
            struct nt_quantity scratch;
            if (line != 0)
                text = plain_text(table,
                                  &table->cells.items[(line - 1) * layout.stride + layout.shown[i]],
                                  column->type, &scratch);
            (column->type == NT_COLUMN_TEXT ? nt_write_csv_text : nt_write_csv_field)(out, text);
            fputc(i + 1 < layout.shown_count ? ',' : '\n', out);
        }
    }
}

bool nt_table_json(const struct nt_table *table, struct nt_json *json, const char *key,
                   struct nt_error *error)
{
    if (table->failed || table->texts.failed)
        return nt_fail_memory(error);
    struct layout layout = lay_out(table, false);
    nt_json_begin_array(json, key);
    for (size_t row = 0; row < layout.rows; row++) {
        nt_json_begin_object(json, NULL);
        for (size_t i = 0; i < layout.shown_count; i++) {
            const struct nt_column *column = &table->columns[layout.shown[i]];
            const struct nt_cell *cell = &table->cells.items[row * layout.stride + layout.shown[i]];
            struct nt_quantity scratch;
            if (cell->type == NT_CELL_NONE)
                continue;
            if (cell->type == NT_CELL_DOUBLE)
                nt_json_double(json, column->key, cell->real);
            else if (cell->type == NT_CELL_TEXT || column->type == NT_COLUMN_HEX)
                nt_json_string(json, column->key, plain_text(table, cell, column->type, &scratch));
            else
                nt_json_raw(json, column->key, plain_text(table, cell, column->type, &scratch));
        }
        nt_json_end_object(json);
    }
    nt_json_end_array(json);
    return true;
}

bool nt_table_print(const struct nt_table *table, FILE *out, enum nt_output_format format,
                    struct nt_error *error)
{
    if (table->failed || table->texts.failed)
        return nt_fail_memory(error);
    nt_cli_progress_end();
    if (format == NT_OUTPUT_TEXT) {
        print_text(table, out);
    } else if (format == NT_OUTPUT_CSV) {
        print_csv(table, out);
    } else {
        struct nt_json json = {.out = out};
        nt_json_begin_object(&json, NULL);
        nt_table_json(table, &json, "rows", error);
        nt_json_end_object(&json);
    }
    return true;
}
