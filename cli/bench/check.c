#include "check.h"

#include <math.h>
#include <stdlib.h>

#include "indices.h"
#include "scales.h"

typedef struct {
    long double real, imag;
    double magnitude; /* this element of abs(A) abs(B) */
    uint64_t integer;
    int64_t terms;
} exact_sum;

typedef struct {
    double real, imag;
} number;

/* One input element, decoded. */
typedef struct {
    number value;
    double size;
    uint64_t integer;
} term;

struct bench_reference {
    const bench_operands *operands;
    int row_count, sample_count; /* of the columns of D that are checked */
    int column_count; /* of B: those samples; then, to judge gates, two for each sample in halves and two interleaved */
    int64_t *rows;    /* counted through all batches */
    int64_t *columns;
    exact_sum *sums;
    void *row_buffer;
};

/* The first and the last, and one at random from each equal stretch between them. */
static void choose(int64_t *chosen, int count, int64_t extent, uint64_t seed) {
    for (int i = 0; i < count; i++) {
        const int64_t first = extent * i / count, end = extent * (i + 1) / count;
        chosen[i] = first + (int64_t)(bench_hash(seed + (uint64_t)i) % (uint64_t)(end - first));
    }
    chosen[0] = 0;
    chosen[count - 1] = extent - 1;
}

static number load(const void *elements, tilemm_type type, int64_t index) {
    return (number){cli_load(elements, type, index), cli_load_imag(elements, type, index)};
}

static double size_of(number x) { return x.imag == 0 ? fabs(x.real) : sqrt(x.real * x.real + x.imag * x.imag); }

static void gather(term *terms, int64_t count, const bench_pool *pool, int64_t first, int64_t stride) {
    const tilemm_type type = pool->recipe.type;
    const int64_t period = pool->recipe.period, step = stride % period;
    const bool integers = cli_is_integer(type);
    int64_t index = first % period;
    for (int64_t i = 0; i < count; i++) {
        if (integers) {
            terms[i] = (term){.integer = (uint64_t)cli_load_integer(pool->elements, type, index)};
        } else {
            const number value = load(pool->elements, type, index);
            terms[i] = (term){.value = value, .size = size_of(value)};
        }
        index += index + step < period ? step : step - period;
    }
}

/* The terms run along k, from this row and column of A, or of B. */
static void dequantise(term *terms, int64_t count, const bench_device *device, const tilemm_problem *problem, bool is_b,
                       int64_t batch, int64_t row, int64_t column) {
    for (int64_t i = 0; (is_b ? problem->b_scaling : problem->a_scaling).scale.type && i < count; i++) {
        const double stored = cli_is_integer(is_b ? problem->b.type : problem->a.type)
                                  ? (double)(int64_t)terms[i].integer
                                  : terms[i].value.real;
        const double value = is_b ? bench_dequantised(device, &problem->b_scaling, stored, batch, row + i, column)
                                  : bench_dequantised(device, &problem->a_scaling, stored, batch, row, column + i);
        terms[i] = (term){.value.real = value, .size = fabs(value)};
    }
}

__extension__ typedef __int128 wide_integer;

/* sum + a b, of signed numbers: modulo the modulus, or else 2^64. */
static uint64_t multiply_add(uint64_t a, uint64_t b, uint64_t sum, uint64_t modulus) {
    if (!modulus) return sum + a * b;
    const wide_integer remainder = ((wide_integer)(int64_t)a * (int64_t)b + (int64_t)sum) % modulus;
    return (uint64_t)(remainder < 0 ? remainder + modulus : remainder);
}

static exact_sum dot(const term *row, const term *column, int64_t k, tilemm_type type, uint64_t modulus) {
    exact_sum sum = {.terms = k};
    if (cli_is_integer(type)) {
        for (int64_t p = 0; p < k; p++)
            sum.integer = multiply_add(row[p].integer, column[p].integer, sum.integer, modulus);
        return sum;
    }
    for (int64_t p = 0; p < k; p++) {
        sum.real += (long double)row[p].value.real * column[p].value.real;
        sum.magnitude += row[p].size * column[p].size;
    }
    for (int64_t p = 0; cli_is_complex(type) && p < k; p++) {
        const number a = row[p].value, b = column[p].value;
        sum.real -= (long double)a.imag * b.imag;
        sum.imag += (long double)a.real * b.imag + (long double)a.imag * b.real;
    }
    return sum;
}

static exact_sum plus(exact_sum a, exact_sum b, uint64_t modulus) {
    return (exact_sum){a.real + b.real, a.imag + b.imag, a.magnitude + b.magnitude,
                       multiply_add(1, b.integer, a.integer, modulus), a.terms + b.terms};
}

enum { STRETCH = 256 }; /* of k: its terms stay in the cache, and summing by stretches adds accuracy */

/* Where the terms of a sampled row lie. */
typedef struct {
    int64_t batch, row_of_a, first_k, end_k;
} source;

static source source_of(const bench_operands *operands, int64_t sampled_row) {
    const bench_shape *shape = &operands->shape;
    source of = {sampled_row / shape->m, bench_row_of_a(shape, sampled_row % shape->m), 0, shape->k};
    while (shape->grouping == BENCH_GROUPS_OF_ROWS && bench_group_start(operands->device, of.batch + 1) <= sampled_row)
        of.batch++;
    if (shape->grouping != BENCH_GROUPS_ALONG_K) return of;
    of.first_k = bench_group_start(operands->device, of.batch);
    of.end_k = bench_group_start(operands->device, of.batch + 1);
    return of;
}

/* Adds the terms from `skipped` on, for one stretch. `terms` has room for a row and all the columns. */
static void add_stretch(bench_reference *reference, int64_t skipped, term *terms) {
    const bench_device *device = reference->operands->device;
    const bench_contender plain = {0};
    const tilemm_problem problem = bench_operands_problem(reference->operands, &plain, 0);
    const tilemm_matrix stored_b = bench_stored_b(reference->operands), *a = &problem.a, *b = &stored_b;
    const bench_pool *b_pool = reference->operands->shape.weights ? &device->weights.pool : &device->b.pool;
    term *columns = terms + STRETCH;
    int64_t gathered_batch = -1;
    for (int i = 0; i < reference->row_count; i++) {
        const source of = source_of(reference->operands, reference->rows[i]);
        const int64_t batch = of.batch, row = of.row_of_a, first = of.first_k + skipped;
        const int64_t count = of.end_k - first < STRETCH ? of.end_k - first : STRETCH;
        if (count <= 0) continue;
        gather(terms, count, &device->a.pool, batch * a->batch_stride + row * a->row_stride + first * a->col_stride,
               a->col_stride);
        dequantise(terms, count, device, &problem, false, batch, row, first);
        for (int64_t j = 0; j < reference->column_count; j++) {
            const int64_t start =
                (problem.b.batch_stride ? batch * b->batch_stride : 0) + reference->columns[j] * b->col_stride;
            if (batch != gathered_batch) {
                gather(columns + j * STRETCH, count, b_pool, start + first * b->row_stride, b->row_stride);
                dequantise(columns + j * STRETCH, count, device, &problem, true, batch, first, reference->columns[j]);
            }
            exact_sum *sum = &reference->sums[(int64_t)i * reference->column_count + j];
            *sum = plus(*sum, dot(terms, columns + j * STRETCH, count, (tilemm_type)problem.d.type, problem.modulus),
                        problem.modulus);
        }
        gathered_batch = batch;
    }
}

static void choose_gated_columns(bench_reference *reference) {
    const int64_t half = reference->operands->shape.n / 2, count = reference->sample_count;
    int64_t *columns = reference->columns;
    for (int64_t j = 0; j < count; j++) {
        const int64_t of_d = columns[j] / 2;
        columns[count + j] = of_d, columns[2 * count + j] = half + of_d;
        columns[3 * count + j] = 2 * of_d, columns[4 * count + j] = 2 * of_d + 1;
    }
}

static size_t row_bytes_of(const bench_shape *shape, tilemm_gate gate) {
    return (size_t)(gate ? shape->n / 2 : shape->n) * tilemm_type_size(shape->out_type);
}

bench_reference *bench_reference_make(const bench_operands *operands, int samples, bool with_gates) {
    const bench_shape *shape = &operands->shape;
    bench_reference *reference = calloc(1, sizeof *reference);
    if (!reference) return NULL;
    const int64_t all_rows = bench_batch_of_d(shape) * shape->m;
    const double wanted_rows = fmax(2, round(sqrt(samples / 2.0))); /* a row costs a copy; a column does not */
    const int rows = (int)fmin(wanted_rows, (double)all_rows);
    const int sampled = (int)fmin(fmax(2, ceil(samples / wanted_rows)), (double)shape->n);
    const int columns = with_gates ? 5 * sampled : sampled;
    *reference =
        (bench_reference){.operands = operands, .row_count = rows, .sample_count = sampled, .column_count = columns};
    reference->rows = calloc((size_t)rows, sizeof(int64_t));
    reference->columns = calloc((size_t)columns, sizeof(int64_t));
    reference->sums = calloc((size_t)rows * (size_t)columns, sizeof(exact_sum));
    reference->row_buffer = malloc(row_bytes_of(shape, TILEMM_GATE_NONE));
    term *terms = malloc((size_t)(columns + 1) * STRETCH * sizeof(term));
    if (reference->rows && reference->columns && reference->sums && reference->row_buffer && terms) {
        choose(reference->rows, rows, all_rows, 0);
        choose(reference->columns, sampled, shape->n, (uint64_t)rows);
        if (with_gates) choose_gated_columns(reference);
        for (int64_t first = 0; first < shape->k; first += STRETCH) add_stretch(reference, first, terms);
    } else {
        bench_reference_free(reference);
        reference = NULL;
    }
    free(terms);
    return reference;
}

void bench_reference_free(bench_reference *reference) {
    if (!reference) return;
    free(reference->rows);
    free(reference->columns);
    free(reference->sums);
    free(reference->row_buffer);
    free(reference);
}

tilemm_status bench_reference_spoil(bench_reference *reference, const bench_contender *contender) {
    const size_t row_bytes = row_bytes_of(&reference->operands->shape, contender->gate);
    bench_device *device = reference->operands->device;
    tilemm_status status = TILEMM_OK;
    const bench_data data = reference->operands->shape.data;
    memset(reference->row_buffer, data == BENCH_DATA_NAN || data == BENCH_DATA_INF ? 0 : 0xFF, row_bytes);
    for (int i = 0; i < reference->row_count && status == TILEMM_OK; i++)
        status = bench_arena_write(device, &device->d, (size_t)reference->rows[i] * row_bytes, reference->row_buffer,
                                   row_bytes);
    return status;
}

static bool is_double(tilemm_type type) { return type == TILEMM_F64 || type == TILEMM_C128; }

/* The contract's factor on abs(A) abs(B) + abs(bias). */
static double bound_factor(const bench_shape *shape, tilemm_accuracy accuracy, double k) {
    const bool has_modes = bench_has_modes(shape->type);
    const double unit = is_double(shape->type) ? 0x1p-53 : has_modes ? 0x1p-24 : 0x1p-23;
    const double slack = has_modes && accuracy == TILEMM_ACCURACY_FAST ? 32 : 8;
    const double terms = cli_is_complex(shape->type) ? M_SQRT2 * (2 * k + slack) : k + slack;
    if (shape->weights) return terms * unit + 2.01 * (shape->type == TILEMM_F16 ? 0x1p-11 : 0x1p-8);
    if (cli_is_fp8(shape->type) && accuracy != TILEMM_ACCURACY_STRICT)
        return terms * unit + (accuracy == TILEMM_ACCURACY_DEFAULT ? fmin(k, 128) : k) * 0x1.1p-13;
    return terms * unit + (has_modes && accuracy == TILEMM_ACCURACY_TF32 ? 0x1p-10 : 0);
}

/* The most that rounding a number of this size into D changes it. */
static double own_rounding(tilemm_type type, double size) {
    if (type == TILEMM_F16) return fmax(size * 0x1p-11, 0x1p-25);
    return size * (type == TILEMM_BF16 ? 0x1p-8 : is_double(type) ? 0x1p-53 : 0x1p-24);
}

static long double activate(long double x, tilemm_activation activation) {
    switch (activation) {
    case TILEMM_ACTIVATION_RELU: return x > 0 ? x : 0;
    case TILEMM_ACTIVATION_GELU: return x / 2 * erfcl(-x / sqrtl(2));
    case TILEMM_ACTIVATION_GELU_TANH: return x / 2 * (1 + tanhl(sqrtl(2 / acosl(-1)) * (x + 0.044715L * x * x * x)));
    case TILEMM_ACTIVATION_SILU: return x / (1 + expl(-x));
    default: return x;
    }
}

/* Plain loops differ on which part of a complex product is Inf and which NaN. Activations take -Inf to zero. */
static bench_error non_finite_error(const bench_shape *shape, const bench_contender *contender, long double sum,
                                    number found) {
    const bool is_right = cli_is_complex(shape->type) ? !isfinite(found.real) || !isfinite(found.imag)
                          : isnan(sum)                ? isnan(found.real)
                                                      : found.real == (contender->activation && sum < 0 ? 0 : sum);
    return is_right ? (bench_error){0} : (bench_error){.largest = INFINITY, .bound_used = INFINITY};
}

static double bound_of(const bench_shape *shape, const bench_contender *contender, exact_sum sum) {
    return bound_factor(shape, contender->accuracy, (double)sum.terms) * sum.magnitude;
}

/* With a gate, `sum` is that part and `other` the other one; errors are then relative to what both parts could add. */
static bench_error float_error(const bench_shape *shape, const bench_contender *contender, exact_sum sum,
                               exact_sum other, number found) {
    if (!isfinite(sum.real) || !isfinite(sum.imag)) return non_finite_error(shape, contender, sum.real, found);
    double bound = bound_of(shape, contender, sum);
    if (contender->activation > TILEMM_ACTIVATION_RELU)
        bound = 1.13 * bound + (is_double(shape->type) ? 0x1p-48 : 0x1p-20) * (double)fabsl(sum.real);
    long double real = activate(sum.real, contender->activation);
    if (contender->gate) {
        const double gate_size = (double)fabsl(real), other_size = (double)fabsl(other.real);
        bound = bound * other_size + (gate_size + bound) * bound_of(shape, contender, other);
        bound += own_rounding(is_double(shape->type) ? TILEMM_F64 : TILEMM_F32, gate_size * other_size + bound);
        sum.magnitude = sum.magnitude * other_size + gate_size * other.magnitude;
        real *= other.real;
    }
    const double size = (double)hypotl(real, sum.imag);
    bound += own_rounding(shape->out_type, size + bound);
    const bool overflows = shape->out_type == TILEMM_F16 && size + bound > 65504;
    if (overflows && isinf(found.real) && (found.real > 0) == (real > 0)) return (bench_error){0};
    const double distance = (double)hypotl(found.real - real, found.imag - sum.imag);
    if (distance == 0) return (bench_error){0};
    if (isnan(distance)) return (bench_error){.largest = INFINITY, .bound_used = INFINITY};
    return (bench_error){.largest = distance / sum.magnitude, .bound_used = distance / bound};
}

static bench_error integer_error(const bench_shape *shape, const bench_contender *contender, exact_sum sum,
                                 int64_t found) {
    int64_t expected = shape->out_type == TILEMM_I64 ? (int64_t)sum.integer : (int32_t)sum.integer;
    if (contender->activation == TILEMM_ACTIVATION_RELU && expected < 0) expected = 0;
    return found == expected ? (bench_error){0} : (bench_error){.largest = 1, .bound_used = INFINITY};
}

static exact_sum biased_sum(const bench_reference *reference, const bench_contender *contender, int i, int j) {
    const exact_sum sum = reference->sums[i * reference->column_count + j];
    if (!contender->bias) return sum;
    term bias;
    gather(&bias, 1, &reference->operands->device->bias.pool, reference->columns[j], 1);
    return plus(sum, (exact_sum){bias.value.real, bias.value.imag, bias.size, bias.integer, 0},
                reference->operands->shape.modulus);
}

/* The row must be in the row buffer. */
static bench_error sample_error(const bench_reference *reference, const bench_contender *contender, int i, int j) {
    const bench_shape *shape = &reference->operands->shape;
    const int count = reference->sample_count;
    const int64_t column = reference->columns[j] / (contender->gate ? 2 : 1);
    if (contender->gate) j += contender->gate == TILEMM_GATE_HALVES ? count : 3 * count;
    const exact_sum sum = biased_sum(reference, contender, i, j);
    if (cli_is_integer(shape->out_type))
        return integer_error(shape, contender, sum, cli_load_integer(reference->row_buffer, shape->out_type, column));
    return float_error(shape, contender, sum, contender->gate ? biased_sum(reference, contender, i, j + count) : sum,
                       load(reference->row_buffer, shape->out_type, column));
}

tilemm_status bench_reference_compare(bench_reference *reference, const bench_contender *contender,
                                      bench_error *error) {
    bench_device *device = reference->operands->device;
    const size_t row_bytes = row_bytes_of(&reference->operands->shape, contender->gate);
    double squares = 0;
    *error = (bench_error){0};
    for (int i = 0; i < reference->row_count; i++) {
        const size_t offset = (size_t)reference->rows[i] * row_bytes;
        const tilemm_status status = bench_arena_read(device, &device->d, offset, reference->row_buffer, row_bytes);
        if (status != TILEMM_OK) return status;
        for (int j = 0; j < reference->sample_count; j++) {
            const bench_error sample = sample_error(reference, contender, i, j);
            error->largest = fmax(error->largest, sample.largest);
            error->bound_used = fmax(error->bound_used, sample.bound_used);
            squares += sample.largest * sample.largest;
        }
    }
    const double mean_square = squares / (reference->row_count * reference->sample_count);
    error->rms = sqrt(mean_square);
    if (cli_is_integer(reference->operands->shape.out_type)) error->largest = error->rms = mean_square;
    return TILEMM_OK;
}
