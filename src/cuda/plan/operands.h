/* A job's matrices in the forms that kernels take, with the flags that say how they may be read. */
#ifndef TM_CUDA_OPERANDS_H
#define TM_CUDA_OPERANDS_H

#include "cuda/abi/params.h"
#include "job/job.h"

tm_operand tm_operand_a(const tm_job *job);
tm_operand tm_operand_b(const tm_job *job);
tm_epilogue tm_epilogue_of(const tm_job *job);
tm_view tm_view_of(const tilemm_matrix *matrix, int64_t rows, int64_t cols);

/* `of` is the scaling's `scale` or its `zero`. */
tm_blocks tm_blocks_of(const tm_scaling *scaling, const tilemm_matrix *of);

/* For the back end's `combine`, but for the blocks. */
tm_combine tm_combine_of(const tm_job *job);

tm_factor tm_factor_of(tm_scalar scalar, int32_t type);

#endif
