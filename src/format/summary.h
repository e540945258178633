/* A coarse account of one CPU's time, stored for the zoomed-out view. */
#ifndef NT_FORMAT_SUMMARY_H
#define NT_FORMAT_SUMMARY_H

#include <stdint.h>

enum nt_mode {
    NT_MODE_USER,
    NT_MODE_KERNEL,
    NT_MODE_IRQ, /* with softirqs */
    NT_MODE_IDLE,
    NT_MODE_UNKNOWN, /* gaps and stalls */
    NT_MODE_COUNT
};

/*
 * Exact time by mode in [start_ns, end_ns). A CPU's summaries follow each other with no hole, so
 * the modes add up to the length. Each covers about a thousand events, or less if that is slow.
 */
struct nt_summary {
    uint64_t start_ns;
    uint64_t end_ns;
    uint64_t mode_ns[NT_MODE_COUNT];
};

#endif
