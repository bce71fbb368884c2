/* tilemm_quantize: checks the call, turns it so that x is read along its rows, and hands it to the back end.
 * On a GPU, the blocks of E2M1 are turned into rows instead, since its scales are too narrow to collect their
 * magnitudes. */
#include <inttypes.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/mxfp4.h"
#include "base/sized.h"
#include "base/types.h"
#include "job/canonical.h"
#include "job/overlap.h"
#include "job/queue.h"
#include "job/scaling.h"

#define refuse(...) tm_fail(TILEMM_ERROR_ARGUMENT, __VA_ARGS__)

static tilemm_status check_matrix(const char *name, const tilemm_matrix *matrix, uint32_t types, const char *names) {
    if (!tm_is_type(matrix->type)) return refuse("%s.type is %d; it must be %s", name, matrix->type, names);
    if (!(types >> matrix->type & 1))
        return refuse("%s.type is %s; it must be %s", name, tm_types[matrix->type].name, names);
    if (matrix->flags & ~(uint32_t)(TILEMM_HOST | TILEMM_FOUR_BITS))
        return refuse("%s.flags is 0x%x; it takes only TILEMM_HOST and TILEMM_FOUR_BITS", name, matrix->flags);
    return tm_check_four_bits(name, matrix);
}

static tilemm_status read_call(const tilemm_quantization *call, tm_recoding *recoding) {
    TM_TRY(tm_check_sized_input("quantization", call, TM_SIZES(tilemm_quantization, scaling)));
    if (call->reserved) return refuse("reserved is %u; it must be 0", call->reserved);
    if (call->rows < 0 || call->cols < 0 || call->batch < 0)
        return refuse("rows, cols and batch are %" PRId64 ", %" PRId64 " and %" PRId64 "; none can be negative",
                      call->rows, call->cols, call->batch);
    TM_TRY(check_matrix("x", &call->x, 1U << TILEMM_F32 | 1U << TILEMM_F16 | 1U << TILEMM_BF16, "f32, f16 or bf16"));
    TM_TRY(check_matrix("values", &call->values, TM_FP8_TYPES | 1U << TILEMM_E2M1 | 1U << TILEMM_I8,
                        "e4m3, e5m2, e2m1 or i8"));
    if (!call->scaling.scale.type) return refuse("scaling.scale.type is 0 (absent), but the scales need a place");
    if (call->scaling.zero.type) return refuse("scaling.zero is set, but tilemm_quantize makes no zero points");
    const int64_t rows = call->scaling.block_rows, cols = call->scaling.block_cols;
    if (call->values.type == TILEMM_E2M1 && (tm_min(rows, cols) != 1 || tm_max(rows, cols) != TM_MXFP4_BLOCK))
        return refuse("scaling has blocks of %" PRId64 " x %" PRId64 ", but e2m1 takes 1 x 32 or 32 x 1", rows, cols);
    *recoding = (tm_recoding){{call->rows, call->cols, call->batch}, call->x, .to = call->values};
    return tm_read_scaling("scaling", &call->scaling, call->values.type, recoding->shape, &recoding->scaling);
}

static tilemm_status check_places(const tilemm_queue *queue, const tm_recoding *call) {
    const tm_array arrays[] = {{"values", &call->to, call->shape},
                               {"scaling.scale", &call->scaling.scale, tm_count_blocks(&call->scaling, call->shape)},
                               {"x", &call->from, call->shape}};
    for (const tm_array *array = arrays; array < arrays + TM_COUNT(arrays); array++) {
        if (!array->matrix->data) return refuse("%s.data is NULL", array->name);
        if (tm_is_on_host(array->matrix) && !tm_is_cpu(queue))
            return tm_fail(TILEMM_ERROR_UNSUPPORTED, "%s has TILEMM_HOST, but a GPU quantises only its own memory",
                           array->name);
        for (const tm_array *written = arrays; written < array; written++) TM_TRY(tm_check_apart(*written, *array));
    }
    TM_TRY(tm_check_distinct(arrays[0]));
    return tm_check_distinct(arrays[1]);
}

tilemm_status tilemm_quantize(tilemm_queue *queue, const tilemm_quantization *quantization) {
    const tilemm_queue *target = tm_queue_or_cpu(queue);
    tm_recoding call;
    TM_TRY(read_call(quantization, &call));
    if (!target->backend->quantised)
        return tm_fail(TILEMM_ERROR_UNSUPPORTED, "%s does not quantise; use CUDA or the CPU", target->backend->name);
    if (!call.shape.rows || !call.shape.cols || !call.shape.batch) return TILEMM_OK;
    TM_TRY(check_places(target, &call));
    tm_tidy_matrix(&call.from, call.shape, true);
    tm_tidy_matrix(&call.to, call.shape, true);
    tm_tidy_scaling(&call.scaling);
    call.threads = tm_queue_threads(target);
    const bool needs_blocks_in_rows = call.to.type == TILEMM_E2M1 && !tm_is_cpu(target);
    if (needs_blocks_in_rows ? call.scaling.block_rows > 1 : tm_is_by_columns(&call.from))
        call = tm_transposed_recoding(call);
    return target->backend->quantised->quantise(target->state, &call);
}
