/* Runs a model over a stored trace, or over the part of it that a filter asks for. */
#ifndef NT_MODEL_SCAN_H
#define NT_MODEL_SCAN_H

#include "model/model.h"
#include "store/reader.h"

/* Reading on past a range finds how most of the waits and calls at its edge ended. */
#define NT_LOOK_AHEAD_NS 2000000
/* For the rest, a scan reads as many events again as the range has, or these if that is more. */
#define NT_PATIENCE_EVENTS 262144

struct nt_scan {
    struct nt_reader *reader;
    const struct nt_filter *filter; /* may be NULL */
    /* Called between batches with the share done; returning false ends the scan with
     * NT_ERROR_INTERRUPTED. May be NULL. */
    bool (*progress)(void *context, double done);
    void *progress_context;
    bool forget_dead; /* as in struct nt_model_options */
    /* Reads on until the chosen threads' sleeps at the range's end are over, and until idle CPUs,
     * like busy ones, have had an event. */
    bool patient;
    /* To draw a range quickly, starts even from a checkpoint that lacks the model's details, and
     * does not follow a long stall to its end. */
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

/* Feeds the model, from a checkpoint before the range to past its end, and finishes it. */
bool nt_scan_run(const struct nt_scan *scan, struct nt_model *model, struct nt_error *error);

/* Setting `*enough` ends the range there. Spans that are still open have not been reported. */
typedef bool nt_scan_step(void *context, uint64_t time_ns, bool *enough, struct nt_error *error);

/* As nt_scan_run, and calls `step` at each multiple of `step_ns` from the range's start, and at its
 * end. */
bool nt_scan_run_steps(const struct nt_scan *scan, struct nt_model *model, uint64_t step_ns,
                       nt_scan_step *step, void *context, struct nt_error *error);

#endif
