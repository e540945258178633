/*
 * The model of `--level max`, which both directions run. Each part of an entry is a series of
 * questions, "is it this prediction?", whose odds come from the site and the path that led to it.
 * Any change to the model or its constants changes the format.
 */
#ifndef NT_FORMAT_MEMORY_MAX_H
#define NT_FORMAT_MEMORY_MAX_H

#include "format/memory/coder.h"
#include "format/memory/sites.h"

#define SUCCESSORS 6
#define RULES 2
#define GUESSES (RULES + 9)
#define MAX_BACK 32
#define SOURCES (2 * MAX_BACK)
#define FOLLOWER_BITS 20
#define CELL_BITS 18
#define FRAME_BITS 16
#define PATHS 4
#define STEADY 24 /* after so many hits in a row a question is asked without mixing */

/* "It moved as an earlier number did, times a power of two." */
struct rule {
    uint8_t source; /* twice how far back, plus 1 for that entry's content and 0 for its address */
    int8_t shift;
};

/* How a site's address, or its value, has behaved. */
struct track {
    uint64_t last;
    uint64_t older; /* before it last changed */
    uint64_t stride;
    uint64_t older_stride;
    uint64_t change; /* a value's, from the content that it replaced */
    uint64_t rule_inputs[RULES];
    uint32_t outcomes; /* the guesses that held, four bits each, the latest lowest */
    struct rule rules[RULES];
    uint8_t streak;
    uint8_t uses;
    uint8_t last_bits; /* of the latest number spelled out */
};

struct site {
    struct nt_site_key key;
    uint32_t next[SUCCESSORS]; /* the latest first */
    uint32_t seen_at;          /* the number of its latest entry */
    uint32_t turns;            /* the successors taken, hashed to four bits each */
    uint8_t streak;
    struct track tracks[2]; /* address and value */
};

/* What is known of an entry: its address, and the value there if the segment has shown it. */
struct trail {
    uint64_t numbers[2];
};

struct cell {
    uint64_t content;
    uint32_t check;
    uint32_t writer; /* a site; after a return, it tells where control goes */
};

struct mixers {
    struct mixer successor[SUCCESSORS + 1][2];
    struct mixer known;
    struct mixer step[NUMBER_MIXERS];
    struct mixer pc[NUMBER_MIXERS];
    struct mixer shape[NUMBER_MIXERS];
    struct mixer frame[NUMBER_MIXERS];
    struct mixer frame_known;
    struct {
        struct mixer guess[GUESSES][2][3];
        struct mixer way[2][2];
        struct mixer source[2][9];
        struct mixer number[2][NUMBER_MIXERS];
        struct mixer low[2][3];
    } tracks[2];
};

struct model {
    struct coder coder;
    struct mixers mixers;
    bool valued;
    uint32_t now; /* the entry's number */
    uint32_t site;
    uint32_t site_count;
    uint32_t writer;
    uint64_t paths[PATHS];    /* hashes of ever more of the latest turns */
    uint32_t outcomes;        /* as in a track, over all sites */
    uint64_t surprises[2][2]; /* for addresses and values, the last two that were not routine */
    uint64_t last_shapes;
    uint32_t doubts[4][8];
    uint32_t frame_distances[2];
    uint32_t last_frame;
    struct trail *trail; /* by entry, with MAX_BACK zeroed ones before the first */
    uint32_t destinations[1U << CELL_BITS];
    struct {
        uint32_t page;
        uint32_t frame;
    } frames[1U << FRAME_BITS];
    struct cell cells[1U << CELL_BITS];
    uint64_t followers[1U << FOLLOWER_BITS];
    struct nt_site_index index;
    struct site sites[NT_SITE_LIMIT];
};

/* Codes the present entry's address (`which` 0) or value (1), and returns it. */
uint64_t nt_memory_max_number(struct model *model, unsigned which, uint64_t actual);

#endif
