/* A problem after validation and canonicalisation: all that a back end ever sees of a call.
 *
 * - m, n and batch are at least 1. k is 0, with A's and B's data NULL, when alpha or k was 0; alpha is then 0 too.
 * - C is absent (type 0) exactly when beta is 0. An absent operand is all zeros.
 * - D is by rows where it can be: a D stored by columns is transposed with the whole problem, and a single column
 *   becomes a single row. A job that is batch-invariant, or in which B alone is quantised or is packed into
 *   nibbles, is never transposed, so a back end must take any strides in D.
 * - A batch that shares B and continues the rows of the other operands is folded into m.
 * - The stride of a dimension of size 1 is 0, except that D's col_stride is then 1. A panel goes by the whole job's
 *   sizes here, so that its operands run the same way, and are shared and aligned alike, however small it is.
 * - TILEMM_CONJUGATE is set on complex inputs only. TILEMM_HOST never reaches a back end, and TILEMM_POINTERS,
 *   alpha_pointer and beta_pointer reach only its `combine`.
 * - With a modulus, the types are integers, D's type holds every residue, there is no activation, and alpha and beta
 *   are residues, in [0, modulus). The matrices may hold any values. Such a job never reaches `combine`.
 * - A quantised job reaches `gemm` and `describe` only if the back end says that it takes it; see quantised.h.
 * - A job with `ends`, `rows` or a gate has no modulus and is never transposed, and one with `ends` or `rows` is never
 *   folded. In groups of rows, A, its scaling, C and D have a batch_stride of 0. In groups along k, A and B have, and
 *   so have their zero points and any scales that vary along k. A job whose k is 0 has no `rows`, and `ends` only if
 *   they cut the rows and there is a bias.
 * - With a gate, n counts the columns of B, C and the bias, and D has half as many.
 * - A job with `rows` or a gate reaches `gemm` and `describe` only if the back end says that it fuses them.
 * - Where `data` is a pointer (not a cl_mem), `offset` is 0: it has been added in. */
#ifndef TM_JOB_H
#define TM_JOB_H

#include <stdbool.h>

#include "tilemm.h"

enum { TM_DEFAULT_SCRATCH_BYTES = 2000000000 };

/* Floating types read `real` and `imag`, rounding them to the type of the sum. Integer types read `integer`. */
typedef struct {
    double real, imag;
    int64_t integer;
} tm_scalar;

/* A tilemm_scaling whose blocks have sides of at least 1. The strides are 0 along a side that has one block. */
typedef struct {
    tilemm_matrix scale, zero;
    int64_t block_rows, block_cols;
    int64_t first_row, first_col; /* of a panel, in the whole matrix */
} tm_scaling;

/* The batch as groups. An end counts as the greatest so far, and as at least 0 and at most the whole's m or k. A panel
 * has groups `first_group` to first_group + batch - 1, and rows from `first_row` on. If it has the last group, it also
 * makes those of its rows that lie past the last end. */
typedef struct {
    const int32_t *ends; /* of the whole job, from its first group; NULL if there are no groups */
    int64_t first_group, first_row;
    bool along_k;
} tm_grouping;

/* The caller's B, if tilemm_pack kept planes of it. `a` or `b` may be any part of these values, or a copy. */
typedef struct {
    char *values; /* NULL if there are no planes */
    int64_t offset_bytes, col_stride, k, n;
} tm_packed;

typedef enum { TM_ALL_OF_D, TM_LOWER_TRIANGLE, TM_UPPER_TRIANGLE } tm_triangle;

static inline tm_triangle tm_transposed_triangle(tm_triangle of) {
    return of == TM_ALL_OF_D ? of : of == TM_LOWER_TRIANGLE ? TM_UPPER_TRIANGLE : TM_LOWER_TRIANGLE;
}

typedef struct {
    int64_t m, n, k, batch;
    tilemm_matrix a, b, c, d, bias;
    tm_scalar alpha, beta;
    const void *alpha_pointer, *beta_pointer; /* where one is set, its scalar is 1 */
    uint64_t modulus;                         /* 0: integers wrap */
    tilemm_activation activation;
    tilemm_accuracy accuracy;
    bool batch_invariant, any_bits, finish_on_cpu; /* the problem's flags */
    bool is_staged;       /* it has host operands, so the back end may never see all of it at once */
    bool is_turned;       /* transposed as a whole: `a` is the caller's B. For messages */
    bool is_swapped;      /* a back end has turned it itself, and D may be by columns */
    tm_triangle triangle; /* all that is needed of a square D without C; the rest may be given any values */
    const char *kernel;
    tm_packed packed;
    bool is_quantised;               /* it has FP8 inputs, or scales */
    tm_scaling a_scaling, b_scaling; /* B's is transposed, so that the columns of both are k */
    tm_grouping groups;
    const int32_t *rows; /* NULL, or those of A and its scaling to take; one outside 0 to a_rows - 1 means the last */
    int64_t a_rows;
    tilemm_gate gate;

    /* This job may be one panel of a larger one. Whatever affects the bits (the scheme, the order of k) is chosen
     * from these sizes, so that the cut into panels never shows in the result. */
    int64_t whole_m, whole_n, whole_batch;
    int64_t other_m, other_n; /* the rows or columns of D that a back end has cut off, for a job of their own */

    void *workspace;
    size_t workspace_bytes;
    size_t scratch_limit_bytes;
    int threads; /* at least 1 */
} tm_job;

#endif
