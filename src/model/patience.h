/* Reading on past a range, only to learn what the spans and sleeps that cross its end were. */
#ifndef NT_MODEL_PATIENCE_H
#define NT_MODEL_PATIENCE_H

#include "model/model.h"

/* All zeroes at first, but for `patient`. */
struct nt_patience {
    bool patient;             /* as in struct nt_scan */
    uint64_t events_in_range; /* counted by the caller */
    uint64_t events_past;
    size_t first_cpu;     /* no CPU below this number is still waited for */
    size_t first_sleeper; /* nor any thread below this index */
    bool done;
};

/* Feeds events from past the range until it is `done`. */
bool nt_patience_feed(struct nt_patience *patience, struct nt_model *model,
                      const struct nt_event *events, size_t count, struct nt_error *error);

#endif
