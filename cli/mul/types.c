/* Which type holds a product of two files, and whether it did. */
#include <math.h>

#include "common/element.h"
#include "mul/mul.h"

/* Magnitudes are long doubles, which hold any I64 exactly. */
static long double largest_row_sum(mul_factor factor) {
    const tilemm_matrix view = mul_view(factor);
    const int64_t rows = mul_rows(factor), cols = mul_cols(factor);
    long double largest = 0;
    for (int64_t row = 0; row < factor.matrix->batch * rows; row++) {
        const int64_t first = row / rows * view.batch_stride + row % rows * view.row_stride;
        long double sum = 0;
        for (int64_t col = 0; col < cols; col++)
            sum += fabsl((long double)cli_load_integer(view.data, view.type, first + col * view.col_stride));
        largest = fmaxl(largest, sum);
    }
    return largest;
}

static long double largest_element(const cli_matrix *matrix) {
    const int64_t count = cli_matrix_count(matrix);
    int64_t least = 0, most = 0;
    for (int64_t index = 0; index < count; index++) {
        const int64_t value = cli_load_integer(matrix->data, matrix->type, index);
        least = value < least ? value : least;
        most = value > most ? value : most;
    }
    return fmaxl(-(long double)least, (long double)most);
}

/* Whether every element of a product of integers is sure to be below `limit` in magnitude. */
static bool stays_below(mul_factor a, mul_factor b, long double limit) {
    const long double largest_a = largest_element(a.matrix), largest_b = largest_element(b.matrix);
    if (largest_a * largest_b * (long double)mul_cols(a) < limit) return true;
    b.transposed = !b.transposed;
    return largest_row_sum(a) * largest_b < limit || largest_a * largest_row_sum(b) < limit;
}

/* The bytes of the narrowest floating type that holds a type's values, or their parts. I64 gets the widest. */
static size_t floating_bytes(tilemm_type type) {
    const size_t bytes = tilemm_type_size(type);
    if (cli_is_integer(type)) return bytes == 1 ? 2 : 8;
    return cli_is_complex(type) ? bytes / 2 : bytes;
}

/* As NumPy promotes. */
static tilemm_type promote(tilemm_type a, tilemm_type b) {
    if (a == b) return a;
    if (cli_is_integer(a) && cli_is_integer(b)) return tilemm_type_size(a) > tilemm_type_size(b) ? a : b;
    const bool wide = floating_bytes(a) == 8 || floating_bytes(b) == 8;
    if (cli_is_complex(a) || cli_is_complex(b)) return wide ? TILEMM_C128 : TILEMM_C64;
    if (wide) return TILEMM_F64;
    return cli_is_integer(a) ? b : cli_is_integer(b) ? a : TILEMM_F32;
}

tilemm_type mul_choose_type(mul_factor a, mul_factor b, uint64_t modulus) {
    const tilemm_type type = promote(a.matrix->type, b.matrix->type);
    if (modulus) return cli_is_integer(type) && modulus <= MUL_LARGEST_I32_MODULUS ? type : TILEMM_I64;
    if (type != TILEMM_I64 || (a.matrix->typed && b.matrix->typed) || stays_below(a, b, 0x1p63L)) return type;
    cli_note("the numbers are whole, but their product might not fit i64, so it is rounded to f64");
    return TILEMM_F64;
}

static bool is_finite(const cli_matrix *matrix) {
    const int64_t count = cli_matrix_count(matrix);
    const bool is_complex = cli_is_complex(matrix->type);
    for (int64_t index = 0; index < count; index++) {
        if (!isfinite(cli_load(matrix->data, matrix->type, index))) return false;
        if (is_complex && !isfinite(cli_load_imag(matrix->data, matrix->type, index))) return false;
    }
    return true;
}

void mul_warn_of_overflow(mul_factor a, mul_factor b, const cli_matrix *product) {
    const char *name = tilemm_type_name(product->type);
    if (cli_is_integer(product->type)) {
        const int bits = 8 * (int)tilemm_type_size(product->type);
        if (!stays_below(a, b, ldexpl(1, bits - 1)))
            cli_note("warning: the product might not fit %s; it is exact modulo 2^%d", name, bits);
    } else if (!is_finite(product) && is_finite(a.matrix) && is_finite(b.matrix)) {
        cli_note("warning: the product overflowed %s, and holds Inf or NaN", name);
    }
}
