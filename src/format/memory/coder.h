/*
 * A binary arithmetic coder, and probabilities mixed from several contexts. The same calls encode
 * and decode: each takes the bit, which decoding ignores, and returns it. Only integers are used,
 * so that every machine agrees.
 */
#ifndef NT_FORMAT_MEMORY_CODER_H
#define NT_FORMAT_MEMORY_CODER_H

#include "base/buffer.h"

#define COUNTER_BITS 22
#define MAX_CONTEXTS 7
#define MAX_STRETCH 3071 /* log-odds, in 256ths */
#define COUNT_LIMIT 255

/* A probability of 1 in 16 bits, offset by a half so that zero means even; a count; a check. */
struct counter {
    int16_t lean;
    uint8_t count;
    uint8_t check;
};

/* For each context a weight by how often it has been seen; last, a bias. */
#define CONFIDENCES 6
struct mixer {
    int32_t weights[MAX_CONTEXTS][CONFIDENCES];
    int32_t bias;
};

struct coder {
    struct nt_buffer *out; /* NULL when decoding */
    struct nt_bytes *in;
    uint32_t low;
    uint32_t high;
    uint32_t code;
    uint16_t squash[2 * MAX_STRETCH + 1];
    int16_t stretch[4096];
    uint16_t rate[COUNT_LIMIT + 1];
    uint8_t confidence[COUNT_LIMIT + 1];
    struct counter counters[1U << COUNTER_BITS];
};

/* `coder` is all zeroes but for `out` or `in`. */
static inline void coder_start(struct coder *coder)
{
    uint64_t odds = UINT64_C(1) << 32; /* against; falls by e to the 1/256 at each step */
    for (int x = 0; x <= MAX_STRETCH; x++, odds = odds * 4278222805U >> 32) {
        uint64_t chance = NT_MIN((UINT64_C(1) << 48) / ((UINT64_C(1) << 32) + odds), 65535);
        coder->squash[MAX_STRETCH + x] = (uint16_t)chance;
        coder->squash[MAX_STRETCH - x] = (uint16_t)(65536 - chance);
    }
    for (int i = 0, x = 0; i < 4096; i++) {
        while (coder->squash[x] < i * 16 + 8)
            x++;
        coder->stretch[i] = (int16_t)(x - MAX_STRETCH);
    }
    for (int count = 0; count <= COUNT_LIMIT; count++) {
        coder->rate[count] = (uint16_t)(2 * 32768 / (2 * count + 3));
        coder->confidence[count] =
            (count > 1) + (count > 2) + (count > 4) + (count > 10) + (count > 40);
    }
    coder->high = UINT32_MAX;
    for (int i = 0; coder->in && i < 4; i++)
        coder->code = coder->code << 8 | nt_bytes_u8(coder->in);
}

static inline void coder_finish(struct coder *coder)
{
    nt_buffer_put_u32(coder->out, __builtin_bswap32(coder->low));
}

/* `chance` is that of a 1, in 65536ths. */
static inline bool code_bit(struct coder *coder, bool bit, uint32_t chance)
{
    uint32_t middle = coder->low + (uint32_t)((uint64_t)(coder->high - coder->low) * chance >> 16);
    bit = coder->out ? bit : coder->code <= middle;
    coder->high = bit ? middle : coder->high;
    coder->low = bit ? coder->low : middle + 1;
    while (NT_UNLIKELY((coder->low ^ coder->high) >> 24 == 0)) {
        if (coder->out)
            nt_buffer_put_u8(coder->out, (uint8_t)(coder->low >> 24));
        else
            coder->code = coder->code << 8 | nt_bytes_u8(coder->in);
        coder->low <<= 8;
        coder->high = coder->high << 8 | 255;
    }
    return bit;
}

static inline void counter_learn(const struct coder *coder, struct counter *counter, bool bit)
{
    int target = bit ? INT16_MAX : INT16_MIN;
    counter->lean += (int16_t)((target - counter->lean) * coder->rate[counter->count] / 32768);
    counter->count += counter->count < COUNT_LIMIT;
}

/* For bits that are nearly certain: a 32-bit chance that moves slowly, and no mixing. */
static inline bool code_plain(struct coder *coder, bool bit, uint32_t *doubt)
{
    bit = code_bit(coder, bit, 65535 - (*doubt >> 16) * 15 / 16);
    *doubt += bit ? 0 - (*doubt >> 10) : (UINT32_MAX - *doubt) >> 10;
    return bit;
}

static inline uint64_t mix_hash(uint64_t a, uint64_t b)
{
    uint64_t mixed = (a ^ a >> 29) * 0x9e3779b97f4a7c15U + b;
    return (mixed ^ mixed >> 32) * 0xd6e8feb86659fd93U;
}

static inline void mixer_start(struct mixer *mixer)
{
    for (size_t i = 0; i < MAX_CONTEXTS; i++) {
        for (size_t j = 0; j < CONFIDENCES; j++)
            mixer->weights[i][j] = 20000;
    }
}

/* `contexts` are hashes. Each has 16 counters in one cache line, of which `node` picks one. */
static inline bool code_mixed(struct coder *coder, bool bit, struct mixer *mixer,
                              const uint64_t *contexts, size_t count, unsigned node)
{
    struct counter *counters[MAX_CONTEXTS];
    int32_t *weights[MAX_CONTEXTS];
    int inputs[MAX_CONTEXTS];
    int64_t sum = (int64_t)mixer->bias * 256;
    for (size_t i = 0; i < count; i++) {
        struct counter *counter = &coder->counters[(contexts[i] >> (64 - COUNTER_BITS)) ^ node];
        uint8_t check = (uint8_t)(contexts[i] >> 32);
        if (counter->check != check)
            *counter = (struct counter){.check = check};
        counters[i] = counter;
        inputs[i] = coder->stretch[(counter->lean + 32768) >> 4];
        weights[i] = &mixer->weights[i][coder->confidence[counter->count]];
        sum += (int64_t)*weights[i] * inputs[i];
    }
    int64_t stretched = NT_MAX(NT_MIN(sum >> 16, MAX_STRETCH), -MAX_STRETCH);
    int chance = coder->squash[MAX_STRETCH + stretched];
    bit = code_bit(coder, bit, (uint32_t)chance);
    int miss = (bit << 16) - chance;
    /* Weights wrap rather than overflow, whatever a damaged input makes them do. */
    mixer->bias = (int32_t)((uint32_t)mixer->bias + (uint32_t)(miss / 128));
    for (size_t i = 0; i < count; i++) {
        *weights[i] = (int32_t)((uint32_t)*weights[i] + (uint32_t)(miss * inputs[i] / 32768));
        counter_learn(coder, counters[i], bit);
    }
    return bit;
}

/* The low `bits` bits of `value`, from the top. Each of the first `mixer_count` has its mixer. */
static inline uint64_t code_bits(struct coder *coder, uint64_t value, unsigned bits,
                                 struct mixer *mixers, size_t mixer_count, const uint64_t *contexts,
                                 size_t count)
{
    uint64_t result = 0;
    uint64_t local[MAX_CONTEXTS];
    unsigned node = 1;
    for (unsigned done = 0; done < bits; done++) {
        if (done % 4 == 0) {
            for (size_t i = 0; i < count; i++)
                local[i] = mix_hash(contexts[i] + done, result);
            node = 1;
        }
        bool bit = code_mixed(coder, value >> (bits - 1 - done) & 1,
                              &mixers[NT_MIN(done, mixer_count - 1)], local, count, node);
        node = node << 1 | bit;
        result = result << 1 | bit;
    }
    return result;
}

#define NUMBER_MIXERS 16

/* Any number: how many bits it has, and then those below the first. */
static inline uint64_t code_number(struct coder *coder, uint64_t value,
                                   struct mixer mixers[NUMBER_MIXERS], const uint64_t *contexts,
                                   size_t count)
{
    unsigned bits = value ? 64 - (unsigned)__builtin_clzll(value) : 0;
    bits = (unsigned)code_bits(coder, NT_MIN(bits, 63), 6, mixers, 6, contexts, count);
    if (bits == 63)
        bits += code_bit(coder, value >> 63, 32768);
    if (bits <= 1)
        return bits;
    uint64_t local[MAX_CONTEXTS];
    for (size_t i = 0; i < count; i++)
        local[i] = contexts[i] + (uint64_t)bits * 256;
    return UINT64_C(1) << (bits - 1) |
           code_bits(coder, value, bits - 1, mixers + 6, NUMBER_MIXERS - 6, local, count);
}

#endif
