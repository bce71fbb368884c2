/* tilemm_pack. The packed B lies along k, in aligned columns: as it was, or in the nibbles of base/nibbles.h.
 * Before those values, the back end may keep the planes into which it would split them for every product, unless
 * they are a batch. */
#include <inttypes.h>

#include "base/error.h"
#include "base/nibbles.h"
#include "base/sized.h"
#include "base/types.h"
#include "job/canonical.h"
#include "job/overlap.h"
#include "job/queue.h"
#include "job/span.h"

#define refuse(...) tm_fail(TILEMM_ERROR_ARGUMENT, __VA_ARGS__)

static tilemm_status check_call(const tilemm_packing *call) {
    TM_TRY(tm_check_sized_input("packing", call, TM_SIZES(tilemm_packing, batch)));
    if (call->accuracy < TILEMM_ACCURACY_DEFAULT || call->accuracy > TILEMM_ACCURACY_TF32)
        return refuse("accuracy is %d, which is not a tilemm_accuracy", call->accuracy);
    if (call->k < 0 || call->n < 0 || tm_max(call->k, call->n) > TM_MOST_QUANTISED_SIDE ||
        call->k * call->n > TM_FARTHEST_BYTES / 32)
        return refuse("k is %" PRId64 " and n is %" PRId64 "; each must be from 0 to 2^29, and fit in memory", call->k,
                      call->n);
    if (call->batch < 0 || call->batch > TM_FARTHEST_BYTES / 32 / tm_max(tm_round_up(call->k, 128) * call->n, 1))
        return refuse("batch is %" PRId64 "; it cannot be negative, and must fit in memory", call->batch);
    if (!tm_is_type(call->b.type)) return refuse("b.type is %d, which is not a tilemm_type", call->b.type);
    if (call->b.type == TILEMM_E8M0) return refuse("b.type is e8m0, which is only for scales; they need no packing");
    if (call->b.flags & ~(uint32_t)(TILEMM_CONJUGATE | TILEMM_HOST | TILEMM_FOUR_BITS))
        return refuse("b.flags is 0x%x; it takes only TILEMM_CONJUGATE, TILEMM_HOST and TILEMM_FOUR_BITS",
                      call->b.flags);
    return tm_check_four_bits("b", &call->b);
}

static tm_shape shape_of(const tilemm_packing *call) { return (tm_shape){call->k, call->n, tm_max(call->batch, 1)}; }

/* Long columns start on a cache line. A type wider than a byte has TILEMM_PACKED only if it has planes, and is then
 * conjugated as it is copied. */
static tilemm_matrix lay_out(const tilemm_packing *call, int64_t planes_bytes) {
    const int64_t bytes = tm_element_bytes(&call->b), column_bytes = call->k * bytes;
    const uint32_t given = call->b.flags | (call->b.type == TILEMM_E2M1 ? TILEMM_FOUR_BITS : 0);
    const int64_t stride = given & TILEMM_FOUR_BITS ? TM_NIBBLE_ROW_BYTES(call->k)
                                                    : tm_round_up(column_bytes, column_bytes < 1024 ? 16 : 128) / bytes;
    const uint32_t flags = planes_bytes ? TILEMM_PACKED : given | (bytes == 1 ? TILEMM_PACKED : 0);
    const int64_t batch_stride = call->batch > 1 ? stride * call->n : 0;
    return (tilemm_matrix){call->memory, planes_bytes / bytes, 1, stride, batch_stride, call->b.type, flags};
}

static tilemm_status check_places(const tilemm_queue *queue, const tilemm_packing *call, size_t bytes) {
    const tilemm_matrix memory = tilemm_by_rows(call->memory, TILEMM_U8, 0);
    if (call->bytes < bytes)
        return tm_fail(TILEMM_ERROR_MEMORY, "bytes is %zu, but the packed B needs %zu", call->bytes, bytes);
    if ((uintptr_t)call->memory % 16) return refuse("memory is %p; it must be aligned to 16 bytes", call->memory);
    if (!call->k || !call->n) return TILEMM_OK;
    if (!call->b.data) return refuse("b.data is NULL");
    if (tm_is_on_host(&call->b) && !tm_is_cpu(queue))
        return tm_fail(TILEMM_ERROR_UNSUPPORTED, "b has TILEMM_HOST, but a GPU packs only its own memory");
    return tm_check_apart((tm_array){"memory", &memory, {1, (int64_t)bytes, 1}},
                          (tm_array){"b", &call->b, shape_of(call)});
}

/* A value that does not fit is left in the word at `stray`. */
static tilemm_status pack_nibbles(tilemm_queue *queue, const tm_recoding *columns, int32_t *stray) {
    const tilemm_queue *target = tm_queue_or_cpu(queue);
    int32_t value = 0;
    TM_TRY(tilemm_copy(queue, TILEMM_TO_DEVICE, stray, 0, &value, 0, sizeof value));
    TM_TRY(target->backend->quantised->pack_nibbles(target->state, columns, stray));
    TM_TRY(tilemm_copy(queue, TILEMM_TO_HOST, &value, 0, stray, 0, sizeof value));
    if (value && columns->from.type == TILEMM_E2M1)
        return refuse("b holds the byte %d, but an e2m1 has only the low four bits", value & 255);
    return value ? refuse("b holds %d, but with TILEMM_FOUR_BITS its values must lie from -8 to 7", value) : TILEMM_OK;
}

tilemm_status tilemm_pack(tilemm_queue *queue, tilemm_packing *packing) {
    const tilemm_queue *target = tm_queue_or_cpu(queue);
    TM_TRY(check_call(packing));
    if (!target->backend->quantised)
        return tm_fail(TILEMM_ERROR_UNSUPPORTED, "%s does not pack; use CUDA or the CPU", target->backend->name);
    const tm_quantised_steps *steps = target->backend->quantised;
    const int64_t planes_bytes =
        steps->planes_bytes && packing->batch <= 1 ? steps->planes_bytes(target->state, packing) : 0;
    const tilemm_matrix packed = lay_out(packing, planes_bytes);
    const int64_t end =
        planes_bytes + packed.col_stride * packing->n * shape_of(packing).batch * tm_element_bytes(&packed);
    /* The checks of a product's memory take the last column for k bytes long. */
    const size_t bytes = (size_t)(end + (tm_has_nibbles(&packed) ? tm_round_up(packing->k, 16) : 0) + 16);
    if (!packing->memory) {
        packing->bytes = bytes;
        return TILEMM_OK;
    }
    TM_TRY(check_places(target, packing, bytes));
    TM_TRY(tilemm_wait(queue));
    tm_recoding columns = {{packing->n, packing->k, shape_of(packing).batch},
                           tilemm_transposed(packing->b),
                           tilemm_transposed(packed),
                           {.block_rows = 1, .block_cols = 1},
                           tm_queue_threads(target)};
    if (packing->k && packing->n) {
        tm_tidy_matrix(&columns.from, columns.shape, true);
        columns.from.flags &= planes_bytes ? TILEMM_CONJUGATE : 0;
        columns.to.data = (char *)packing->memory + planes_bytes;
        columns.to.offset = columns.to.flags = 0;
        columns.shape.batch = 1;
        for (int64_t batch = 0; batch < shape_of(packing).batch; batch++) {
            tm_recoding one = columns;
            one.from.data = (char *)one.from.data + batch * one.from.batch_stride * tm_element_bytes(&packed);
            one.to.data = (char *)one.to.data + batch * one.to.batch_stride * tm_element_bytes(&packed);
            TM_TRY(tm_has_nibbles(&packed) ? pack_nibbles(queue, &one, (int32_t *)((char *)packing->memory + end))
                                           : steps->copy_rows(target->state, &one));
        }
        if (planes_bytes) TM_TRY(steps->pack_planes(target->state, &columns));
        TM_TRY(tilemm_wait(queue));
    }
    packing->packed = packed;
    return TILEMM_OK;
}
