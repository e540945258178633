/*
 * A cursor that decodes ahead of its caller, on a second thread. The events are those that a plain
 * cursor gives.
 */
#ifndef NT_STORE_AHEAD_H
#define NT_STORE_AHEAD_H

#include "store/reader.h"

struct nt_ahead;

/*
 * As nt_cursor_open, but the last batch is the one that reaches `until_ns`, so that nothing later
 * is decoded or found damaged. Without `threaded`, the caller's own thread decodes.
 */
struct nt_ahead *nt_ahead_open(struct nt_reader *reader, uint64_t from_ns, uint64_t until_ns,
                               bool threaded, struct nt_error *error);
bool nt_ahead_next(struct nt_ahead *ahead, struct nt_batch *batch, struct nt_error *error);
/* Lifts `until_ns`. What lies past it is decoded by the caller's own thread, as it is asked for. */
void nt_ahead_read_on(struct nt_ahead *ahead);
void nt_ahead_close(struct nt_ahead *ahead);

#endif
