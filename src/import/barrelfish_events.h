/* Turns the words of Barrelfish dumps into events. Each word gives one event that counts. */
#ifndef NT_IMPORT_BARRELFISH_EVENTS_H
#define NT_IMPORT_BARRELFISH_EVENTS_H

#include "import/format.h"
#include "import/pleco.h"
#include "import/scan.h"

#define NT_BARRELFISH_OLD_SWITCH 0xffffccccU

struct nt_dispatcher {
    uint32_t name; /* in `dispatcher_names` */
    bool announced;
    bool blocked;
};

/* Set `import`, and zero the rest. */
struct nt_barrelfish {
    struct nt_import *import;
    struct nt_pleco pleco;
    bool newer;                                 /* the numbering */
    NT_ARRAY(struct nt_dispatcher) dispatchers; /* by thread id, less 1 */
    struct nt_interner dispatcher_names;
    struct nt_map by_address; /* core and the low half of a DCB's address -> thread id */
    struct nt_map processes;  /* name -> the first thread that had it */
    struct nt_map current;    /* core -> its dispatcher, blocked or not, or 0; absent if unknown */
    struct nt_map queues;     /* a message's 56 bits -> the oldest send in flight, and the newest */
    struct nt_map later_send; /* a send in flight -> the next in its queue */
    uint32_t messages;
};

bool nt_barrelfish_name(struct nt_barrelfish *state, uint16_t core, uint64_t address,
                        struct nt_slice name);

/* Each record has `time_ns`, `cpu` and its word in `a`. They are in order of time. */
bool nt_barrelfish_translate(struct nt_barrelfish *state, struct nt_event *records, size_t count);

/* Says that nothing is known of the time between two dumps. */
bool nt_barrelfish_gap(struct nt_barrelfish *state, uint64_t from_ns, uint64_t to_ns);

void nt_barrelfish_free(struct nt_barrelfish *state);

#endif
