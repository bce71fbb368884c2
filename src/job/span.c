#include "job/span.h"

#include <inttypes.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/types.h"

/* The bytes from `data` to an operand's lowest and highest elements. */
typedef struct {
    int64_t lowest, highest;
} extent;

static inline bool to_bytes(int64_t steps, int64_t stride, int64_t element_bytes, int64_t *bytes) {
    return !__builtin_mul_overflow(steps, stride, bytes) && !__builtin_mul_overflow(*bytes, element_bytes, bytes) &&
           *bytes >= -TM_FARTHEST_BYTES && *bytes <= TM_FARTHEST_BYTES;
}

static inline tilemm_status extend(extent *reach, int64_t count, int64_t stride, int64_t element_bytes,
                                   const char *name, const char *field) {
    int64_t bytes;
    if (count == 1) return TILEMM_OK;
    if (!to_bytes(count - 1, stride, element_bytes, &bytes))
        return tm_fail(TILEMM_ERROR_ARGUMENT,
                       "%s.%s is %" PRId64 ", and %" PRId64 " such steps overflow the address space", name, field,
                       stride, count - 1);
    reach->lowest += tm_min(bytes, 0);
    reach->highest += tm_max(bytes, 0);
    return TILEMM_OK;
}

static tilemm_status find_extent(const tilemm_matrix *matrix, tm_shape shape, const char *name, extent *reach) {
    const int64_t element_bytes = tm_element_bytes(matrix);
    int64_t bytes;
    if (!to_bytes(1, matrix->offset, element_bytes, &bytes))
        return tm_fail(TILEMM_ERROR_ARGUMENT, "%s.offset is %" PRId64 ", which overflows the address space", name,
                       matrix->offset);
    *reach = (extent){bytes, bytes};
    TM_TRY(extend(reach, shape.rows, matrix->row_stride, element_bytes, name, "row_stride"));
    TM_TRY(extend(reach, shape.cols, matrix->col_stride, element_bytes, name, "col_stride"));
    return extend(reach, shape.batch, matrix->batch_stride, element_bytes, name, "batch_stride");
}

static tilemm_status check_address(const tilemm_matrix *matrix, const char *name, extent reach) {
    const int64_t bytes = tm_element_bytes(matrix), alignment = tm_is_complex(matrix->type) ? bytes / 2 : bytes;
    const uintptr_t address = (uintptr_t)matrix->data;
    uintptr_t end;
    if (address & (uintptr_t)(alignment - 1))
        return tm_fail(TILEMM_ERROR_ARGUMENT, "%s.data is %p, but %s elements must be aligned to %" PRId64 " bytes",
                       name, matrix->data, tm_types[matrix->type].name, alignment);
    if (address && (__builtin_add_overflow(address, reach.lowest, &end) ||
                    __builtin_add_overflow(address, reach.highest + bytes, &end)))
        return tm_fail(TILEMM_ERROR_ARGUMENT,
                       "%s.data is %p, and its offset and strides reach from %" PRId64 " to %" PRId64
                       " bytes past it, outside the address space",
                       name, matrix->data, reach.lowest, reach.highest + bytes);
    return TILEMM_OK;
}

static inline tilemm_status find_span(tm_array array, bool takes_pointers, tm_span *span) {
    const tilemm_matrix *matrix = array.matrix;
    const char *name = array.name;
    const bool is_pointer = tm_is_pointer(matrix, takes_pointers);
    extent reach;
    TM_TRY(find_extent(matrix, array.shape, name, &reach));
    if (is_pointer) TM_TRY(check_address(matrix, name, reach));
    if (!is_pointer && reach.lowest < 0)
        return tm_fail(TILEMM_ERROR_ARGUMENT,
                       "%s.offset is %" PRId64 ", which puts an element %" PRId64 " bytes before its buffer", name,
                       matrix->offset, -reach.lowest);
    const uint64_t base = is_pointer ? (uintptr_t)matrix->data : 0;
    if (matrix->data)
        *span = (tm_span){is_pointer ? NULL : matrix->data, base + (uint64_t)reach.lowest,
                          base + (uint64_t)(reach.highest + tm_element_bytes(matrix))};
    return TILEMM_OK;
}

tilemm_status tm_find_span(tm_array array, tm_span *span) {
    *span = (tm_span){0};
    return find_span(array, true, span);
}

tilemm_status tm_find_spans(const tm_job *job, bool takes_pointers, tm_span spans[TM_OPERANDS]) {
    TM_FOR_EACH_OPERAND (operand) {
        spans[operand] = (tm_span){0};
        if (tm_is_used(job, operand)) TM_TRY(find_span(tm_array_of(job, operand), takes_pointers, &spans[operand]));
    }
    return TILEMM_OK;
}
