/* Fault injection. Counters are atomic because worker threads allocate and write too. */
#include "base/fault.h"

#include <stdatomic.h>

static struct {
    _Atomic uint64_t nth; /* 0 while unarmed */
    _Atomic uint64_t seen;
    _Atomic bool persist;
} faults[NT_FAULT_KINDS];

void nt_fault_arm(enum nt_fault_kind kind, uint64_t nth, bool persist)
{
    faults[kind].seen = 0;
    faults[kind].persist = persist;
    faults[kind].nth = nth;
}

bool nt_fault_disarm(enum nt_fault_kind kind)
{
    uint64_t nth = atomic_exchange(&faults[kind].nth, 0);
    return nth != 0 && faults[kind].seen >= nth;
}

bool nt_fault_strikes(enum nt_fault_kind kind)
{
    uint64_t nth = atomic_load_explicit(&faults[kind].nth, memory_order_relaxed);
    if (nth == 0)
        return false;
    uint64_t seen = ++faults[kind].seen;
    return seen == nth || (seen > nth && faults[kind].persist);
}
