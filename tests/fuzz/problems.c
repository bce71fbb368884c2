/* A libFuzzer target for tilemm_problem. Any problem may be described. One whose operands lie in `memory` is also run:
 * a refusal must have a message and write nothing, and an accepted D overlaps nothing and is all that changes. */
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "tilemm.h"

enum { MEMORY_BYTES = 1 << 14, MOST_ELEMENTS = 2048 };
static _Alignas(16) unsigned char memory[MEMORY_BYTES], before[MEMORY_BYTES], is_in_d[MEMORY_BYTES];
static int32_t ends[MOST_ELEMENTS], picked[MOST_ELEMENTS];

#define INSIST(condition)                                                                                              \
    ((condition) ? (void)0 : (fprintf(stderr, "%s: %s\n", #condition, tilemm_last_error()), abort()))

typedef struct {
    const uint8_t *next, *end;
} input;

static uint64_t take(input *from, int bytes) {
    uint64_t value = 0;
    for (int index = 0; index < bytes && from->next < from->end; index++) value |= (uint64_t)*from->next++ << 8 * index;
    return value;
}

/* Mostly small, now and then near a power of two, or anything. */
static int64_t take_integer(input *from) {
    const uint64_t code = take(from, 1);
    if (code < 200) return (int64_t)code;
    if (code < 248) return 199 - (int64_t)code;
    if (code < 254) return (int64_t)((code % 2 ? -1ULL : 1ULL) * (1ULL << take(from, 1) % 64) + code / 2 - 125);
    return (int64_t)take(from, 8);
}

static tilemm_matrix take_matrix(input *from) {
    const int64_t start = take_integer(from);
    tilemm_matrix matrix = {.data = start < 0 ? NULL : memory + (uint64_t)start * 67 % MEMORY_BYTES / 4 * 4};
    int64_t *const fields[] = {&matrix.offset, &matrix.row_stride, &matrix.col_stride, &matrix.batch_stride};
    for (int field = 0; field < 4; field++) *fields[field] = take_integer(from);
    matrix.type = (int32_t)take_integer(from);
    matrix.flags = (uint32_t)take_integer(from);
    return matrix;
}

static tilemm_scalar take_scalar(input *from) {
    tilemm_scalar scalar = {.kind = (int32_t)take_integer(from)};
    const int64_t value = take_integer(from);
    if (scalar.kind == TILEMM_SCALAR_INTEGER) return tilemm_integer(value);
    scalar.real = (double)value / 2;
    if (value > INT32_MAX || value < INT32_MIN) memcpy(&scalar.real, &value, sizeof value);
    if (scalar.kind == TILEMM_SCALAR_COMPLEX || value == -1) scalar.imag = (double)take_integer(from);
    return scalar;
}

static tilemm_scaling take_scaling(input *from) {
    tilemm_scaling scaling = {.scale = take_matrix(from)};
    scaling.block_rows = take_integer(from);
    scaling.block_cols = take_integer(from);
    if (take(from, 1) % 2) scaling.zero = take_matrix(from);
    return scaling;
}

/* The last of the first eight numbers repeats. */
static const int32_t *take_indices(input *from, int32_t *numbers) {
    for (int index = 0; index < MOST_ELEMENTS; index++)
        numbers[index] = index < 8 ? (int32_t)take_integer(from) : numbers[7];
    return numbers;
}

static void take_groups_and_gate(input *from, tilemm_problem *problem) {
    const uint64_t choices = take(from, 1);
    if (choices & 1) problem->ends = take_indices(from, ends);
    if (choices & 2) problem->flags |= TILEMM_GROUPS_ALONG_K;
    if (choices & 4) problem->rows = take_indices(from, picked);
    if (choices & 8) problem->a_rows = take_integer(from);
    if (choices & 16) problem->gate = (int32_t)take_integer(from);
}

static tilemm_problem take_problem(input *from) {
    tilemm_problem problem = {.size = (uint32_t)(sizeof problem - (uint64_t)take(from, 1))};
    int64_t *const sizes[] = {&problem.m, &problem.n, &problem.k, &problem.batch};
    tilemm_matrix *const matrices[] = {&problem.a, &problem.b, &problem.d, &problem.c, &problem.bias};
    if (problem.size > sizeof problem) problem.size = 0;
    for (int index = 0; index < 4; index++) *sizes[index] = take_integer(from);
    problem.alpha = take_scalar(from);
    for (int index = 0; index < 5; index++) *matrices[index] = take_matrix(from);
    problem.beta = take_scalar(from);
    problem.flags = (uint32_t)take_integer(from);
    problem.activation = (int32_t)take_integer(from);
    problem.accuracy = (int32_t)take_integer(from);
    problem.modulus = (uint64_t)take_integer(from);
    for (tilemm_scaling *scaling = &problem.a_scaling; scaling;
         scaling = scaling == &problem.a_scaling ? &problem.b_scaling : NULL)
        if (take(from, 1) % 2) *scaling = take_scaling(from);
    take_groups_and_gate(from, &problem);
    if (problem.size)
        memset((char *)&problem + problem.size, 0, sizeof problem - problem.size); /* as the library sees it */
    return problem;
}

typedef enum { FITS, CLAIMS, AVOIDS } visit;

/* Whether each element lies in `memory`; or is D's alone, marking it; or is none of D's. */
static bool each_element(visit kind, const tilemm_matrix *matrix, int64_t batch, int64_t rows, int64_t columns) {
    const int bytes = (int)tilemm_type_size(matrix->type);
    if (!matrix->data || bytes == 0) return true;
    for (int64_t index = 0; index < batch * rows * columns; index++) {
        const __int128 element = matrix->offset + (__int128)(index / columns / rows) * matrix->batch_stride +
                                 (__int128)(index / columns % rows) * matrix->row_stride +
                                 (__int128)(index % columns) * matrix->col_stride;
        const __int128 at = (unsigned char *)matrix->data - memory + element * bytes;
        if (at < 0 || at + bytes > MEMORY_BYTES) return false;
        if (kind != FITS && memchr(is_in_d + at, 1, (size_t)bytes)) return false;
        if (kind == CLAIMS) memset(is_in_d + at, 1, (size_t)bytes);
    }
    return true;
}

static bool scaling_fits(const tilemm_scaling *scaling, int64_t batch, int64_t rows, int64_t columns) {
    rows = scaling->block_rows > 0 ? (rows - 1) / scaling->block_rows + 1 : 1;
    columns = scaling->block_cols > 0 ? (columns - 1) / scaling->block_cols + 1 : 1;
    return each_element(FITS, &scaling->scale, batch, rows, columns) &&
           each_element(FITS, &scaling->zero, batch, rows, columns);
}

static int64_t rows_of_a(const tilemm_problem *p) { return p->rows ? p->a_rows : p->m; }
static int64_t columns_of_b(const tilemm_problem *p) { return p->gate ? 2 * p->n : p->n; }
static bool has_groups_of_rows(const tilemm_problem *p) { return p->ends && !(p->flags & TILEMM_GROUPS_ALONG_K); }
static int64_t batch_of_d(const tilemm_problem *p) { return has_groups_of_rows(p) ? 1 : p->batch; }

static bool factors_pass(visit kind, const tilemm_problem *p) {
    return each_element(kind, &p->a, p->batch, rows_of_a(p), p->k) &&
           each_element(kind, &p->b, p->batch, p->k, columns_of_b(p));
}

static bool can_run(const tilemm_problem *p) {
    if ((p->a.flags | p->b.flags | p->c.flags | p->d.flags | p->bias.flags) & TILEMM_POINTERS) return false;
    if ((p->ends && p->ends != ends) || (p->rows && p->rows != picked)) return false;
    const int64_t sizes[] = {p->m, p->n, p->k, p->batch, p->a_rows};
    int64_t product = 1;
    for (int index = 0; index < 5; index++) {
        if (sizes[index] < 0 || sizes[index] > MOST_ELEMENTS) return false;
        product *= sizes[index] ? sizes[index] : 1;
    }
    return product <= MOST_ELEMENTS && scaling_fits(&p->a_scaling, p->batch, rows_of_a(p), p->k) &&
           scaling_fits(&p->b_scaling, p->batch, p->k, columns_of_b(p)) && factors_pass(FITS, p) &&
           each_element(FITS, &p->c, batch_of_d(p), p->m, columns_of_b(p)) &&
           each_element(FITS, &p->d, batch_of_d(p), p->m, p->n) &&
           each_element(FITS, &p->bias, p->batch, p->m, columns_of_b(p));
}

static void run(const tilemm_problem *p) {
    memset(memory, 0x3c, sizeof memory);
    memcpy(before, memory, sizeof memory);
    memset(is_in_d, 0, sizeof is_in_d);
    const tilemm_status status = tilemm_gemm(NULL, p);
    INSIST(status == TILEMM_OK || (status == TILEMM_ERROR_ARGUMENT && *tilemm_last_error()));
    if (status == TILEMM_OK) {
        const bool reads_inputs = p->modulus ? ((__int128)p->alpha.real + p->alpha.integer) % p->modulus != 0
                                             : p->alpha.real != 0 || p->alpha.imag != 0 || p->alpha.integer != 0;
        INSIST(each_element(CLAIMS, &p->d, batch_of_d(p), p->m, p->n));
        INSIST(!reads_inputs || factors_pass(AVOIDS, p));
        INSIST(each_element(AVOIDS, &p->bias, p->batch, p->m, columns_of_b(p)));
        for (const unsigned char *mark = is_in_d; (mark = memchr(mark, 1, (size_t)(is_in_d + MEMORY_BYTES - mark)));
             mark++)
            memory[mark - is_in_d] = 0x3c;
    }
    INSIST(memcmp(memory, before, sizeof memory) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    input from = {data, data + size};
    const tilemm_problem problem = take_problem(&from);
    tilemm_plan_info plan = {.size = sizeof plan};
    tilemm_estimate_info estimate = {.size = sizeof estimate};
    INSIST(tilemm_describe(NULL, &problem, &plan) == TILEMM_OK ? *plan.kernel : *tilemm_last_error());
    INSIST(tilemm_estimate(&problem, &estimate) == TILEMM_OK ? estimate.cpu_seconds >= 0 : *tilemm_last_error());
    if (can_run(&problem)) run(&problem);
    return 0;
}
