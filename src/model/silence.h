/*
 * What the CPUs that are silent at a range's end did. A CPU's next event decides that, however late
 * it comes, so later events are skimmed for it. The model takes nothing else from them.
 */
#ifndef NT_MODEL_SILENCE_H
#define NT_MODEL_SILENCE_H

#include "model/model.h"

struct nt_silence {
    uint64_t end_ns;      /* of the range. The model's clock has reached it */
    uint64_t events_left; /* after which only stalls are waited for */
    bool awaits_idle;     /* an idle CPU is often silent for long, and seldom wrongly so */
    bool awaits_stalls;
    size_t first_cpu; /* no CPU below this number is still waited for */
    bool done;
};

/* Skims events until it is `done`. From then on the model can only be finished. */
void nt_silence_skim(struct nt_silence *silence, struct nt_model *model,
                     const struct nt_event *events, size_t count);

#endif
