/* Queues the kernels of one panel on a stream, whose context is current. */
#ifndef TM_CUDA_LAUNCH_H
#define TM_CUDA_LAUNCH_H

#include "cuda/plan/arguments.h"
#include "cuda/runtime/context.h"
#include "job/backend.h"

typedef struct {
    tm_context *context;
    void *stream;
} tm_target;

tilemm_status tm_launch_panel(tm_target to, const tm_panel *panel);

/* Single launches of it. */
tilemm_status tm_launch_support(tm_target to, tm_support kernel, int64_t blocks, void *arguments);
tilemm_status tm_launch_multiply(tm_target to, const tm_panel *panel);

/* For tm_counts_rows_ahead: adds the panel's rows of A, of B or of both to the counts, which `is_first` starts. */
tilemm_status tm_count_rows(tm_target to, const tm_panel *panel, bool of_a, bool of_b, bool is_first);

/* For tilemm_pack: makes the planes of the rows of `to`, just before them. */
tilemm_status tm_launch_prepacking(tm_target to, const tm_recoding *recoding);

tilemm_status tm_launch_combine(tm_target to, const tm_job *job);
tilemm_status tm_launch_substitute(tm_target to, const tm_substitution *leaf);

#endif
