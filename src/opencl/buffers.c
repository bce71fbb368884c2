#include "opencl/buffers.h"

#include <inttypes.h>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/operand.h"
#include "core/overlap.h"
#include "core/types.h"

enum { WORKSPACE_ALIGNMENT = 64 };

typedef struct {
    cl_mem root; /* the buffer itself, or the one that it is a sub-buffer of */
    size_t origin_bytes, bytes;
    cl_bitfield flags;
} buffer;

/* The OpenCL loader jumps through an object's first word unchecked, so a host pointer must be caught before that. */
static bool may_be_buffer(const tm_cl_context *context, const void *memory) {
    if ((uintptr_t)memory % sizeof(void *) != 0) return false;
    return !context->buffer_dispatch || memcmp(memory, &context->buffer_dispatch, sizeof(void *)) == 0;
}

#define QUERY(memory, what, into)                                                                                      \
    (tm_cl.GetMemObjectInfo(memory, what, sizeof(__typeof__(into)), &(into), NULL) == CL_SUCCESS)

static tilemm_status read_buffer(const tm_cl_context *context, const char *name, const void *memory, buffer *found) {
    cl_mem handle = (cl_mem)memory;
    cl_context owner = NULL;
    cl_uint type = 0;
    *found = (buffer){0};
    if (!may_be_buffer(context, memory) || !QUERY(handle, CL_MEM_TYPE, type) || type != CL_MEM_OBJECT_BUFFER ||
        !QUERY(handle, CL_MEM_CONTEXT, owner) || !QUERY(handle, CL_MEM_SIZE, found->bytes) ||
        !QUERY(handle, CL_MEM_FLAGS, found->flags) || !QUERY(handle, CL_MEM_OFFSET, found->origin_bytes) ||
        !QUERY(handle, CL_MEM_ASSOCIATED_MEMOBJECT, found->root))
        return tm_fail(TILEMM_ERROR_ARGUMENT,
                       "%s is %p, which is not a cl_mem buffer of this device (a host operand needs TILEMM_HOST)", name,
                       memory);
    if (owner != context->handle)
        return tm_fail(TILEMM_ERROR_ARGUMENT, "%s is %p, a buffer of another context than the queue's", name, memory);
    if (!found->root) found->root = handle;
    return TILEMM_OK;
}

tilemm_status tm_cl_check_range(const tm_cl_context *context, const char *name, const void *memory, size_t start_bytes,
                                size_t bytes) {
    buffer found;
    TM_TRY(read_buffer(context, name, memory, &found));
    if (start_bytes <= found.bytes && bytes <= found.bytes - start_bytes) return TILEMM_OK;
    return tm_fail(TILEMM_ERROR_ARGUMENT, "%s is a buffer of %zu bytes, too small for %zu bytes at offset %zu", name,
                   found.bytes, bytes, start_bytes);
}

/* The bytes from the start of its buffer to the operand's first, and to one past its last. */
static void find_extent(const tm_job *job, tm_role operand, int64_t *start, int64_t *end) {
    const tilemm_matrix *x = tm_matrix_of(job, operand);
    const tm_shape shape = tm_shape_of(job, operand);
    const int64_t reaches[] = {(shape.rows - 1) * x->row_stride, (shape.cols - 1) * x->col_stride,
                               (shape.batch - 1) * x->batch_stride};
    *start = *end = x->offset;
    for (int axis = 0; axis < TM_COUNT(reaches); axis++) *(reaches[axis] < 0 ? start : end) += reaches[axis];
    *start *= tm_element_bytes(x);
    *end = (*end + 1) * tm_element_bytes(x);
}

static tilemm_status check_workspace(const tm_cl_context *context, const tm_job *job, buffer *found) {
    void *host = NULL;
    TM_TRY(tm_cl_check_range(context, "workspace", job->workspace, 0, job->workspace_bytes));
    TM_TRY(read_buffer(context, "workspace", job->workspace, found));
    if (found->flags & (CL_MEM_READ_ONLY | CL_MEM_WRITE_ONLY))
        return tm_fail(TILEMM_ERROR_ARGUMENT, "workspace is %p, a buffer without CL_MEM_READ_WRITE", job->workspace);
    if (QUERY((cl_mem)job->workspace, CL_MEM_HOST_PTR, host) && (uintptr_t)host % WORKSPACE_ALIGNMENT != 0)
        return tm_fail(TILEMM_ERROR_ARGUMENT, "workspace uses host memory at %p, which is not aligned to %d bytes",
                       host, WORKSPACE_ALIGNMENT);
    return TILEMM_OK;
}

static tilemm_status check_operand(const tm_cl_context *context, const tm_job *job, tm_role operand,
                                   const buffer *workspace, buffer *found) {
    static const char *const names[TM_OPERANDS] = {"a.data", "b.data", "c.data", "bias.data", "d.data"};
    const char *name = names[job->is_turned && operand <= TM_B ? TM_B - operand : operand];
    int64_t start, end;
    TM_TRY(read_buffer(context, name, tm_matrix_of(job, operand)->data, found));
    find_extent(job, operand, &start, &end);
    if (start < 0 || (uint64_t)end > found->bytes)
        return tm_fail(TILEMM_ERROR_ARGUMENT,
                       "%s is a buffer of %zu bytes, but the matrix lies from byte %" PRId64 " to %" PRId64, name,
                       found->bytes, start, end);
    if (found->flags & (operand == TM_D ? CL_MEM_READ_ONLY : CL_MEM_WRITE_ONLY))
        return tm_fail(TILEMM_ERROR_ARGUMENT, "%s is a buffer with %s", name,
                       operand == TM_D ? "CL_MEM_READ_ONLY" : "CL_MEM_WRITE_ONLY");
    /* The core has already tested a workspace against operands of the very same cl_mem. */
    if (found->root == workspace->root && tm_matrix_of(job, operand)->data != job->workspace &&
        found->origin_bytes + (size_t)start < workspace->origin_bytes + job->workspace_bytes &&
        workspace->origin_bytes < found->origin_bytes + (size_t)end)
        return tm_fail(TILEMM_ERROR_ARGUMENT, "workspace overlaps %s: they are parts of one buffer", name);
    return TILEMM_OK;
}

tilemm_status tm_cl_check_buffers(const tm_cl_context *context, const tm_job *job) {
    buffer workspace = {0}, found;
    if (job->workspace) TM_TRY(check_workspace(context, job, &workspace));
    tm_job in_roots = *job;
    in_roots.workspace_bytes = 0;
    bool has_sub_buffer = false;
    for (tm_role operand = TM_A; operand < TM_OPERANDS; operand++) {
        if (!tm_is_used(job, operand)) continue;
        TM_TRY(check_operand(context, job, operand, &workspace, &found));
        tilemm_matrix *matrix = tm_editable_matrix_of(&in_roots, operand);
        has_sub_buffer |= found.root != matrix->data;
        matrix->data = found.root;
        matrix->offset += (int64_t)found.origin_bytes / tm_element_bytes(matrix);
    }
    if (!has_sub_buffer || tm_check_overlap(&in_roots, false) == TILEMM_OK) return TILEMM_OK;
    return tm_fail(TILEMM_ERROR_ARGUMENT, "d overlaps an input: they are sub-buffers or parts of one buffer");
}
