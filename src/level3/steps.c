#include "level3/steps.h"

#include <stdio.h>

#include "api/gemm.h"
#include "base/arithmetic.h"
#include "base/error.h"
#include "base/types.h"
#include "job/queue.h"

enum { LINE_ALIGNMENT = 16 }; /* elements */

typedef tilemm_status way(tilemm_queue *queue, const tilemm_problem *problem);

static void step_by(way *run, tm_steps *steps, tm_sizes sizes, tm_terms terms) {
    if (steps->status != TILEMM_OK) return;
    const tilemm_matrix unread = {.type = terms.d.type};
    tilemm_problem problem =
        tilemm_product(sizes.m, sizes.n, sizes.k, sizes.k ? terms.a : unread, sizes.k ? terms.b : unread, terms.d);
    problem.batch = sizes.batch;
    if (sizes.k) problem.alpha = terms.alpha;
    problem.beta = terms.beta;
    problem.c = terms.c;
    problem.bias = terms.bias;
    problem.accuracy = steps->accuracy;
    problem.flags = steps->flags;
    const bool is_host_copy = !sizes.k && tm_in_host_memory(&terms.d) &&
                              (!terms.c.type || tm_in_host_memory(&terms.c)) &&
                              (!terms.bias.type || tm_in_host_memory(&terms.bias));
    steps->status = run(steps->is_gpu && is_host_copy ? NULL : steps->queue, &problem);
    steps->has_written_result |= steps->status == TILEMM_OK && terms.d.data == steps->result;
}

void tm_step(tm_steps *steps, tm_sizes sizes, tm_terms terms) { step_by(tilemm_gemm, steps, sizes, terms); }

void tm_copy_step(tm_steps *steps, int64_t rows, int64_t cols, tilemm_matrix to, tilemm_matrix from) {
    tm_step(steps, (tm_sizes){rows, cols, 0, 1}, (tm_terms){.d = to, .beta = tilemm_real(1), .c = from});
}

/* ---- Walking a triangle ---- */

/* A batch of blocks of D, the first at (row, col) and each `stride` further down the diagonal. */
static void step_along_diagonal(way *run, tm_steps *steps, tm_sizes sizes, int64_t row, int64_t col, int64_t stride,
                                tm_terms terms) {
    if (sizes.m <= 0 || sizes.batch == 0) return;
    if (sizes.batch == 1) stride = 0;
    tilemm_matrix *const like_d[] = {&terms.d, &terms.c, &terms.bias};
    for (int i = 0; i < TM_COUNT(like_d); i++) {
        *like_d[i] = tm_block_at(*like_d[i], row, col);
        like_d[i]->batch_stride = stride * (like_d[i]->row_stride + like_d[i]->col_stride);
    }
    terms.a = tm_block_at(terms.a, row, 0);
    terms.a.batch_stride = stride * terms.a.row_stride;
    terms.b = tm_block_at(terms.b, 0, col);
    terms.b.batch_stride = stride * terms.b.col_stride;
    step_by(run, steps, sizes, terms);
}

static void step_on_diagonal(way *run, tm_steps *steps, int64_t n, int64_t k, int64_t block, tm_terms terms) {
    const int64_t rest = n / block * block;
    step_along_diagonal(run, steps, (tm_sizes){block, block, k, n / block}, 0, 0, block, terms);
    step_along_diagonal(run, steps, (tm_sizes){n - rest, n - rest, k, 1}, rest, rest, 0, terms);
}

void tm_step_on_diagonal(tm_steps *steps, int64_t n, int64_t k, int64_t block, tm_terms terms) {
    step_on_diagonal(tilemm_gemm, steps, n, k, block, terms);
}

void tm_step_on_diagonal_triangles(tm_steps *steps, int64_t n, int64_t k, int64_t block, tm_terms terms) {
    step_on_diagonal(tm_gemm_lower_triangle, steps, n, k, block, terms);
}

static bool can_combine(const tm_steps *steps, const tm_terms *terms) {
    return steps->is_gpu && steps->queue->backend->combine && !tm_in_host_memory(&terms->d) &&
           !tm_in_host_memory(&terms->c) && !tm_in_host_memory(&terms->bias);
}

/* Halving a triangle leaves a square and two triangles. All the squares of one size are one batch. */
void tm_step_below_diagonal(tm_steps *steps, int64_t n, int64_t k, int64_t inner, int64_t outer, tm_terms terms) {
    if (k == 0 && inner == 1 && can_combine(steps, &terms)) {
        step_on_diagonal(tm_combine_below_diagonal, steps, n, 0, tm_min(outer, n), terms);
        return;
    }
    for (int64_t side = inner; side < tm_min(outer, n); side *= 2) {
        const int64_t count = n / (2 * side), rest = count * 2 * side;
        step_along_diagonal(tilemm_gemm, steps, (tm_sizes){side, side, k, count}, side, 0, 2 * side, terms);
        step_along_diagonal(tilemm_gemm, steps, (tm_sizes){n - rest - side, side, k, 1}, rest + side, rest, 0, terms);
    }
}

/* The diagonal as a row. With a `part` of 0 or 1, its real or imaginary parts. */
static tilemm_matrix diagonal_of(tilemm_matrix matrix, int part) {
    matrix.col_stride += matrix.row_stride;
    matrix.row_stride = 0;
    if (part < 0 || !matrix.type) return matrix;
    matrix.type = matrix.type == TILEMM_C64 ? TILEMM_F32 : TILEMM_F64;
    matrix.offset = 2 * matrix.offset + part;
    matrix.col_stride *= 2;
    return matrix;
}

void tm_step_diagonal_elements(tm_steps *steps, int64_t n, bool is_real, tm_terms terms) {
    const int part = is_real && tm_is_complex(steps->type) ? 0 : -1;
    tm_step(steps, (tm_sizes){1, n, 0, 1},
            (tm_terms){.d = diagonal_of(terms.d, part),
                       .beta = terms.beta,
                       .c = diagonal_of(terms.c, part),
                       .bias = diagonal_of(terms.bias, part)});
    if (part == 0) tm_step(steps, (tm_sizes){1, n, 0, 1}, (tm_terms){.d = diagonal_of(terms.d, 1)});
}

/* ---- Temporaries ---- */

static bool is_by_columns(const tilemm_matrix *matrix) {
    return tm_abs(matrix->row_stride) < tm_abs(matrix->col_stride);
}

/* A pool keeps what it is given back, which copies of whole host operands are too large for. */
static bool uses_pool(const tm_steps *steps) {
    return steps->is_gpu && !steps->has_host_operand && steps->queue->backend->take_scratch;
}

static tilemm_status take_memory(const tm_steps *steps, bool is_on_host, size_t bytes, void **memory) {
    if (steps->status != TILEMM_OK) return steps->status;
    if (is_on_host || !uses_pool(steps)) return tilemm_alloc(is_on_host ? NULL : steps->queue, bytes, memory);
    return steps->queue->backend->take_scratch(steps->queue->state, bytes, memory);
}

/* False, with the status as it was, if there is no room. */
static bool allocate(tm_steps *steps, int64_t lines, int64_t pitch, bool is_on_host, tilemm_matrix *made) {
    size_t bytes;
    void *memory = NULL;
    if (__builtin_mul_overflow(lines, pitch * (int64_t)tilemm_type_size(steps->type), &bytes)) bytes = SIZE_MAX;
    is_on_host |= !steps->is_gpu;
    const tilemm_status status = take_memory(steps, is_on_host, bytes, &memory);
    *made = tilemm_by_rows(memory, steps->type, pitch);
    made->flags = is_on_host ? TILEMM_HOST : 0;
    if (status == TILEMM_ERROR_MEMORY) return false;
    steps->status = status;
    if (status != TILEMM_OK) return true;
    steps->temporaries[steps->temporary_count].memory = memory;
    steps->temporaries[steps->temporary_count++].is_on_host = is_on_host;
    return true;
}

static tilemm_matrix allocate_somewhere(tm_steps *steps, int64_t lines, int64_t pitch, bool is_on_host) {
    tilemm_matrix made;
    if (!allocate(steps, lines, pitch, is_on_host, &made) &&
        !(steps->has_host_operand && allocate(steps, lines, pitch, true, &made)))
        steps->status = TILEMM_ERROR_MEMORY;
    return made;
}

tilemm_matrix tm_temporary(tm_steps *steps, int64_t rows, int64_t cols, const tilemm_matrix *like, bool is_on_host) {
    const bool turned = is_by_columns(like);
    const tilemm_matrix made =
        allocate_somewhere(steps, turned ? cols : rows, tm_round_up(turned ? rows : cols, LINE_ALIGNMENT), is_on_host);
    return turned ? tilemm_transposed(made) : made;
}

/* Rows that are `block` elements apart hold the blocks without overlap, and each block starts `block` further right. */
tilemm_matrix tm_temporary_band(tm_steps *steps, int64_t n, int64_t block, const tilemm_matrix *like, bool is_on_host) {
    const int64_t pitch = tm_round_up(tm_min(block, n), LINE_ALIGNMENT);
    const tilemm_matrix made = allocate_somewhere(steps, n + tm_divide_up(n, pitch), pitch, is_on_host);
    return is_by_columns(like) ? tilemm_transposed(made) : made;
}

tilemm_matrix tm_resident(tm_steps *steps, int64_t rows, int64_t cols, tilemm_matrix matrix) {
    if (!steps->is_gpu || !tm_in_host_memory(&matrix)) return matrix;
    const bool turned = is_by_columns(&matrix);
    tilemm_matrix copy;
    if (!allocate(steps, turned ? cols : rows, tm_round_up(turned ? rows : cols, LINE_ALIGNMENT), false, &copy))
        return matrix;
    if (turned) copy = tilemm_transposed(copy);
    tm_copy_step(steps, rows, cols, copy, matrix);
    return copy;
}

/* Unlike tilemm_free, this frees after a failed wait too. */
tilemm_status tm_finish_steps(tm_steps *steps) {
    if (steps->status == TILEMM_OK && !uses_pool(steps)) steps->status = tilemm_wait(steps->queue);
    char cause[TM_MESSAGE_BYTES];
    if (steps->status != TILEMM_OK) {
        snprintf(cause, sizeof cause, "%s", tilemm_last_error());
        if (!uses_pool(steps)) (void)tilemm_wait(steps->queue);
        if (steps->has_written_result) steps->status = TILEMM_ERROR_DEVICE;
    }
    for (int i = 0; i < steps->temporary_count; i++) {
        void *memory = steps->temporaries[i].memory;
        if (steps->temporaries[i].is_on_host)
            (void)tilemm_free(NULL, memory);
        else if (uses_pool(steps))
            (void)steps->queue->backend->return_scratch(steps->queue->state, memory);
        else
            (void)steps->queue->backend->release(steps->queue->state, TM_MEMORY_DEVICE, memory);
    }
    return steps->status == TILEMM_OK ? TILEMM_OK : tm_fail(steps->status, "%s", cause);
}
