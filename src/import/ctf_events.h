/* What each event of a CTF trace becomes. LTTng and perf name much the same fields differently. */
#ifndef NT_IMPORT_CTF_EVENTS_H
#define NT_IMPORT_CTF_EVENTS_H

#include "import/linux.h"

#include <babeltrace2/babeltrace.h>

/* Start `state` with nt_linux_start, and zero the rest. */
struct nt_ctf {
    struct nt_linux state;
    struct nt_map handlers; /* an event class's address -> its row in the table, plus 1 */
    struct nt_map syscalls; /* a thread -> the key of its last syscall */
};

/* The member's value, or `fallback` if `structure` is NULL or has no such integer. */
uint64_t nt_ctf_number(const bt_field *structure, const char *name, uint64_t fallback);

bool nt_ctf_event(struct nt_ctf *ctf, const bt_event *event, uint64_t time_ns);
void nt_ctf_free(struct nt_ctf *ctf);

#endif
