#include "indices.h"

#include <math.h>
#include <stdlib.h>

enum { SEED_ENDS = 7 << 24, SEED_ROWS = 8 << 24 };
static const double size_sigma = 0.6; /* of the logarithm of a group's size */

static double log_normal(uint64_t seed) {
    const uint64_t bits = bench_hash(seed);
    const double radius = sqrt(-2 * log(((double)(bits >> 32) + 1) * 0x1p-32));
    return exp(size_sigma * radius * cos(2 * M_PI * (double)(uint32_t)bits * 0x1p-32));
}

static tilemm_status upload(bench_device *device, bench_arena *arena, const int32_t *numbers, int64_t count,
                            bool on_host) {
    const size_t bytes = (size_t)count * sizeof *numbers;
    const tilemm_status status = bench_arena_reserve(device, arena, bytes, on_host);
    return status == TILEMM_OK ? bench_arena_write(device, arena, 0, numbers, bytes) : status;
}

static tilemm_status fill_ends(bench_device *device, const bench_shape *shape, bool on_host) {
    const tilemm_status status =
        bench_arena_reserve(device, &device->host_ends, (size_t)shape->batch * sizeof(int32_t), true);
    if (status != TILEMM_OK) return status;
    const double size = (double)(shape->grouping == BENCH_GROUPS_ALONG_K ? shape->k : shape->m);
    int32_t *ends = device->host_ends.memory;
    double total = 0, sum = 0;
    for (int64_t group = 0; group < shape->batch; group++) total += log_normal(SEED_ENDS + (uint64_t)group);
    for (int64_t group = 0; group < shape->batch; group++) {
        sum += log_normal(SEED_ENDS + (uint64_t)group);
        ends[group] = (int32_t)round(size * sum / total);
    }
    return upload(device, &device->ends, ends, shape->batch, on_host);
}

int64_t bench_row_of_a(const bench_shape *shape, int64_t row) {
    return shape->a_rows ? (int64_t)(bench_hash(SEED_ROWS + (uint64_t)row) % (uint64_t)shape->a_rows) : row;
}

static tilemm_status fill_rows(bench_device *device, const bench_shape *shape, bool on_host) {
    int32_t *rows = malloc((size_t)shape->m * sizeof *rows);
    if (!rows) return bench_fail(TILEMM_ERROR_MEMORY, "cannot allocate %lld indices", (long long)shape->m);
    for (int64_t row = 0; row < shape->m; row++) rows[row] = (int32_t)bench_row_of_a(shape, row);
    const tilemm_status status = upload(device, &device->rows, rows, shape->m, on_host);
    free(rows);
    return status;
}

tilemm_status bench_fill_indices(const bench_operands *operands, bool on_host) {
    const bench_shape *shape = &operands->shape;
    const tilemm_status status = shape->grouping ? fill_ends(operands->device, shape, on_host) : TILEMM_OK;
    return status == TILEMM_OK && shape->a_rows ? fill_rows(operands->device, shape, on_host) : status;
}

void bench_add_indices(const bench_operands *operands, tilemm_problem *problem) {
    const bench_shape *shape = &operands->shape;
    problem->a_rows = shape->a_rows;
    if (shape->a_rows) problem->rows = operands->device->rows.memory;
    if (!shape->grouping) return;
    problem->ends = operands->device->ends.memory;
    problem->a.batch_stride = problem->a_scaling.scale.batch_stride = 0;
    if (shape->grouping == BENCH_GROUPS_ALONG_K) {
        problem->flags |= TILEMM_GROUPS_ALONG_K;
        problem->b.batch_stride = problem->b_scaling.scale.batch_stride = 0;
    } else {
        problem->d.batch_stride = 0;
    }
}

int64_t bench_group_start(const bench_device *device, int64_t group) {
    return group ? ((const int32_t *)device->host_ends.memory)[group - 1] : 0;
}

tilemm_status bench_loop_over_groups(bench_device *device, bench_contender *peer, const tilemm_problem *problem) {
    tilemm_status status = TILEMM_OK;
    for (int64_t group = 0; group < problem->batch && status == TILEMM_OK; group++) {
        const int64_t first = bench_group_start(device, group), count = bench_group_start(device, group + 1) - first;
        tilemm_problem part = *problem;
        part.batch = 1;
        if (problem->flags & TILEMM_GROUPS_ALONG_K) {
            part.k = count;
            part.a.offset += first * part.a.col_stride;
            part.b.offset += first * part.b.row_stride;
            part.d.offset += group * part.d.batch_stride;
        } else {
            part.m = count;
            part.a.offset += first * part.a.row_stride;
            part.b.offset += group * part.b.batch_stride;
            part.d.offset += first * part.d.row_stride;
        }
        if (part.m > 0) status = peer->run(device, peer, &part);
    }
    return status;
}
