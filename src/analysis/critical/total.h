/* The mean of many windows' summaries, weighted by their lengths. Idle windows do not count. */
#ifndef NT_ANALYSIS_CRITICAL_TOTAL_H
#define NT_ANALYSIS_CRITICAL_TOTAL_H

#include "analysis/critical/critical.h"
#include "base/intern.h"

struct nt_critical_sum {
    struct nt_critical_row row; /* times the length, or for the CPU share the busy time */
    double doing_lead;
};

/* All zeroes is empty. */
struct nt_critical_total {
    struct nt_critical_window window; /* its summaries are set by nt_critical_total_finish */
    uint64_t windows;
    uint64_t idle_windows;
    uint64_t length_ns;
    struct nt_interner strings;
    struct {
        struct nt_interner keys;
        NT_ARRAY(struct nt_critical_sum) sums;
        NT_ARRAY(struct nt_critical_row) rows;
    } summaries[NT_CRITICAL_SUMMARY_COUNT];
};

/*
 * Rows of one name are merged, and keep their ids only if those are the same, so the total does
 * not grow with every short-lived thread.
 */
bool nt_critical_total_add(struct nt_critical_total *total, const struct nt_critical_window *window,
                           struct nt_error *error);
bool nt_critical_total_finish(struct nt_critical_total *total, struct nt_error *error);
void nt_critical_total_free(struct nt_critical_total *total);

#endif
