/* Routines with a symmetric or Hermitian matrix, of which one triangle is stored. */
#include "base/arithmetic.h"
#include "job/queue.h"
#include "level3/routines.h"

/* Where diagonal blocks are computed whole, a sixteenth of the work is spare with this many. */
enum { DIAGONAL_BLOCKS = 16, LEAST_CPU_BLOCK = 64, LEAST_GPU_BLOCK = 256, MOST_WALKED_BLOCK = 4096 };

static bool walks_triangles(const tm_steps *steps) {
    const tilemm_queue *queue = steps->queue;
    return steps->is_gpu && queue->backend->walks_triangles &&
           queue->backend->walks_triangles(queue->state, steps->type, steps->accuracy);
}

/* Where they cost only their triangle, halving them saves a pass over half of the temporary, and costs one over A. */
static int64_t diagonal_block_rows(const tm_steps *steps, int64_t n, int64_t k, bool is_d_on_host) {
    int64_t rows = steps->is_gpu ? LEAST_GPU_BLOCK : LEAST_CPU_BLOCK;
    while (2 * rows * DIAGONAL_BLOCKS <= n) rows *= 2;
    if (!is_d_on_host && walks_triangles(steps))
        while (rows < MOST_WALKED_BLOCK && rows <= 2 * k) rows *= 2;
    return tm_min(rows, n);
}

/* D = beta C + bias on the lower triangles of the diagonal blocks. */
static void add_triangles(tm_steps *steps, int64_t n, int64_t block, bool is_hermitian, tm_terms terms) {
    tm_step_below_diagonal(steps, n, 0, 1, block, terms);
    tm_step_diagonal_elements(steps, n, is_hermitian, terms);
}

/* The blocks below the diagonal are products straight into D. Those on it are made in a temporary, beside D, from
 * which their triangles are added; the upper ones only as the mirror image. */
void tm_update_triangle(tm_steps *steps, int64_t n, int64_t k, tm_form form, tm_terms terms) {
    if (k == 0) {
        add_triangles(steps, n, n, form.is_hermitian, terms);
        return;
    }
    /* Adding the mirror image on the device would send a host D there and back twice. */
    const bool is_d_on_host = tm_in_host_memory(&terms.d);
    const int64_t block =
        form.adds_mirror && steps->is_gpu && is_d_on_host ? n : diagonal_block_rows(steps, n, k, is_d_on_host);
    if (block < n || form.b_mirrors_a) {
        terms.a = tm_resident(steps, n, k, terms.a);
        terms.b = form.b_mirrors_a ? tm_mirrored(terms.a, form.is_hermitian) : tm_resident(steps, k, n, terms.b);
    }
    const tilemm_matrix band = tm_temporary_band(steps, n, block, &terms.d, is_d_on_host);
    (form.adds_mirror ? tm_step_on_diagonal : tm_step_on_diagonal_triangles)(
        steps, n, k, block, (tm_terms){band, terms.alpha, .a = terms.a, .b = terms.b});
    tm_step_below_diagonal(steps, n, k, block, n, terms);
    terms.bias = band;
    add_triangles(steps, n, block, form.is_hermitian, terms);
    if (!form.adds_mirror) return;

    tm_terms mirror = {
        terms.d,        terms.alpha, tm_mirrored(terms.b, form.is_hermitian), tm_mirrored(terms.a, form.is_hermitian),
        tilemm_real(1), .c = terms.d};
    if (form.is_hermitian) mirror.alpha.imag = -mirror.alpha.imag;
    tm_step_below_diagonal(steps, n, k, block, n, mirror);
    mirror.bias = tm_mirrored(band, form.is_hermitian);
    add_triangles(steps, n, block, form.is_hermitian, mirror);
}

/* The other triangle is filled in, in a temporary, and the rest is one product. */
void tm_multiply_symmetric(tm_steps *steps, int64_t m, int64_t n, tm_form form, tm_terms terms) {
    const tilemm_matrix lower = form.is_upper ? tm_mirrored(terms.a, form.is_hermitian) : terms.a;
    const tilemm_matrix whole = tm_temporary(steps, m, m, &lower, false);
    tm_terms copy = {.d = whole, .beta = tilemm_real(1), .c = lower};
    tm_step_below_diagonal(steps, m, 0, 1, m, copy);
    tm_step_diagonal_elements(steps, m, form.is_hermitian, copy);
    copy.d = tilemm_transposed(whole);
    copy.c = form.is_hermitian ? tilemm_conjugated(whole) : whole;
    tm_step_below_diagonal(steps, m, 0, 1, m, copy);
    terms.a = whole;
    tm_step(steps, (tm_sizes){m, n, m, 1}, terms);
}
