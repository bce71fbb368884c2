/* Queues the passes of job/quantised.h on a stream, whose context is current. */
#ifndef TM_CUDA_RUNTIME_QUANTISED_H
#define TM_CUDA_RUNTIME_QUANTISED_H

#include "cuda/abi/quantised.h"
#include "cuda/runtime/launch.h"

/* Refuses more pieces than a launch can count. */
tilemm_status tm_cut_into_pieces(tm_shape shape, int64_t piece_rows, int64_t piece_cols, tm_matrix_pieces *pieces);

tilemm_status tm_launch_dequantise(tm_target to, const tm_recoding *recoding);
tilemm_status tm_launch_fill_with_ones(tm_target to, int8_t *bytes, int64_t count);
tilemm_status tm_launch_rescale(tm_target to, const tm_job *job, const tm_raw_sums *sums);
tilemm_status tm_launch_quantise(tm_target to, const tm_recoding *recoding);
tilemm_status tm_launch_pack_nibbles(tm_target to, const tm_recoding *recoding, int32_t *stray);

#endif
