#include "cpu/reference.h"

#include "base/arithmetic.h"
#include "base/half.h"
#include "base/modular.h"
#include "cpu/activation.h"

typedef struct {
    int64_t batch, row, col;
} position;

typedef struct {
    double real, imag;
} number;

static int64_t index_of(const tilemm_matrix *matrix, position at) {
    return at.batch * matrix->batch_stride + at.row * matrix->row_stride + at.col * matrix->col_stride;
}

/* ---- Integers: sums modulo the job's modulus, or else 2^64, of which I32 keeps the low half ---- */

static uint64_t read_integer(const tilemm_matrix *matrix, position at) {
    const int64_t index = index_of(matrix, at);
    switch (matrix->type) {
    case TILEMM_I8: return (uint64_t)((const int8_t *)matrix->data)[index];
    case TILEMM_U8: return ((const uint8_t *)matrix->data)[index];
    case TILEMM_I32: return (uint64_t)((const int32_t *)matrix->data)[index];
    case TILEMM_I64: return ((const uint64_t *)matrix->data)[index];
    default: return 0;
    }
}

static uint64_t add_integer_product(uint64_t modulus, uint64_t sum, uint64_t a, uint64_t b) {
    if (!modulus) return sum + a * b;
    return tm_add_product_modulo(sum, tm_residue((int64_t)a, modulus), tm_residue((int64_t)b, modulus), modulus);
}

static void integer_element(const tm_job *job, position at) {
    uint64_t sum = 0;
    for (int64_t p = 0; p < job->k; p++)
        sum = add_integer_product(job->modulus, sum, read_integer(&job->a, (position){at.batch, at.row, p}),
                                  read_integer(&job->b, (position){at.batch, p, at.col}));
    sum = add_integer_product(job->modulus, 0, (uint64_t)job->alpha.integer, sum);
    sum = add_integer_product(job->modulus, sum, (uint64_t)job->beta.integer, read_integer(&job->c, at));
    sum = add_integer_product(job->modulus, sum, 1, read_integer(&job->bias, at));
    int64_t value = job->d.type == TILEMM_I32 ? (int32_t)sum : (int64_t)sum;
    if (job->activation == TILEMM_ACTIVATION_RELU && value < 0) value = 0;
    const int64_t index = index_of(&job->d, at);
    if (job->d.type == TILEMM_I32)
        ((int32_t *)job->d.data)[index] = (int32_t)value;
    else
        ((int64_t *)job->d.data)[index] = value;
}

/* ---- Floating types: values travel as doubles, and each operation rounds to the type of the sum ---- */

static number read_number(const tilemm_matrix *matrix, position at) {
    const int64_t index = index_of(matrix, at);
    const double sign = matrix->flags & TILEMM_CONJUGATE ? -1 : 1;
    const float *floats = matrix->data;
    const double *doubles = matrix->data;
    switch (matrix->type) {
    case TILEMM_F64: return (number){doubles[index], 0};
    case TILEMM_F32: return (number){floats[index], 0};
    case TILEMM_F16: return (number){tm_f16_to_float(((const uint16_t *)matrix->data)[index]), 0};
    case TILEMM_BF16: return (number){tm_bf16_to_float(((const uint16_t *)matrix->data)[index]), 0};
    case TILEMM_C64: return (number){floats[2 * index], sign * floats[2 * index + 1]};
    case TILEMM_C128: return (number){doubles[2 * index], sign * doubles[2 * index + 1]};
    default: return (number){0, 0};
    }
}

static void write_number(const tilemm_matrix *matrix, position at, number value) {
    const int64_t index = index_of(matrix, at);
    float *floats = matrix->data;
    double *doubles = matrix->data;
    switch (matrix->type) {
    case TILEMM_F64: doubles[index] = value.real; break;
    case TILEMM_F32: floats[index] = (float)value.real; break;
    case TILEMM_F16: ((uint16_t *)matrix->data)[index] = tm_float_to_f16((float)value.real); break;
    case TILEMM_BF16: ((uint16_t *)matrix->data)[index] = tm_float_to_bf16((float)value.real); break;
    case TILEMM_C64:
        floats[2 * index] = (float)value.real;
        floats[2 * index + 1] = (float)value.imag;
        break;
    default:
        doubles[2 * index] = value.real;
        doubles[2 * index + 1] = value.imag;
        break;
    }
}

static double fused(tilemm_type type, double a, double b, double sum) {
    return type == TILEMM_F64 || type == TILEMM_C128 ? fma(a, b, sum) : fmaf((float)a, (float)b, (float)sum);
}

static bool is_complex(tilemm_type type) { return type == TILEMM_C64 || type == TILEMM_C128; }

static number add_product(tilemm_type type, number sum, number a, number b) {
    if (!is_complex(type)) return (number){fused(type, a.real, b.real, sum.real), 0};
    return (number){fused(type, -a.imag, b.imag, fused(type, a.real, b.real, sum.real)),
                    fused(type, a.imag, b.real, fused(type, a.real, b.imag, sum.imag))};
}

/* A real factor scales each part alone, so that an infinite part does not make the other NaN. */
static number add_scaled(tilemm_type type, number sum, tm_scalar factor, number x) {
    if (factor.imag != 0) return add_product(type, sum, (number){factor.real, factor.imag}, x);
    return (number){fused(type, factor.real, x.real, sum.real), fused(type, factor.real, x.imag, sum.imag)};
}

static void floating_element(const tm_job *job, position at) {
    const tilemm_type type = (tilemm_type)job->d.type;
    number sum = {0, 0};
    for (int64_t p = 0; p < job->k; p++)
        sum = add_product(type, sum, read_number(&job->a, (position){at.batch, at.row, p}),
                          read_number(&job->b, (position){at.batch, p, at.col}));
    number value = add_scaled(type, read_number(&job->bias, at), job->beta, read_number(&job->c, at));
    value = add_scaled(type, value, job->alpha, sum);
    value.real = tm_activate(job->activation, value.real);
    write_number(&job->d, at, value);
}

void tm_cpu_reference(const tm_job *job) {
    const bool integer = job->d.type == TILEMM_I32 || job->d.type == TILEMM_I64;
    for (int64_t batch = 0; batch < job->batch; batch++)
        for (int64_t row = 0; row < job->m; row++)
            for (int64_t col = 0; col < job->n; col++)
                (integer ? integer_element : floating_element)(job, (position){batch, row, col});
}

tm_specials tm_find_specials(const tilemm_matrix *matrix, int64_t batch, int64_t rows, int64_t cols) {
    const bool by_columns = tm_abs(matrix->row_stride) < tm_abs(matrix->col_stride);
    const tilemm_matrix lines = by_columns ? tilemm_transposed(*matrix) : *matrix;
    tm_specials found = {false, false};
    for (position at = {0, 0, 0}; at.batch < batch; at.batch++)
        for (at.row = 0; at.row < (by_columns ? cols : rows); at.row++)
            for (at.col = 0; at.col < (by_columns ? rows : cols); at.col++) {
                const number value = read_number(&lines, at);
                found.has_inf |= isinf(value.real) || isinf(value.imag);
                found.has_nan |= isnan(value.real) || isnan(value.imag);
            }
    return found;
}
