#include "reference.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "indices.h"

/* One batch of A or B, with each line of k elements contiguous. */
typedef struct {
    int64_t lines, k;
    double *real, *imag, *size;
    uint64_t *integer;
} factor;

static number read_input(const test_case *test, int operand, const void *element) {
    number value = load_number(test->operands[operand].type, element);
    if (test->operands[operand].flags & TILEMM_CONJUGATE) value.imag = -value.imag;
    return value;
}

static double modulus(number value) { return value.imag == 0 ? fabs(value.real) : hypot(value.real, value.imag); }
static bool is_zero(number value) { return value.real == 0 && value.imag == 0 && value.integer == 0; }

static factor unpack(const test_case *test, int operand, const table *values, const table *scaling, int64_t batch) {
    const int64_t k = is_zero(test->alpha) ? 0 : test->k, bytes = types[values->type].bytes;
    const extent period = is_quantised(test) ? factors_period(test) : values->size;
    factor unpacked = {.lines = operand == A ? period.rows : period.columns, .k = k};
    const int64_t count = unpacked.lines * k, steps = operand == A ? values->size.columns : values->size.rows;
    const int64_t step_bytes = steps == 1 ? 0 : operand == A ? bytes : bytes * values->size.columns;
    unpacked.real = allocate(3 * (size_t)count * sizeof(double));
    unpacked.imag = unpacked.real + count;
    unpacked.size = unpacked.imag + count;
    unpacked.integer = allocate((size_t)count * sizeof(uint64_t));
    for (int64_t line = 0; line < unpacked.lines; line++) {
        const char *first = table_element(values, batch, operand == A ? line : 0, operand == A ? 0 : line);
        for (int64_t step = 0, index = line * k; step < k; step++, index++) {
            number value = read_input(test, operand, first + step * step_bytes);
            if (is_quantised(test)) value.real = dequantised(test, operand, scaling, value, batch, line, step);
            if (is_integer(test->operands[D].type)) {
                unpacked.integer[index] = (uint64_t)value.integer;
                continue;
            }
            unpacked.real[index] = value.real;
            if (types[values->type].is_complex) unpacked.imag[index] = value.imag;
            if (!test->exact) unpacked.size[index] = modulus(value);
        }
    }
    return unpacked;
}

/* Doubles have 29 bits to spare for the narrower types and for exact cases. f64 needs long doubles. */
static long double dot(const double *a, const double *b, int64_t k, bool extended) {
    double parts[8] = {0};
    long double sum = 0;
    int64_t step = 0;
    for (; !extended && step + 8 <= k; step += 8)
        for (int lane = 0; lane < 8; lane++) parts[lane] += a[step + lane] * b[step + lane];
    for (; step < k; step++) sum += (long double)a[step] * b[step];
    return sum + (parts[0] + parts[1] + parts[2] + parts[3] + parts[4] + parts[5] + parts[6] + parts[7]);
}

static number addend(const test_case *test, const table inputs[OPERANDS], int operand, extent at) {
    if (test->operands[operand].type == TILEMM_ABSENT || (operand == C && is_zero(test->beta))) return (number){0};
    return read_input(test, operand, table_element(&inputs[operand], at.batches, at.rows, at.columns));
}

/* The product of two int64_t fits 127 bits, and a remainder adds at most 63. */
static int64_t remainder_of(const test_case *test, int64_t sum, int64_t a, int64_t b) {
    const __int128 divisor = test->modulus, rest = ((__int128)a * b + sum) % divisor;
    return (int64_t)(rest < 0 ? rest + divisor : rest);
}

static expected_value expect_residue(const test_case *test, const uint64_t *a, const uint64_t *b, int64_t k, number c,
                                     number bias) {
    int64_t sum = 0;
    for (int64_t step = 0; step < k; step++) sum = remainder_of(test, sum, (int64_t)a[step], (int64_t)b[step]);
    sum = remainder_of(test, bias.integer, test->alpha.integer, sum);
    return (expected_value){.integer = remainder_of(test, sum, test->beta.integer, c.integer)};
}

static expected_value expect_integer(const test_case *test, const uint64_t *a, const uint64_t *b, int64_t k, number c,
                                     number bias) {
    if (test->modulus) return expect_residue(test, a, b, k, c, bias);
    uint64_t sum = 0;
    for (int64_t step = 0; step < k; step++) sum += a[step] * b[step];
    sum = sum * (uint64_t)test->alpha.integer + (uint64_t)c.integer * (uint64_t)test->beta.integer +
          (uint64_t)bias.integer;
    const int64_t wrapped = as_stored(test->operands[D].type, (number){.integer = (int64_t)sum}).integer;
    return (expected_value){.integer = test->activation == TILEMM_ACTIVATION_RELU ? most(wrapped, 0) : wrapped};
}

/* The contract's factor on abs(alpha) abs(A) abs(B) + abs(beta C) + abs(bias). */
static double error_factor(const test_case *test, int64_t terms) {
    const type_facts *type = &types[test->operands[A].type];
    const bool has_modes = type->precision == 24;
    const double unit = type->precision == 53 ? 0x1p-53 : has_modes ? 0x1p-24 : 0x1p-23;
    const double extra_terms = has_modes && test->accuracy == TILEMM_ACCURACY_FAST ? 32 : 8;
    const double input_loss = has_modes && test->accuracy == TILEMM_ACCURACY_TF32 ? 0x1p-10 : 0;
    const double k = (double)terms;
    if (is_weights_only(test) && test->scalings[B].block_k)
        return (k + extra_terms) * unit + ldexp(2.01, -type->precision);
    if (test->error_factor) return test->error_factor;
    if (is_fp8(test->operands[A].type) && test->accuracy != TILEMM_ACCURACY_STRICT)
        return (k + extra_terms) * unit + (test->accuracy == TILEMM_ACCURACY_DEFAULT ? fmin(k, 128) : k) * 0x1.1p-13;
    return type->is_complex ? M_SQRT2 * ((2 * k + extra_terms) * unit + input_loss)
                            : (k + extra_terms) * unit + input_loss;
}

static void activate(const test_case *test, expected_value *want) {
    const long double x = want->real;
    if (test->activation == TILEMM_ACTIVATION_NONE || isnan(x)) return;
    if (test->activation == TILEMM_ACTIVATION_RELU || isinf(x)) {
        want->real = x > 0 ? x : 0;
        return;
    }
    if (test->activation == TILEMM_ACTIVATION_GELU)
        want->real = x / 2 * erfcl(-x / sqrtl(2));
    else if (test->activation == TILEMM_ACTIVATION_GELU_TANH)
        want->real = x / 2 * (1 + tanhl(sqrtl(2 / acosl(-1)) * (x + 0.044715L * x * x * x)));
    else
        want->real = x / (1 + expl(-x));
    want->bound = 1.13 * want->bound + (test->operands[A].type == TILEMM_F64 ? 0x1p-48 : 0x1p-20) * (double)fabsl(x);
}

static void allow_rounding(const test_case *test, expected_value *want) {
    const type_facts *type = &types[test->operands[D].type];
    const number value = {(double)want->real, (double)want->imag, 0};
    if (test->exact) {
        const number rounded = as_stored(test->operands[D].type, value);
        *want = (expected_value){.real = rounded.real, .imag = rounded.imag};
        return;
    }
    const double size = modulus(value) + want->bound;
    if (size == 0 || !isfinite(size)) return;
    const int exponent = (int)most(ilogb(size), 1 - type->max_exponent);
    want->bound += ldexp(type->is_complex ? M_SQRT2 : 1, exponent - type->precision);
}

static expected_value expect_floating(const test_case *test, const factor *a, int64_t a_at, const factor *b,
                                      int64_t b_at, int64_t k, number c, number bias) {
    const type_facts *type = &types[test->operands[A].type];
    const bool extended = type->precision == 53 && !test->exact;
    const number alpha = test->alpha, beta = test->beta;
    long double real = dot(a->real + a_at, b->real + b_at, k, extended);
    expected_value want = {.real = alpha.real * real + (long double)beta.real * c.real + bias.real};
    if (type->is_complex) {
        const long double imag =
            dot(a->real + a_at, b->imag + b_at, k, extended) + dot(a->imag + a_at, b->real + b_at, k, extended);
        real -= dot(a->imag + a_at, b->imag + b_at, k, extended);
        want.real = alpha.real * real - alpha.imag * imag + (long double)beta.real * c.real -
                    (long double)beta.imag * c.imag + bias.real;
        want.imag = alpha.real * imag + alpha.imag * real + (long double)beta.real * c.imag +
                    (long double)beta.imag * c.real + bias.imag;
    }
    if (!test->exact && isfinite(want.real) && isfinite(want.imag)) {
        const long double scale = modulus(alpha) * dot(a->size + a_at, b->size + b_at, k, false) +
                                  (long double)modulus(beta) * modulus(c) + modulus(bias);
        want.bound = (double)(error_factor(test, test->along_k ? k : test->k) * scale);
    }
    return want;
}

/* The terms that the rows of D from `first_row` to `end_row` sum, for one batch or group. */
typedef struct {
    int64_t batch, first_row, end_row, first_k, k;
    bool has_bias;
} share;

typedef struct {
    const test_case *test;
    const table *inputs;
    const int32_t *rows;
    share part;
    factor a, b;
} summing;

/* Before the activation. `column` counts B's. */
static expected_value expect_sum(const summing *of, int64_t row, int64_t column) {
    const test_case *test = of->test;
    const factor *a = &of->a, *b = &of->b;
    const extent at = {of->part.batch, row, column};
    const int64_t a_row = test->a_rows ? row_meant(test, of->rows[row]) : row, k = least(of->part.k, a->k);
    const int64_t first_k = k ? of->part.first_k : 0;
    const int64_t a_at = a_row % a->lines * a->k + first_k, b_at = column % b->lines * b->k + first_k;
    const number c = addend(test, of->inputs, C, at);
    const number bias = of->part.has_bias ? addend(test, of->inputs, BIAS, at) : (number){0};
    return is_integer(test->operands[D].type) ? expect_integer(test, a->integer + a_at, b->integer + b_at, k, c, bias)
                                              : expect_floating(test, a, a_at, b, b_at, k, c, bias);
}

/* The two parts are multiplied in the type of the sums. */
static void apply_gate(const test_case *test, expected_value *gate, expected_value other) {
    const bool is_f64 = test->operands[D].type == TILEMM_F64;
    const long double product = gate->real * other.real;
    const long double most_product = (fabsl(gate->real) + gate->bound) * (fabsl(other.real) + other.bound);
    gate->bound = (double)(gate->bound * (fabsl(other.real) + other.bound) + fabsl(gate->real) * other.bound +
                           most_product * (is_f64 ? 0x1p-53 : 0x1p-24));
    gate->real = test->exact && !is_f64 ? (float)product : product;
}

static expected_value expect_element(const summing *of, int64_t row, int64_t column) {
    const test_case *test = of->test;
    const bool is_interleaved = test->gate == TILEMM_GATE_INTERLEAVED;
    expected_value want = expect_sum(of, row, is_interleaved ? 2 * column : column);
    if (is_integer(test->operands[D].type)) return want;
    activate(test, &want);
    if (test->gate) apply_gate(test, &want, expect_sum(of, row, is_interleaved ? 2 * column + 1 : test->n + column));
    allow_rounding(test, &want);
    return want;
}

/* In groups of rows, the rows past the last end are one more share. */
static share share_of(const test_case *test, const int64_t *bounds, int64_t index, int64_t rows) {
    if (!test->ends) return (share){index, 0, rows, 0, test->k, true};
    if (test->along_k) return (share){index, 0, rows, bounds[index], bounds[index + 1] - bounds[index], true};
    if (index == test->batch) return (share){0, bounds[index], rows, 0, 0, false};
    return (share){index, bounds[index], bounds[index + 1], 0, test->k, true};
}

static void free_factor(const factor *unpacked) {
    free(unpacked->real);
    free(unpacked->integer);
}

reference make_reference(const test_case *test, const table inputs[OPERANDS], table scalings[2][SCALING_PARTS]) {
    const tilemm_type type = test->operands[D].type;
    const extent period = operand_period(test, D);
    const size_t count = (size_t)element_count(period);
    reference expected = {operand_extent(test, D), allocate(count * sizeof(expected_value)),
                          (table){type, period, allocate(count * (size_t)types[type].bytes)},
                          allocate((size_t)(period.batches * period.rows))};
    expected_value *want = expected.values;
    int64_t *bounds = make_bounds(test);
    int32_t *rows = make_rows(test);
    for (int64_t index = 0; index < (has_groups_of_rows(test) ? test->batch + 1 : period.batches); index++) {
        const share part = share_of(test, bounds, index, period.rows);
        if (part.first_row == part.end_row) continue;
        const summing of = {test,
                            inputs,
                            rows,
                            part,
                            unpack(test, A, &inputs[A], scalings[A], part.batch),
                            unpack(test, B, &inputs[B], scalings[B], part.batch)};
        for (int64_t row = part.first_row; row < part.end_row; row++)
            for (int64_t column = 0; column < period.columns; column++) *want++ = expect_element(&of, row, column);
        free_factor(&of.a);
        free_factor(&of.b);
    }
    free(bounds);
    free(rows);
    return expected;
}

void free_reference(reference *expected) {
    free(expected->values);
    free(expected->accepted.elements);
    free(expected->row_accepted);
}

static bool is_right(tilemm_type type, number got, const expected_value *want) {
    if (is_integer(type)) return got.integer == want->integer;
    const long double real_error = got.real - want->real, imag_error = got.imag - want->imag;
    if (types[type].is_complex) {
        /* Plain loops differ on which part of a complex product is Inf and which NaN. */
        if (!isfinite(want->real) || !isfinite(want->imag)) return !isfinite(got.real) || !isfinite(got.imag);
        return real_error * real_error + imag_error * imag_error <= (long double)want->bound * want->bound;
    }
    if (isnan(want->real)) return isnan(got.real);
    if (isinf(want->real)) return got.real == want->real;
    if (isinf(got.real)) return (got.real > 0 ? want->real : -want->real) + want->bound > largest_finite(type);
    return fabsl(real_error) <= want->bound;
}

typedef struct {
    int64_t count;
    extent first, last;
    number got;
    const expected_value *want;
} wrong_elements;

/* Checks one period of a row, or what is left of one, from `at` on. */
static void check_run(reference *expected, const char *run, extent at, wrong_elements *wrong) {
    const tilemm_type type = expected->accepted.type;
    const extent period = expected->accepted.size;
    const int64_t row = at.batches % period.batches * period.rows + at.rows % period.rows, bytes = types[type].bytes;
    const int64_t length = least(period.columns, expected->size.columns - at.columns), wrong_before = wrong->count;
    char *accepted = expected->accepted.elements + row * period.columns * bytes;
    if (expected->row_accepted[row] && memcmp(run, accepted, (size_t)(length * bytes)) == 0) return;
    for (int64_t column = 0; column < length; column++) {
        const expected_value *want = &expected->values[row * period.columns + column];
        const number got = load_number(type, run + column * bytes);
        if (is_right(type, got, want)) continue;
        wrong->last = (extent){at.batches, at.rows, at.columns + column};
        if (wrong->count++ == 0) *wrong = (wrong_elements){1, wrong->last, wrong->last, got, want};
    }
    if (wrong->count > wrong_before || length < period.columns) return;
    memcpy(accepted, run, (size_t)(length * bytes));
    expected->row_accepted[row] = true;
}

static void describe_wrong(const reference *expected, const wrong_elements *wrong, char *message, size_t size) {
    const type_facts *type = &types[expected->accepted.type];
    const int digits = type->precision == 53 ? 17 : 9;
    const expected_value *want = wrong->want;
    char values[192];
    if (type->precision == 0)
        snprintf(values, sizeof values, "got %lld want %lld", (long long)wrong->got.integer, (long long)want->integer);
    else if (type->is_complex)
        snprintf(values, sizeof values, "got %.*g%+.*gi want %.*Lg%+.*Lgi +- %.2g", digits, wrong->got.real, digits,
                 wrong->got.imag, digits, want->real, digits, want->imag, want->bound);
    else
        snprintf(values, sizeof values, "got %.*g want %.*Lg +- %.2g", digits, wrong->got.real, digits, want->real,
                 want->bound);
    snprintf(message, size, "%lld of %lld wrong, first [%lld](%lld,%lld) %s, last [%lld](%lld,%lld)",
             (long long)wrong->count, (long long)element_count(expected->size), (long long)wrong->first.batches,
             (long long)wrong->first.rows, (long long)wrong->first.columns, values, (long long)wrong->last.batches,
             (long long)wrong->last.rows, (long long)wrong->last.columns);
}

bool matches_reference(reference *expected, const char *result, char *message, size_t message_size) {
    const extent size = expected->size;
    const int64_t bytes = types[expected->accepted.type].bytes;
    wrong_elements wrong = {0};
    for (extent at = {0}; at.batches < size.batches; at.batches++)
        for (at.rows = 0; at.rows < size.rows; at.rows++, result += size.columns * bytes)
            for (at.columns = 0; at.columns < size.columns; at.columns += expected->accepted.size.columns)
                check_run(expected, result + at.columns * bytes, at, &wrong);
    if (wrong.count > 0) describe_wrong(expected, &wrong, message, message_size);
    return wrong.count == 0;
}
