/* Batches by pointer array, and alpha and beta in the queue's memory. usage: core_indirect [DEVICE]
 * Without a device it runs on the CPU, and on a back end that is like a GPU but for working in host memory. */
#include "check.h"
#include "conformance/numbers.h"
#include "core/mock.h"
#include "job/operand.h"
#include "job/queue.h"

enum { BATCH = 3, LEAD = 2, PITCH = 24, AREA = PITCH * PITCH, WIDEST = 16 };

/* Matrix b of each operand is at place BATCH - 1 - b, from element LEAD on. */
typedef struct {
    char elements[TM_OPERANDS][BATCH * AREA * WIDEST];
    void *pointers[TM_OPERANDS][BATCH];
    char scalars[2][WIDEST];
} everything;

static uint64_t seed = 1;
static int64_t scratch_held;

/* ---- A back end with `combine` ---- */

static char *element(const tilemm_matrix *matrix, int64_t batch, int64_t row, int64_t col) {
    char *base = tm_has_pointers(matrix) ? ((char **)matrix->data)[batch * matrix->batch_stride] : matrix->data;
    return base + types[matrix->type].bytes * (matrix->offset + row * matrix->row_stride + col * matrix->col_stride +
                                               (tm_has_pointers(matrix) ? 0 : batch * matrix->batch_stride));
}

static number get(const tilemm_matrix *matrix, int64_t batch, int64_t row, int64_t col) {
    if (!matrix->type) return (number){0};
    number value = load_number(matrix->type, element(matrix, batch, row, col));
    if (is_integer(matrix->type)) value.real = (double)value.integer;
    if (matrix->flags & TILEMM_CONJUGATE) value.imag = -value.imag;
    return value;
}

static number multiply_add(number a, number b, number c) {
    const double real = a.real * b.real - a.imag * b.imag + c.real;
    return (number){real, a.real * b.imag + a.imag * b.real + c.imag, isnan(real) ? 0 : (int64_t)real};
}

static tilemm_type sum_type(int32_t type) {
    return types[type].bytes > 2 ? type : is_integer(type) ? TILEMM_I32 : TILEMM_F32;
}

static number factor(const void *address, tm_scalar otherwise, int32_t type) {
    return address ? get(&(tilemm_matrix){(void *)address, .type = sum_type(type)}, 0, 0, 0)
                   : (number){otherwise.real, otherwise.imag, 0};
}

static number epilogue(number alpha, number sum, number beta, number c, number bias) {
    if (alpha.real != 0 || alpha.imag != 0) bias = multiply_add(alpha, sum, bias);
    return multiply_add(beta, beta.real != 0 || beta.imag != 0 ? c : (number){0}, bias);
}

static tilemm_status combine(void *state, const tm_job *job) {
    (void)state;
    const number alpha = factor(job->alpha_pointer, job->alpha, job->d.type),
                 beta = factor(job->beta_pointer, job->beta, job->d.type);
    for (int64_t at = 0; at < job->batch * job->m * job->n; at++) {
        const int64_t b = at / job->n / job->m, i = at / job->n % job->m, j = at % job->n;
        store_number(job->d.type, element(&job->d, b, i, j),
                     epilogue(alpha, get(&job->a, b, i, j), beta, get(&job->c, b, i, j), get(&job->bias, b, i, j)));
    }
    return TILEMM_OK;
}

static tilemm_status take_scratch(void *state, size_t bytes, void **memory) {
    (void)state;
    scratch_held++;
    return tilemm_alloc(NULL, bytes, memory);
}

static tilemm_status return_scratch(void *state, void *memory) {
    (void)state;
    scratch_held--;
    return tilemm_free(NULL, memory);
}

/* ---- Products ---- */

static number small_number(tilemm_type type) {
    const int64_t real = random_between(&seed, -2, 2);
    return (number){(double)real, types[type].is_complex ? (double)random_between(&seed, -1, 1) : 0, real};
}

/* As it is in `memory`, which is a copy of `host` or is `host` itself. */
static tilemm_matrix view(everything *host, everything *memory, tm_role operand, tilemm_type type, uint64_t choices) {
    const int64_t last = (int64_t)(BATCH - 1) * AREA;
    tilemm_matrix matrix = (choices & 1 ? tilemm_by_rows : tilemm_by_columns)(memory->elements[operand], type, PITCH);
    for (int64_t b = 0; b < BATCH; b++)
        host->pointers[operand][b] = memory->elements[operand] + (last - b * AREA) * types[type].bytes;
    if (choices & 2 && operand != TM_D) matrix = tilemm_conjugated(matrix);
    matrix.offset = LEAD + (choices & 4 ? 0 : last);
    matrix.batch_stride = -AREA;
    if (choices & 4) {
        matrix.data = memory->pointers[operand];
        matrix = tilemm_through_pointers(matrix);
    }
    if ((choices & 24) == 0 && operand != TM_D) matrix.batch_stride = 0;
    return matrix;
}

static tilemm_problem problem_in(everything *host, everything *memory, tilemm_type type, uint64_t choices) {
    const tilemm_type result = types[type].bytes == 1 ? TILEMM_I32 : type;
    tilemm_problem problem =
        tilemm_product(1 + (int64_t)(choices >> 32) % 21, 1 + (int64_t)(choices >> 40) % 21,
                       (int64_t)(choices >> 48) % 13, view(host, memory, TM_A, type, choices),
                       view(host, memory, TM_B, type, choices >> 5), view(host, memory, TM_D, result, choices >> 10));
    problem.batch = BATCH;
    problem.c = view(host, memory, TM_C, result, choices >> 15);
    if (choices >> 25 & 1) problem.bias = view(host, memory, TM_BIAS, result, choices >> 20);
    problem.beta = tilemm_integer(2);
    problem.alpha_pointer = choices >> 26 & 1 ? memory->scalars[0] : NULL;
    problem.beta_pointer = choices >> 27 & 1 ? memory->scalars[1] : NULL;
    return problem;
}

/* A scalar that is 0 only in memory must hide the NaNs behind it. */
static void fill(everything *host, const tilemm_problem *p) {
    const tilemm_matrix *const matrices[] = {&p->a, &p->b, &p->c, &p->bias, &p->d};
    const number scalars[] = {small_number(p->a.type), small_number(p->a.type)};
    for (tm_role operand = TM_A; operand < TM_OPERANDS; operand++) {
        const tilemm_type type = matrices[operand]->type;
        const bool is_hidden = operand <= TM_C && (operand == TM_C ? p->beta_pointer : p->alpha_pointer) &&
                               scalars[operand == TM_C].real == 0 && scalars[operand == TM_C].imag == 0;
        for (int64_t at = 0; type && at < (int64_t)BATCH * AREA; at++)
            store_number(type, host->elements[operand] + at * types[type].bytes,
                         is_hidden ? (number){NAN, 0, 9} : small_number(type));
    }
    for (int i = 0; i < 2; i++) store_number(sum_type(p->a.type), host->scalars[i], scalars[i]);
}

static void write_expected(const tilemm_problem *p) {
    const number alpha = factor(p->alpha_pointer, (tm_scalar){1, 0, 1}, p->a.type),
                 beta = factor(p->beta_pointer, (tm_scalar){2, 0, 2}, p->a.type);
    for (int64_t at = 0; at < p->batch * p->m * p->n; at++) {
        const int64_t b = at / p->n / p->m, i = at / p->n % p->m, j = at % p->n;
        number sum = {0};
        for (int64_t step = 0; step < p->k; step++)
            sum = multiply_add(get(&p->a, b, i, step), get(&p->b, b, step, j), sum);
        store_number(p->d.type, element(&p->d, b, i, j),
                     epilogue(alpha, sum, beta, get(&p->c, b, i, j), get(&p->bias, b, i, j)));
    }
}

static void try_products(tilemm_queue *queue, bool has_own_memory) {
    static everything got, wanted;
    everything *memory = &got;
    if (has_own_memory) REQUIRE(tilemm_alloc(queue, sizeof got, (void **)&memory) == TILEMM_OK);
    for (int round = 0; round < 400; round++) {
        const tilemm_type types_in_turn[] = {TILEMM_F64, TILEMM_F32, TILEMM_F16, TILEMM_BF16, TILEMM_I8,
                                             TILEMM_I32, TILEMM_I64, TILEMM_C64, TILEMM_C128};
        const tilemm_type type = types_in_turn[round % COUNT(types_in_turn)];
        const uint64_t choices = random_bits(&seed);
        const tilemm_problem problem = problem_in(&got, memory, type, choices);
        fill(&got, &problem);
        wanted = got;
        const tilemm_problem on_host = problem_in(&wanted, &wanted, type, choices);
        write_expected(&on_host);
        if (has_own_memory) CHECK_OK(tilemm_copy(queue, TILEMM_TO_DEVICE, memory, 0, &got, 0, sizeof got));
        CHECK_OK(tilemm_describe(queue, &problem, &(tilemm_plan_info){.size = sizeof(tilemm_plan_info)}));
        CHECK_OK(tilemm_gemm(queue, &problem));
        if (has_own_memory) CHECK_OK(tilemm_copy(queue, TILEMM_TO_HOST, &got, 0, memory, 0, sizeof got));
        int wrong = 0;
        for (int64_t at = 0; at < (int64_t)BATCH * AREA; at++) {
            const number x = get(&(tilemm_matrix){got.elements[TM_D], at, .type = problem.d.type}, 0, 0, 0);
            const number y = get(&(tilemm_matrix){wanted.elements[TM_D], at, .type = problem.d.type}, 0, 0, 0);
            wrong += !(x.real == y.real && x.imag == y.imag);
        }
        CHECK_THAT(!wrong, "%s, choices %llx: %d wrong", types[type].name, (unsigned long long)choices, wrong);
    }
    if (has_own_memory) CHECK_OK(tilemm_free(queue, memory));
}

static void mistakes_are_named(void) {
    double x = 3, y = 5, *inputs[] = {&x, &x}, *results[] = {&y, NULL};
    const tilemm_matrix a = tilemm_through_pointers(tilemm_by_rows(inputs, TILEMM_F64, 1));
    tilemm_problem p = tilemm_product(1, 1, 1, a, a, tilemm_through_pointers(tilemm_by_rows(results, TILEMM_F64, 1)));
    p.batch = 2;
    CHECK_STATUS(tilemm_gemm(NULL, &p), TILEMM_ERROR_ARGUMENT, "d's pointer for batch 1 is NULL");
    results[1] = &x;
    CHECK_STATUS(tilemm_gemm(NULL, &p), TILEMM_ERROR_ARGUMENT, "d overlaps a");
    CHECK_STATUS(tilemm_level3(NULL, TILEMM_GEMMT, TILEMM_LOWER, &p), TILEMM_ERROR_ARGUMENT,
                 "takes no TILEMM_POINTERS");
    tilemm_queue *queue = mock_open(false);
    CHECK_STATUS(tilemm_gemm(queue, &p), TILEMM_ERROR_UNSUPPORTED, "mock takes neither");
    tilemm_close(queue);
    p.d.batch_stride = 0;
    CHECK_STATUS(tilemm_gemm(NULL, &p), TILEMM_ERROR_ARGUMENT, "d overlaps itself");
    p.beta_pointer = &x;
    CHECK_STATUS(tilemm_gemm(NULL, &p), TILEMM_ERROR_ARGUMENT, "but beta_pointer is set");
    CHECK(x == 3 && y == 5);
}

int main(int argc, char **argv) {
    if (argc > 1) {
        tilemm_queue *queue;
        if (tilemm_open(argv[1], &queue) != TILEMM_OK) return check_skip(tilemm_last_error());
        try_products(queue, true);
        tilemm_close(queue);
        return check_summary();
    }
    tm_backend like_gpu = tm_cpu_backend;
    like_gpu.take_scratch = take_scratch;
    like_gpu.return_scratch = return_scratch;
    like_gpu.combine = combine;
    tilemm_queue queue = tm_null_queue;
    queue.backend = &like_gpu;
    try_products(NULL, false);
    try_products(&queue, false);
    CHECK_EQUAL(scratch_held, 0);
    mistakes_are_named();
    return check_summary();
}
