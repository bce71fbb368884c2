#include "scales.h"

enum { SEED_SCALES = 4, SEED_ZEROS, SET_ALIGNMENT_ELEMENTS = 64 };

/* The sides of A's blocks and of B's; 0 is all. */
static const struct {
    int a_rows, k, b_columns;
} blocks[] = {
    [BENCH_SCALES_NONE] = {0, 128, 1}, /* for weights */
    [BENCH_SCALES_TENSOR] = {0, 0, 0},     [BENCH_SCALES_ROWS] = {1, 0, 1},    [BENCH_SCALES_ZEROS] = {1, 0, 1},
    [BENCH_SCALES_BLOCKS] = {1, 128, 128}, [BENCH_SCALES_GROUPS] = {1, 128, 1}};

static int64_t count_blocks(int64_t size, int64_t side) { return side ? (size + side - 1) / side : 1; }
static int64_t round_up(int64_t value, int64_t step) { return count_blocks(value, step) * step; }

static bool is_mxfp4(const bench_shape *shape) { return shape->weights == BENCH_WEIGHTS_MXFP4; }
static int block_k(const bench_shape *shape) { return is_mxfp4(shape) ? 32 : blocks[shape->scales].k; }
static tilemm_type scale_type(const bench_shape *shape) { return is_mxfp4(shape) ? TILEMM_E8M0 : TILEMM_F32; }

tilemm_scaling bench_scaling_of(const bench_shape *shape, bool is_b) {
    const tilemm_matrix scales = {.type = scale_type(shape)};
    return is_b ? tilemm_scales(scales, block_k(shape), blocks[shape->scales].b_columns)
                : tilemm_scales(scales, blocks[shape->scales].a_rows, block_k(shape));
}

/* With k as its columns. They lie as cuBLASLt needs: square blocks along k, padded to four, and the others across it.
 * MXFP4's lie along k, as in its checkpoints. */
static tilemm_matrix scales_of(const bench_operands *operands, int64_t rows, int64_t block_rows) {
    const int64_t down = count_blocks(rows, block_rows);
    const int64_t along = round_up(count_blocks(operands->shape.k, block_k(&operands->shape)), 4);
    const void *memory = operands->device->scales.memory;
    const tilemm_type type = scale_type(&operands->shape);
    tilemm_matrix scales = block_rows > 1 || type == TILEMM_E8M0 ? tilemm_by_rows(memory, type, along)
                                                                 : tilemm_by_columns(memory, type, down);
    scales.batch_stride = round_up(down * along, SET_ALIGNMENT_ELEMENTS);
    return scales;
}

/* Returns the elements that one set takes: A's scales, and then B's. */
static int64_t lay_out(const bench_operands *operands, tilemm_scaling *a, tilemm_scaling *b) {
    const bench_shape *shape = &operands->shape;
    const int a_rows = blocks[shape->scales].a_rows, k = block_k(shape), b_columns = blocks[shape->scales].b_columns;
    *a = tilemm_scales(scales_of(operands, bench_rows_in_a(shape), a_rows), a_rows, k);
    *b = tilemm_scales(tilemm_transposed(scales_of(operands, shape->n, b_columns)), k, b_columns);
    b->scale.offset = bench_batch_of_a(shape) * a->scale.batch_stride;
    if (shape->scales == BENCH_SCALES_ZEROS)
        a->zero = tilemm_by_columns(operands->device->zeros.memory, shape->type, 0);
    if (shape->weights) *a = (tilemm_scaling){0};
    return b->scale.offset + bench_batch_of_b(shape) * b->scale.batch_stride;
}

tilemm_status bench_fill_scales(const bench_operands *operands, bool on_host) {
    bench_device *device = operands->device;
    const bench_recipe scales = {scale_type(&operands->shape), BENCH_DATA_POSITIVE, SEED_SCALES,
                                 .period = BENCH_POOL_PERIOD};
    const bench_recipe zeros = {operands->shape.type, BENCH_DATA_NORMAL, SEED_ZEROS, .period = BENCH_POOL_PERIOD};
    tilemm_scaling a, b;
    const tilemm_status status =
        bench_arena_fill(device, &device->scales, &scales, operands->sets * lay_out(operands, &a, &b), on_host);
    if (status != TILEMM_OK || !a.zero.type) return status;
    return bench_arena_fill(device, &device->zeros, &zeros, bench_rows_in_a(&operands->shape), on_host);
}

void bench_add_scales(const bench_operands *operands, int set, tilemm_problem *problem) {
    const int64_t offset = set * lay_out(operands, &problem->a_scaling, &problem->b_scaling);
    problem->a_scaling.scale.offset += offset;
    problem->b_scaling.scale.offset += offset;
}

static double element_of(const bench_pool *pool, const tilemm_matrix *matrix, int64_t batch, int64_t row,
                         int64_t column) {
    const int64_t index =
        matrix->offset + batch * matrix->batch_stride + row * matrix->row_stride + column * matrix->col_stride;
    return cli_load(pool->elements, pool->recipe.type, index % pool->recipe.period);
}

double bench_dequantised(const bench_device *device, const tilemm_scaling *scaling, double value, int64_t batch,
                         int64_t row, int64_t column) {
    row = count_blocks(row + 1, scaling->block_rows) - 1;
    column = count_blocks(column + 1, scaling->block_cols) - 1;
    if (scaling->zero.type) value -= element_of(&device->zeros.pool, &scaling->zero, batch, row, column);
    return value * element_of(&device->scales.pool, &scaling->scale, batch, row, column);
}
