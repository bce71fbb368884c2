#include "level3/trial.h"

#include <float.h>

#include "check.h"

enum { MARGIN = 3 }; /* elements before each line */

typedef struct {
    int64_t rows, cols;
    tilemm_matrix view;
    size_t bytes;
    void *device;
} operand;

number random_number(void) { return 2 * drand48() - 1 + (2 * drand48() - 1) * I; }

static bool is_complex(int32_t type) { return type == TILEMM_C64 || type == TILEMM_C128; }
static bool is_narrow(int32_t type) { return type == TILEMM_F32 || type == TILEMM_C64; }
static long double size_of(number value) { return fabsl(creall(value)) + fabsl(cimagl(value)); }

static int64_t index_of(const tilemm_matrix *view, int64_t row, int64_t col) {
    return view->offset + row * view->row_stride + col * view->col_stride;
}

static number get(const tilemm_matrix *view, int64_t row, int64_t col) {
    const int64_t at = index_of(view, row, col);
    const number value = view->type == TILEMM_F32   ? ((float *)view->data)[at]
                         : view->type == TILEMM_F64 ? ((double *)view->data)[at]
                         : view->type == TILEMM_C64 ? ((float complex *)view->data)[at]
                                                    : ((double complex *)view->data)[at];
    return view->flags & TILEMM_CONJUGATE ? conjl(value) : value;
}

static void set(const tilemm_matrix *view, int64_t row, int64_t col, number value) {
    const int64_t at = index_of(view, row, col);
    if (view->type == TILEMM_F32) ((float *)view->data)[at] = (float)value;
    if (view->type == TILEMM_F64) ((double *)view->data)[at] = (double)value;
    if (view->type == TILEMM_C64) ((float complex *)view->data)[at] = (float complex)value;
    if (view->type == TILEMM_C128) ((double complex *)view->data)[at] = (double complex)value;
}

/* All NaN, margins included. */
static operand make_operand(tilemm_type type, int64_t rows, int64_t cols, bool by_columns) {
    const int64_t pitch = (by_columns ? rows : cols) + MARGIN;
    operand made = {rows, cols,
                    .bytes = (size_t)((by_columns ? cols : rows) * pitch + MARGIN) * tilemm_type_size(type)};
    void *data = malloc(made.bytes);
    REQUIRE(data);
    made.view = (by_columns ? tilemm_by_columns : tilemm_by_rows)(memset(data, 0xff, made.bytes), type, pitch);
    made.view.offset = MARGIN;
    return made;
}

static operand copy_of(operand original) {
    void *data = malloc(original.bytes);
    REQUIRE(data);
    original.view.data = memcpy(data, original.view.data, original.bytes);
    return original;
}

static bool is_update(const trial *of) { return of->routine <= TILEMM_HER2K; }
static bool is_triangular(const trial *of) { return of->routine >= TILEMM_TRMM; }
static bool is_hermitian(const trial *of) {
    return of->routine == TILEMM_HERK || of->routine == TILEMM_HER2K || of->routine == TILEMM_HEMM;
}
static bool is_stored(const trial *of, int64_t row, int64_t col) {
    return of->options & TILEMM_UPPER ? row <= col : row >= col;
}

static void fill_plain(const trial *of, const operand *matrix) {
    for (int64_t row = 0; row < matrix->rows; row++)
        for (int64_t col = 0; col < matrix->cols; col++)
            set(&matrix->view, row, col, of->plain ? of->plain(row, col) : random_number());
}

/* What may not be read stays NaN. The usual triangle has a heavy diagonal, so that solutions stay in range. */
static void fill_triangle(const trial *of, const operand *matrix) {
    for (int64_t row = 0; row < matrix->rows; row++)
        for (int64_t col = 0; col < matrix->cols; col++) {
            number value = row == col ? random_number() + 2 : random_number() / sqrtl(matrix->rows);
            if (of->special) value = of->special(row, col);
            if (row == col && is_hermitian(of)) __imag__ value = NAN;
            if (is_stored(of, row, col) && !(row == col && of->options & TILEMM_UNIT_DIAGONAL))
                set(&matrix->view, row, col, value);
        }
}

static number get_special(const trial *of, const tilemm_matrix *view, int64_t row, int64_t col) {
    if (row == col && of->options & TILEMM_UNIT_DIAGONAL) return 1;
    if (row == col && is_hermitian(of)) return creall(get(view, row, col));
    if (is_stored(of, row, col)) return get(view, row, col);
    return is_hermitian(of) ? conjl(get(view, col, row)) : get(view, col, row);
}

typedef struct {
    number value;
    long double size; /* of the terms, summed */
} sum;

static sum product_at(const trial *of, const tilemm_problem *problem, int64_t row, int64_t col) {
    const bool is_right = of->options & TILEMM_RIGHT, is_left = !is_update(of) && !is_right;
    sum total = {0, 0};
    for (int64_t p = 0; p < problem->k; p++) {
        if (is_triangular(of) && !(is_right ? is_stored(of, p, col) : is_stored(of, row, p))) continue;
        const number a = is_left ? get_special(of, &problem->a, row, p) : get(&problem->a, row, p);
        const number b = is_right ? get_special(of, &problem->b, p, col) : get(&problem->b, p, col);
        total.value += a * b;
        total.size += size_of(a) * size_of(b);
    }
    return total;
}

static number value_of(tilemm_scalar scalar) { return scalar.real + scalar.imag * I; }

/* How far an element is from right, and the size of its terms. `inputs` are as they were before the call. */
static sum error_at(const trial *of, tilemm_problem inputs, const tilemm_matrix *d, int64_t row, int64_t col) {
    const number alpha = value_of(inputs.alpha), beta = value_of(inputs.beta);
    if (of->routine == TILEMM_TRSM) {
        tilemm_matrix *known = of->options & TILEMM_RIGHT ? &inputs.a : &inputs.b;
        const number wanted = alpha * get(known, row, col);
        *known = *d;
        const sum got = product_at(of, &inputs, row, col);
        return (sum){got.value - wanted, got.size + size_of(wanted)};
    }
    sum wanted = product_at(of, &inputs, row, col);
    wanted = (sum){alpha * wanted.value, size_of(alpha) * wanted.size};
    if (of->routine == TILEMM_SYR2K || of->routine == TILEMM_HER2K) {
        const sum mirror = product_at(of, &inputs, col, row);
        wanted.value += is_hermitian(of) ? conjl(alpha * mirror.value) : alpha * mirror.value;
        wanted.size += size_of(alpha) * mirror.size;
    }
    const number c = beta == 0 ? 0 : is_update(of) ? get_special(of, &inputs.c, row, col) : get(&inputs.c, row, col);
    return (sum){get(d, row, col) - wanted.value - beta * c, wanted.size + size_of(beta) * size_of(c)};
}

/* Each checked element is put back, so that D must end as it began. */
static void check_result(const trial *of, const tilemm_problem *inputs, const operand *d, const operand *before) {
    const long double roundoff = (is_narrow(of->type) ? FLT_EPSILON : DBL_EPSILON) / 2;
    const operand restored = copy_of(*d);
    const size_t bytes = tilemm_type_size(of->type);
    int64_t wrong = 0;
    for (int64_t row = 0; row < d->rows; row++)
        for (int64_t col = 0; col < d->cols; col++) {
            if (is_update(of) && !is_stored(of, row, col)) continue;
            const bool is_sampled = !of->is_sampled || (5 * row + col) % 17 == 0 || llabs(row - col) < 2;
            const sum error = is_sampled ? error_at(of, *inputs, &d->view, row, col) : (sum){0};
            wrong += !(size_of(error.value) <= (inputs->k + 9) * roundoff * error.size);
            wrong += is_update(of) && is_hermitian(of) && row == col && cimagl(get(&d->view, row, col)) != 0;
            const size_t at = (size_t)index_of(&d->view, row, col) * bytes;
            memcpy((char *)restored.view.data + at, (char *)before->view.data + at, bytes);
        }
    const bool kept_the_rest = memcmp(restored.view.data, before->view.data, d->bytes) == 0;
    CHECK_THAT(!wrong && kept_the_rest, "routine %d, options 0x%x, %s, sizes %lld and %lld, variety %u%s: %lld wrong%s",
               of->routine, of->options, tilemm_type_name(of->type), (long long)of->order, (long long)of->other,
               of->variety, of->is_on_device ? ", on the device" : "", (long long)wrong,
               kept_the_rest ? "" : ", and others were written");
    free(restored.view.data);
}

static tilemm_matrix place(const trial *of, operand *matrix) {
    if (!of->is_on_device) return tilemm_on_host(matrix->view);
    if (!matrix->device) {
        REQUIRE(tilemm_alloc(of->queue, matrix->bytes, &matrix->device) == TILEMM_OK);
        CHECK_OK(tilemm_copy(of->queue, TILEMM_TO_DEVICE, matrix->device, 0, matrix->view.data, 0, matrix->bytes));
    }
    tilemm_matrix placed = matrix->view;
    placed.data = matrix->device;
    return placed;
}

static void finish_problem(const trial *of, tilemm_problem *problem) {
    const long double imag = is_complex(of->type);
    problem->flags = of->flags;
    problem->alpha = tilemm_complex(of->variety & 32 ? 1 : -0.75,
                                    of->variety & 32 || of->routine == TILEMM_HERK ? 0 : (double)imag / 2);
    if (!is_triangular(of) && of->variety & 64)
        problem->beta = tilemm_complex(1.5, is_update(of) && is_hermitian(of) ? 0 : (double)imag);
    if (of->routine == TILEMM_SYRK) problem->b = tilemm_transposed(problem->a);
    if (of->routine == TILEMM_HERK) problem->b = tilemm_conjugated(tilemm_transposed(problem->a));
}

tilemm_status run_trial(const trial *given) {
    const bool is_right = given->options & TILEMM_RIGHT;
    const int64_t m = is_right ? given->other : given->order,
                  n = is_update(given) || is_right ? given->order : given->other;
    const int64_t k = is_update(given) ? given->other : given->order;
    operand all[] = {
        make_operand(given->type, m, k, given->variety & 1), make_operand(given->type, k, n, given->variety & 2),
        make_operand(given->type, m, n, given->variety & 4), make_operand(given->type, m, n, given->variety & 1)};
    operand *a = &all[0], *b = &all[1], *c = &all[2], *d = &all[3];
    (is_update(given) || is_right ? fill_plain : fill_triangle)(given, a);
    (is_right ? fill_triangle : fill_plain)(given, b);
    if (given->variety & 64) (is_update(given) ? fill_triangle : fill_plain)(given, c);
    if (given->variety & 8) (is_right ? b : a)->view.flags = TILEMM_CONJUGATE;
    if (given->variety & 16) d = !is_triangular(given) ? c : is_right ? a : b;
    operand before[4];
    for (int i = 0; i < 4; i++) before[i] = copy_of(all[i]);

    tilemm_problem problem = tilemm_product(m, n, k, place(given, a), place(given, b), place(given, d));
    tilemm_problem inputs = tilemm_product(m, n, k, before[0].view, before[1].view, d->view);
    problem.c = place(given, c);
    inputs.c = before[2].view;
    finish_problem(given, &problem);
    finish_problem(given, &inputs);
    const tilemm_status status = tilemm_level3(given->queue, given->routine, given->options, &problem);
    if (d->device) CHECK_OK(tilemm_copy(given->queue, TILEMM_TO_HOST, d->view.data, 0, d->device, 0, d->bytes));
    if (status == TILEMM_OK || status == TILEMM_FINISHED_ON_CPU) check_result(given, &inputs, d, &before[d - all]);
    for (int i = 0; i < 4; i++) {
        CHECK(&all[i] == d || memcmp(all[i].view.data, before[i].view.data, all[i].bytes) == 0);
        CHECK_OK(tilemm_free(given->queue, all[i].device));
        free(all[i].view.data);
        free(before[i].view.data);
    }
    return status;
}
