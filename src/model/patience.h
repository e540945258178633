/* Reading on past a range, only to learn what ended the sleeps that cross its end. */
#ifndef NT_MODEL_PATIENCE_H
#define NT_MODEL_PATIENCE_H

#include "model/model.h"
#include "store/reader.h"

struct nt_patience {
    uint64_t events_left;
    size_t first_sleeper; /* no thread below this index is still waited for */
    bool done;
};

/* Takes events from past the range off the batch, and feeds them, until it is `done`. */
bool nt_patience_feed(struct nt_patience *patience, struct nt_model *model, struct nt_batch *batch,
                      struct nt_error *error);

#endif
