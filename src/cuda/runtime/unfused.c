#include "cuda/runtime/unfused.h"

#include "base/error.h"
#include "cuda/abi/lowering.h"
#include "cuda/plan/operands.h"
#include "cuda/runtime/quantised.h"

tilemm_status tm_launch_gather(tm_target to, const tm_gather *gather) {
    const tm_shape shape = gather->shape;
    const uint32_t bytes = (uint32_t)tm_element_bytes(&gather->from), units = tm_is_complex(gather->from.type) ? 2 : 1;
    if (shape.cols > INT32_MAX)
        return tm_fail(TILEMM_ERROR_UNSUPPORTED, "k is %lld; with rows it must be below 2^31", (long long)shape.cols);
    tm_gather_rows arguments = {tm_view_of(&gather->from, gather->all_rows, shape.cols),
                                tm_view_of(&gather->to, shape.rows, shape.cols),
                                gather->rows,
                                .block_rows = tm_make_divisor((uint32_t)gather->block_rows),
                                (uint32_t)gather->all_rows - 1,
                                (uint32_t)shape.cols,
                                bytes / units,
                                units};
    TM_TRY(tm_cut_into_pieces(shape, 1, TM_GATHERED_BYTES / bytes, &arguments.pieces));
    return tm_launch_support(to, TM_SUPPORT_gather_rows, tm_divide_up(arguments.pieces.count, TM_SUPPORT_THREADS),
                             &arguments);
}

tilemm_status tm_launch_gate(tm_target to, const tm_job *job, const tilemm_matrix *parts) {
    const tm_shape shape = tm_shape_of(job, TM_D);
    tm_gate_parts arguments = {tm_view_of(parts, shape.rows, job->n), tm_view_of(&job->d, shape.rows, shape.cols),
                               .cols = (uint32_t)shape.cols, (int32_t)job->gate, (int32_t)job->activation};
    TM_TRY(tm_cut_into_pieces(shape, 1, TM_GATED_COLS, &arguments.pieces));
    return tm_launch_support(to, parts->type == TILEMM_F64 ? TM_SUPPORT_gate_f64 : TM_SUPPORT_gate_f32,
                             tm_divide_up(arguments.pieces.count, TM_SUPPORT_THREADS), &arguments);
}
