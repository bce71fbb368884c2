#include "opencl/launch.h"

#include <stdio.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/types.h"
#include "opencl/kernels/arguments.h"
#include "opencl/program.h"

_Static_assert(TM_CL_RELU == TILEMM_ACTIVATION_RELU && TM_CL_GELU == TILEMM_ACTIVATION_GELU &&
                   TM_CL_GELU_TANH == TILEMM_ACTIVATION_GELU_TANH && TM_CL_SILU == TILEMM_ACTIVATION_SILU,
               "the kernels number activations as the API does");
_Static_assert(sizeof(tm_cl_product) == 232 && sizeof(tm_cl_packing) == 112, "no padding");

extern const char tm_cl_arguments_source[], tm_cl_values_source[], tm_cl_finish_source[], tm_cl_pack_source[],
    tm_cl_tiled_source[], tm_cl_vector_source[];

#define COMMON_SOURCES tm_cl_arguments_source, tm_cl_values_source, tm_cl_finish_source
static const char *const sources[][6] = {
    [TM_CL_DIRECT] = {COMMON_SOURCES, tm_cl_tiled_source, NULL},
    [TM_CL_PACKED] = {COMMON_SOURCES, tm_cl_pack_source, tm_cl_tiled_source, NULL},
    [TM_CL_VECTOR] = {COMMON_SOURCES, tm_cl_vector_source, NULL},
};

static int part_bytes(tilemm_type type) { return tm_cl_sum_bytes(type) / (tm_is_complex(type) ? 2 : 1); }

static void write_options(char options[TM_CL_OPTIONS_BYTES], const tm_cl_properties *properties, const tm_job *job,
                          const tm_cl_plan *plan) {
    static const char *const parts[2][2] = {{"float", "double"}, {"uint", "ulong"}};
    const tilemm_type type = tm_is_byte(job->a.type) ? TILEMM_I8 : job->a.type;
    const tm_cl_shape *shape = &plan->shape;
    /* Without the instruction, fma() is emulated at a small fraction of the speed. Double precision always has it. */
    const bool is_fused = properties->has_fma || part_bytes(type) == 8 || job->accuracy == TILEMM_ACCURACY_STRICT;
    snprintf(options, TM_CL_OPTIONS_BYTES,
             "-w -DINPUT_%s -DPART=%s -DVECTOR_PARTS=%d -DFUSED=%d -DPACKED=%d -DGROUP_ITEMS=%d -DUNROLL_K=%d "
             "-DTILE_M=%d -DTILE_N=%d -DTILE_K=%d -DITEM_M=%d -DITEM_N=%d",
             tm_types[type].name, parts[tm_is_integer(type)][part_bytes(type) == 8],
             plan->vector_bytes / part_bytes(type), is_fused, plan->variant->method != TM_CL_DIRECT, plan->group_items,
             properties->is_gpu ? shape->tile_k : 1, shape->tile_m, shape->tile_n, shape->tile_k, shape->item_m,
             shape->item_n);
}

static int allowed_items(const tm_cl_queue *queue, cl_kernel kernel, int wanted) {
    size_t items = (size_t)wanted;
    tm_cl.GetKernelWorkGroupInfo(kernel, queue->context->device.id, CL_KERNEL_WORK_GROUP_SIZE, sizeof items, &items,
                                 NULL);
    return (int)tm_max(1, tm_min((int64_t)items, wanted));
}

tilemm_status tm_cl_build(tm_cl_queue *queue, const tm_job *job, const tm_cl_plan *plan, tm_cl_kernels *kernels) {
    const tm_cl_method method = plan->variant->method;
    char options[TM_CL_OPTIONS_BYTES];
    write_options(options, &queue->properties, job, plan);
    *kernels = (tm_cl_kernels){0};
    TM_TRY(tm_cl_get_kernel(queue, sources[method], options, "multiply", &kernels->multiply));
    kernels->group_items = allowed_items(queue, kernels->multiply, plan->group_items);
    if (method == TM_CL_DIRECT) return TILEMM_OK;
    TM_TRY(tm_cl_get_kernel(queue, sources[method], options, "pack", &kernels->pack));
    kernels->group_items = allowed_items(queue, kernels->pack, kernels->group_items);
    return TILEMM_OK;
}

/* ---- Launching ---- */

typedef struct {
    tm_cl_queue *queue;
    const tm_job *job;
    const tm_cl_plan *plan;
    const tm_cl_kernels *kernels;
    cl_mem scratch;
} run;

typedef union {
    float f32[2];
    double f64[2];
    uint32_t i32;
    int64_t i64;
} scalar_bits;

static scalar_bits bits_of(tm_scalar x, tilemm_type type) {
    const bool is_wide = part_bytes(type) == 8;
    if (tm_is_integer(type))
        return is_wide ? (scalar_bits){.i64 = x.integer} : (scalar_bits){.i32 = (uint32_t)x.integer};
    return is_wide ? (scalar_bits){.f64 = {x.real, x.imag}} : (scalar_bits){.f32 = {(float)x.real, (float)x.imag}};
}

/* The part of a matrix that starts at (row, column) of one member of the batch. */
static tm_cl_view view_of(tilemm_matrix x, int64_t batch, int64_t row, int64_t column) {
    const int flags = (x.type != TILEMM_ABSENT ? TM_CL_PRESENT : 0) | (tm_is_half(x.type) ? TM_CL_NARROW : 0) |
                      (x.type == TILEMM_I8 ? TM_CL_SIGNED : 0) | (x.flags & TILEMM_CONJUGATE ? TM_CL_CONJUGATE : 0);
    const int64_t offset = x.offset + batch * x.batch_stride + row * x.row_stride + column * x.col_stride;
    return (tm_cl_view){offset, x.row_stride, x.col_stride, x.batch_stride, flags, 0};
}

static tilemm_status enqueue(const run *on, cl_kernel kernel, const tm_cl_argument *arguments, int count,
                             int64_t groups) {
    return tm_cl_enqueue(on->queue, kernel, arguments, count, (size_t[]){(size_t)groups, 1, 1},
                         (size_t[]){(size_t)on->plan->group_items, 1, 1});
}

/* Copies `rows` rows of an input to `start_bytes` in the scratch, and makes `view` show the copy. */
static tilemm_status pack(const run *on, void *input, tm_cl_view *view, int rows, int batch, int tile_rows,
                          int64_t start_bytes) {
    const int64_t tiles = tm_divide_up(rows, tile_rows), tile_size = tile_rows * on->plan->padded_k;
    const int block_rows = on->plan->variant->method == TM_CL_VECTOR ? tile_rows : TM_CL_PACK_BLOCK;
    const tm_cl_packing packing = {
        .from = *view,
        .to = {.offset = start_bytes / tm_cl_sum_bytes(on->job->a.type),
               .row_stride = tile_size,
               .col_stride = tile_rows,
               .batch_stride = view->batch_stride ? tiles * tile_size : 0},
        .k = on->job->k,
        .padded_k = on->plan->padded_k,
        .rows = rows,
        .tile_rows = tile_rows,
        .row_blocks = (int)tm_divide_up(tiles * tile_rows, block_rows),
        .k_blocks = (int)tm_divide_up(on->plan->padded_k, TM_CL_PACK_BLOCK),
    };
    const int64_t groups = (int64_t)packing.row_blocks * packing.k_blocks * (view->batch_stride ? batch : 1);
    const tm_cl_argument arguments[] = {TM_CL_ARGUMENT(input), TM_CL_ARGUMENT(on->scratch), TM_CL_ARGUMENT(packing)};
    *view = packing.to;
    return enqueue(on, on->kernels->pack, arguments, TM_COUNT(arguments), groups);
}

static tilemm_status multiply(const run *on, const tm_cl_product *product) {
    const tm_job *job = on->job;
    const scalar_bits alpha = bits_of(job->alpha, job->a.type), beta = bits_of(job->beta, job->a.type);
    const size_t scalar_bytes = (size_t)tm_cl_sum_bytes(job->a.type);
    /* D stands in for an operand that is never read, since not every driver takes a NULL buffer. */
    void *const a = job->k == 0 ? job->d.data : on->kernels->pack ? on->scratch : job->a.data;
    void *const b = job->k == 0 ? job->d.data : on->kernels->pack ? on->scratch : job->b.data;
    void *const c = job->c.type ? job->c.data : job->d.data, *const bias =
                                                                 job->bias.type ? job->bias.data : job->d.data;
    const tm_cl_argument arguments[] = {
        TM_CL_ARGUMENT(a),           TM_CL_ARGUMENT(b),        TM_CL_ARGUMENT(c),      TM_CL_ARGUMENT(bias),
        TM_CL_ARGUMENT(job->d.data), TM_CL_ARGUMENT(*product), {scalar_bytes, &alpha}, {scalar_bytes, &beta},
    };
    const int64_t tiles = (int64_t)product->tiles_m * product->tiles_n * product->batch;
    const int tiles_in_group = on->plan->variant->method == TM_CL_VECTOR ? on->plan->group_items : 1;
    return enqueue(on, on->kernels->multiply, arguments, TM_COUNT(arguments), tm_divide_up(tiles, tiles_in_group));
}

/* One panel of A against every panel of B. */
static tilemm_status run_rows(const run *on, int64_t batch, int64_t row) {
    const tm_job *job = on->job;
    const tm_cl_plan *plan = on->plan;
    const bool packs = on->kernels->pack && job->k > 0;
    tm_cl_product product = {.a = view_of(job->a, batch, row, 0),
                             .k = job->k,
                             .m = (int)tm_min(plan->panel_m, job->m - row),
                             .batch = (int)tm_min(plan->panel_batch, job->batch - batch),
                             .activation = (int)job->activation};
    product.tiles_m = (int)tm_divide_up(product.m, plan->shape.tile_m);
    if (packs) TM_TRY(pack(on, job->a.data, &product.a, product.m, product.batch, plan->shape.tile_m, 0));

    for (int64_t column = 0; column < job->n; column += plan->panel_n) {
        product.n = (int)tm_min(plan->panel_n, job->n - column);
        product.tiles_n = (int)tm_divide_up(product.n, plan->shape.tile_n);
        product.b = view_of(tilemm_transposed(job->b), batch, column, 0);
        product.c = view_of(job->c, batch, row, column);
        product.d = view_of(job->d, batch, row, column);
        product.bias = view_of(job->bias, batch, row, column);
        if (packs)
            TM_TRY(
                pack(on, job->b.data, &product.b, product.n, product.batch, plan->shape.tile_n, plan->packed_a_bytes));
        TM_TRY(multiply(on, &product));
    }
    return TILEMM_OK;
}

tilemm_status tm_cl_launch(tm_cl_queue *queue, const tm_job *job, const tm_cl_plan *plan, const tm_cl_kernels *kernels,
                           cl_mem scratch) {
    const run on = {queue, job, plan, kernels, scratch};
    for (int64_t batch = 0; batch < job->batch; batch += plan->panel_batch)
        for (int64_t row = 0; row < job->m; row += plan->panel_m) TM_TRY(run_rows(&on, batch, row));
    return TILEMM_OK;
}
