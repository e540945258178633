/* The operations whose latency distribution moved between two sets of histograms. */
#ifndef NT_ANALYSIS_HIST_DIFF_H
#define NT_ANALYSIS_HIST_DIFF_H

#include "analysis/hist/hist.h"

#define NT_DIFF_DEFAULT_THRESHOLD 1.0

enum nt_verdict {
    NT_VERDICT_SLOWER,
    NT_VERDICT_FASTER,
    NT_VERDICT_NEW,
    NT_VERDICT_GONE,
    NT_VERDICT_SAME,
    NT_VERDICT_TOO_FEW, /* calls, to tell a change from chance */
};

struct nt_diff_row {
    const struct nt_operation *before; /* one of these may be NULL */
    const struct nt_operation *after;
    double distance;   /* in buckets; 0 unless both are there */
    int64_t effect_ns; /* the change in the mean, times the later count */
    enum nt_verdict verdict;
};

/* All zeroes is empty. It points into the two sets of histograms. */
struct nt_diff {
    NT_ARRAY(struct nt_diff_row) rows; /* those that changed first, then by falling distance */
    size_t changed;
};

/* The earth mover's distance between the two histograms' shapes. */
double nt_operation_distance(const struct nt_operation *a, const struct nt_operation *b);

/* `threshold` is the least distance that counts as a change. */
bool nt_diff_compare(const struct nt_hist *before, const struct nt_hist *after, double threshold,
                     struct nt_diff *diff, struct nt_error *error);
void nt_diff_free(struct nt_diff *diff);

const char *nt_verdict_name(enum nt_verdict verdict);

#endif
