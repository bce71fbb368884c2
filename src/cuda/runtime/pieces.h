/* Plans a job as the one or two jobs that run: it may be turned, and it may be cut into a head and a tail. */
#ifndef TM_CUDA_PIECES_H
#define TM_CUDA_PIECES_H

#include "cuda/plan/plan.h"
#include "cuda/runtime/context.h"

typedef struct {
    tm_job job;
    tm_query query;
    tm_plan plan;
} tm_piece;

typedef struct {
    tm_piece each[2];
    int count;
    int64_t scratch_bytes; /* which they use in turn; after TILEMM_ERROR_MEMORY, what the smallest panel needs */
} tm_job_pieces;

tilemm_status tm_plan_pieces(const tm_context *context, const tm_job *job, tm_job_pieces *pieces);

void tm_describe_pieces(const tm_job_pieces *pieces, tilemm_plan_info *info);

#endif
