#include "core/sample.h"

#include <complex.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "base/half.h"
#include "base/types.h"
#include "core/mock.h"

enum { GUARD_ELEMENTS = 3 };

int64_t random_between(int64_t low, int64_t high) {
    static uint64_t state = 1;
    state = state * 6364136223846793005u + 1442695040888963407u;
    return low + (int64_t)((state >> 33) % (uint64_t)(high - low + 1));
}

static bool one_in(int64_t count) { return random_between(1, count) == 1; }

static void *filled(size_t bytes, const void *from) {
    void *memory = calloc(1, bytes);
    if (!memory) abort();
    return from ? memcpy(memory, from, bytes) : memory;
}

static tilemm_matrix *matrix_in(tilemm_problem *problem, tm_role operand) {
    tilemm_matrix *const matrices[] = {&problem->a, &problem->b, &problem->c, &problem->bias, &problem->d};
    return matrices[operand];
}

static double complex load(const void *data, int32_t type, int64_t at) {
    switch (type) {
    case TILEMM_I8: return ((const int8_t *)data)[at];
    case TILEMM_U8: return ((const uint8_t *)data)[at];
    case TILEMM_I32: return ((const int32_t *)data)[at];
    case TILEMM_BF16: return tm_bf16_to_float(((const uint16_t *)data)[at]);
    case TILEMM_F32: return ((const float *)data)[at];
    case TILEMM_F64: return ((const double *)data)[at];
    default: return ((const double complex *)data)[at];
    }
}

static void store(void *data, int32_t type, int64_t at, double complex value) {
    switch (type) {
    case TILEMM_I8:
    case TILEMM_U8: ((uint8_t *)data)[at] = (uint8_t)(int)creal(value); break;
    case TILEMM_I32: ((int32_t *)data)[at] = (int32_t)creal(value); break;
    case TILEMM_BF16: ((uint16_t *)data)[at] = tm_float_to_bf16((float)creal(value)); break;
    case TILEMM_F32: ((float *)data)[at] = (float)creal(value); break;
    case TILEMM_F64: ((double *)data)[at] = creal(value); break;
    default: ((double complex *)data)[at] = value; break;
    }
}

static int64_t position(const tilemm_matrix *of, int64_t batch, int64_t row, int64_t col) {
    return of->offset + batch * of->batch_stride + row * of->row_stride + col * of->col_stride;
}

static double complex element(const tilemm_matrix *of, int64_t batch, int64_t row, int64_t col) {
    if (of->type == TILEMM_ABSENT) return 0;
    const double complex value = load(of->data, of->type, position(of, batch, row, col));
    return of->flags & TILEMM_CONJUGATE ? conj(value) : value;
}

/* Nests the axes in a random order, with gaps, reversals and broadcasts unless `is_plain`. Gives the length. */
static int64_t lay_out(tilemm_matrix *matrix, tm_shape shape, bool is_input, bool is_plain) {
    int64_t *const strides[] = {&matrix->col_stride, &matrix->row_stride, &matrix->batch_stride};
    const int64_t counts[] = {shape.cols, shape.rows, shape.batch};
    const int64_t first = is_plain ? 0 : random_between(0, 2), turn = is_plain ? 1 : random_between(1, 2);
    int64_t length = 1;
    matrix->offset = GUARD_ELEMENTS;
    for (int64_t depth = 0; depth < 3; depth++) {
        const int64_t axis = (first + depth * turn) % 3, steps = tm_max(counts[axis] - 1, 0);
        if (is_input && one_in(axis == 2 ? 2 : 8)) continue;
        const int64_t stride = length + (!is_plain && one_in(3) ? random_between(1, 2) : 0);
        *strides[axis] = !is_plain && one_in(5) ? -stride : stride;
        if (*strides[axis] < 0) matrix->offset += steps * stride;
        length += steps * stride;
    }
    return length + 2 * GUARD_ELEMENTS;
}

static void make_operand(sample *of, tm_role operand, int32_t type, bool is_plain) {
    tilemm_problem *problem = &of->problem;
    tilemm_matrix *matrix = matrix_in(problem, operand);
    const tm_shape shape = {operand == TM_B ? problem->k : problem->m, operand == TM_A ? problem->k : problem->n,
                            problem->batch};
    const int64_t length = lay_out(matrix, shape, operand != TM_D, is_plain);
    matrix->type = type;
    matrix->flags = TILEMM_HOST | (operand != TM_D && one_in(3) ? TILEMM_CONJUGATE : 0);
    of->bytes[operand] = (size_t)(length * tm_element_bytes(matrix));
    matrix->data = of->host[operand] = filled(of->bytes[operand], NULL);
    for (int64_t at = 0; at < length; at++)
        store(matrix->data, type, at, (double)random_between(-4, 4) + (double)random_between(-4, 4) * I);
}

static void find_expected(sample *of) {
    const tilemm_problem *p = &of->problem;
    of->before = filled(of->bytes[TM_D], of->host[TM_D]);
    of->expected = filled(of->bytes[TM_D], of->host[TM_D]);
    for (int64_t at = 0; at < p->batch * p->m * p->n; at++) {
        const int64_t batch = at / p->n / p->m, row = at / p->n % p->m, col = at % p->n;
        double complex sum = 0;
        for (int64_t l = 0; l < p->k; l++) sum += element(&p->a, batch, row, l) * element(&p->b, batch, l, col);
        sum = p->alpha.real * sum + p->beta.real * element(&p->c, batch, row, col) + element(&p->bias, batch, row, col);
        store(of->expected, p->d.type, position(&p->d, batch, row, col), sum);
    }
}

static int64_t random_size(int64_t most) { return one_in(6) ? 1 : random_between(1, most); }

sample make_sample(int64_t most_edge, int64_t most_batch) {
    static const int32_t types[][3] = {{TILEMM_I8, TILEMM_U8, TILEMM_I32},
                                       {TILEMM_BF16, TILEMM_BF16, TILEMM_F32},
                                       {TILEMM_F32, TILEMM_F32, TILEMM_F32},
                                       {TILEMM_F64, TILEMM_F64, TILEMM_F64},
                                       {TILEMM_C128, TILEMM_C128, TILEMM_C128}};
    const int32_t *type = types[random_between(0, TM_COUNT(types) - 1)];
    const bool is_plain = one_in(4);
    sample made = {.problem.size = sizeof(tilemm_problem)};
    tilemm_problem *problem = &made.problem;
    problem->m = random_size(most_edge);
    problem->n = random_size(most_edge);
    problem->k = one_in(16) ? 0 : random_size(most_edge);
    problem->batch = random_size(most_batch);
    problem->alpha = tilemm_real(one_in(16) ? 0 : (double)random_between(1, 2));
    problem->beta = tilemm_real((double)random_between(0, 3));
    problem->flags = one_in(4) ? TILEMM_BATCH_INVARIANT : 0;
    make_operand(&made, TM_A, type[0], is_plain);
    make_operand(&made, TM_B, type[1], is_plain);
    make_operand(&made, TM_D, type[2], is_plain);
    if (one_in(2)) make_operand(&made, TM_BIAS, type[2], is_plain);
    problem->c = problem->d;
    if (one_in(3)) {
        problem->c = (tilemm_matrix){0};
        make_operand(&made, TM_C, type[2], is_plain);
    }
    find_expected(&made);
    return made;
}

void place_sample(sample *of, tilemm_queue *queue, unsigned on_host) {
    for (tm_role operand = TM_A; operand < TM_OPERANDS; operand++) {
        if (!of->host[operand] || (on_host >> operand & 1)) continue;
        if (tilemm_alloc(queue, of->bytes[operand], &of->device[operand]) != TILEMM_OK) abort();
        memcpy(mock_contents(queue, of->device[operand]), of->host[operand], of->bytes[operand]);
        matrix_in(&of->problem, operand)->data = of->device[operand];
        matrix_in(&of->problem, operand)->flags &= ~(uint32_t)TILEMM_HOST;
    }
    if (!of->host[TM_C]) of->problem.c = of->problem.d;
}

bool sample_holds(const sample *of, tilemm_queue *queue, const char *wanted) {
    const char *got = of->device[TM_D] ? mock_contents(queue, of->device[TM_D]) : of->host[TM_D];
    const tilemm_matrix *d = &of->problem.d;
    for (int64_t at = 0; at < (int64_t)of->bytes[TM_D] / tm_element_bytes(d); at++)
        if (load(got, d->type, at) != load(wanted, d->type, at)) return false;
    return true;
}

void free_sample(sample *of, tilemm_queue *queue) {
    for (tm_role operand = TM_A; operand < TM_OPERANDS; operand++) {
        if (tilemm_free(queue, of->device[operand]) != TILEMM_OK) abort();
        free(of->host[operand]);
    }
    free(of->before);
    free(of->expected);
}
