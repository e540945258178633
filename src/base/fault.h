/*
 * Lets a test make the Nth allocation, read or write fail. Unarmed, which is always so outside
 * tests, a check is one relaxed load. See tests/support/faults.h for the usual loop.
 */
#ifndef NT_BASE_FAULT_H
#define NT_BASE_FAULT_H

#include <stdbool.h>
#include <stdint.h>

enum nt_fault_kind {
    NT_FAULT_ALLOCATION,
    NT_FAULT_READ,  /* fails with EIO */
    NT_FAULT_WRITE, /* writes half, then fails with ENOSPC */
    NT_FAULT_KINDS,
};

/* Fails the `nth` operation from now, counting from 1, and with `persist` all later ones too. */
void nt_fault_arm(enum nt_fault_kind kind, uint64_t nth, bool persist);

/* Disarms, and returns whether the fault was reached. */
bool nt_fault_disarm(enum nt_fault_kind kind);

/* For src/base: whether this operation is to fail. */
bool nt_fault_strikes(enum nt_fault_kind kind);

#endif
