/* Plays the scales of the quantised Hopper kernels, the kernels for weights, and the passes around a lowered product.
 */
#include "cuda/abi/quantised.h"
#include "base/nibbles.h"
#include "cuda/abi/lowering.h"
#include "cuda/abi/weights.h"
#include "model.h"

typedef struct {
    const tm_blocks *blocks;
    grid values;
} block_grid;

static block_grid of_blocks(const char *kernel, const tm_blocks *blocks, int64_t batch, int64_t rows, int64_t cols) {
    return (block_grid){blocks, of_view(kernel, blocks->view, batch,
                                        (blocks->first_row + rows - 1) / blocks->block_rows.value + 1,
                                        (blocks->first_col + cols - 1) / blocks->block_cols.value + 1)};
}

/* A scale's `real` is 1 if there is none, and a zero point's `integer` 0. */
static number block_at(const block_grid *of, int64_t batch, int64_t row, int64_t col) {
    if (!of->values.origin) return (number){.real = 1};
    return get(&of->values, batch, tm_quotient(of->blocks->first_row + (uint32_t)row, of->blocks->block_rows),
               tm_quotient(of->blocks->first_col + (uint32_t)col, of->blocks->block_cols));
}

void scale_rows(const char *kernel, const tm_blocks *scales, number *rows, int64_t batch, int64_t mn_size,
                int64_t first_k, int64_t depth) {
    const block_grid of = of_blocks(kernel, scales, batch + 1, mn_size, first_k + depth);
    for (int64_t index = 0; index < mn_size * depth; index++) {
        const double value = rows[index].real + (double)rows[index].integer;
        rows[index] = (number){.real = value * block_at(&of, batch, index / depth, first_k + index % depth).real};
    }
}

/* What kernels/sm90/promoting_loop.cuh takes for granted. */
void check_scales(const char *kernel, const tm_hopper_extended *launch) {
    const tm_blocks *a = &launch->a_scales, *b = &launch->b_scales;
    if (!a->view.col_stride && !b->view.col_stride) return;
    const bool is_wide = strstr(kernel, "x192") || strstr(kernel, "x256");
    const bool promotes = strstr(kernel, "_fp8_") ? !strstr(kernel, "fast") : !is_wide && !strstr(kernel, "_grouped");
    if (!promotes || (a->view.col_stride && a->block_cols.value % 128) ||
        (b->view.col_stride && b->block_cols.value % 128))
        violation(kernel, "scales change where it cannot apply them");
    if (!b->view.col_stride || !b->view.row_stride) return;
    const bool by_parts = (b->block_rows.value | b->first_row) % 128 == 0;
    if (by_parts ? launch->common.overlap_cols || strstr(kernel, "x192") : is_wide)
        violation(kernel, "a part of its tile has several of B's scales");
}

/* Quantised values with their scaling. */
typedef struct {
    grid stored;
    bool has_nibbles, is_e2m1;
    block_grid scales, zeros;
} scaled_grid;

static scaled_grid of_scaled(const char *kernel, tm_view values, const tm_blocks *scales, const tm_blocks *zeros,
                             int64_t batch, int64_t rows, int64_t cols) {
    const bool has_nibbles = TM_HAS_NIBBLES(values.flags), is_e2m1 = values.type == TILEMM_E2M1;
    if (has_nibbles) values.col_stride = 1, values.type = TILEMM_U8;
    return (scaled_grid){of_view(kernel, values, batch, rows, has_nibbles ? TM_NIBBLE_ROW_BYTES(cols) : cols),
                         has_nibbles, is_e2m1, of_blocks(kernel, scales, batch, rows, cols),
                         of_blocks(kernel, zeros, batch, rows, cols)};
}

static double meaning_at(const scaled_grid *of, int64_t batch, int64_t row, int64_t col) {
    number stored =
        get(&of->stored, batch, row, of->has_nibbles ? 4 * TM_NIBBLE_WORD(col) + TM_NIBBLE_SHIFT(col) / 8 : col);
    if (of->has_nibbles) stored.integer = (stored.integer >> TM_NIBBLE_SHIFT(col) % 8 & 15) - TM_NIBBLE_BIAS;
    if (of->has_nibbles && of->is_e2m1) stored = load_number(TILEMM_E2M1, &(uint8_t){(uint8_t)stored.integer});
    const double value = stored.real + (double)(stored.integer - block_at(&of->zeros, batch, row, col).integer);
    return value * block_at(&of->scales, batch, row, col).real;
}

static void check_weights(const char *kernel, const tm_weights_product *launch) {
    const tm_product *p = &launch->product;
    const int64_t splits = p->schedule.splits.value;
    if (p->a.k_stride != 1 || (p->b.k_stride != 1 && p->k > 1) || launch->stages < 2 ||
        (p->b.type == TILEMM_E2M1 && !TM_HAS_NIBBLES(p->b.flags)))
        violation(kernel, "TMA cannot feed it");
    if ((splits - 1) * p->schedule.slice_k >= p->k || splits * p->schedule.slice_k < p->k || launch->slice_k < 1)
        violation(kernel, "its slices do not make up k");
    if (launch->gate && (p->out.c.type || p->out.activation)) violation(kernel, "a gate takes no C or activation");
    if (p->groups.bounds)
        device_bytes(kernel, (uintptr_t)p->groups.list, p->schedule.work_tiles / splits * sizeof *p->groups.list);
}

static void multiply_weights(const char *kernel, const tm_weights_product *launch) {
    const tm_product *p = &launch->product;
    const int64_t batches = p->schedule.batch.value, parts = launch->gate ? 2 : 1, n = p->n / parts;
    const tm_view values = {(void *)p->b.data, p->b.mn_stride, p->b.k_stride, p->b.batch_stride, p->b.type, p->b.flags};
    const grid a = of_operand(kernel, p->a, 0, batches, launch->rows ? launch->last_row + (int64_t)1 : p->m, p->k);
    const scaled_grid b = of_scaled(kernel, values, &launch->scales, &launch->zeros, batches, p->n, p->k);
    const epilogue out = of_epilogue(kernel, &p->out, batches, p->m, n);
    const int32_t *rows = launch->rows ? integers(kernel, launch->rows, p->m) : NULL;
    const int32_t *bounds = p->groups.bounds ? integers(kernel, p->groups.bounds, batches + 1) : NULL;
    check_weights(kernel, launch);
    for (int64_t index = 0; out.d.origin && index < batches * p->m * n; index++) {
        const int64_t batch = index / n / p->m, row = index / n % p->m, col = index % n;
        if (bounds && (row < bounds[batch] || row >= bounds[batch + 1])) continue;
        double sums[2] = {0};
        for (int part = 0; part < parts; part++) {
            const int64_t of_a = rows ? row_at(rows, row, launch->last_row) : row;
            const int64_t of_b = column_of_part(launch->gate, n, col, part);
            for (int64_t k = 0; k < p->k; k++)
                sums[part] += get(&a, batch, of_a, k).real * meaning_at(&b, batch, of_b, k);
            if (launch->gate) sums[part] = out.alpha.real * sums[part] + get(&out.bias, batch, row, of_b).real;
        }
        if (launch->gate)
            store_gated(&out.d, batch, row, col, sums[0], sums[1], launch->activation);
        else
            apply_epilogue(&out, batch, row, col, (number){.real = sums[0]});
    }
}

static void pack_nibbles(const char *kernel, const tm_recode *p) {
    tm_view values = p->from, bytes = p->to;
    values.type = bytes.type = TILEMM_U8;
    const grid from = of_view(kernel, values, 1, p->rows, p->cols),
               to = of_view(kernel, bytes, 1, p->rows, 4 * (int64_t)p->pieces.across.value);
    device_bytes(kernel, (uintptr_t)p->stray, sizeof *p->stray);
    for (int64_t index = 0; to.origin && index < p->pieces.count; index++) {
        const int64_t row = index / p->pieces.across.value, word = index % p->pieces.across.value;
        uint32_t nibbles = 0;
        for (int nibble = 0; nibble < 8; nibble++) {
            const int64_t k = TM_NIBBLE_K(word, nibble), value = k < p->cols ? get(&from, 0, row, k).integer : 0;
            nibbles |= (uint32_t)(value + TM_NIBBLE_BIAS) % 16 << 4 * nibble;
        }
        memcpy(address(&to, 0, row, 4 * word), &nibbles, sizeof nibbles);
    }
}

/* Only as tilemm_pack uses it. */
static void copy(const char *kernel, const tm_combine *p) {
    const grid from = of_view(kernel, p->sums, 1, p->m, p->n), to = of_view(kernel, p->out.d, 1, p->m, p->n);
    const bool negates = to.type == TILEMM_F32 && p->out.alpha.f32[0] < 0;
    for (int64_t index = 0; to.origin && index < p->m * p->n; index++) {
        number value = get(&from, 0, index / p->n, index % p->n);
        if (negates) value.real = -value.real;
        store_number(to.type, address(&to, 0, index / p->n, index % p->n), value);
    }
}

static void dequantise(const char *kernel, const tm_recode *p) {
    const int64_t batches = p->pieces.count / p->pieces.down.value / p->pieces.across.value;
    const scaled_grid from = of_scaled(kernel, p->from, &p->scales, &p->zeros, batches, p->rows, p->cols);
    const grid to = of_view(kernel, p->to, batches, p->rows, round_up(p->cols, TM_OCTET));
    if (!(p->to.flags & TM_VECTORS)) violation(kernel, "the wide rows do not suit vectors");
    for (int64_t index = 0; to.origin && index < batches * p->rows * p->cols; index++) {
        const int64_t batch = index / p->cols / p->rows, row = index / p->cols % p->rows, col = index % p->cols;
        store_number(to.type, address(&to, batch, row, col), (number){.real = meaning_at(&from, batch, row, col)});
    }
}

/* Counted from the panel's first. */
static int64_t group_of(const tm_rescale_groups *groups, const int32_t *ends, int64_t row) {
    int64_t group = 0;
    while (group < groups->end_group && ends[group] <= groups->first_row + row) group++;
    return group - groups->first_group;
}

/* `groups` is NULL unless the kernel is rescale_groups. */
static void rescale(const char *kernel, const tm_rescale *p, const tm_rescale_groups *groups) {
    const int64_t m = p->pieces.down.value, n = p->n, matrices = p->pieces.count / m / p->pieces.across.value;
    const int64_t batches = groups ? groups->end_group - groups->first_group : matrices;
    const void *ends = groups ? device_bytes(kernel, (uintptr_t)groups->ends, 4 * (uint64_t)groups->end_group) : NULL;
    const grid products = of_view(kernel, p->products, batches, m, round_up(n, 4)),
               of_rows = of_view(kernel, p->of_rows, batches, m, 1),
               of_cols = of_view(kernel, p->of_cols, batches, 1, n);
    const block_grid a_scales = of_blocks(kernel, &p->a_scales, batches, m, 1),
                     a_zeros = of_blocks(kernel, &p->a_zeros, batches, m, 1),
                     b_scales = of_blocks(kernel, &p->b_scales, batches, n, 1),
                     b_zeros = of_blocks(kernel, &p->b_zeros, batches, n, 1);
    const epilogue out = of_epilogue(kernel, &p->out, batches, m, n);
    epilogue past_end = out;
    past_end.bias.origin = NULL;
    for (int64_t index = 0; out.d.origin && index < matrices * m * n; index++) {
        const int64_t row = index / n % m, col = index % n,
                      batch = groups ? group_of(groups, ends, row) : index / n / m;
        if (groups && batch == batches && groups->has_last_group) apply_epilogue(&past_end, 0, row, col, (number){0});
        if (batch < 0 || batch == batches) continue;
        const int64_t a_zero = block_at(&a_zeros, batch, row, 0).integer,
                      b_zero = block_at(&b_zeros, batch, col, 0).integer;
        const number sum = get(&products, batch, row, col);
        const int64_t centred = sum.integer - a_zero * get(&of_cols, batch, 0, col).integer -
                                b_zero * (get(&of_rows, batch, row, 0).integer - p->k * a_zero);
        const double scale = block_at(&a_scales, batch, row, 0).real * block_at(&b_scales, batch, col, 0).real;
        apply_epilogue(&out, batch, row, col, (number){.real = (sum.real + (double)centred) * scale});
    }
}

bool play_quantised_kernel(const char *name, const void *arguments) {
    if (strcmp(name, "dequantise") == 0) {
        dequantise(name, arguments);
    } else if (starts_with(name, "weights_")) {
        multiply_weights(name, arguments);
    } else if (strcmp(name, "pack_nibbles") == 0) {
        pack_nibbles(name, arguments);
    } else if (starts_with(name, "combine_")) {
        copy(name, arguments);
    } else if (starts_with(name, "rescale")) {
        rescale(name, arguments, strcmp(name, "rescale_groups") == 0 ? arguments : NULL);
    } else if (strcmp(name, "fill_with_ones") == 0) {
        const tm_fill *p = arguments;
        char *bytes = device_bytes(name, (uintptr_t)p->bytes, (uint64_t)p->count);
        if (bytes) memset(bytes, 1, (size_t)p->count);
    } else {
        return false;
    }
    return true;
}
