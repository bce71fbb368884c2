/* How tilemm_pack stores a row of four-bit values. Valid C11 and CUDA.
 *
 * Each 128 values take 16 words, in the order in which tensor cores want them: four words for each lane of a quad, and
 * in each word, the halves of four pairs 16 bits apart. A nibble holds the low four bits of the byte plus 8,
 * which inverts the sign of an E2M1. */
#ifndef TM_NIBBLES_H
#define TM_NIBBLES_H

#include "tilemm.h"

enum { TM_NIBBLE_BIAS = 8 };

/* Whether a byte of this type has no more than four bits. */
#define TM_FITS_NIBBLE(type, byte) ((uint8_t)((byte) + ((type) == TILEMM_I8 ? TM_NIBBLE_BIAS : 0)) < 16)

/* Of a matrix with these flags. Its strides count bytes. */
#define TM_HAS_NIBBLES(flags) (((flags)&TILEMM_PACKED) && ((flags)&TILEMM_FOUR_BITS))

#define TM_NIBBLE_WORD(k) ((k) / 128 * 16 + (k) / 2 % 4 * 4 + (k) / 32 % 4)
#define TM_NIBBLE_SHIFT(k) ((k) / 8 % 4 * 4 + (k) % 2 * 16)

/* The k of a word's nibble, counted from its lowest. */
#define TM_NIBBLE_K(word, nibble)                                                                                      \
    ((word) / 16 * 128 + (word) % 4 * 32 + (nibble) % 4 * 8 + (word) / 4 % 4 * 2 + (nibble) / 4)

#define TM_NIBBLE_ROW_BYTES(k) (((k) + 127) / 128 * 64)

#endif
