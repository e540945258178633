/* Time summed by stack, for pprof and for flame graphs. */
#ifndef NT_EXPORT_CALL_TREE_H
#define NT_EXPORT_CALL_TREE_H

#include "base/intern.h"
#include "export/format.h"

/* Node 0 is the root, and has no name. Under it come threads' names. */
struct nt_call_tree_node {
    uint32_t parent; /* an earlier node */
    uint32_t name;   /* in `names`; a kernel function's ends in _[k] */
    uint64_t count;  /* of the samples, waits or spans that end here */
    uint64_t ns;
};

struct nt_call_tree {
    NT_ARRAY(struct nt_call_tree_node) nodes;
    struct nt_interner names; /* printable UTF-8 */
    bool counts_only;         /* some samples have no period */
};

/* As the export's options ask. Free the profile even if this fails. */
bool nt_call_tree_read(struct nt_call_tree *profile, struct nt_export *export);
void nt_call_tree_free(struct nt_call_tree *profile);

#endif
