/* Turns a sample's addresses into a stack among a trace's names. No address reaches the trace. */
#ifndef NT_SYMBOLS_STACKS_H
#define NT_SYMBOLS_STACKS_H

#include "format/names.h"
#include "symbols/processes.h"

#define NT_MAX_FRAMES 256U

/* Set `names`, and leave the rest zeroes. */
struct nt_stacks {
    struct nt_names *names;
    struct nt_symbol_table kernel;
    struct nt_processes processes;
};

struct nt_raw_stack {
    uint32_t pid;
    const uint64_t *kernel; /* innermost first */
    size_t kernel_count;
    struct nt_registers user;  /* `pc` is 0 if there is no user part */
    struct nt_stack_copy copy; /* with no `bytes`, only the user function itself is wanted */
};

/*
 * Code with no symbol is named by its file, as in "[libz.so.1]", or else "[unknown]". A stack that
 * could not be followed to its start ends with "[truncated]".
 */
bool nt_stacks_intern(struct nt_stacks *stacks, const struct nt_raw_stack *raw, uint32_t *key,
                      struct nt_error *error);

void nt_stacks_free(struct nt_stacks *stacks);

#endif
