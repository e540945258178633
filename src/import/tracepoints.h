/* Reads what follows the time in a line of ftrace, trace-cmd or perf: a tracepoint and its text. */
#ifndef NT_IMPORT_TRACEPOINTS_H
#define NT_IMPORT_TRACEPOINTS_H

#include "base/intern.h"
#include "import/linux.h"

enum nt_parsed {
    NT_PARSED_FAILURE,
    NT_PARSED_EVENT,
    NT_PARSED_NOTHING
};

/* What has been worked out about one name. */
struct nt_tracepoint {
    enum nt_parsed (*parse)(struct nt_linux *state, const struct nt_tracepoint *tracepoint,
                            const char *text);
    uint32_t detail;
    uint32_t key;
    struct nt_slice name;
};

/* Start `state` with nt_linux_start, and zero the rest. */
struct nt_tracepoints {
    struct nt_linux state;
    struct nt_interner names;
    NT_ARRAY(struct nt_tracepoint) known; /* by number in `names` */
};

/*
 * Takes "sched_switch: ...", "sched:sched_switch: ...", "sys_read(...)" or "sys_read -> ...". Text
 * that is not understood counts against the import's present line. Returns false on failure only.
 */
bool nt_tracepoints_read(struct nt_tracepoints *tracepoints, const struct nt_linux_place *place,
                         const char *text);
void nt_tracepoints_free(struct nt_tracepoints *tracepoints);

#endif
