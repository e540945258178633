/* Builds codes in linear time: a radix sort, then the two-queue construction of the tree. */
#include "format/huffman.h"

#define INSERTION_SORT_LIMIT 24U

/* Keys are a count above a symbol's number. */
static void sort_by_count(uint32_t *keys, uint32_t *spare, size_t count)
{
    if (count <= INSERTION_SORT_LIMIT) {
        for (size_t i = 1; i < count; i++) {
            uint32_t key = keys[i];
            size_t at = i;
            for (; at > 0 && keys[at - 1] > key; at--)
                keys[at] = keys[at - 1];
            keys[at] = key;
        }
        return;
    }
    for (unsigned shift = 16; shift < 32; shift += 8) {
        const uint32_t *from = shift == 16 ? keys : spare;
        uint32_t *to = shift == 16 ? spare : keys;
        uint32_t starts[257] = {0};
        for (size_t i = 0; i < count; i++)
            starts[(from[i] >> shift & 0xff) + 1]++;
        for (size_t digit = 1; digit < 256; digit++)
            starts[digit] += starts[digit - 1];
        for (size_t i = 0; i < count; i++)
            to[starts[from[i] >> shift & 0xff]++] = from[i];
    }
}

/*
 * `nodes` holds `count` rising weights and has room for the inner nodes. A node's weight is
 * replaced by its parent's place, and that by its depth.
 */
static void find_depths(uint32_t *nodes, size_t count)
{
    size_t root = 2 * count - 2;
    size_t leaf = 0;
    size_t inner = count;
    for (size_t parent = count; parent <= root; parent++) {
        nodes[parent] = 0;
        for (int side = 0; side < 2; side++) {
            bool take_leaf = leaf < count && (inner == parent || nodes[leaf] <= nodes[inner]);
            size_t child = take_leaf ? leaf++ : inner++;
            nodes[parent] += nodes[child];
            nodes[child] = (uint32_t)parent;
        }
    }
    nodes[root] = count == 1;
    for (size_t node = root; node-- > 0;)
        nodes[node] = nodes[nodes[node]] + 1;
}

bool nt_huffman_first_codes(const uint32_t counts[NT_MAX_CODE_LENGTH + 1],
                            uint32_t first[NT_MAX_CODE_LENGTH + 1])
{
    uint64_t code = 0;
    first[0] = 0;
    for (unsigned length = 1; length <= NT_MAX_CODE_LENGTH; length++) {
        first[length] = (uint32_t)code;
        code += counts[length];
        if (code > 1U << length)
            return false;
        code *= 2;
    }
    return true;
}

void nt_huffman_build(struct nt_code *codes, size_t count, uint32_t *scratch)
{
    uint32_t *keys = scratch;
    uint32_t *nodes = scratch + count;
    if (count == 0)
        return;
    for (size_t i = 0; i < count; i++)
        keys[i] = (uint32_t)codes[i].count << 16 | (uint32_t)i;
    sort_by_count(keys, nodes, count);
    /* Raising the least weights flattens the tree. The first leaf is always the deepest. */
    uint32_t least = 1;
    do {
        for (size_t i = 0; i < count; i++)
            nodes[i] = keys[i] >> 16 > least ? keys[i] >> 16 : least;
        find_depths(nodes, count);
        least *= 2;
    } while (nodes[0] > NT_MAX_CODE_LENGTH);

    uint32_t counts[NT_MAX_CODE_LENGTH + 1] = {0};
    uint32_t next[NT_MAX_CODE_LENGTH + 1] = {0};
    for (size_t i = 0; i < count; i++) {
        codes[keys[i] & 0xffff].length = (uint8_t)nodes[i];
        counts[nodes[i]]++;
    }
    nt_huffman_first_codes(counts, next);
    for (size_t i = 0; i < count; i++)
        codes[i].bits = (uint16_t)nt_reverse_bits(next[codes[i].length]++, codes[i].length);
}
