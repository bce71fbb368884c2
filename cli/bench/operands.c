#include "operands.h"

#include "indices.h"
#include "lane.h"
#include "scales.h"
#include "weights.h"

enum { SET_ALIGNMENT_ELEMENTS = 256, SEED_A = 1, SEED_B, SEED_BIAS };

static int64_t set_stride(int64_t elements) {
    return (elements + SET_ALIGNMENT_ELEMENTS - 1) / SET_ALIGNMENT_ELEMENTS * SET_ALIGNMENT_ELEMENTS;
}

static double set_bytes(const bench_shape *shape) {
    const double m = (double)shape->m, n = (double)shape->n, k = (double)shape->k;
    const double a = (double)bench_batch_of_a(shape) * (double)bench_rows_in_a(shape) * k;
    const double b = (double)bench_batch_of_b(shape) * k * n, d = (double)bench_batch_of_d(shape) * m * n;
    const bool has_four_bits = shape->weights == BENCH_WEIGHTS_INT4 || shape->weights == BENCH_WEIGHTS_MXFP4;
    if (shape->weights) return b * (has_four_bits ? 0.5 : 1) + 2 * (a + d);
    return (a + b) * (double)tilemm_type_size(shape->type) + d * (double)tilemm_type_size(shape->out_type);
}

static tilemm_status fill_inputs(bench_operands *operands, bool with_bias, bool on_host) {
    bench_device *device = operands->device;
    const bench_shape *shape = &operands->shape;
    const bench_data others = bench_has_structure(shape->data) ? BENCH_DATA_NORMAL : shape->data;
    bench_recipe a = {shape->type, others, SEED_A, BENCH_POOL_PERIOD, 0, 0, false, shape->modulus};
    bench_recipe b = {shape->type, others, SEED_B, BENCH_POOL_PERIOD, 0, 0, false, shape->modulus};
    const bench_recipe bias = {shape->out_type, others, SEED_BIAS, BENCH_POOL_PERIOD, 0, 0, false, shape->modulus};
    if (shape->data_is_in_b)
        b = (bench_recipe){b.type,   shape->data,         b.seed, operands->b_set_stride, shape->n,
                           shape->k, shape->b_by_columns, 0};
    else if (bench_has_structure(shape->data) || shape->data == BENCH_DATA_CANCELLING)
        a = (bench_recipe){a.type,   shape->data,          a.seed, operands->a_set_stride, shape->m,
                           shape->k, !shape->a_by_columns, 0};
    tilemm_status status = bench_arena_fill(device, &device->a, &a, operands->sets * operands->a_set_stride, on_host);
    if (status == TILEMM_OK)
        status = shape->weights
                     ? bench_pack_weights(operands, on_host)
                     : bench_arena_fill(device, &device->b, &b, operands->sets * operands->b_set_stride, on_host);
    if (status == TILEMM_OK && with_bias) status = bench_arena_fill(device, &device->bias, &bias, shape->n, on_host);
    if (status == TILEMM_OK) status = bench_fill_indices(operands, on_host);
    return status == TILEMM_OK && (shape->scales || shape->weights) ? bench_fill_scales(operands, on_host) : status;
}

tilemm_status bench_operands_prepare(bench_operands *operands, bench_device *device, const bench_shape *shape,
                                     bool with_bias) {
    const bool on_host = device->is_cpu || shape->host;
    const double bytes = set_bytes(shape), memory_bytes = (double)device->info.memory_bytes;
    if (bytes > 0x1p46 || (!shape->host && memory_bytes > 0 && bytes > memory_bytes))
        return bench_fail(TILEMM_ERROR_MEMORY, "the operands take %.3g GB, and %s has %.3g GB", bytes / 1e9,
                          device->info.id, memory_bytes / 1e9);
    *operands = (bench_operands){
        .device = device,
        .shape = *shape,
        .sets = bench_sets_of(device, bytes, on_host),
        .a_set_stride = set_stride(bench_batch_of_a(shape) * bench_rows_in_a(shape) * shape->k),
        .b_set_stride = set_stride(bench_batch_of_b(shape) * shape->k * shape->n),
        .d_set_stride = set_stride(bench_batch_of_d(shape) * shape->m * shape->n),
    };
    const size_t d_bytes = (size_t)(operands->sets * operands->d_set_stride) * tilemm_type_size(shape->out_type);
    const tilemm_status status = bench_arena_reserve(device, &device->d, d_bytes, on_host);
    return status == TILEMM_OK ? fill_inputs(operands, with_bias, on_host) : status;
}

static tilemm_matrix dense(const bench_arena *arena, tilemm_type type, int64_t rows, int64_t columns, bool by_columns) {
    tilemm_matrix matrix =
        by_columns ? tilemm_by_columns(arena->memory, type, rows) : tilemm_by_rows(arena->memory, type, columns);
    matrix.batch_stride = rows * columns;
    return matrix;
}

tilemm_matrix bench_stored_b(const bench_operands *operands) {
    const bench_shape *shape = &operands->shape;
    return dense(shape->weights ? &operands->device->weights : &operands->device->b, bench_type_of_b(shape), shape->k,
                 shape->n, shape->b_by_columns);
}

tilemm_problem bench_operands_problem(const bench_operands *operands, const bench_contender *contender, int set) {
    const bench_device *device = operands->device;
    const bench_shape *shape = &operands->shape;
    const int64_t n = contender->gate ? shape->n / 2 : shape->n;
    tilemm_problem problem = tilemm_product(
        shape->m, n, shape->k, dense(&device->a, shape->type, bench_rows_in_a(shape), shape->k, shape->a_by_columns),
        bench_stored_b(operands), dense(&device->d, shape->out_type, shape->m, n, false));
    problem.batch = shape->batch;
    problem.modulus = shape->modulus;
    problem.a.offset = set * operands->a_set_stride;
    problem.b.offset = set * operands->b_set_stride;
    problem.d.offset = set * operands->d_set_stride;
    if (shape->weights || (contender->packed && !contender->run)) {
        problem.b = operands->packed;
        problem.b.data = (char *)problem.b.data + (size_t)set * operands->packed_set_bytes;
    }
    if (shape->scales || shape->weights) bench_add_scales(operands, set, &problem);
    if (contender->bias) problem.bias = tilemm_by_rows(device->bias.memory, shape->out_type, 0);
    if (shape->host && !device->is_cpu) {
        problem.a.flags = problem.b.flags = problem.d.flags = TILEMM_HOST;
        if (contender->bias) problem.bias.flags = TILEMM_HOST;
    }
    problem.flags = contender->batch_invariant ? TILEMM_BATCH_INVARIANT : 0;
    bench_add_indices(operands, &problem);
    problem.gate = contender->gate;
    problem.activation = contender->activation;
    problem.accuracy = contender->accuracy;
    problem.kernel = contender->kernel;
    return problem;
}

tilemm_status bench_call(bench_device *device, bench_contender *contender, const tilemm_problem *problem) {
    if (!contender->run) return bench_check(tilemm_gemm(device->queue, problem));
    if (problem->modulus) return bench_fail(TILEMM_ERROR_UNSUPPORTED, "it takes no modulus");
    if (problem->a_scaling.scale.type && !cli_is_fp8(problem->a.type))
        return bench_fail(TILEMM_ERROR_UNSUPPORTED, "it takes no scales for integers");
    if (problem->ends && problem->a_scaling.scale.type)
        return bench_fail(TILEMM_ERROR_UNSUPPORTED, "it takes no scales for groups");
    const tilemm_status status = (problem->ends ? bench_loop_over_groups : contender->run)(device, contender, problem);
    return status == TILEMM_OK ? status : bench_fail(status, "%s", contender->note);
}
