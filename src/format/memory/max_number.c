/* How `--level max` predicts an address or a value, and spells out one that it cannot. */
#include "format/memory/max.h"

#define MAX_SHIFT 3
#define SPELLED GUESSES /* as an outcome */

enum guess {
    GUESS_LAST = RULES,
    GUESS_STRIDE,
    GUESS_OLDER,
    GUESS_CHANGE,
    GUESS_FOLLOWER, /* and those after it, from the table of followers */
};
#define FOLLOWERS (GUESSES - GUESS_FOLLOWER)

enum way {
    WAY_FROM_LAST,
    WAY_FROM_SOURCE,
    WAY_NEW_RULE,
    WAY_FROM_ZERO,
};

/* One number being coded. */
struct question {
    struct model *model;
    struct track *track;
    const struct trail *now;
    const struct trail *then; /* the site's previous entry */
    unsigned which;
    uint64_t salt; /* tells the track from all others */
    uint64_t mask;
    uint64_t *followers[FOLLOWERS];
};

static inline uint64_t source_at(const struct trail *trail, unsigned source)
{
    return (trail - source / 2)->numbers[source % 2];
}

static inline uint64_t scale(uint64_t change, int shift)
{
    return shift >= 0 ? change << shift : (uint64_t)((int64_t)change >> -shift);
}

static inline uint64_t guess(const struct question *question, unsigned which_guess)
{
    const struct track *track = question->track;
    if (which_guess < RULES) {
        struct rule rule = track->rules[which_guess];
        uint64_t change = source_at(question->now, rule.source) - track->rule_inputs[which_guess];
        return track->last + scale(change, rule.shift);
    }
    switch (which_guess) {
    case GUESS_LAST:
        return track->last;
    case GUESS_STRIDE:
        return track->last + track->stride;
    case GUESS_OLDER:
        return track->older;
    case GUESS_CHANGE:
        return question->which ? question->now->numbers[1] + track->change
                               : track->last + track->older_stride;
    case GUESS_FOLLOWER:
        return track->last + *question->followers[0];
    default:
        return *question->followers[which_guess - GUESS_FOLLOWER];
    }
}

static void find_followers(struct question *question)
{
    struct model *model = question->model;
    const struct track *track = question->track;
    const uint64_t *surprises = model->surprises[question->which];
    uint64_t keys[FOLLOWERS] = {
        mix_hash(question->salt + track->stride, track->older_stride),
        mix_hash(question->salt + 1, track->last),
        mix_hash(question->salt + 2, source_at(question->now, question->which ? 0 : 2)),
        mix_hash(question->salt + 3, surprises[0]),
        mix_hash(surprises[0] + question->which, surprises[1]),
    };
    for (size_t i = 0; i < FOLLOWERS; i++) {
        question->followers[i] = &model->followers[keys[i] >> (64 - FOLLOWER_BITS)];
        __builtin_prefetch(question->followers[i]);
    }
}

/* Offers each distinct guess, the last to hold first. Returns the one that holds, or SPELLED. */
static unsigned offer_guesses(struct question *question, uint64_t *actual, bool favourite_failed)
{
    struct model *model = question->model;
    const struct track *track = question->track;
    uint64_t guesses[GUESSES];
    for (unsigned i = 0; i < GUESSES; i++)
        guesses[i] = guess(question, i) & question->mask;
    unsigned favourite = (track->outcomes & 15) % SPELLED;
    unsigned asked = 0;
    for (unsigned turn = 0; turn <= GUESSES; turn++) {
        unsigned i = turn == 0 ? favourite : turn - 1;
        if (asked >> i & 1 ||
            (i >= GUESS_FOLLOWER && *question->followers[i - GUESS_FOLLOWER] == 0))
            continue;
        unsigned agreeing = 0;
        for (unsigned j = 0; j < GUESSES; j++)
            agreeing |= (unsigned)(guesses[j] == guesses[i]) << j;
        asked |= agreeing;
        if (turn == 0 && favourite_failed)
            continue;
        uint64_t salt = question->salt + i;
        uint64_t kind = (question->which * 16 + i) * 2 + (turn == 0);
        uint64_t contexts[] = {
            mix_hash(salt, agreeing),
            mix_hash(salt + 16, track->outcomes & 0xfff),
            mix_hash(salt + 32, model->paths[1]),
            mix_hash(salt + 48, model->outcomes & 0xfff),
            mix_hash(question->salt + 64, guesses[i]),
            mix_hash(kind, agreeing << 8 | NT_MIN(track->uses, 3) << 4 | (track->outcomes & 15)),
        };
        struct mixer *mixer =
            &model->mixers.tracks[question->which].guess[i][turn == 0][NT_MIN(track->uses / 2, 2)];
        if (code_mixed(&model->coder, guesses[i] == *actual, mixer, contexts, NT_COUNT(contexts),
                       0)) {
            *actual = guesses[i];
            return i;
        }
    }
    return SPELLED;
}

/* An address cannot be its own source. A value can use its address, and the content there. */
static unsigned first_source(const struct question *question)
{
    return question->which ? 0 : 2;
}

static bool find_rule(const struct question *question, uint64_t actual, struct rule *rule)
{
    uint64_t wanted = actual - question->track->last;
    if (wanted == 0)
        return false;
    for (unsigned source = first_source(question); source < SOURCES; source++) {
        uint64_t change = source_at(question->now, source) - source_at(question->then, source);
        int shift = change ? __builtin_ctzll(wanted) - __builtin_ctzll(change) : MAX_SHIFT + 1;
        /* A small change is often matched by chance, and is cheap to spell. */
        if (shift >= -MAX_SHIFT && shift <= MAX_SHIFT &&
            ((question->track->last + scale(change, shift)) & question->mask) == actual &&
            (shift == 0 || nt_zigzag((int64_t)wanted) > 256)) {
            *rule = (struct rule){(uint8_t)source, (int8_t)shift};
            return true;
        }
    }
    return false;
}

static unsigned bits_between(uint64_t a, uint64_t b)
{
    return 64 - (unsigned)__builtin_clzll(nt_zigzag((int64_t)(a - b)) | 1) - (a == b);
}

/* The encoder's choice, by a rough count of bits. */
static enum way choose_way(const struct question *question, uint64_t actual, struct rule *rule)
{
    const struct track *track = question->track;
    if (track->uses > 0 && find_rule(question, actual, rule))
        return WAY_NEW_RULE;
    enum way way = WAY_FROM_LAST;
    unsigned least = track->uses > 0 ? bits_between(actual, track->last) : 99;
    if (question->which && bits_between(actual, 0) + 1 < least) {
        least = bits_between(actual, 0) + 1;
        way = WAY_FROM_ZERO;
    }
    for (unsigned source = first_source(question); source < SOURCES; source++) {
        unsigned cost = bits_between(actual, source_at(question->now, source)) +
                        (source == track->rules[0].source ? 2 : 3 + bits_between(source / 4, 0));
        if (cost < least) {
            least = cost;
            way = WAY_FROM_SOURCE;
            *rule = (struct rule){.source = (uint8_t)source};
        }
    }
    return way;
}

static void adopt_rule(struct track *track, struct rule rule)
{
    if (rule.source != track->rules[0].source || rule.shift != track->rules[0].shift)
        track->rules[1] = track->rules[0];
    track->rules[0] = rule;
}

/* The low three bits go as they are, since alignment and tags fix them; the rest as a distance. */
static uint64_t spell_distance(struct question *question, uint64_t actual, uint64_t base,
                               enum way way, uint64_t source)
{
    struct model *model = question->model;
    struct track *track = question->track;
    bool fresh = track->uses == 0;
    uint64_t shape = (uint64_t)(model->sites[model->site].key.shape & 0xffffff) << 8 |
                     question->which << 3 | way << 1 | fresh;
    uint64_t salt = question->salt + 128 + way;
    uint64_t contexts[] = {
        mix_hash(salt, 0),
        mix_hash(salt + 4, base),
        mix_hash(shape, fresh ? source : track->last_bits),
        mix_hash(shape + 64, fresh ? model->last_shapes & 0xffffff : track->stride),
        mix_hash(shape + 128, fresh ? base - source_at(question->now, 4) : base >> 6),
    };
    int64_t distance = (int64_t)((actual & ~UINT64_C(7)) - (base & ~UINT64_C(7))) >> 3;
    uint64_t number = code_number(&model->coder, nt_zigzag(distance),
                                  model->mixers.tracks[question->which].number[fresh], contexts, 5);
    track->last_bits = (uint8_t)bits_between(number, 0);
    uint64_t high = (base & ~UINT64_C(7)) + ((uint64_t)nt_unzigzag(number) << 3);
    uint64_t low_contexts[] = {
        mix_hash(salt + 8, 0),
        mix_hash(salt + 12, NT_MIN(number, 8) << 3 | (base & 7)),
        mix_hash(shape + 192, NT_MIN(number, 8) << 3 | (base & 7)),
        mix_hash(question->which, high),
    };
    return high | code_bits(&model->coder, actual, 3,
                            model->mixers.tracks[question->which].low[fresh], 3, low_contexts, 4);
}

static uint64_t spell(struct question *question, uint64_t actual, unsigned *outcome)
{
    struct model *model = question->model;
    struct coder *coder = &model->coder;
    struct track *track = question->track;
    bool fresh = track->uses == 0;
    struct rule rule = {0};
    enum way way = coder->out ? choose_way(question, actual, &rule) : WAY_FROM_LAST;
    uint64_t kind = question->which * 2 + fresh + 1000;
    uint64_t contexts[] = {
        mix_hash(question->salt + 80, 0),
        mix_hash(kind, model->last_shapes & 0xffffff),
        mix_hash(kind + 4, fresh ? model->last_shapes : track->rules[0].source),
        mix_hash(kind + 8, fresh ? model->sites[model->site].key.pc : track->outcomes & 0xff),
    };
    way =
        code_bits(coder, way, 2, model->mixers.tracks[question->which].way[fresh], 2, contexts, 4);
    if (way == WAY_FROM_LAST || way == WAY_FROM_ZERO)
        return spell_distance(question, actual, way == WAY_FROM_LAST ? track->last : 0, way, 0);

    for (size_t i = 0; i < NT_COUNT(contexts); i++)
        contexts[i] += (uint64_t)way << 8;
    struct mixer *mixers = model->mixers.tracks[question->which].source[fresh];
    rule.source = (uint8_t)code_bits(coder, rule.source, 6, mixers, 6, contexts, 4);
    if (way == WAY_FROM_SOURCE) {
        if (track->uses < 2 || (track->outcomes & 0xff) == SPELLED * 0x11)
            adopt_rule(track, rule);
        return spell_distance(question, actual, source_at(question->now, rule.source), way,
                              rule.source);
    }
    contexts[0] += 4096;
    contexts[1] = mix_hash(kind, rule.source);
    uint64_t shift =
        code_bits(coder, (uint64_t)(rule.shift + MAX_SHIFT), 3, mixers + 6, 3, contexts, 2);
    rule.shift = (int8_t)((int)shift - MAX_SHIFT);
    adopt_rule(track, rule);
    *outcome = 0;
    uint64_t change =
        source_at(question->now, rule.source) - source_at(question->then, rule.source);
    return (track->last + scale(change, rule.shift)) & question->mask;
}

static void learn(struct question *question, uint64_t actual, unsigned outcome)
{
    struct track *track = question->track;
    for (size_t i = 0; i < RULES; i++)
        track->rule_inputs[i] = source_at(question->now, track->rules[i].source);
    uint64_t stride = track->uses > 0 ? actual - track->last : 0;
    if (stride != track->stride)
        track->older_stride = track->stride;
    if (stride != 0)
        track->older = track->last;
    track->stride = stride;
    track->change = actual - question->now->numbers[1];
    track->last = actual;
    bool again = outcome == (track->outcomes & 15) && outcome < GUESS_FOLLOWER;
    track->streak = again ? track->streak + (track->streak < UINT8_MAX) : 0;
    track->outcomes = track->outcomes << 4 | outcome;
    track->uses += track->uses < UINT8_MAX;
}

uint64_t nt_memory_max_number(struct model *model, unsigned which, uint64_t actual)
{
    struct site *site = &model->sites[model->site];
    struct track *track = &site->tracks[which];
    unsigned size = site->key.shape & 0xffff;
    struct question question = {
        .model = model,
        .track = track,
        .now = &model->trail[model->now],
        .then = &model->trail[site->seen_at],
        .which = which,
        .salt = ((uint64_t)model->site * 2 + which) << 32,
        .mask = which && size - 1 < 7 ? (UINT64_C(1) << 8 * size) - 1 : UINT64_MAX,
    };
    unsigned outcome = track->outcomes & 15;
    bool steady = track->streak >= STEADY;
    if (steady) {
        uint64_t expected = guess(&question, outcome) & question.mask;
        if (code_plain(&model->coder, expected == actual,
                       &model->doubts[which][track->streak / 32])) {
            learn(&question, expected, outcome);
            return expected;
        }
    }
    find_followers(&question);
    outcome = track->uses > 0 ? offer_guesses(&question, &actual, steady) : SPELLED;
    bool routine = outcome < GUESS_OLDER;
    if (outcome == SPELLED)
        actual = spell(&question, actual, &outcome);
    *question.followers[0] = actual - track->last;
    for (size_t i = 1; i < FOLLOWERS; i++)
        *question.followers[i] = actual;
    if (!routine) {
        model->surprises[which][1] = model->surprises[which][0];
        model->surprises[which][0] = actual;
    }
    model->outcomes = model->outcomes << 4 | outcome;
    learn(&question, actual, outcome);
    return actual;
}
