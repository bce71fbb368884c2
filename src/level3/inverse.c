/* A product with the inverse Y of a triangle T solves T x = b with a residual of about u M |T| |x|, where u is the unit
 * roundoff and M = |T| |Y|. One step of iterative refinement leaves about (u + (u M)^2) |T| |x|. So a block whose M is
 * well below 1 / sqrt(u) is solved as stably as by substitution. Any other is halved, down to single rows if need be.
 */
#include "level3/inverse.h"

#include <float.h>
#include <math.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/threads.h"
#include "base/types.h"

enum { ROWS_PER_THREAD = 256 };
static const double SAFETY_FACTOR = 8;

/* One diagonal block by rows, in f64. An upper triangle is held with its rows and columns reversed, so as a lower one.
 */
typedef struct {
    double *real, *imag;
} planes;

typedef struct {
    const tm_diagonal *diagonal;
    int64_t first, rows;
    bool is_complex, is_f32;
    planes t, y;
    double *row_sums, *solved_sums;
} block;

/* Turns a row of the block into a row of its planes, and back. */
static int64_t turned(const block *of, int64_t row) { return of->diagonal->form.is_upper ? of->rows - 1 - row : row; }

static int64_t index_in(const tilemm_matrix *band, const block *of, int64_t i, int64_t j) {
    const int64_t index = tm_block_at(*band, of->first + turned(of, i), of->first + turned(of, j)).offset;
    return of->is_complex ? 2 * index : index;
}

static double load(const block *of, const void *data, int64_t index) {
    return of->is_f32 ? ((const float *)data)[index] : ((const double *)data)[index];
}

/* Gives the value as it was stored. */
static double store(const block *of, void *data, int64_t index, double value) {
    if (of->is_f32) return ((float *)data)[index] = (float)value;
    return ((double *)data)[index] = value;
}

static void read_triangle(const block *of) {
    const tilemm_matrix *band = &of->diagonal->blocks;
    for (int64_t i = 0; i < of->rows; i++)
        for (int64_t j = 0; j < of->rows; j++) {
            const int64_t index = index_in(band, of, i, j), at = i * of->rows + j;
            const bool is_stored = j < i || (j == i && !of->diagonal->form.has_unit_diagonal);
            of->t.real[at] = is_stored ? load(of, band->data, index) : store(of, band->data, index, i == j);
            if (of->is_complex)
                of->t.imag[at] = is_stored ? load(of, band->data, index + 1) : store(of, band->data, index + 1, 0);
        }
}

static void write_inverse(const block *of) {
    const tilemm_matrix *band = &of->diagonal->inverses;
    for (int64_t i = 0; i < of->rows; i++)
        for (int64_t j = 0; j < of->rows; j++) {
            const int64_t index = index_in(band, of, i, j), at = i * of->rows + j;
            of->y.real[at] = store(of, band->data, index, j <= i ? of->y.real[at] : 0);
            if (of->is_complex) of->y.imag[at] = store(of, band->data, index + 1, j <= i ? of->y.imag[at] : 0);
        }
}

static void subtract_multiple(double *restrict from, double factor, const double *restrict row, int64_t count) {
    for (int64_t j = 0; j < count; j++) from[j] -= factor * row[j];
}

/* By substitution, a row at a time. Each diagonal block of the inverse depends on the same block of T alone. */
static void invert(const block *of) {
    const planes t = of->t, y = of->y;
    for (int64_t i = 0; i < of->rows; i++) {
        const int64_t row = i * of->rows;
        for (int64_t j = 0; j <= i; j++) y.real[row + j] = j == i, y.imag[row + j] = 0;
        for (int64_t p = 0; p < i; p++) {
            const int64_t earlier = p * of->rows;
            subtract_multiple(y.real + row, t.real[row + p], y.real + earlier, p + 1);
            if (!of->is_complex) continue;
            subtract_multiple(y.real + row, -t.imag[row + p], y.imag + earlier, p + 1);
            subtract_multiple(y.imag + row, t.real[row + p], y.imag + earlier, p + 1);
            subtract_multiple(y.imag + row, t.imag[row + p], y.real + earlier, p + 1);
        }
        for (int64_t j = 0; j <= i && !of->is_complex; j++) y.real[row + j] /= t.real[row + i];
        for (int64_t j = 0; j <= i && of->is_complex; j++) {
            const double _Complex quotient = __builtin_complex(y.real[row + j], y.imag[row + j]) /
                                             __builtin_complex(t.real[row + i], t.imag[row + i]);
            y.real[row + j] = __real__ quotient;
            y.imag[row + j] = __imag__ quotient;
        }
    }
}

/* Row i of |matrix| times `vector`, or times ones, over the columns from `low` on. */
static double absolute_dot(const block *of, planes matrix, int64_t i, int64_t low, const double *vector) {
    double sum = 0;
    for (int64_t j = low, at = i * of->rows + low; j <= i; j++, at++)
        sum += (fabs(matrix.real[at]) + (of->is_complex ? fabs(matrix.imag[at]) : 0)) * (vector ? vector[j] : 1);
    return sum;
}

/* M is weighed by T's row sums, so that scaling an equation changes nothing. An Inf or a NaN fails the test. */
static bool is_well_conditioned(const block *of, int64_t first, int64_t rows) {
    const double most = 1 / sqrt((of->is_f32 ? FLT_EPSILON : DBL_EPSILON) / 2) / SAFETY_FACTOR;
    const int64_t low = tm_min(turned(of, first), turned(of, first + rows - 1));
    for (int64_t i = low; i < low + rows; i++) {
        of->row_sums[i] = absolute_dot(of, of->t, i, low, NULL);
        of->solved_sums[i] = absolute_dot(of, of->y, i, low, of->row_sums);
        if (!(absolute_dot(of, of->t, i, low, of->solved_sums) / of->row_sums[i] <= most)) return false;
    }
    return true;
}

static void find_leaves(const block *of, int64_t first, int64_t rows) {
    if (rows == 1 || is_well_conditioned(of, first, rows)) {
        of->diagonal->leaf_rows[of->first + first] = (int32_t)rows;
        return;
    }
    find_leaves(of, first, tm_first_half(rows));
    find_leaves(of, first + tm_first_half(rows), rows - tm_first_half(rows));
}

typedef struct {
    const tm_diagonal *diagonal;
    double *scratch; /* for each worker, four planes and two vectors */
    atomic_llong next_row;
} shared_blocks;

static int64_t scratch_per_worker(int64_t rows) { return 4 * rows * rows + 2 * rows; }

static void take_blocks(void *context, int worker, int workers) {
    (void)workers;
    shared_blocks *shared = context;
    const tm_diagonal *diagonal = shared->diagonal;
    const int64_t most = tm_min(diagonal->block, diagonal->n), area = most * most;
    const int32_t type = diagonal->blocks.type;
    double *own = shared->scratch + worker * scratch_per_worker(most);
    block each = {.diagonal = diagonal,
                  .is_complex = tm_is_complex(type),
                  .is_f32 = type == TILEMM_F32 || type == TILEMM_C64,
                  .t = {own, own + area},
                  .y = {own + 2 * area, own + 3 * area},
                  .row_sums = own + 4 * area,
                  .solved_sums = own + 4 * area + most};
    while ((each.first = atomic_fetch_add(&shared->next_row, diagonal->block)) < diagonal->n) {
        each.rows = tm_min(diagonal->block, diagonal->n - each.first);
        read_triangle(&each);
        if (!diagonal->form.solves) continue;
        invert(&each);
        write_inverse(&each);
        find_leaves(&each, 0, each.rows);
    }
}

void tm_prepare_diagonal(tm_steps *steps, const tm_diagonal *diagonal) {
    if (steps->status != TILEMM_OK) return;
    const int workers = (int)tm_min(steps->threads, tm_divide_up(diagonal->n, ROWS_PER_THREAD));
    const int64_t count = workers * scratch_per_worker(tm_min(diagonal->block, diagonal->n));
    shared_blocks shared = {diagonal, malloc((size_t)count * sizeof(double)), 0};
    if (shared.scratch)
        tm_share(workers, take_blocks, &shared);
    else
        steps->status = tm_fail(TILEMM_ERROR_MEMORY, "out of host memory for the triangle's diagonal blocks");
    free(shared.scratch);
}
