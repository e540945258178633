/* Folded stacks, which flame graphs are drawn from: "thread;outer;inner nanoseconds". */
#include "export/call_tree.h"

#include <inttypes.h>

static bool write_folded(struct nt_export *export)
{
    struct nt_call_tree profile;
    NT_ARRAY(uint32_t) names = {0};
    bool ok = nt_call_tree_read(&profile, export);
    for (uint32_t i = 1; ok && i < profile.nodes.count; i++) {
        const struct nt_call_tree_node *nodes = profile.nodes.items;
        if (nodes[i].count == 0)
            continue;
        for (uint32_t at = i; ok && at != 0; at = nodes[at].parent)
            ok = nt_array_push(&names, nodes[at].name) || nt_fail_memory(export->error);
        while (names.count > 0) {
            fputs(nt_interner_text(&profile.names, names.items[--names.count]), export->out);
            fputc(names.count ? ';' : ' ', export->out);
        }
        fprintf(export->out, "%" PRIu64 "\n", profile.counts_only ? nodes[i].count : nodes[i].ns);
        export->count++;
    }
    nt_array_free(&names);
    nt_call_tree_free(&profile);
    return ok;
}

const struct nt_export_format nt_export_folded = {
    .name = "folded",
    .output = "-",
    .unit = "stacks",
    .next = "flamegraph.pl --countname ns",
    .next_suffix = " > flame.svg",
    .write = write_folded,
};
