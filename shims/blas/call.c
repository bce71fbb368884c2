#include "call.h"

#include <stdio.h>
#include <stdlib.h>

#include "route.h"
#include "xerbla.h"

int blas_transposition(char letter) {
    switch (letter | 0x20) { /* lower case, in any locale */
    case 'n': return BLAS_PLAIN;
    case 't': return BLAS_TRANSPOSE;
    case 'c': return BLAS_ADJOINT;
    case 'r': return BLAS_CONJUGATE;
    default: return 0;
    }
}

/* ---- Checking ---- */

static bool is_transposition(int value) { return value >= BLAS_PLAIN && value <= BLAS_CONJUGATE; }

/* Whether the leading dimension steps from row to row of the operand as it is multiplied. */
static bool is_by_rows(const blas_call *call, int transposition) {
    return (call->layout == BLAS_ROW_MAJOR) != (transposition == BLAS_TRANSPOSE || transposition == BLAS_ADJOINT);
}

static bool is_too_short(int64_t leading, bool by_rows, int64_t rows, int64_t cols) {
    return leading < 1 || leading < (by_rows ? cols : rows);
}

/* In the order of the reference, which checks a row-major call with A and B exchanged. */
static blas_argument first_bad_argument(const blas_call *call) {
    const bool exchanged = call->layout == BLAS_ROW_MAJOR;
    const bool bad_lda = is_too_short(call->lda, is_by_rows(call, call->transa), call->m, call->k);
    const bool bad_ldb = is_too_short(call->ldb, is_by_rows(call, call->transb), call->k, call->n);
    if (call->layout != BLAS_ROW_MAJOR && call->layout != BLAS_COLUMN_MAJOR) return BLAS_ARGUMENT_LAYOUT;
    if (!is_transposition(call->transa)) return BLAS_ARGUMENT_TRANSA;
    if (!is_transposition(call->transb)) return BLAS_ARGUMENT_TRANSB;
    if (call->m < 0 && !(exchanged && call->n < 0)) return BLAS_ARGUMENT_M;
    if (call->n < 0) return BLAS_ARGUMENT_N;
    if (call->k < 0) return BLAS_ARGUMENT_K;
    if (bad_lda && !(exchanged && bad_ldb)) return BLAS_ARGUMENT_LDA;
    if (bad_ldb) return BLAS_ARGUMENT_LDB;
    if (is_too_short(call->ldc, is_by_rows(call, BLAS_PLAIN), call->m, call->n)) return BLAS_ARGUMENT_LDC;
    return BLAS_ARGUMENT_NONE;
}

/* ---- The same product in tilemm's words ---- */

static tilemm_scalar scalar_at(const void *address, tilemm_type type) {
    float narrow[2] = {0};
    double wide[2] = {0};
    switch (type) { /* memcpy, since the scalar may be as misaligned as the matrices */
    case TILEMM_F32: memcpy(narrow, address, sizeof *narrow); return tilemm_real(narrow[0]);
    case TILEMM_F64: memcpy(wide, address, sizeof *wide); return tilemm_real(wide[0]);
    case TILEMM_C64: memcpy(narrow, address, sizeof narrow); return tilemm_complex(narrow[0], narrow[1]);
    default: memcpy(wide, address, sizeof wide); return tilemm_complex(wide[0], wide[1]);
    }
}

static tilemm_matrix view(const blas_call *call, const void *data, int64_t leading, int transposition) {
    tilemm_matrix matrix = tilemm_by_columns(data, call->routine->type, leading);
    matrix.flags = TILEMM_HOST | (transposition >= BLAS_ADJOINT ? TILEMM_CONJUGATE : 0);
    return is_by_rows(call, transposition) ? tilemm_transposed(matrix) : matrix;
}

static tilemm_problem problem_of(const blas_call *call) {
    tilemm_problem problem =
        tilemm_product(call->m, call->n, call->k, view(call, call->a, call->lda, call->transa),
                       view(call, call->b, call->ldb, call->transb), view(call, call->c, call->ldc, BLAS_PLAIN));
    problem.c = problem.d;
    problem.alpha = scalar_at(call->alpha, call->routine->type);
    problem.beta = scalar_at(call->beta, call->routine->type);
    problem.flags = TILEMM_FINISH_ON_CPU;
    return problem;
}

/* ---- Operands that tilemm refuses, though programs get away with them: overlapping or misaligned ones ---- */

typedef struct {
    char *original, *copy;
    size_t lines, line_bytes, pitch_bytes;
} stand_in;

/* Points `matrix` at a packed copy of itself. False if there is no memory for one. */
static bool make_stand_in(tilemm_matrix *matrix, int64_t rows, int64_t cols, stand_in *made) {
    const bool by_rows = matrix->col_stride == 1 && (matrix->row_stride > 1 || cols == 1);
    const size_t element_bytes = tilemm_type_size(matrix->type), width = (size_t)(by_rows ? cols : rows);
    int64_t *leading = by_rows ? &matrix->row_stride : &matrix->col_stride;
    *made = (stand_in){.original = matrix->data, .lines = (size_t)(by_rows ? rows : cols)};
    size_t span_bytes;
    if (__builtin_mul_overflow(*leading, element_bytes, &made->pitch_bytes) ||
        __builtin_mul_overflow(made->pitch_bytes, made->lines, &span_bytes) || span_bytes > PTRDIFF_MAX / 32)
        return false;
    made->line_bytes = width * element_bytes;
    made->copy = malloc(made->lines * made->line_bytes);
    if (!made->copy) return false;
    for (size_t line = 0; line < made->lines; line++)
        memcpy(made->copy + line * made->line_bytes, made->original + line * made->pitch_bytes, made->line_bytes);
    matrix->data = made->copy;
    *leading = (int64_t)width;
    return true;
}

static bool reads_inputs(const tilemm_problem *problem) {
    return problem->k > 0 && (problem->alpha.real != 0 || problem->alpha.imag != 0);
}

/* NULL once C holds the result, else why it does not. */
static const char *multiply_copies(const blas_call *call, tilemm_problem problem) {
    stand_in a = {0}, b = {0}, c = {0};
    const char *failure = "its matrices overlap, are misaligned or are absurdly large, and could not be copied";
    if (make_stand_in(&problem.d, problem.m, problem.n, &c) &&
        (!reads_inputs(&problem) || (make_stand_in(&problem.a, problem.m, problem.k, &a) &&
                                     make_stand_in(&problem.b, problem.k, problem.n, &b)))) {
        problem.c = problem.d;
        failure = blas_route(call->routine->symbol, &problem) == TILEMM_OK ? NULL : tilemm_last_error();
    }
    for (size_t line = 0; !failure && line < c.lines; line++)
        memcpy(c.original + line * c.pitch_bytes, c.copy + line * c.line_bytes, c.line_bytes);
    free(a.copy);
    free(b.copy);
    free(c.copy);
    return failure;
}

static blas_argument first_null_matrix(const tilemm_problem *problem) {
    if (reads_inputs(problem) && !problem->a.data) return BLAS_ARGUMENT_A;
    if (reads_inputs(problem) && !problem->b.data) return BLAS_ARGUMENT_B;
    return problem->d.data ? BLAS_ARGUMENT_NONE : BLAS_ARGUMENT_C;
}

/* The reference then returns before it looks at any matrix, so C may be anything. */
static bool leaves_c_alone(const tilemm_problem *problem) {
    return !reads_inputs(problem) && problem->beta.real == 1 && problem->beta.imag == 0;
}

/* The argument to blame, if the product could not be made. */
static blas_argument multiply(const blas_call *call) {
    const tilemm_problem problem = problem_of(call);
    const tilemm_status status = blas_route(call->routine->symbol, &problem);
    if (status == TILEMM_OK || leaves_c_alone(&problem)) return BLAS_ARGUMENT_NONE;
    const blas_argument missing = first_null_matrix(&problem);
    if (missing != BLAS_ARGUMENT_NONE) return missing;
    const char *failure = status == TILEMM_ERROR_ARGUMENT ? multiply_copies(call, problem) : tilemm_last_error();
    if (!failure) return BLAS_ARGUMENT_NONE;
    fprintf(stderr, "tilemm: %s failed, and C does not hold the product: %s\n", call->routine->symbol, failure);
    return BLAS_ARGUMENT_C;
}

void blas_gemm(const blas_call *call) {
    blas_argument bad = first_bad_argument(call);
    if (bad == BLAS_ARGUMENT_NONE) bad = multiply(call);
    if (bad != BLAS_ARGUMENT_NONE) blas_report(call->routine, bad);
}
