/* Each pass shares out rows among threads, and takes a row in pieces that fit the stack. */
#include "cpu/quantised.h"

#include <float.h>
#include <math.h>

#include "base/fp8.h"
#include "base/mxfp4.h"
#include "cpu/pack.h"
#include "cpu/pass.h"

enum { PIECE = 1024 };

/* The piece's first row, converted into contiguous elements. */
static void read_row(const pass *work, tm_conversion conversion, void *to, int to_bytes, const tilemm_matrix *from,
                     const tm_area *piece) {
    const int64_t bytes = tm_element_bytes(from);
    const tm_run run = {tm_address(from, piece->batch, piece->row, piece->col), from->col_stride * bytes, bytes};
    tm_read_run(&(tm_converter){work->routines, conversion, NULL}, to, to_bytes, run, piece->cols);
}

static void convert(const pass *work, tm_conversion conversion, void *to, const void *from, int64_t from_bytes) {
    work->routines->convert(conversion, to, 0, &(tm_lines){from, 1, from_bytes, 0});
}

/* ---- Scales and zero points ---- */

static float scale_at(const tilemm_matrix *scales, int64_t index) {
    if (scales->type == TILEMM_E8M0) return tm_e8m0_to_float(((const uint8_t *)scales->data)[index]);
    return scales->type ? ((const float *)scales->data)[index] : 1;
}

static int32_t zero_at(const tilemm_matrix *zeros, int64_t index) {
    if (zeros->type == TILEMM_I8) return ((const int8_t *)zeros->data)[index];
    return zeros->type ? ((const uint8_t *)zeros->data)[index] : 0;
}

/* Walks the blocks that a piece's first row passes through. */
typedef struct {
    const tm_scaling *scaling;
    int64_t first, end, cols; /* in the piece */
    int64_t scale_index, zero_index;
} block_run;

static block_run first_run(const tm_scaling *scaling, const tm_area *piece) {
    const bool varies = scaling->scale.col_stride || scaling->zero.col_stride;
    const int64_t rest = scaling->block_cols - (scaling->first_col + piece->col) % scaling->block_cols;
    return (block_run){scaling,
                       0,
                       varies ? tm_min(rest, piece->cols) : piece->cols,
                       piece->cols,
                       tm_block_index(scaling, &scaling->scale, piece->batch, piece->row, piece->col),
                       tm_block_index(scaling, &scaling->zero, piece->batch, piece->row, piece->col)};
}

static void next_run(block_run *run) {
    run->first = run->end;
    run->end = tm_min(run->end + run->scaling->block_cols, run->cols);
    run->scale_index += run->scaling->scale.col_stride;
    run->zero_index += run->scaling->zero.col_stride;
}

/* ---- Dequantising ---- */

enum { DECODED_PIECE = 2048 }; /* so that finding its place and its scales takes less time than decoding it */

static bool runs_share(const tm_scaling *scaling) {
    const bool varies = scaling->scale.col_stride || scaling->zero.col_stride;
    return !varies || (scaling->block_cols | scaling->first_col) % TM_DECODED_RUN == 0;
}

/* Where each value has its own, as along a row of weights that are stored as inputs by outputs. */
static void copy_scales(block_run run, int64_t count, float *restrict scales, float *restrict zeros) {
    const tilemm_matrix scale = run.scaling->scale, zero = run.scaling->zero;
    memset(scales + run.cols, 0, (size_t)(count - run.cols) * sizeof *scales);
    memset(zeros, 0, (size_t)count * sizeof *zeros);
    if (scale.type == TILEMM_F32 && scale.col_stride == 1)
        memcpy(scales, (const float *)scale.data + run.scale_index, (size_t)run.cols * sizeof *scales);
    else
        for (int64_t i = 0; i < run.cols; i++) scales[i] = scale_at(&scale, run.scale_index + i * scale.col_stride);
    for (int64_t i = 0; zero.type && i < run.cols; i++)
        zeros[i] = (float)zero_at(&zero, run.zero_index + i * zero.col_stride);
}

static void list_scales(const tm_scaling *scaling, tm_area piece, const tm_codes *codes, float *scales, float *zeros) {
    const int64_t step = codes->runs_share ? TM_DECODED_RUN : 1;
    block_run run = first_run(scaling, &piece);
    if (!codes->runs_share && scaling->block_cols == 1) {
        copy_scales(run, codes->count, scales, zeros);
        return;
    }
    for (int64_t at = 0; at < codes->count; at += step) {
        if (at >= run.end && at < run.cols) next_run(&run);
        *scales++ = scale_at(&scaling->scale, run.scale_index);
        *zeros++ = (float)zero_at(&scaling->zero, run.zero_index);
    }
}

static void decode(const pass *work, const tm_area *piece, float *line) {
    const tilemm_matrix *from = &work->recoding->from;
    const tm_scaling *scaling = &work->recoding->scaling;
    float scales[DECODED_PIECE], zeros[DECODED_PIECE];
    char bytes[DECODED_PIECE];
    tm_codes codes = {.data = bytes,
                      .type = from->type,
                      .are_nibbles = tm_has_nibbles(from),
                      .runs_share = runs_share(scaling),
                      .count = tm_round_up(piece->cols, TM_DECODED_RUN),
                      .scales = scales,
                      .zeros = zeros};
    if (codes.are_nibbles) {
        codes.data = (const uint32_t *)tm_address(from, piece->batch, piece->row, 0) + TM_NIBBLE_WORD(piece->col);
    } else if (from->col_stride == 1 && codes.count == piece->cols) {
        codes.data = tm_address(from, piece->batch, piece->row, piece->col);
    } else {
        memset(bytes + piece->cols, 0, (size_t)(codes.count - piece->cols));
        read_row(work, TM_KEEP, bytes, 1, from, piece);
    }
    for (int64_t at = 0; codes.data != bytes && at < piece->cols >> codes.are_nibbles; at += 64)
        __builtin_prefetch((const char *)codes.data + DECODED_PIECE + at, 0, 2);
    list_scales(scaling, *piece, &codes, scales, zeros);
    work->routines->decode(line, &codes);
}

static void dequantise_piece(const pass *work, const tm_area *piece) {
    const tm_recoding *recoding = work->recoding;
    const int32_t type = recoding->from.type, wide = recoding->to.type;
    void *to = tm_address(&recoding->to, piece->batch, piece->row, piece->col);
    _Alignas(TM_MAX_VECTOR_BYTES) float line[DECODED_PIECE];
    if (tm_types[type].bytes > 1) {
        tm_read_floats(work, &recoding->from, piece, to);
    } else if (wide == TILEMM_BF16 && tm_is_fp8(type) && !recoding->scaling.scale.type) {
        read_row(work, type == TILEMM_E4M3 ? TM_E4M3_TO_BF16 : TM_E5M2_TO_BF16, to, 2, &recoding->from, piece);
    } else if (wide != TILEMM_F32) {
        decode(work, piece, line);
        convert(work, wide == TILEMM_BF16 ? TM_F32_TO_BF16 : TM_F32_TO_F16, to, line, 4 * piece->cols);
    } else if (piece->cols % TM_DECODED_RUN) {
        decode(work, piece, line);
        memcpy(to, line, 4 * (size_t)piece->cols);
    } else {
        decode(work, piece, to);
    }
}

static tilemm_status dequantise(void *state, const tm_recoding *recoding) {
    (void)state;
    pass work = {.recoding = recoding, .each = dequantise_piece, recoding->shape, 1, DECODED_PIECE};
    return tm_run_pass(&work, recoding->threads);
}

static tilemm_status fill_with_ones(void *state, int8_t *bytes, int64_t count) {
    (void)state;
    memset(bytes, 1, (size_t)count);
    return TILEMM_OK;
}

/* ---- Rescaling ---- */

enum { RESCALED_ROWS = 16 };

typedef struct {
    float scales[PIECE];
    uint32_t zeros[PIECE], sums[PIECE];
} column_terms;

static uint32_t sum_at(const tilemm_matrix *sums, int64_t batch, int64_t row, int64_t col) {
    return sums->type ? *(const uint32_t *)tm_address(sums, batch, row, col) : 0;
}

static void read_columns(const pass *work, const tm_area *piece, column_terms *columns) {
    const tm_scaling scaling = tm_transposed_scaling(work->job->b_scaling);
    const tm_area top = {piece->batch, 0, piece->col, 1, piece->cols};
    for (block_run run = first_run(&scaling, &top); run.first < run.cols; next_run(&run))
        for (int64_t i = run.first; i < run.end; i++) {
            columns->scales[i] = scale_at(&scaling.scale, run.scale_index);
            columns->zeros[i] = (uint32_t)zero_at(&scaling.zero, run.zero_index);
            columns->sums[i] = sum_at(&work->sums->of_cols, piece->batch, 0, piece->col + i) -
                               (uint32_t)work->job->k * columns->zeros[i];
        }
}

/* The integers wrap on the way, but the true sum fits. */
static void read_sums(const pass *work, const tm_area *at, const column_terms *columns, float *line) {
    const tm_scaling *a = &work->job->a_scaling;
    const tilemm_matrix *products = &work->sums->products;
    if (!products->type) {
        for (int64_t i = 0; i < at->cols; i++) line[i] = 0;
    } else if (products->type == TILEMM_F32) {
        memcpy(line, tm_address(products, at->batch, at->row, at->col), 4 * (size_t)at->cols);
    } else {
        const uint32_t *sums = (const uint32_t *)tm_address(products, at->batch, at->row, at->col);
        const uint32_t zero = (uint32_t)zero_at(&a->zero, tm_block_index(a, &a->zero, at->batch, at->row, 0));
        const uint32_t row_sum = sum_at(&work->sums->of_rows, at->batch, at->row, 0);
        for (int64_t i = 0; i < at->cols; i++)
            line[i] = (float)(int32_t)(sums[i] - zero * columns->sums[i] - row_sum * columns->zeros[i]);
    }
}

static void rescale_piece(const pass *work, const tm_area *piece) {
    const tm_job *job = work->job;
    const tm_scaling *a = &job->a_scaling;
    const float alpha = (float)job->alpha.real, beta = (float)job->beta.real;
    const int64_t count = piece->cols;
    column_terms columns = {0};
    read_columns(work, piece, &columns);
    for (tm_area at = {piece->batch, piece->row, piece->col, 1, count}; at.row < piece->row + piece->rows; at.row++) {
        _Alignas(TM_MAX_VECTOR_BYTES) float line[PIECE], c[PIECE];
        read_sums(work, &at, &columns, line);
        const float scale = scale_at(&a->scale, tm_block_index(a, &a->scale, at.batch, at.row, 0));
        for (int64_t i = 0; i < count; i++) line[i] = alpha * (line[i] * (scale * columns.scales[i]));
        if (job->c.type) {
            tm_load_c(work->routines, job, &at, &(tm_sums){(char *)c, 0, TILEMM_F32});
            for (int64_t i = 0; i < count; i++) line[i] += beta * c[i];
        }
        tm_finish(work->routines, job, &at, &(tm_sums){(char *)line, 0, TILEMM_F32});
    }
}

static tilemm_status rescale(void *state, const tm_job *job, const tm_raw_sums *sums) {
    (void)state;
    pass work = {.job = job, .sums = sums, .each = rescale_piece, tm_shape_of(job, TM_D), RESCALED_ROWS, PIECE};
    return tm_run_pass(&work, job->threads);
}

/* ---- Quantising ---- */

/* Magnitudes compare as their bits do, with Inf and NaN on top. */
static void raise_largest(int32_t *largest, const float *line, int64_t count, int64_t block_cols) {
    for (int64_t i = 0; block_cols == 1 && i < count; i++) {
        const int32_t bits = (int32_t)(tm_bits_of_float(line[i]) & INT32_MAX);
        largest[i] = bits > largest[i] ? bits : largest[i];
    }
    for (int64_t first = 0; block_cols > 1 && first < count; first += block_cols, largest++) {
        int32_t most = *largest;
        for (int64_t i = first; i < tm_min(first + block_cols, count); i++) {
            const int32_t bits = (int32_t)(tm_bits_of_float(line[i]) & INT32_MAX);
            most = bits > most ? bits : most;
        }
        *largest = most;
    }
}

/* A piece is whole blocks: one, or as many side by side as PIECE columns hold. */
static void find_scales(const pass *work, const tm_area *piece) {
    const tm_scaling *scaling = &work->recoding->scaling;
    const int32_t type = work->recoding->to.type;
    const float most = work->recoding->to.flags & TILEMM_FOUR_BITS ? 7
                       : type == TILEMM_I8                         ? INT8_MAX
                       : type == TILEMM_E4M3                       ? TM_E4M3_LARGEST
                                                                   : TM_E5M2_LARGEST;
    const int64_t blocks = tm_divide_up(piece->cols, scaling->block_cols), end = piece->col + piece->cols;
    int32_t largest[PIECE];
    float line[PIECE];
    memset(largest, 0, 4 * (size_t)blocks);
    for (tm_area at = *piece; at.row < piece->row + piece->rows; at.row++)
        for (at.col = piece->col; at.col < end; at.col += PIECE) {
            at.cols = tm_min(PIECE, end - at.col);
            tm_read_floats(work, &work->recoding->from, &at, line);
            raise_largest(largest, line, at.cols, scaling->block_cols);
        }
    int64_t index = tm_block_index(scaling, &scaling->scale, piece->batch, piece->row, piece->col);
    for (int64_t block = 0; block < blocks; block++, index += scaling->scale.col_stride) {
        const float magnitude = tm_float_of_bits((uint32_t)largest[block]);
        if (type == TILEMM_E2M1)
            ((uint8_t *)scaling->scale.data)[index] = tm_e8m0_for_block((uint32_t)largest[block]);
        else
            ((float *)scaling->scale.data)[index] = !isfinite(magnitude) ? NAN
                                                    : magnitude == 0     ? 1
                                                                         : fmaxf(magnitude / most, FLT_MIN);
    }
}

/* Adding 1.5 x 2^23 leaves the nearest whole number in the low bits. */
static void round_piece(const pass *work, const tm_area *piece) {
    const tm_scaling *scaling = &work->recoding->scaling;
    const tilemm_matrix *to = &work->recoding->to;
    const int64_t count = piece->cols;
    float line[PIECE];
    uint8_t codes[PIECE];
    tm_read_floats(work, &work->recoding->from, piece, line);
    for (block_run run = first_run(scaling, piece); run.first < run.cols; next_run(&run)) {
        const float scale = scale_at(&scaling->scale, run.scale_index);
        for (int64_t i = run.first; i < run.end; i++) line[i] = isnan(scale) ? 0 : line[i] / scale;
    }
    for (int64_t i = 0; i < count && to->type == TILEMM_E4M3; i++) codes[i] = tm_float_to_e4m3(line[i]);
    for (int64_t i = 0; i < count && to->type == TILEMM_E5M2; i++) codes[i] = tm_float_to_e5m2(line[i]);
    for (int64_t i = 0; i < count && to->type == TILEMM_E2M1; i++) codes[i] = tm_float_to_e2m1(line[i]);
    for (int64_t i = 0; i < count && to->type == TILEMM_I8; i++)
        codes[i] = (uint8_t)tm_bits_of_float(line[i] + 0x1.8p23F);
    tm_copy_run((tm_run){tm_address(to, piece->batch, piece->row, piece->col), to->col_stride, 1},
                (tm_run){(char *)codes, 1, 1}, count);
}

static tilemm_status quantise(void *state, const tm_recoding *recoding) {
    (void)state;
    const int64_t block_cols = recoding->scaling.block_cols;
    pass scanning = {.recoding = recoding,
                     .each = find_scales,
                     recoding->shape,
                     recoding->scaling.block_rows,
                     tm_max(PIECE / block_cols, 1) * block_cols};
    pass rounding = {.recoding = recoding, .each = round_piece, recoding->shape, 1, PIECE};
    tm_run_pass(&scanning, recoding->threads);
    return tm_run_pass(&rounding, recoding->threads);
}

/* ---- Packing ---- */

enum { PACKED_ROWS = 64, PACKED_COLS = 256 }; /* a piece of a transposed matrix stays in cache */

static void copy_piece(const pass *work, const tm_area *piece) {
    const tilemm_matrix *to = &work->recoding->to;
    for (tm_area at = *piece; at.row < piece->row + piece->rows; at.row++)
        read_row(work, TM_KEEP, tm_address(to, 0, at.row, at.col), (int)tm_element_bytes(to), &work->recoding->from,
                 &at);
}

static tilemm_status copy_rows(void *state, const tm_recoding *recoding) {
    (void)state;
    pass work = {.recoding = recoding, .each = copy_piece, recoding->shape, PACKED_ROWS, PACKED_COLS};
    return tm_run_pass(&work, recoding->threads);
}

static void pack_piece(const pass *work, const tm_area *piece) {
    for (tm_area at = *piece; at.row < piece->row + piece->rows; at.row++) {
        uint32_t *words = (uint32_t *)tm_address(&work->recoding->to, 0, at.row, 0) + TM_NIBBLE_WORD(at.col);
        int8_t values[PACKED_COLS] = {0};
        read_row(work, TM_KEEP, values, 1, &work->recoding->from, &at);
        for (int word = 0; word < TM_NIBBLE_ROW_BYTES(at.cols) / 4; word++) {
            words[word] = 0;
            for (int nibble = 0; nibble < 8; nibble++) {
                const uint32_t biased = (uint32_t)(values[TM_NIBBLE_K(word, nibble)] + TM_NIBBLE_BIAS);
                if (!TM_FITS_NIBBLE(work->recoding->from.type, biased - TM_NIBBLE_BIAS))
                    *work->stray = (int32_t)biased - TM_NIBBLE_BIAS;
                words[word] |= biased % 16 << 4 * nibble;
            }
        }
    }
}

static tilemm_status pack_nibbles(void *state, const tm_recoding *recoding, int32_t *stray) {
    (void)state;
    _Atomic int32_t found = 0;
    pass work = {.recoding = recoding, .stray = &found, .each = pack_piece, recoding->shape, PACKED_ROWS, PACKED_COLS};
    tm_run_pass(&work, recoding->threads);
    *stray = found;
    return TILEMM_OK;
}

const tm_quantised_steps tm_cpu_quantised_steps = {
    NULL, dequantise, fill_with_ones, rescale, quantise, copy_rows, .pack_nibbles = pack_nibbles};
