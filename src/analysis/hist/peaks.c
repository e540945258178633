/* Splits a histogram at its valleys. */
#include "analysis/hist/hist.h"

#include <math.h>

static uint64_t count_at(const struct nt_operation *operation, unsigned bucket)
{
    return bucket < NT_HIST_BUCKETS ? operation->buckets[bucket].count : 0;
}

/* The lower summit must stand twice as high as the valley, and by more than chance would give. */
static bool is_valley(uint64_t left, uint64_t valley, uint64_t right)
{
    uint64_t lower = NT_MIN(left, right);
    return lower >= 2 * valley && (double)(lower - valley) > 2 * sqrt((double)(lower + valley));
}

static void add_peak(struct nt_operation *operation, unsigned first, unsigned top, unsigned last)
{
    struct nt_hist_peak *peak = &operation->peaks[operation->peak_count++];
    *peak = (struct nt_hist_peak){first, top, last, .sum = operation->buckets[top]};
    for (unsigned i = first; i <= last; i++) {
        if (i == top)
            continue;
        peak->sum.count += operation->buckets[i].count;
        peak->sum.total_ns += operation->buckets[i].total_ns;
        peak->sum.sleep_ns += operation->buckets[i].sleep_ns;
        peak->sum.runqueue_ns += operation->buckets[i].runqueue_ns;
    }
}

/* Returns the last bucket of the peak that starts at `first`. */
static unsigned take_peak(struct nt_operation *operation, unsigned first)
{
    unsigned top = first;
    unsigned valley = first;
    unsigned next = first + 1;
    for (; count_at(operation, next); next++) {
        uint64_t count = count_at(operation, next);
        if (valley != top && count > count_at(operation, valley) &&
            is_valley(count_at(operation, top), count_at(operation, valley), count)) {
            next = valley + 1;
            break;
        }
        if (count > count_at(operation, top))
            top = valley = next;
        else if (count < count_at(operation, valley))
            valley = next;
    }
    add_peak(operation, first, top, next - 1);
    return next - 1;
}

void nt_operation_find_peaks(struct nt_operation *operation)
{
    operation->peak_count = 0;
    for (unsigned i = 0; i < NT_HIST_BUCKETS && operation->peak_count < NT_HIST_MAX_PEAKS; i++) {
        if (count_at(operation, i))
            i = take_peak(operation, i);
    }
}
