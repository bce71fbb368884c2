/* The planes that tilemm_pack keeps of a wide operand, so that products need not make them.
 *
 * They lie just before its values, and are what a product's scratch would hold for a B by columns without any A: the
 * summary, B's rows, and its planes. Plans that have no use for them read the values, like any other matrix. */
#ifndef TM_CUDA_PREPACKED_H
#define TM_CUDA_PREPACKED_H

#include "cuda/plan/scratch.h"

/* NULL if such a matrix keeps no planes. */
const tm_recipe *tm_prepacked_recipe(int32_t type, int64_t k, int64_t n);

/* The plan of the pack stage that makes them. */
tm_plan tm_prepacking_plan(int32_t type, int64_t k, int64_t n);

/* Its `bytes` are a multiple of TM_SCRATCH_ALIGNMENT, and 0 if there are no planes. */
tm_scratch tm_lay_out_prepacked(int32_t type, int64_t k, int64_t n);

/* Refuses a packed operand that is used with other sizes than its own. */
tilemm_status tm_check_prepacked(const tm_job *job);

/* Whether `x`, the job's A or B, is whole columns of its packed operand. */
bool tm_is_prepacked(const tm_job *job, const tm_operand *x, bool is_b);

/* What is kept of such an operand, from its first row on. */
typedef struct {
    const tm_summary *summary;
    tm_row_range *rows;
    char *planes;
    tm_region region;
} tm_prepacked;

tm_prepacked tm_find_prepacked(const tm_job *job, bool is_b);

/* Its part in a product's pack stage. */
tm_pack_operand tm_prepacked_operand(const tm_job *job, bool is_b);

#endif
