/*
 * The entries of a memory trace. A stream whose type is NT_ACCESS_TYPE, with entries of either
 * struct below, gets the memory codec; `nanotrail mem` reads the one named NT_ACCESS_STREAM.
 */
#ifndef NANOTRAIL_MEMORY_H
#define NANOTRAIL_MEMORY_H

#include <stdint.h>

#define NT_ACCESS_STREAM "memory"
#define NT_ACCESS_TYPE "nanotrail.access"

#define NT_PAGE_SHIFT 12
#define NT_PAGE_SIZE (UINT64_C(1) << NT_PAGE_SHIFT)

/* With neither WRITE nor FETCH an access is a read. */
enum nt_access_flag {
    NT_ACCESS_WRITE = 1 << 0,
    NT_ACCESS_FETCH = 1 << 1,     /* of an instruction */
    NT_ACCESS_PHYSICAL = 1 << 2,  /* `frame` is known */
    NT_ACCESS_VALUE = 1 << 3,     /* `value` is known */
    NT_ACCESS_DEVICE = 1 << 4,    /* not main memory: a register, ROM or video memory */
    NT_ACCESS_CONTINUED = 1 << 5, /* the rest of the entry before, split at a page's end */
    NT_ACCESS_MODIFY = 1 << 6,    /* on both halves of a read and write reported as one */
};

struct nt_access {
    uint64_t cycle;   /* instructions started so far on all CPUs, this one included */
    uint64_t pc;      /* the instruction's virtual address */
    uint64_t address; /* virtual */
    uint32_t frame;   /* the physical address >> NT_PAGE_SHIFT */
    uint16_t size;    /* in bytes; 0 if the source gave none */
    uint8_t flags;    /* of enum nt_access_flag */
    uint8_t cpu;
};

struct nt_valued_access {
    struct nt_access access;
    uint64_t value; /* the bytes read or written, little-endian; at most 8 */
};

static inline uint64_t nt_access_physical(const struct nt_access *access)
{
    return (uint64_t)access->frame << NT_PAGE_SHIFT | (access->address & (NT_PAGE_SIZE - 1));
}

#endif
