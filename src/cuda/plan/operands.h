/* A job's matrices in the forms that kernels take, with the flags that say how they may be read. */
#ifndef TM_CUDA_OPERANDS_H
#define TM_CUDA_OPERANDS_H

#include "cuda/abi/params.h"
#include "job/job.h"

tm_operand tm_operand_a(const tm_job *job);
tm_operand tm_operand_b(const tm_job *job);
tm_epilogue tm_epilogue_of(const tm_job *job);
/* Whether its rows in memory consist of whole, aligned four-byte words. */
bool tm_is_word_aligned(tm_operand x, int64_t mn_size, int64_t k);

tm_factor tm_factor_of(tm_scalar scalar, int32_t type);

#endif
