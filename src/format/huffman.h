/* Canonical Huffman codes, written into a bit stream from the low bit up. */
#ifndef NT_FORMAT_HUFFMAN_H
#define NT_FORMAT_HUFFMAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define NT_MAX_CODE_LENGTH 16U

struct nt_code {
    uint16_t count; /* above 0 */
    uint16_t bits;  /* the code, with its first bit lowest */
    uint8_t length;
};

/* Gives lengths and bits to at most 65535 symbols. `scratch` has room for 3 numbers for each. */
void nt_huffman_build(struct nt_code *codes, size_t count, uint32_t *scratch);

/*
 * Turns the number of symbols of each length into the first code of each length, highest bit first.
 * Returns false if there are more symbols than codes.
 */
bool nt_huffman_first_codes(const uint32_t counts[NT_MAX_CODE_LENGTH + 1],
                            uint32_t first[NT_MAX_CODE_LENGTH + 1]);

/* The low `length` bits of `code` in the opposite order. */
static inline uint32_t nt_reverse_bits(uint32_t code, unsigned length)
{
    code = (code & 0x5555U) << 1 | (code >> 1 & 0x5555U);
    code = (code & 0x3333U) << 2 | (code >> 2 & 0x3333U);
    code = (code & 0x0f0fU) << 4 | (code >> 4 & 0x0f0fU);
    return (uint32_t)__builtin_bswap16((uint16_t)code) >> (NT_MAX_CODE_LENGTH - length);
}

#endif
