/* load_part and store_part for 16-byte vectors without masked loads and stores. */
#ifndef TM_CPU_UNMASKED_H
#define TM_CPU_UNMASKED_H

#include "cpu/kernels/vector.h"

INLINE uint32_t load_word(const char *from) {
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return word;
}

INLINE vector load_part(const char *from, int64_t words) {
    if (words == WORDS) return load(from);
    return (vector)(vector_u32){load_word(from), words > 1 ? load_word(from + 4) : 0,
                                words > 2 ? load_word(from + 8) : 0, 0};
}

INLINE void store_part(char *to, int64_t words, vector value) {
    if (words == WORDS) {
        store(to, value);
        return;
    }
    UNROLLED for (int i = 0; i < WORDS - 1; i++) {
        const uint32_t word = ((vector_u32)value)[i];
        if (i < words) memcpy(to + 4 * i, &word, sizeof word);
    }
}

#endif
