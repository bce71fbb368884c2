#include "job/scaling.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/error.h"
#include "base/types.h"
#include "job/overlap.h"

#define refuse(...) tm_fail(TILEMM_ERROR_ARGUMENT, __VA_ARGS__)

/* ---- Reading ---- */

static bool is_given(const tilemm_scaling *given) {
    return given->scale.type || given->scale.data || given->zero.type || given->zero.data || given->block_rows ||
           given->block_cols;
}

static tilemm_status check_part(const char *name, const char *part, const tilemm_matrix *matrix, int32_t type) {
    if (matrix->type == TILEMM_ABSENT && matrix->data)
        return refuse("%s.%s.type is 0 (absent), but its data is %p", name, part, matrix->data);
    if (matrix->type == TILEMM_ABSENT) return TILEMM_OK;
    if (!tm_is_type(matrix->type))
        return refuse("%s.%s.type is %d, which is not a tilemm_type", name, part, matrix->type);
    if (matrix->type != type)
        return refuse("%s.%s.type is %s; it must be %s", name, part, tm_types[matrix->type].name, tm_types[type].name);
    if (matrix->flags & ~(uint32_t)TILEMM_HOST)
        return refuse("%s.%s.flags is 0x%x; it takes only TILEMM_HOST", name, part, matrix->flags);
    return TILEMM_OK;
}

static tilemm_matrix without_idle_strides(tilemm_matrix matrix, tm_shape blocks) {
    if (blocks.rows <= 1) matrix.row_stride = 0;
    if (blocks.cols <= 1) matrix.col_stride = 0;
    if (blocks.batch <= 1) matrix.batch_stride = 0;
    return matrix.type ? matrix : (tilemm_matrix){0};
}

static int64_t block_side(int64_t given, int64_t side) { return tm_max(given ? tm_min(given, side) : side, 1); }

tilemm_status tm_read_scaling(const char *name, const tilemm_scaling *given, int32_t values, tm_shape shape,
                              tm_scaling *scaling) {
    if (given->zero.type && !tm_is_integer(values))
        return refuse("%s.zero is set, but %s values take no zero points", name, tm_types[values].name);
    TM_TRY(check_part(name, "scale", &given->scale, values == TILEMM_E2M1 ? TILEMM_E8M0 : TILEMM_F32));
    if (values == TILEMM_E2M1 && !given->scale.type)
        return refuse("%s.scale.type is 0 (absent), but e2m1 values need e8m0 scales", name);
    TM_TRY(check_part(name, "zero", &given->zero, values));
    if (!given->scale.type && is_given(given))
        return refuse("%s.scale.type is 0 (absent), but %s.%s is set", name, name,
                      given->zero.type    ? "zero"
                      : given->block_rows ? "block_rows"
                                          : "block_cols");
    if (given->block_rows < 0 || given->block_cols < 0)
        return refuse("%s has blocks of %" PRId64 " x %" PRId64 "; block_rows and block_cols cannot be negative", name,
                      given->block_rows, given->block_cols);
    if (tm_max(shape.rows, shape.cols) > TM_MOST_QUANTISED_SIDE)
        return refuse("a quantised matrix is %" PRId64 " x %" PRId64 "; neither side may pass 2^29", shape.rows,
                      shape.cols);
    *scaling = (tm_scaling){.block_rows = block_side(given->block_rows, shape.rows),
                            .block_cols = block_side(given->block_cols, shape.cols)};
    scaling->scale = without_idle_strides(given->scale, tm_count_blocks(scaling, shape));
    scaling->zero = without_idle_strides(given->zero, tm_count_blocks(scaling, shape));
    return TILEMM_OK;
}

tilemm_status tm_check_four_bits(const char *name, const tilemm_matrix *matrix) {
    if (!(matrix->flags & TILEMM_FOUR_BITS) || matrix->type == TILEMM_I8 || matrix->type == TILEMM_E2M1)
        return TILEMM_OK;
    return refuse("%s.flags has TILEMM_FOUR_BITS, but %s.type is %s, not i8 or e2m1", name, name,
                  tm_types[matrix->type].name);
}

static bool takes_weights(int32_t a, int32_t b) { return (a == TILEMM_F32 || tm_is_half(a)) && tm_types[b].bits == 8; }

/* A stride that is never stepped along may be anything; NumPy changes those. */
static tilemm_status check_nibbles(const tilemm_problem *problem, tm_shape shape) {
    const tilemm_matrix *b = &problem->b;
    if (!shape.rows || !shape.cols || !shape.batch) return TILEMM_OK;
    if ((shape.rows == 1 || b->row_stride == 1) &&
        (shape.cols == 1 || b->col_stride == TM_NIBBLE_ROW_BYTES(problem->k)) &&
        ((uintptr_t)b->data | (uint64_t)b->offset | (uint64_t)b->batch_stride) % 16 == 0 && b->batch_stride >= 0)
        return TILEMM_OK;
    return refuse("b has TILEMM_PACKED, but it is not as tilemm_pack made it for a k of %" PRId64, problem->k);
}

static tilemm_status check_inputs(const tilemm_problem *problem) {
    const int32_t a = problem->a.type, b = problem->b.type;
    if (a == TILEMM_E8M0 || b == TILEMM_E8M0)
        return refuse("%s.type is e8m0, which is only for the scales of e2m1", a == TILEMM_E8M0 ? "a" : "b");
    if (takes_weights(a, b) && is_given(&problem->a_scaling))
        return refuse("a_scaling is set, but a.type is %s; only 8-bit values take scales", tm_types[a].name);
    if (takes_weights(a, b) || (tm_is_fp8(a) && tm_is_fp8(b)) || (tm_is_byte(a) && tm_is_byte(b))) return TILEMM_OK;
    if (takes_weights(b, a))
        return refuse(
            "b.type is %s, but a.type is %s; where only one is quantised it must be b, so transpose the product",
            tm_types[b].name, tm_types[a].name);
    if (a == TILEMM_E2M1 || b == TILEMM_E2M1)
        return refuse("b.type is %s, and a.type is %s; e2m1 multiplies only as b, with f32, f16 or bf16",
                      tm_types[b].name, tm_types[a].name);
    if (tm_is_fp8(a) || tm_is_fp8(b))
        return refuse("b.type is %s, but a.type is %s; FP8 multiplies only with FP8, or as b with f32, f16 or bf16",
                      tm_types[b].name, tm_types[a].name);
    return refuse("%s, but a.type is %s and b.type is %s; only 8-bit values take scales",
                  is_given(&problem->a_scaling)   ? "a_scaling is set"
                  : is_given(&problem->b_scaling) ? "b_scaling is set"
                                                  : "b is packed into four bits",
                  tm_types[a].name, tm_types[b].name);
}

/* Groups that share an operand may yet have scales of their own. */
static tm_shape scaled_shape(const tm_job *job, tm_role operand) {
    tm_shape shape = tm_shape_of(job, operand);
    shape.batch = job->batch;
    return shape;
}

tilemm_status tm_read_scalings(const tilemm_problem *problem, tm_job *job) {
    job->is_quantised = (1 << job->a.type | 1 << job->b.type) & (TM_FP8_TYPES | TM_MXFP4_TYPES) ||
                        is_given(&problem->a_scaling) || is_given(&problem->b_scaling) || tm_has_nibbles(&job->b);
    job->a_scaling = job->b_scaling = (tm_scaling){0};
    if (!job->is_quantised) return TILEMM_OK;
    TM_TRY(check_inputs(problem));
    if (tm_has_nibbles(&job->b)) TM_TRY(check_nibbles(problem, scaled_shape(job, TM_B)));
    if (job->modulus) return refuse("modulus is %" PRIu64 ", but a quantised product takes none", job->modulus);
    TM_TRY(tm_read_scaling("a_scaling", &problem->a_scaling, job->a.type, scaled_shape(job, TM_A), &job->a_scaling));
    TM_TRY(tm_read_scaling("b_scaling", &problem->b_scaling, job->b.type, scaled_shape(job, TM_B), &job->b_scaling));
    job->b_scaling = tm_transposed_scaling(job->b_scaling);
    return TILEMM_OK;
}

tilemm_status tm_check_scaling_places(const tm_job *job, bool needs_data) {
    static const char *const names[] = {"a_scaling.scale", "a_scaling.zero", "b_scaling.scale", "b_scaling.zero"};
    const tm_scaling scalings[] = {job->a_scaling, tm_transposed_scaling(job->b_scaling)};
    for (int i = 0; i < TM_COUNT(names); i++) {
        const tm_scaling *scaling = &scalings[i / 2];
        const tm_array part = {names[i], i % 2 ? &scaling->zero : &scaling->scale,
                               tm_count_blocks(scaling, scaled_shape(job, i / 2 ? TM_B : TM_A))};
        if (!part.matrix->type) continue;
        if (needs_data && !part.matrix->data) return refuse("%s.data is NULL", part.name);
        TM_TRY(tm_check_never_written(job, part));
    }
    return TILEMM_OK;
}

/* ---- Keeping them right ---- */

tm_shape tm_count_blocks(const tm_scaling *scaling, tm_shape shape) {
    return (tm_shape){tm_divide_up(shape.rows, scaling->block_rows), tm_divide_up(shape.cols, scaling->block_cols),
                      shape.batch};
}

static void add_to_data(tilemm_matrix *matrix, int64_t elements) {
    if (matrix->data) matrix->data = (char *)matrix->data + elements * tm_element_bytes(matrix);
    matrix->offset = 0;
}

void tm_tidy_scaling(tm_scaling *scaling) {
    add_to_data(&scaling->scale, scaling->scale.offset);
    add_to_data(&scaling->zero, scaling->zero.offset);
}

tm_scaling tm_transposed_scaling(tm_scaling scaling) {
    return (tm_scaling){tilemm_transposed(scaling.scale),
                        tilemm_transposed(scaling.zero),
                        scaling.block_cols,
                        scaling.block_rows,
                        scaling.first_col,
                        scaling.first_row};
}

static void move_scaling(tm_scaling *scaling, int64_t batch, int64_t row) {
    add_to_data(&scaling->scale, batch * scaling->scale.batch_stride);
    add_to_data(&scaling->zero, batch * scaling->zero.batch_stride);
    scaling->first_row += row;
}

void tm_move_scalings(tm_job *job, int64_t batch, int64_t row, int64_t col) {
    move_scaling(&job->a_scaling, batch, job->rows ? 0 : row);
    move_scaling(&job->b_scaling, batch, col);
}
