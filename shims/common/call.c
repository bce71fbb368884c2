#include "common/call.h"

#include <math.h>

#include "common/settings.h"

static bool is_hermitian(const shim_call *call) { return call->routine == SHIM_herk || call->routine == SHIM_her2k; }
static bool is_rank_update(const shim_call *call) { return call->routine >= SHIM_syrk && call->routine <= SHIM_her2k; }
static bool has_b(const shim_call *call) { return call->routine != SHIM_syrk && call->routine != SHIM_herk; }
static bool transposes(int transposition) { return transposition == SHIM_TRANSPOSE || transposition == SHIM_ADJOINT; }

/* How each stored matrix becomes a factor. In a rank-k update, the second factor is turned the other way to the first.
 */
static int transposition_of_a(const shim_call *call) {
    return call->routine == SHIM_symm || call->routine == SHIM_hemm ? SHIM_PLAIN : call->transa;
}

static int transposition_of_b(const shim_call *call) {
    if (!is_rank_update(call)) return shim_has_side(call->routine) ? SHIM_PLAIN : call->transb;
    if (call->transa != SHIM_PLAIN) return SHIM_PLAIN;
    return is_hermitian(call) ? SHIM_ADJOINT : SHIM_TRANSPOSE;
}

/* Whether the leading dimension steps from row to row of the factor. */
static bool is_by_rows(const shim_call *call, int transposition) {
    return (call->layout == SHIM_ROW_MAJOR) != transposes(transposition);
}

/* ---- Checking ---- */

static bool is_allowed(const shim_call *call, int transposition) {
    if (!is_rank_update(call)) return transposition >= SHIM_PLAIN && transposition <= SHIM_CONJUGATE;
    if (!shim_is_complex(call->type)) return transposition >= SHIM_PLAIN && transposition <= SHIM_ADJOINT;
    return transposition == SHIM_PLAIN || transposition == (is_hermitian(call) ? SHIM_ADJOINT : SHIM_TRANSPOSE);
}

static bool is_too_short(int64_t leading, bool by_rows, int64_t rows, int64_t cols) {
    return leading < 1 || leading < (by_rows ? cols : rows);
}

static const char *first_bad_option(const shim_call *call) {
    if (call->layout != SHIM_ROW_MAJOR && call->layout != SHIM_COLUMN_MAJOR) return "layout";
    if (shim_has_side(call->routine) && call->side != SHIM_LEFT && call->side != SHIM_RIGHT) return "side";
    if (call->routine != SHIM_gemm && call->uplo != SHIM_UPPER && call->uplo != SHIM_LOWER) return "uplo";
    if (!is_allowed(call, transposition_of_a(call))) return "transa";
    if (!is_allowed(call, transposition_of_b(call))) return "transb";
    if (shim_is_triangular(call->routine) && call->diag != SHIM_NON_UNIT && call->diag != SHIM_UNIT) return "diag";
    return NULL;
}

/* In the order of the reference, which checks a row-major call with m and n, and gemm's A and B, exchanged. */
const char *shim_first_bad_argument(const shim_call *call) {
    const bool exchanged = call->layout == SHIM_ROW_MAJOR, has_side = shim_has_side(call->routine);
    const bool bad_lda =
        is_too_short(call->lda, is_by_rows(call, transposition_of_a(call)), has_side ? call->k : call->m, call->k);
    const bool bad_ldb = has_b(call) && is_too_short(call->ldb, is_by_rows(call, transposition_of_b(call)),
                                                     has_side ? call->m : call->k, call->n);
    const char *option = first_bad_option(call);
    if (option) return option;
    if (call->m < 0 && !((exchanged || shim_updates_triangle(call->routine)) && call->n < 0)) return "m";
    if (call->n < 0) return "n";
    if (call->k < 0) return "k";
    if (bad_lda && !(exchanged && bad_ldb && call->routine == SHIM_gemm)) return "lda";
    if (bad_ldb) return "ldb";
    const bool has_c = !shim_is_triangular(call->routine) || call->c;
    return has_c && is_too_short(call->ldc, exchanged, call->m, call->n) ? "ldc" : NULL;
}

/* ---- The same call in tilemm's words ---- */

static double half_value(uint16_t bits) {
    const int exponent = bits >> 10 & 31, fraction = bits & 1023;
    const double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                                       : ldexp(fraction + (exponent ? 1024 : 0), (exponent ? exponent : 1) - 25);
    return bits >> 15 ? -size : size;
}

tilemm_scalar shim_scalar_at(const void *address, tilemm_type type) {
    union {
        uint16_t half;
        int32_t integer;
        float narrow[2];
        double wide[2];
    } value = {.wide = {0, 0}};
    memcpy(&value, address, tilemm_type_size(type));
    switch (type) {
    case TILEMM_F16: return tilemm_real(half_value(value.half));
    case TILEMM_I32: return tilemm_integer(value.integer);
    case TILEMM_F32:
    case TILEMM_C64: return tilemm_complex(value.narrow[0], value.narrow[1]);
    default: return tilemm_complex(value.wide[0], value.wide[1]);
    }
}

void shim_read_scalars(const shim_call *call, tilemm_type type, tilemm_problem *problem) {
    const tilemm_type real = type == TILEMM_C64 ? TILEMM_F32 : TILEMM_F64;
    problem->alpha = shim_scalar_at(call->alpha, call->routine == SHIM_herk ? real : type);
    if (!shim_is_triangular(call->routine))
        problem->beta = shim_scalar_at(call->beta, is_hermitian(call) ? real : type);
}

static tilemm_matrix view(const shim_call *call, const void *data, int64_t leading, int transposition) {
    tilemm_matrix matrix = tilemm_by_columns(data, call->type, leading);
    matrix.flags = transposition >= SHIM_ADJOINT ? TILEMM_CONJUGATE : 0;
    return is_by_rows(call, transposition) ? tilemm_transposed(matrix) : matrix;
}

/* trmm and trsm overwrite B, but cuBLAS's trmm has a C for its result. */
tilemm_problem shim_problem_of(const shim_call *call) {
    const bool is_triangular = shim_is_triangular(call->routine), is_right = call->side == SHIM_RIGHT;
    const tilemm_matrix a = view(call, call->a, call->lda, transposition_of_a(call));
    const tilemm_matrix b =
        view(call, has_b(call) ? call->b : call->a, has_b(call) ? call->ldb : call->lda, transposition_of_b(call));
    const tilemm_matrix d = is_triangular && !call->c ? b : view(call, call->c, call->ldc, SHIM_PLAIN);
    tilemm_problem problem = tilemm_product(call->m, call->n, call->k, is_right ? b : a, is_right ? a : b, d);
    if (!is_triangular) problem.c = d;
    problem.batch = call->batch;
    problem.accuracy = shim_settings.accuracy;
    return problem;
}

tilemm_status shim_run(tilemm_queue *queue, const shim_call *call, const tilemm_problem *problem) {
    if (call->routine == SHIM_gemm) return tilemm_gemm(queue, problem);
    const bool is_upper = (call->uplo == SHIM_UPPER) != (shim_is_triangular(call->routine) && transposes(call->transa));
    const uint32_t options = (is_upper ? TILEMM_UPPER : TILEMM_LOWER) | (call->side == SHIM_RIGHT ? TILEMM_RIGHT : 0) |
                             (call->diag == SHIM_UNIT ? TILEMM_UNIT_DIAGONAL : 0);
    return tilemm_level3(queue, (tilemm_routine)call->routine, options, problem);
}
