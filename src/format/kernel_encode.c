/*
 * Two passes over a segment's tokens: one counts the symbols, the other writes their codes. A step
 * is a context, a class and a guess; a symbol is a step and a bucket of time.
 */
#include "format/kernel_codec.h"

#include "base/alloc.h"
#include "base/map.h"
#include "format/compress.h"
#include "format/event_columns.h"
#include "format/huffman.h"

#define MOST_BITS_PER_EVENT (NT_MAX_CODE_LENGTH + 32 + 16)

struct step {
    uint16_t cells[NT_BUCKETS]; /* counts at first; then the symbols' numbers */
};

struct encoder {
    struct nt_shapes *shapes;
    unsigned precision;
    struct nt_classes classes;
    uint16_t *step_numbers; /* by context, class and guess; plus 1 */
    NT_ARRAY(struct step) steps;
    NT_ARRAY(uint8_t) member_bits; /* that follow each step's symbols */
    NT_ARRAY(struct nt_code) codes;
    NT_ARRAY(uint32_t) scratch;
};

bool nt_classes_init(struct nt_classes *classes, const struct nt_event *shapes, size_t count)
{
    struct nt_map numbers = {0};
    bool ok = nt_array_reserve(&classes->links, count);
    classes->count = 0;
    memset(classes->sizes, 0, sizeof classes->sizes);
    for (size_t i = 0; ok && i < count; i++) {
        const struct nt_event *shape = &shapes[i];
        uint64_t id = shape->kind <= NT_EVENT_SOFTIRQ_EXIT ? shape->id : 0;
        uint64_t *number = nt_map_insert(&numbers, id << 16 | shape->kind);
        if (!(ok = number != NULL))
            break;
        if (*number == 0 && classes->count < NT_MAX_CLASSES)
            classes->last[classes->count++] = (uint16_t)i;
        if (*number == 0)
            *number = classes->count;
        uint8_t class = (uint8_t)(*number - 1);
        classes->links.items[i] =
            (struct nt_shape_links){(uint16_t)i, 0, classes->sizes[class]++, class};
    }
    for (unsigned class = 0; class < classes->count; class ++) {
        unsigned highest = classes->sizes[class] - 1U;
        classes->member_bits[class] = highest ? (uint8_t)(32 - __builtin_clz(highest)) : 0;
    }
    nt_map_free(&numbers);
    return ok;
}

/* How many low bits of a time lie below its bucket. */
static inline unsigned noise_bits(uint32_t delta_ns, unsigned precision)
{
    return (31 ^ (unsigned)__builtin_clz(delta_ns | 1U << precision)) - precision;
}

static inline unsigned bucket_of(uint32_t delta_ns, unsigned noise, unsigned precision)
{
    return (noise << precision) + (delta_ns >> noise);
}

static bool add_step(struct encoder *encoder, uint16_t *number, unsigned class, unsigned guess)
{
    uint8_t bits = guess == NT_GUESS_MEMBER ? encoder->classes.member_bits[class] : 0;
    if (!nt_array_resize(&encoder->steps, encoder->steps.count + 1) ||
        !nt_array_push(&encoder->member_bits, bits))
        return false;
    *number = (uint16_t)encoder->steps.count;
    return true;
}

static bool count_symbols(struct encoder *encoder)
{
    struct nt_classes *classes = &encoder->classes;
    struct nt_shape_links *links = classes->links.items;
    struct nt_token *end = encoder->shapes->tokens + encoder->shapes->count;
    const size_t row = (size_t)classes->count * NT_GUESS_COUNT;
    const unsigned precision = encoder->precision;
    uint16_t *numbers = encoder->step_numbers;
    unsigned previous = 0;
    unsigned unused = 0;
    for (struct nt_token *token = encoder->shapes->tokens; token < end; token++) {
        unsigned shape = token->shape;
        unsigned class = links[shape].class;
        struct nt_shape_links *last = &links[classes->last[class]];
        /* Arithmetic, since a branch here is often mispredicted. */
        unsigned missed = last->next_in_class != shape;
        unsigned guess = missed + (missed & (links[previous].successor != shape));
        unsigned is_new = shape == unused;
        guess |= is_new * NT_GUESS_NEW;
        unused += is_new;
        last->next_in_class = links[previous].successor = classes->last[class] = (uint16_t)shape;
        uint16_t *number = &numbers[class * NT_GUESS_COUNT + guess];
        if (NT_UNLIKELY(*number == 0) && !add_step(encoder, number, class, guess))
            return false;
        uint32_t delta_ns = token->delta_ns;
        token->step = *number - 1;
        encoder->steps.items[token->step]
            .cells[bucket_of(delta_ns, noise_bits(delta_ns, precision), precision)]++;
        numbers = encoder->step_numbers + class * row;
        previous = shape;
    }
    return true;
}

static bool list_symbols(struct encoder *encoder, struct step *step)
{
    if (!nt_array_reserve(&encoder->codes, encoder->codes.count + NT_BUCKETS))
        return false;
    for (uint16_t *four = step->cells; four < step->cells + NT_BUCKETS; four += 4) {
        uint64_t any = 0;
        memcpy(&any, four, sizeof any);
        for (uint16_t *cell = four; any && cell < four + 4; cell++) {
            encoder->codes.items[encoder->codes.count].count = *cell;
            encoder->codes.count += *cell != 0;
            *cell = *cell ? (uint16_t)encoder->codes.count : 0;
        }
    }
    return true;
}

static void put_lengths(const struct encoder *encoder, const struct step *step,
                        struct nt_buffer *steps, struct nt_buffer *lengths)
{
    unsigned first = 0;
    unsigned last = NT_BUCKETS - 1;
    while (step->cells[first] == 0)
        first++;
    while (step->cells[last] == 0)
        last--;
    nt_buffer_put_u8(steps, (uint8_t)first);
    nt_buffer_put_u8(steps, (uint8_t)(last - first));
    if (!nt_buffer_reserve(lengths, NT_BUCKETS))
        return;
    for (unsigned bucket = first; bucket <= last; bucket++) {
        unsigned symbol = step->cells[bucket];
        lengths->data[lengths->size++] = symbol ? encoder->codes.items[symbol - 1].length : 0;
    }
}

static bool make_code(struct encoder *encoder, unsigned context, struct nt_buffer *steps,
                      struct nt_buffer *lengths)
{
    size_t row = (size_t)encoder->classes.count * NT_GUESS_COUNT;
    const uint16_t *numbers = encoder->step_numbers + context * row;
    size_t first = encoder->codes.count;
    uint16_t used[NT_MAX_CLASSES * NT_GUESS_COUNT];
    size_t used_count = 0;
    for (size_t i = 0; i < row; i++) {
        if (numbers[i] == 0)
            continue;
        used[used_count++] = (uint16_t)i;
        if (!list_symbols(encoder, &encoder->steps.items[numbers[i] - 1]))
            return false;
    }
    size_t count = encoder->codes.count - first;
    if (!nt_array_reserve(&encoder->scratch, 3 * count))
        return false;
    if (count)
        nt_huffman_build(encoder->codes.items + first, count, encoder->scratch.items);
    nt_buffer_put_varint(steps, used_count);
    for (size_t i = 0; i < used_count; i++) {
        nt_buffer_put_varint(steps, used[i] - (i ? used[i - 1] + 1U : 0));
        put_lengths(encoder, &encoder->steps.items[numbers[used[i]] - 1], steps, lengths);
    }
    return true;
}

static void put_frame(struct nt_buffer *out, struct nt_buffer *plain)
{
    struct nt_buffer frame = {0};
    nt_zstd_compress(&frame, plain->data, plain->size, 1);
    nt_buffer_put_blob(out, frame.data, frame.size);
    out->failed |= frame.failed || plain->failed;
    nt_buffer_free(&frame);
    nt_buffer_free(plain);
}

static void put_codes(struct encoder *encoder, struct nt_buffer *out)
{
    struct nt_buffer steps = {0};
    struct nt_buffer lengths = {0};
    for (unsigned context = 0; !out->failed && context < encoder->classes.count; context++)
        out->failed = !make_code(encoder, context, &steps, &lengths);
    put_frame(out, &steps);
    put_frame(out, &lengths);
}

static void put_shapes(const struct nt_shapes *shapes, struct nt_buffer *out)
{
    struct nt_column_encoder columns = {0};
    struct nt_buffer bytes = {0};
    for (size_t i = 0; i < shapes->shapes.count; i++)
        nt_column_encoder_add(&columns, &shapes->shapes.items[i], 0, false);
    nt_column_encoder_finish(&columns, &bytes);
    nt_buffer_put_varint(out, shapes->shapes.count);
    nt_buffer_put_blob(out, bytes.data, bytes.size);
    out->failed |= bytes.failed;
    nt_buffer_clear(&bytes);
    for (size_t i = 0; i < shapes->long_deltas.count; i++)
        nt_buffer_put_varint(&bytes, shapes->long_deltas.items[i]);
    nt_buffer_put_blob(out, bytes.data, bytes.size);
    out->failed |= bytes.failed;
    nt_buffer_free(&bytes);
    nt_column_encoder_free(&columns);
}

struct bit_writer {
    uint8_t *at;
    uint64_t bits;
    unsigned count; /* below 8 between calls */
};

static inline void put_bits(struct bit_writer *writer, uint64_t bits, unsigned count)
{
    writer->bits |= bits << writer->count;
    writer->count += count;
    memcpy(writer->at, &writer->bits, sizeof writer->bits);
    writer->at += writer->count / 8;
    writer->bits >>= writer->count & ~7U;
    writer->count %= 8;
}

static void put_events(const struct encoder *encoder, struct nt_buffer *out)
{
    const struct nt_token *end = encoder->shapes->tokens + encoder->shapes->count;
    const struct step *steps = encoder->steps.items;
    const struct nt_code *codes = encoder->codes.items;
    const struct nt_shape_links *links = encoder->classes.links.items;
    const uint8_t *member_bits = encoder->member_bits.items;
    const unsigned precision = encoder->precision;
    if (!nt_buffer_reserve(out, (size_t)encoder->shapes->count * MOST_BITS_PER_EVENT / 8 + 16))
        return;
    struct bit_writer writer = {.at = out->data + out->size};
    for (const struct nt_token *at = encoder->shapes->tokens; at < end; at++) {
        struct nt_token token = *at;
        unsigned noise = noise_bits(token.delta_ns, precision);
        struct nt_code code =
            codes[steps[token.step].cells[bucket_of(token.delta_ns, noise, precision)] - 1];
        uint64_t low = token.delta_ns & ((1U << noise) - 1);
        put_bits(&writer, low << code.length | code.bits, code.length + noise);
        if (NT_UNLIKELY(member_bits[token.step]))
            put_bits(&writer, links[token.shape].member, member_bits[token.step]);
    }
    /* Padding lets a decoder load whole words to the very end. */
    memset(writer.at + 1, 0, 8);
    out->size = (size_t)(writer.at - out->data) + 9;
}

/* Finer buckets fit the times better, but their codes take room to describe. */
static unsigned precision_for(size_t count)
{
    return count >= 24000 ? 3 : count >= 4000 ? 2 : 1;
}

void nt_kernel_encode(struct nt_shapes *shapes, struct nt_buffer *out)
{
    struct encoder encoder = {.shapes = shapes, .precision = precision_for(shapes->count)};
    if (nt_classes_init(&encoder.classes, shapes->shapes.items, shapes->shapes.count)) {
        size_t classes = encoder.classes.count;
        encoder.step_numbers = nt_calloc(classes * classes * NT_GUESS_COUNT, sizeof(uint16_t));
    }
    out->failed |= !encoder.step_numbers || !count_symbols(&encoder);
    nt_buffer_put_u8(out, (uint8_t)encoder.precision);
    put_shapes(shapes, out);
    put_codes(&encoder, out);
    put_events(&encoder, out);
    free(encoder.step_numbers);
    nt_array_free(&encoder.classes.links);
    nt_array_free(&encoder.steps);
    nt_array_free(&encoder.member_bits);
    nt_array_free(&encoder.codes);
    nt_array_free(&encoder.scratch);
}
