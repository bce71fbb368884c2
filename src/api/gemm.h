/* What the level-3 routines need beside tilemm_gemm. Each takes a problem with a square D. */
#ifndef TM_API_GEMM_H
#define TM_API_GEMM_H

#include "tilemm.h"

/* A product without C, which may leave anything above D's diagonal. */
tilemm_status tm_gemm_lower_triangle(tilemm_queue *queue, const tilemm_problem *problem);

/* D = beta C + bias below the diagonal alone, for device operands of a back end that has `combine`. */
tilemm_status tm_combine_below_diagonal(tilemm_queue *queue, const tilemm_problem *problem);

#endif
