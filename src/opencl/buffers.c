#include "opencl/buffers.h"

#include <inttypes.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/types.h"
#include "job/operand.h"

enum { WORKSPACE_ALIGNMENT = 64 };

typedef struct {
    cl_mem handle;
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
    *found = (buffer){.handle = handle};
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

static const char *name_of(const tm_job *job, tm_role operand) {
    static const char *const names[TM_OPERANDS] = {"a.data", "b.data", "c.data", "bias.data", "d.data"};
    return names[job->is_turned && operand <= TM_B ? TM_B - operand : operand];
}

static tilemm_status check_operand(const tm_cl_context *context, const tm_job *job, tm_role operand, buffer *found) {
    const char *name = name_of(job, operand);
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
    return TILEMM_OK;
}

/* OpenCL leaves it undefined to write a buffer while a parent or a sub-buffer that overlaps it is in use, whichever
 * bytes are touched. The core has already tested matrices that lie in the very same cl_mem. */
static tilemm_status check_apart(const char *written_name, const buffer *written, const char *name,
                                 const buffer *other) {
    if (written->root != other->root || written->handle == other->handle ||
        written->origin_bytes >= other->origin_bytes + other->bytes ||
        other->origin_bytes >= written->origin_bytes + written->bytes)
        return TILEMM_OK;
    return tm_fail(
        TILEMM_ERROR_ARGUMENT,
        "%s overlaps %s: they are different cl_mem objects that share memory; give both the same one, with offsets",
        written_name, name);
}

tilemm_status tm_cl_check_buffers(const tm_cl_context *context, const tm_job *job) {
    buffer workspace = {0}, found[TM_OPERANDS] = {0};
    if (job->workspace) TM_TRY(check_workspace(context, job, &workspace));
    for (tm_role operand = TM_A; operand < TM_OPERANDS; operand++)
        if (tm_is_used(job, operand)) TM_TRY(check_operand(context, job, operand, &found[operand]));
    for (tm_role operand = TM_A; operand < TM_OPERANDS; operand++) {
        TM_TRY(check_apart("d.data", &found[TM_D], name_of(job, operand), &found[operand]));
        TM_TRY(check_apart("workspace", &workspace, name_of(job, operand), &found[operand]));
    }
    return TILEMM_OK;
}
