/* Made-up memory accesses that never vary, for tests of the memory codec. */
#ifndef NT_TESTS_SUPPORT_ACCESSES_H
#define NT_TESTS_SUPPORT_ACCESSES_H

#include <nanotrail/memory.h>
#include <stddef.h>

/*
 * A guest on two CPUs, with loops, calls, strides, pointer chasing and noise. The golden files hold
 * these entries, so the result must never change. Free it.
 */
void *test_accesses(size_t count, size_t entry_size);

#endif
