/* The inner loops of packing: converting, interleaving, spreading and transposing lines. The plain loops are left to
 * the compiler, which vectorises them for the instruction set of the file that includes this one. */
#ifndef TM_CPU_LINES_H
#define TM_CPU_LINES_H

#include "base/fp8.h"
#include "cpu/kernels/vector.h"

INLINE void widen_f16(float *to, const uint16_t *from, int64_t count) {
    int64_t i = 0;
    for (; i + WORDS <= count; i += WORDS) store((char *)(to + i), load_f16((const char *)(from + i)));
    if (i == count) return;
    if (i > 0)
        store((char *)(to + count - WORDS), load_f16((const char *)(from + count - WORDS)));
    else
        for (; i < count; i++) to[i] = tm_f16_to_float(from[i]);
}

/* The last elements go through the vector instruction too, so that a NaN's bits do not depend on its place. */
INLINE void narrow_f16(uint16_t *to, const float *from, int64_t count) {
    int64_t i = 0;
    for (; i + WORDS <= count; i += WORDS) store_f16((char *)(to + i), load((const char *)(from + i)));
    if (i == count) return;
    char last[VECTOR_BYTES / 2];
    store_f16(last, load_part((const char *)(from + i), count - i));
    memcpy(to + i, last, (size_t)(count - i) * sizeof *to);
}

INLINE void conjugate(char *to, const char *from, int64_t count, uint32_t cell_words) {
    const vector_u32 signs = (vector_u32)((word_numbers() & (cell_words - 1)) == cell_words - 1) & 0x80000000U;
    for (int64_t left = count * cell_words; left > 0; left -= WORDS, to += VECTOR_BYTES, from += VECTOR_BYTES) {
        const int64_t words = tm_min(left, WORDS);
        store_part(to, words, (vector)((vector_u32)load_part(from, words) ^ signs));
    }
}

#define DEFINE_CONVERSION(name, to_type, from_type, expression)                                                        \
    INLINE void name(to_type to[restrict], const from_type from[restrict], int64_t count) {                            \
        for (int64_t i = 0; i < count; i++) to[i] = (to_type)(expression);                                             \
    }
DEFINE_CONVERSION(widen_bf16, float, uint16_t, tm_bf16_to_float(from[i]))
DEFINE_CONVERSION(narrow_bf16, uint16_t, float, tm_float_to_bf16(from[i]))
DEFINE_CONVERSION(widen_e4m3, uint16_t, uint8_t, tm_e4m3_to_bf16(from[i]))
DEFINE_CONVERSION(widen_e5m2, uint16_t, uint8_t, tm_e5m2_to_bf16(from[i]))
DEFINE_CONVERSION(i8_to_i16, int16_t, int8_t, from[i])
DEFINE_CONVERSION(u8_to_i16, int16_t, uint8_t, from[i])
DEFINE_CONVERSION(i8_to_i32, int32_t, int8_t, from[i])
DEFINE_CONVERSION(u8_to_i32, int32_t, uint8_t, from[i])
DEFINE_CONVERSION(flip_sign_bits, uint8_t, uint8_t, from[i] ^ 0x80)

#define EACH_LINE(function, ...)                                                                                       \
    for (int64_t i = 0; i < lines.count; i++)                                                                          \
    function((void *)(to + i * to_stride_bytes), (const void *)(lines.data + i * lines.stride_bytes), __VA_ARGS__)

static void convert(tm_conversion conversion, char *to, int64_t to_stride_bytes, const tm_lines *from) {
    const tm_lines lines = *from;
    switch (conversion) {
    case TM_F16_TO_F32: EACH_LINE(widen_f16, lines.bytes / 2); break;
    case TM_F32_TO_F16: EACH_LINE(narrow_f16, lines.bytes / 4); break;
    case TM_BF16_TO_F32: EACH_LINE(widen_bf16, lines.bytes / 2); break;
    case TM_F32_TO_BF16: EACH_LINE(narrow_bf16, lines.bytes / 4); break;
    case TM_E4M3_TO_BF16: EACH_LINE(widen_e4m3, lines.bytes); break;
    case TM_E5M2_TO_BF16: EACH_LINE(widen_e5m2, lines.bytes); break;
    case TM_I8_TO_I16: EACH_LINE(i8_to_i16, lines.bytes); break;
    case TM_U8_TO_I16: EACH_LINE(u8_to_i16, lines.bytes); break;
    case TM_I8_TO_I32: EACH_LINE(i8_to_i32, lines.bytes); break;
    case TM_U8_TO_I32: EACH_LINE(u8_to_i32, lines.bytes); break;
    case TM_FLIP_SIGN_BIT: EACH_LINE(flip_sign_bits, lines.bytes); break;
    case TM_CONJUGATE_C64: EACH_LINE(conjugate, lines.bytes / 8, 2); break;
    case TM_CONJUGATE_C128: EACH_LINE(conjugate, lines.bytes / 16, 4); break;
    case TM_KEEP:
    case TM_CUT_LIMB: break;
    }
}

/* Only little-endian instruction sets have cells of several elements. */
INLINE void join_pairs(uint32_t *restrict cells, const char *lines, int64_t stride_bytes, int64_t count) {
    const uint16_t *low = (const uint16_t *)lines, *high = (const uint16_t *)(lines + stride_bytes);
    for (int64_t i = 0; i < count; i++) cells[i] = low[i] | (uint32_t)high[i] << 16;
}

INLINE void join_quads(uint32_t *restrict cells, const uint8_t *lines, int64_t stride_bytes, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        cells[i] = lines[i] | (uint32_t)lines[stride_bytes + i] << 8 | (uint32_t)lines[2 * stride_bytes + i] << 16 |
                   (uint32_t)lines[3 * stride_bytes + i] << 24;
}

static void interleave(char *to, int64_t to_stride_bytes, const tm_lines *from, int cell_elements) {
    const int64_t stride_bytes = from->stride_bytes;
    const tm_lines lines = {from->data, from->count / cell_elements, from->bytes, cell_elements * stride_bytes};
    if (cell_elements == 2)
        EACH_LINE(join_pairs, stride_bytes, lines.bytes / 2);
    else
        EACH_LINE(join_quads, stride_bytes, lines.bytes);
}

/* A panel of A is narrower than its vectors. What a store puts past a line's end, the next line overwrites. */
static void spread(const tm_panels *to, const tm_lines *from) {
    const int64_t line_bytes = to->line_bytes, stride_bytes = from->stride_bytes, count = from->count;
    const int64_t bytes = from->bytes, read_bytes = (line_bytes + VECTOR_BYTES - 1) & -VECTOR_BYTES;
    char *panel = to->data;
    const int64_t ahead_bytes = 8 * stride_bytes + CACHE_LINE_BYTES; /* a later call's line, in another set */
    for (int64_t at = 0; at < bytes; at += line_bytes, panel += to->panel_bytes) {
        const char *source = from->data + at;
        char *line = panel;
        if (at + read_bytes <= bytes && read_bytes == TILE_VECTORS * VECTOR_BYTES) {
            for (int64_t i = 0; i < count; i++, line += line_bytes, source += stride_bytes) {
                UNROLLED for (int v = 0; v < TILE_VECTORS; v++) {
                    if (v * VECTOR_BYTES % CACHE_LINE_BYTES == 0)
                        __builtin_prefetch(source + ahead_bytes + v * VECTOR_BYTES, 0, 2);
                    store(line + v * VECTOR_BYTES, load(source + v * VECTOR_BYTES));
                }
            }
        } else if (at + read_bytes <= bytes && read_bytes == VECTOR_BYTES) {
            for (int64_t i = 0; i < count; i++, line += line_bytes, source += stride_bytes) store(line, load(source));
        } else {
            const int64_t piece_bytes = tm_min(line_bytes, bytes - at);
            for (int64_t v = (piece_bytes - 1) & -VECTOR_BYTES; v >= 0; v -= VECTOR_BYTES) {
                const int64_t words = tm_min(WORDS, (bytes - at - v) / 4);
                for (int64_t i = 0; i < count; i++)
                    store(line + v + i * line_bytes, load_part(source + v + i * stride_bytes, words));
            }
        }
    }
}

/* Zipping the first half of the vectors with the second, once for each bit of a lane's number, transposes them.
 * Each part of `part_words` in the vectors is a square of its own. */
INLINE void transpose_parts(vector *square, int lanes, uint32_t part_words) {
    UNROLLED for (int round = 0; round < 4; round++) {
        if (1 << round >= lanes) continue;
        vector zipped[WORDS];
        UNROLLED for (int i = 0; i < lanes; i++) zipped[i] = zip_parts(
            square[i / 2], square[i / 2 + lanes / 2], part_words / (uint32_t)lanes, (uint32_t)i % 2, part_words);
        UNROLLED for (int i = 0; i < lanes; i++) square[i] = zipped[i];
    }
}

/* AVX2 zips in one instruction only within the halves of a vector, so the square's quarters change places first. */
INLINE void transpose_square(vector *square, int lanes) {
    if (VECTOR_BYTES != 32) {
        transpose_parts(square, lanes, WORDS);
        return;
    }
    UNROLLED for (int i = 0; i < lanes / 2; i++) {
        const vector upper = square[i], lower = square[i + lanes / 2];
        square[i] = zip(upper, lower, WORDS / 2, 0);
        square[i + lanes / 2] = zip(upper, lower, WORDS / 2, 1);
    }
    transpose_parts(square, lanes / 2, WORDS / 2);
    transpose_parts(square + lanes / 2, lanes / 2, WORDS / 2);
}

INLINE void transpose_cells(char *to, int64_t to_line_bytes, const tm_lines *from, int cell_bytes) {
    const int lanes = VECTOR_BYTES / cell_bytes;
    const int64_t bytes = from->bytes, stride_bytes = from->stride_bytes, count = from->count;
    const char *data = from->data;
    vector square[WORDS];
    int64_t at = 0;
    for (; count == lanes && at + VECTOR_BYTES <= bytes; at += VECTOR_BYTES, to += lanes * to_line_bytes) {
        UNROLLED for (int i = 0; i < lanes; i++) square[i] = load(data + at + i * stride_bytes);
        transpose_square(square, lanes);
        UNROLLED for (int i = 0; i < lanes; i++) store(to + i * to_line_bytes, square[i]);
    }
    for (; at < bytes; at += VECTOR_BYTES, to += lanes * to_line_bytes) {
        const int64_t words = tm_min(WORDS, (bytes - at) / 4);
        UNROLLED for (int i = 0; i < lanes; i++) square[i] =
            i < count ? load_part(data + at + i * stride_bytes, words) : (vector){0};
        transpose_square(square, lanes);
        UNROLLED for (int i = 0; i < lanes; i++) if (i * cell_bytes < words * 4)
            store(to + i * to_line_bytes, square[i]);
    }
}

static void transpose(char *to, int64_t to_line_bytes, const tm_lines *from, int cell_bytes) {
    switch (cell_bytes) {
    case 4: transpose_cells(to, to_line_bytes, from, 4); break;
    case 8: transpose_cells(to, to_line_bytes, from, 8); break;
    default: transpose_cells(to, to_line_bytes, from, 16); break;
    }
}

#endif
