/* The steps of which the level-3 routines are made: products of blocks, copies, and temporary matrices. Each is a call
 * of tilemm_gemm or tilemm_alloc, so every back end serves.
 *
 * Here TILEMM_HOST marks host memory on a CPU queue too. A copy between two host matrices runs on the CPU. */
#ifndef TM_LEVEL3_STEPS_H
#define TM_LEVEL3_STEPS_H

#include <stdbool.h>

#include "tilemm.h"

enum { TM_MOST_TEMPORARIES = 10 };

/* One routine on one matrix of a batch. */
typedef struct {
    tilemm_queue *queue; /* may be NULL */
    bool is_gpu;
    int threads;
    tilemm_type type;
    tilemm_accuracy accuracy;
    uint32_t flags; /* for every product */
    bool has_host_operand;
    tilemm_status status; /* the first failure, after which every step does nothing */

    const void *result; /* D's data */
    bool has_written_result;

    struct {
        void *memory;
        bool is_on_host;
    } temporaries[TM_MOST_TEMPORARIES];
    int temporary_count;
} tm_steps;

typedef struct {
    int64_t m, n, k, batch;
} tm_sizes;

/* D = alpha A B + beta C + bias. Leave out what is absent; alpha counts only where k is not 0. */
typedef struct {
    tilemm_matrix d;
    tilemm_scalar alpha;
    tilemm_matrix a, b;
    tilemm_scalar beta;
    tilemm_matrix c, bias;
} tm_terms;

void tm_step(tm_steps *steps, tm_sizes sizes, tm_terms terms);
void tm_copy_step(tm_steps *steps, int64_t rows, int64_t cols, tilemm_matrix to, tilemm_matrix from);

/* The step on the elements of an n x n D that lie below the diagonal and in different diagonal blocks of `inner` rows,
 * but in the same one of `outer` rows. Both are powers of two, unless `outer` is at least n. */
void tm_step_below_diagonal(tm_steps *steps, int64_t n, int64_t k, int64_t inner, int64_t outer, tm_terms terms);

/* The step on D's diagonal blocks of `block` rows. The second takes no C, and may leave anything above the diagonal. */
void tm_step_on_diagonal(tm_steps *steps, int64_t n, int64_t k, int64_t block, tm_terms terms);
void tm_step_on_diagonal_triangles(tm_steps *steps, int64_t n, int64_t k, int64_t block, tm_terms terms);

/* D = beta C + bias on D's diagonal. If `is_real`, beta must be real, and the imaginary parts become 0 unread. */
void tm_step_diagonal_elements(tm_steps *steps, int64_t n, bool is_real, tm_terms terms);

/* A matrix by rows, or by columns if `like` is. It lasts until tm_finish_steps. It is on the host if `is_on_host`, or
 * if the device has no room and the routine has host operands anyway. */
tilemm_matrix tm_temporary(tm_steps *steps, int64_t rows, int64_t cols, const tilemm_matrix *like, bool is_on_host);

/* A view of n x n elements of which only the diagonal blocks of `block` rows exist. */
tilemm_matrix tm_temporary_band(tm_steps *steps, int64_t n, int64_t block, const tilemm_matrix *like, bool is_on_host);

/* The matrix itself if it is where the products run or cannot be put there, else a copy that is. */
tilemm_matrix tm_resident(tm_steps *steps, int64_t rows, int64_t cols, tilemm_matrix matrix);

/* Frees the temporaries, waiting only if that needs it. Any failure after D was first written is TILEMM_ERROR_DEVICE.
 */
tilemm_status tm_finish_steps(tm_steps *steps);

static inline bool tm_in_host_memory(const tilemm_matrix *matrix) { return matrix->flags & TILEMM_HOST; }

static inline tilemm_matrix tm_block_at(tilemm_matrix matrix, int64_t row, int64_t col) {
    matrix.offset += row * matrix.row_stride + col * matrix.col_stride;
    return matrix;
}

/* The transpose, conjugated if `is_hermitian`. */
static inline tilemm_matrix tm_mirrored(tilemm_matrix matrix, bool is_hermitian) {
    return tilemm_transposed(is_hermitian ? tilemm_conjugated(matrix) : matrix);
}

/* The terms of the transpose of D. */
static inline tm_terms tm_transposed_terms(tm_terms terms) {
    return (tm_terms){tilemm_transposed(terms.d),   terms.alpha, tilemm_transposed(terms.b),
                      tilemm_transposed(terms.a),   terms.beta,  tilemm_transposed(terms.c),
                      tilemm_transposed(terms.bias)};
}

#endif
