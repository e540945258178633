/* Runs a model over a stored trace, or over the part of it that a filter asks for. */
#ifndef NT_MODEL_SCAN_H
#define NT_MODEL_SCAN_H

#include "model/model.h"
#include "store/reader.h"

/*
 * Reading on past a range finds how most of the waits and calls at its edge ended. Every scan also
 * awaits the next event of each busy CPU that has a tick, which may show its silence to be a stall.
 */
#define NT_LOOK_AHEAD_NS 2000000
#define NT_PATIENCE_EVENTS 262144

struct nt_scan {
    struct nt_reader *reader;
    const struct nt_filter *filter; /* may be NULL */
    /* Called between batches with the share done; returning false ends the scan with
     * NT_ERROR_INTERRUPTED. May be NULL. */
    bool (*progress)(void *context, double done);
    void *progress_context;
    bool forget_dead; /* as in struct nt_model_options */
    /* Reads on until the chosen threads' sleeps at the range's end are over and every CPU has had
     * an event, for as many events again as it has read in the range, or NT_PATIENCE_EVENTS if that
     * is more. */
    bool patient;
    /* Starts even from a checkpoint that lacks the model's details, to draw a range quickly. */
    bool hurried;
    /* Starts at the last checkpoint up to this time on the trace's clock, if that is in the range,
     * and cuts nothing there. What ends by then is missing or wrong, and so is the start of each
     * CPU's first span. */
    uint64_t skip_to_ns;
    unsigned cores; /* how many to use; 0 for all */
};

/* The filter's times on the trace's clock, cut to the trace. Fails if they lie outside it. */
bool nt_scan_range(const struct nt_scan *scan, uint64_t *from_ns, uint64_t *to_ns,
                   struct nt_error *error);

unsigned nt_scan_cores(const struct nt_scan *scan);

/* A model for this scan. Add observers, run it, read its threads and activities, and free it. */
struct nt_model *nt_scan_model(const struct nt_scan *scan, struct nt_error *error);

/* Feeds the model, from a checkpoint before the range to a little past it, and finishes it. */
bool nt_scan_run(const struct nt_scan *scan, struct nt_model *model, struct nt_error *error);

/* As nt_scan_run, and stops the model's clock at each multiple of `step_ns` from the range's start,
 * and at its end, to call `step` there. Spans that are open then have not been reported. */
bool nt_scan_run_steps(const struct nt_scan *scan, struct nt_model *model, uint64_t step_ns,
                       bool (*step)(void *context, uint64_t time_ns, struct nt_error *error),
                       void *context, struct nt_error *error);

#endif
