/* trmm and trsm. Both halve the triangle again and again, and work in place on a copy X of alpha B. The square between
 * two halves is a product. A leaf of the recursion goes to the back end's kernel for substitution, if it has one.
 * Otherwise it is a product with its diagonal block, or with that block's inverse.
 */
#include <stdlib.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "job/queue.h"
#include "level3/inverse.h"

enum { LEAST_BLOCK = 16, MOST_CPU_BLOCK = 32, MOST_GPU_BLOCK = 128 };

typedef struct {
    tm_steps *steps;
    tm_diagonal diagonal;
    bool substitutes;
    int64_t cols;
    tilemm_matrix a, x;
    tilemm_matrix blocks, inverses; /* where the products run */
    tilemm_matrix guess, residual;  /* a leaf's rows */
} recursion;

/* An upper triangle is a lower one with its rows and columns reversed. */
static void substitute(const recursion *run, int64_t first, int64_t rows) {
    const tm_form form = run->diagonal.form;
    const int64_t start = form.is_upper ? first + rows - 1 : first, direction = form.is_upper ? -1 : 1;
    tm_substitution leaf = {rows,
                            run->cols,
                            tm_block_at(run->blocks, start, start),
                            tm_block_at(run->x, start, 0),
                            form.solves,
                            form.has_unit_diagonal};
    leaf.triangle.row_stride *= direction;
    leaf.triangle.col_stride *= direction;
    leaf.x.row_stride *= direction;
    tm_steps *steps = run->steps;
    steps->status = steps->queue->backend->substitute(steps->queue->state, &leaf);
    steps->has_written_result |= steps->status == TILEMM_OK && leaf.x.data == steps->result;
}

/* With one row there is nothing to refine, and trying would turn an Inf into a NaN. */
static void do_leaf(const recursion *run, int64_t first, int64_t rows) {
    const bool solves = run->diagonal.form.solves;
    const tm_sizes sizes = {rows, run->cols, rows, 1};
    const tilemm_scalar one = tilemm_real(1);
    const tilemm_matrix x = tm_block_at(run->x, first, 0), t = tm_block_at(run->blocks, first, first);
    const tilemm_matrix y = tm_block_at(run->inverses, first, first);
    tm_step(run->steps, sizes, (tm_terms){run->guess, one, .a = solves ? y : t, .b = x});
    if (!solves || rows == 1) {
        tm_copy_step(run->steps, rows, run->cols, x, run->guess);
        return;
    }
    tm_step(run->steps, sizes, (tm_terms){run->residual, tilemm_real(-1), t, run->guess, one, .c = x});
    tm_step(run->steps, sizes, (tm_terms){x, one, y, run->residual, one, .c = run->guess});
}

typedef struct {
    int64_t first, rows;
} range;

/* One half of X depends on itself alone. A solve finishes that half first, and a product last. */
static void recurse(const recursion *run, range whole) {
    const tm_diagonal *diagonal = &run->diagonal;
    const bool solves = diagonal->form.solves;
    if (run->steps->status != TILEMM_OK) return;
    if (run->substitutes && whole.rows <= diagonal->block) {
        substitute(run, whole.first, whole.rows);
        return;
    }
    if (!run->substitutes && whole.rows <= (solves ? diagonal->leaf_rows[whole.first] : diagonal->block)) {
        const tilemm_accuracy asked = run->steps->accuracy; /* the leaves were chosen for inputs that keep every bit */
        if (solves && asked != TILEMM_ACCURACY_STRICT) run->steps->accuracy = TILEMM_ACCURACY_DEFAULT;
        do_leaf(run, whole.first, whole.rows);
        run->steps->accuracy = asked;
        return;
    }
    const range top = {whole.first, tm_first_half(whole.rows)}, bottom = {top.first + top.rows, whole.rows - top.rows};
    const range source = diagonal->form.is_upper ? bottom : top, target = diagonal->form.is_upper ? top : bottom;
    const tilemm_matrix square =
        tm_block_at(whole.rows <= diagonal->block ? run->blocks : run->a, target.first, source.first);
    const tilemm_matrix updated = tm_block_at(run->x, target.first, 0);
    recurse(run, solves ? source : target);
    tm_step(run->steps, (tm_sizes){target.rows, run->cols, source.rows, 1},
            (tm_terms){updated, tilemm_real(solves ? -1 : 1), square, tm_block_at(run->x, source.first, 0),
                       tilemm_real(1), .c = updated});
    recurse(run, solves ? target : source);
}

/* Multiplied by zeros on both sides, a finite matrix gives 0, and any other NaN. */
static bool is_finite(tm_steps *steps, int64_t rows, int64_t cols, tilemm_matrix x) {
    static const double zero[2];
    double sum[2] = {0, 0};
    const tilemm_matrix zeros = {(void *)zero, .type = x.type, .flags = TILEMM_HOST};
    const tilemm_matrix total = {sum, .type = x.type, .flags = TILEMM_HOST};
    const tilemm_matrix sums = tm_temporary(steps, 1, cols, &zeros, false);
    tm_step(steps, (tm_sizes){1, cols, rows, 1}, (tm_terms){sums, tilemm_real(1), .a = zeros, .b = x});
    tm_step(steps, (tm_sizes){1, 1, cols, 1}, (tm_terms){total, tilemm_real(1), .a = sums, .b = zeros});
    float narrow;
    memcpy(&narrow, sum, sizeof narrow);
    return x.type == TILEMM_F32 || x.type == TILEMM_C64 ? narrow == 0 : sum[0] == 0;
}

/* Inverting a block costs as much as applying it to a third as many columns as it has rows. A block's zeros would
 * spread an Inf or a NaN to rows that do not depend on it, so an X that has one goes row by row. */
static int64_t choose_block(tm_steps *steps, int64_t rows, int64_t cols, tilemm_matrix x) {
    if (!is_finite(steps, rows, cols, x)) return 1;
    if (steps->is_gpu) return MOST_GPU_BLOCK;
    return cols >= MOST_CPU_BLOCK ? MOST_CPU_BLOCK : LEAST_BLOCK;
}

static tilemm_matrix resident_band(tm_steps *steps, const tm_diagonal *diagonal, tilemm_matrix on_host) {
    if (!steps->is_gpu || !on_host.type) return on_host;
    const tilemm_matrix band = tm_temporary_band(steps, diagonal->n, diagonal->block, &on_host, false);
    tm_step_on_diagonal(steps, diagonal->n, 0, diagonal->block, (tm_terms){band, .beta = tilemm_real(1), .c = on_host});
    return band;
}

/* False if the back end has no kernel, or the device no room for X and the diagonal blocks. */
static bool prepare_substitution(recursion *run) {
    tm_steps *steps = run->steps;
    if (!steps->is_gpu || !steps->queue->backend->substitute || tm_in_host_memory(&run->x)) return false;
    run->diagonal.block = steps->queue->backend->most_substituted_rows(steps->type);
    run->blocks = tm_in_host_memory(&run->a) ? resident_band(steps, &run->diagonal, run->a) : run->a;
    return !tm_in_host_memory(&run->blocks);
}

static void prepare_blocks(recursion *run) {
    tm_steps *steps = run->steps;
    tm_diagonal *diagonal = &run->diagonal;
    diagonal->block = choose_block(steps, diagonal->n, run->cols, run->x);
    if (!(diagonal->leaf_rows = calloc((size_t)diagonal->n, sizeof(int32_t))))
        steps->status = tm_fail(TILEMM_ERROR_MEMORY, "out of host memory for a list of the triangle's rows");
    diagonal->blocks = tm_temporary_band(steps, diagonal->n, diagonal->block, &run->a, true);
    if (diagonal->form.solves)
        diagonal->inverses = tm_temporary_band(steps, diagonal->n, diagonal->block, &run->a, true);
    tm_step_on_diagonal(steps, diagonal->n, 0, diagonal->block,
                        (tm_terms){diagonal->blocks, .beta = tilemm_real(1), .c = run->a});
    tm_prepare_diagonal(steps, diagonal);
    run->blocks = resident_band(steps, diagonal, diagonal->blocks);
    run->inverses = resident_band(steps, diagonal, diagonal->inverses);
    const int64_t rows = tm_min(diagonal->block, diagonal->n);
    run->guess = tm_temporary(steps, rows, run->cols, &run->x, false);
    if (diagonal->form.solves) run->residual = tm_temporary(steps, rows, run->cols, &run->x, false);
}

/* Each square of A is used once, so a host A is left where it is. */
void tm_apply_triangle(tm_steps *steps, int64_t m, int64_t n, tm_form form, tm_terms terms) {
    recursion run = {steps, {.n = m, .form = form}, .cols = n, .a = terms.a, .x = terms.d};
    const bool works_on_copy = steps->is_gpu && tm_in_host_memory(&terms.d);
    if (works_on_copy) run.x = tm_temporary(steps, m, n, &terms.d, false);
    tm_step(steps, (tm_sizes){m, n, 0, 1}, (tm_terms){run.x, .beta = terms.alpha, .c = terms.b});
    run.substitutes = prepare_substitution(&run);
    if (!run.substitutes) prepare_blocks(&run);
    recurse(&run, (range){0, m});
    if (works_on_copy) tm_copy_step(steps, m, n, terms.d, run.x);
    free(run.diagonal.leaf_rows);
}
