#include "reference.h"

#include <complex.h>
#include <math.h>

typedef long double complex value;

tilemm_type type_of(cudaDataType type) {
    switch (type) {
    case CUDA_R_32F: return TILEMM_F32;
    case CUDA_R_64F: return TILEMM_F64;
    case CUDA_C_32F: return TILEMM_C64;
    case CUDA_C_64F: return TILEMM_C128;
    case CUDA_R_16F: return TILEMM_F16;
    case CUDA_R_16BF: return TILEMM_BF16;
    case CUDA_R_8I: return TILEMM_I8;
    default: return TILEMM_I32;
    }
}

tilemm_type scale_type_of(const call *x) {
    if (x->compute == CUBLAS_COMPUTE_16F) return TILEMM_F16;
    return types[type_of(x->result)].bytes == 2 ? TILEMM_F32 : type_of(x->result);
}

static bool is_update(const call *x) { return x->routine >= SHIM_gemmt && x->routine <= SHIM_her2k; }
static bool is_hermitian(const call *x) {
    return x->routine == SHIM_herk || x->routine == SHIM_her2k || x->routine == SHIM_hemm;
}
static bool is_stored(const call *x, int row, int col) {
    return x->uplo == CUBLAS_FILL_MODE_LOWER ? row >= col : row <= col;
}

/* ---- Choosing ---- */

/* Narrow types get whole numbers, whose sums they hold exactly. */
static void fill(char *data, int count, tilemm_type type, bool is_whole, uint64_t *seed) {
    for (int64_t at = 0; at < count; at++) {
        const int64_t whole = random_between(seed, -1, 1);
        store_number(
            type, data + at * types[type].bytes,
            (number){is_whole ? (double)whole : 2 * random_fraction(seed) - 1, 2 * random_fraction(seed) - 1, whole});
    }
}

static void choose_shape(call *x, uint64_t *seed) {
    const bool is_complex = types[type_of(x->input)].is_complex;
    const int step = x->input == CUDA_R_8I ? 4 : 1; /* cuBLAS asks that of bytes */
    int *const sizes[] = {&x->m, &x->n, &x->k}, *const leads[] = {&x->lda, &x->ldb, &x->ldc};
    for (int i = 0; i < 3; i++) {
        *sizes[i] = step * (int)random_between(seed, 1, MOST_SIDE / step);
        *leads[i] = MOST_SIDE + step * (int)random_between(seed, 0, 8 / step);
    }
    x->transa = (cublasOperation_t)random_between(seed, 0, x->input == CUDA_R_8I ? 1 : 2);
    x->transb = (cublasOperation_t)random_between(seed, 0, x->input == CUDA_R_8I ? 1 : 2);
    x->side = (cublasSideMode_t)random_between(seed, 0, 1);
    x->uplo = (cublasFillMode_t)random_between(seed, 0, 1);
    x->diag = (cublasDiagType_t)random_between(seed, 0, 1);
    if (is_update(x) && x->transa != CUBLAS_OP_N) x->transa = is_complex && is_hermitian(x) ? CUBLAS_OP_C : CUBLAS_OP_T;
    if (is_update(x)) x->m = x->n;
    if (x->routine >= SHIM_symm) x->k = x->side == CUBLAS_SIDE_LEFT ? x->m : x->n;
    x->a_stride = random_between(seed, 0, 1) * ROOM;
    x->b_stride = x->c_stride = ROOM;
}

void randomise(call *x, operands *in, uint64_t *seed) {
    const tilemm_type input = type_of(x->input), result = type_of(x->result), scale = scale_type_of(x);
    const bool is_whole = types[input].bytes <= 2;
    choose_shape(x, seed);
    fill(in->a, x->batch * ROOM, input, is_whole, seed);
    fill(in->b, x->batch * ROOM, input, is_whole, seed);
    fill(in->c, x->batch * ROOM, result, is_whole, seed);
    fill(in->bias, MOST_SIDE, result, is_whole, seed);
    for (int64_t i = 0; x->routine == SHIM_trsm && i < x->k; i++)
        store_number(input, in->a + i * (x->lda + 1) * types[input].bytes, (number){2, 1, 0});
    const int64_t beta = x->input == CUDA_R_8I ? random_between(seed, 0, 1) : random_between(seed, -1, 2);
    store_number(scale, in->alpha, (number){-2, 0.5, 1}); /* a routine that takes a real one reads the first half */
    store_number(scale, in->beta, (number){(double)beta, (double)beta / 2, beta});
}

/* ---- Checking ---- */

static value get(const call *x, const char *data, cudaDataType type, int64_t start, int lead, int row, int col) {
    const tilemm_type ours = type_of(type);
    const int64_t at = start + (x->is_by_rows ? (int64_t)row * lead + col : (int64_t)col * lead + row);
    const number found = load_number(ours, data + at * types[ours].bytes);
    return is_integer(ours) ? found.integer : found.real + found.imag * I;
}

static value turned(const call *x, const char *data, int64_t start, int lead, cublasOperation_t operation, int row,
                    int col) {
    if (operation == CUBLAS_OP_N) return get(x, data, x->input, start, lead, row, col);
    const value found = get(x, data, x->input, start, lead, col, row);
    return operation == CUBLAS_OP_C ? conjl(found) : found;
}

/* The symmetric, Hermitian or triangular A, as it is multiplied. */
static value special(const call *x, const char *a, int row, int col) {
    if (x->routine >= SHIM_trmm) {
        if (row == col && x->diag == CUBLAS_DIAG_UNIT) return 1;
        const bool is_there = x->transa == CUBLAS_OP_N ? is_stored(x, row, col) : is_stored(x, col, row);
        return is_there ? turned(x, a, 0, x->lda, x->transa, row, col) : 0;
    }
    const cublasOperation_t mirror = is_hermitian(x) ? CUBLAS_OP_C : CUBLAS_OP_T;
    const value found = turned(x, a, 0, x->lda, is_stored(x, row, col) ? CUBLAS_OP_N : mirror, row, col);
    return row == col && is_hermitian(x) ? creall(found) : found;
}

/* One term of the product. For trsm, `c` is the solution that is to be multiplied back. */
static value term(const call *x, const operands *in, const char *c, int batch, int row, int col, int step) {
    if (x->routine == SHIM_gemm)
        return turned(x, in->a, batch * x->a_stride, x->lda, x->transa, row, step) *
               turned(x, in->b, batch * x->b_stride, x->ldb, x->transb, step, col);
    if (is_update(x)) {
        const bool has_b = x->routine != SHIM_syrk && x->routine != SHIM_herk;
        const value second = turned(x, has_b ? in->b : in->a, 0, has_b ? x->ldb : x->lda, x->transa, col, step);
        return turned(x, in->a, 0, x->lda, x->transa, row, step) * (is_hermitian(x) ? conjl(second) : second);
    }
    const char *plain = x->routine == SHIM_trsm ? c : in->b;
    const int lead = x->routine == SHIM_trsm ? x->ldc : x->ldb;
    if (x->side == CUBLAS_SIDE_LEFT) return special(x, in->a, row, step) * get(x, plain, x->input, 0, lead, step, col);
    return get(x, plain, x->input, 0, lead, row, step) * special(x, in->a, step, col);
}

static value scalar(const call *x, const char *address, bool is_real) {
    const number found = load_number(scale_type_of(x), address);
    return is_integer(scale_type_of(x)) ? found.integer : found.real + (is_real ? 0 : found.imag) * I;
}

static value activated(const call *x, value sum) {
    const long double v = creall(sum);
    if (x->epilogue & CUBLASLT_EPILOGUE_RELU) return fmaxl(v, 0);
    if (x->epilogue & CUBLASLT_EPILOGUE_GELU)
        return v / 2 * (1 + tanhl(sqrtl(2 / M_PIl) * (v + 0.044715L * v * v * v)));
    return sum;
}

static long double size_of(value v) { return fabsl(creall(v)) + fabsl(cimagl(v)); }

static bool is_right(const call *x, const operands *in, const char *c, int batch, int row, int col, double slack) {
    const value alpha = scalar(x, in->alpha, x->routine == SHIM_herk),
                got = get(x, c, x->result, batch * x->c_stride, x->ldc, row, col);
    value old = get(x, in->c, x->result, batch * x->c_stride, x->ldc, row, col), sum = 0;
    if (row >= x->m || col >= x->n || (is_update(x) && !is_stored(x, row, col))) return got == old;
    if (is_update(x) && is_hermitian(x) && row == col) old = creall(old);
    long double size = 0;
    for (int step = 0; step < x->k; step++) {
        const value next = (x->routine == SHIM_trsm ? 1 : alpha) * term(x, in, c, batch, row, col, step);
        const value mirror =
            x->routine == SHIM_syr2k || x->routine == SHIM_her2k ? alpha * term(x, in, c, 0, col, row, step) : 0;
        sum += next + (is_hermitian(x) ? conjl(mirror) : mirror);
        size += size_of(next) + size_of(mirror);
    }
    const value added =
        x->routine == SHIM_trmm
            ? 0
            : (x->routine == SHIM_trsm ? -alpha : scalar(x, in->beta, is_update(x) && is_hermitian(x))) * old;
    const value bias = x->epilogue & CUBLASLT_EPILOGUE_BIAS ? get(x, in->bias, x->result, row, 0, 0, 0) : 0;
    const long double roundoff = types[type_of(x->input)].precision > 24 ? 0x1p-53 : 0x1p-24;
    const long double bound = ((2 * x->k + 32) * roundoff + slack) * (size + size_of(added) + size_of(bias));
    return size_of(activated(x, sum + added + bias) - (x->routine == SHIM_trsm ? 0 : got)) <= bound;
}

int count_wrong(const call *x, const operands *before, const char *c, double slack) {
    int wrong = 0;
    for (int at = 0; at < x->batch * MOST_SIDE * MOST_SIDE; at++)
        wrong += !is_right(x, before, c, at / MOST_SIDE / MOST_SIDE, at / MOST_SIDE % MOST_SIDE, at % MOST_SIDE, slack);
    return wrong;
}
