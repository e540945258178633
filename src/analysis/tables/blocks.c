/* The table `blocks`. */
#include "analysis/tables/readers.h"
#include "analysis/tables/table_scan.h"
#include "format/kinds.h"

struct block_table {
    struct nt_table_scan table;
    bool found_open;
};

static const char *operation_name(enum nt_block_operation operation)
{
    const struct nt_kind_field *field = nt_kinds[NT_EVENT_BLOCK_ISSUE].fields;
    while (field->type != NT_VALUE_LABEL)
        field++;
    return field->labels[operation];
}

static void on_block(void *context, const struct nt_block *block)
{
    const struct nt_table_scan *table = &((struct block_table *)context)->table;
    if (!nt_table_scan_chooses(table, block->thread, NT_NO_CPU))
        return;
    struct nt_trace_row row = {.name = nt_table_scan_name(table, block->activity),
                               .kind = operation_name(block->operation),
                               .value = (int64_t)block->bytes};
    nt_table_scan_begin_row(table, &row, block->start_ns, block->end_ns, block->thread, NT_NO_CPU);
    nt_table_scan_give(table, &row);
}

static void on_open_block(void *context, const struct nt_block *block)
{
    struct block_table *blocks = context;
    if (nt_table_scan_allows_start(&blocks->table, block->start_ns))
        blocks->found_open = true;
}

static bool awaits(void *context)
{
    struct block_table *blocks = context;
    blocks->found_open = false;
    nt_model_visit_open(blocks->table.model, &(struct nt_observer){blocks, .block = on_open_block});
    return blocks->found_open;
}

bool nt_table_read_blocks(const struct nt_scan *scan, const struct nt_table_query *query,
                          struct nt_error *error)
{
    struct block_table blocks = {0};
    struct nt_observer observer = {&blocks, .block = on_block};
    if (!nt_table_scan_open(&blocks.table, scan, query, NT_RANGE_CHOOSES, error))
        return false;
    blocks.table.filter.cpu_count = 0; /* a device's work is on no CPU */
    /* A checkpoint after a request's start lacks an issuer that has ended. */
    uint64_t *skip_to_ns = &blocks.table.scan.skip_to_ns;
    *skip_to_ns = NT_MIN(*skip_to_ns, blocks.table.earliest_start_ns);
    bool ok = nt_table_scan_run(&blocks.table, &observer, awaits, error);
    nt_table_scan_close(&blocks.table);
    return ok;
}
