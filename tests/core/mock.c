#include "core/mock.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/types.h"
#include "job/operand.h"
#include "job/queue.h"

#define RULE(condition) ((condition) ? (void)0 : broken(__LINE__, #condition))

enum { MOST_BLOCKS = 64, MOST_PENDING = 4, ALIGNMENT = 256, UNWRITTEN = 0x5b };

typedef struct {
    char *data;
    int64_t bytes;
    tm_memory_kind kind;
    uint64_t users, writers; /* a bit for each stream that has not been waited for since */
} block;

/* A copy if `bytes` is set, else a product. */
typedef struct {
    char *to;
    const char *from;
    size_t bytes;
    tm_job job;
} work;

typedef struct {
    bool takes_pointers;
    uint64_t bit;
    int pending_count;
    work pending[MOST_PENDING];
} stream;

mock_device mock;
static block blocks[MOST_BLOCKS];
static int all_pending;
static uint64_t open_bits;

static _Noreturn void broken(int line, const char *condition) {
    fprintf(stderr, "mock.c:%d: the core broke a rule: %s\n", line, condition);
    exit(1);
}

static tilemm_status count_call(void) {
    mock.calls++;
    if (mock.calls == mock.failing_call || (mock.stays_failed && mock.failing_call && mock.calls > mock.failing_call))
        return tm_fail(mock.failure, "the mock failed call %lld", (long long)mock.calls);
    return TILEMM_OK;
}

/* ---- Memory ---- */

static block *block_at(const stream *on, const void *memory) {
    for (block *each = blocks; each < blocks + MOST_BLOCKS; each++) {
        const bool is_handle = each->kind == TM_MEMORY_DEVICE && !on->takes_pointers;
        if (is_handle ? memory == each && each->data : (uintptr_t)memory - (uintptr_t)each->data < (size_t)each->bytes)
            return each;
    }
    return NULL;
}

/* The address of `memory`, once the bytes from `low` to `high` past it are known to be the device's. */
static char *device_range(const stream *on, const void *memory, int64_t low, int64_t high) {
    const block *owner = block_at(on, memory);
    RULE(owner && owner->kind == TM_MEMORY_DEVICE);
    const int64_t start = on->takes_pointers ? (const char *)memory - owner->data : 0;
    RULE(start + low >= 0 && start + high <= owner->bytes);
    return owner->data + start;
}

/* A buffer that is reached through a handle may not be changed on one queue while another uses any part of it. */
static void use(const stream *on, const void *memory, bool writes) {
    if (on->takes_pointers) return;
    block *owner = block_at(on, memory);
    RULE(((writes ? owner->users : owner->writers) & ~on->bit) == 0);
    owner->users |= on->bit;
    owner->writers |= writes ? on->bit : 0;
}

static void end_uses(const stream *on) {
    for (block *each = blocks; each < blocks + MOST_BLOCKS; each++) {
        each->users &= ~on->bit;
        each->writers &= ~on->bit;
    }
}

char *mock_contents(const tilemm_queue *queue, void *memory) { return device_range(queue->state, memory, 0, 0); }

static bool fits(int64_t bytes, int64_t capacity_bytes) { return capacity_bytes == 0 || bytes <= capacity_bytes; }

static tilemm_status allocate(void *state, tm_memory_kind kind, size_t bytes, void **memory) {
    const bool on_device = kind == TM_MEMORY_DEVICE;
    int64_t *total = on_device ? &mock.device_bytes : &mock.pinned_bytes;
    RULE(bytes > 0);
    TM_TRY(count_call());
    if (!fits(*total + (int64_t)bytes, on_device ? mock.device_capacity_bytes : mock.pinned_capacity_bytes))
        return tm_fail(TILEMM_ERROR_MEMORY, "the mock is out of memory");
    block *spare = blocks;
    while (spare->data) RULE(++spare < blocks + MOST_BLOCKS);
    void *data;
    RULE(posix_memalign(&data, ALIGNMENT, bytes) == 0);
    *spare = (block){.data = memset(data, UNWRITTEN, bytes), .bytes = (int64_t)bytes, .kind = kind};
    *memory = on_device && !((stream *)state)->takes_pointers ? (void *)spare : data;
    *total += spare->bytes;
    mock.allocations++;
    mock.most_device_bytes = tm_max(mock.most_device_bytes, mock.device_bytes);
    return TILEMM_OK;
}

static tilemm_status release(void *state, tm_memory_kind kind, void *memory) {
    block *owner = block_at(state, memory);
    RULE(owner && owner->kind == kind && all_pending == 0);
    *(kind == TM_MEMORY_DEVICE ? &mock.device_bytes : &mock.pinned_bytes) -= owner->bytes;
    free(owner->data);
    *owner = (block){0};
    return TILEMM_OK;
}

/* ---- Work ---- */

static void perform(const work *item) {
    if (item->bytes)
        memmove(item->to, item->from, item->bytes);
    else
        RULE(tm_cpu_backend.gemm(NULL, &item->job) == TILEMM_OK);
}

static tilemm_status submit(stream *on, bool is_late, const work *item) {
    RULE(on->pending_count < MOST_PENDING);
    if (is_late || on->pending_count) {
        on->pending[on->pending_count++] = *item;
        all_pending++;
    } else {
        perform(item);
    }
    return TILEMM_OK;
}

/* A failed wait loses the queue's work. */
static tilemm_status wait_for(void *state) {
    stream *on = state;
    if (mock.is_capturing) return tm_fail(TILEMM_ERROR_UNSUPPORTED, "the stream is under graph capture");
    const tilemm_status status = count_call();
    for (int at = 0; at < on->pending_count && status == TILEMM_OK; at++) perform(&on->pending[at]);
    all_pending -= on->pending_count;
    on->pending_count = 0;
    end_uses(on);
    mock.waits++;
    return status;
}

static char *copy_end(const stream *on, bool on_device, const void *memory, size_t offset, size_t bytes) {
    if (on_device) return device_range(on, memory, 0, (int64_t)(offset + bytes)) + offset;
    const block *pinned = block_at(on, memory);
    RULE(!pinned || (const char *)memory + offset + bytes <= pinned->data + pinned->bytes);
    return (char *)memory + offset;
}

static tilemm_status copy(void *state, tilemm_direction direction, void *to, size_t to_offset, const void *from,
                          size_t from_offset, size_t bytes) {
    RULE(bytes > 0 && !mock.is_capturing);
    TM_TRY(count_call());
    const work item = {.to = copy_end(state, direction != TILEMM_TO_HOST, to, to_offset, bytes),
                       .from = copy_end(state, direction != TILEMM_TO_DEVICE, from, from_offset, bytes),
                       .bytes = bytes};
    if (direction != TILEMM_TO_HOST) use(state, to, true);
    if (direction != TILEMM_TO_DEVICE) use(state, from, false);
    if (direction == TILEMM_TO_DEVICE) mock.bytes_sent += (int64_t)bytes;
    return submit(state, mock.copies_are_late, &item);
}

static void check_operand(const tm_job *job, tm_role operand, bool takes_pointers) {
    const tilemm_matrix *matrix = tm_matrix_of(job, operand);
    const tm_shape shape = tm_whole_shape_of(job, operand);
    if (!tm_is_used(job, operand))
        RULE(!matrix->data && !matrix->offset && !matrix->row_stride && !matrix->col_stride && !matrix->batch_stride);
    RULE(shape.rows != 1 || matrix->row_stride == 0);
    RULE(shape.cols != 1 || matrix->col_stride == (operand == TM_D));
    RULE(shape.batch != 1 || matrix->batch_stride == 0);
    RULE(matrix->flags == 0 || (matrix->flags == TILEMM_CONJUGATE && tm_is_complex(matrix->type) && operand != TM_D));
    RULE(!takes_pointers || matrix->offset == 0);
}

static tilemm_status describe(void *state, const tm_job *job, tilemm_plan_info *info) {
    RULE(job->m >= 1 && job->n >= 1 && job->batch >= 1 && job->threads >= 1 && job->scratch_limit_bytes > 0);
    RULE(job->whole_m >= job->m && job->whole_n >= job->n && job->whole_batch >= job->batch);
    RULE((job->k == 0) == (job->alpha.real == 0 && job->alpha.imag == 0));
    RULE((job->c.type == TILEMM_ABSENT) == (job->beta.real == 0 && job->beta.imag == 0));
    for (tm_role operand = TM_A; operand < TM_OPERANDS; operand++)
        check_operand(job, operand, ((stream *)state)->takes_pointers);
    if (job->kernel && job->m % 2) return tm_fail(TILEMM_ERROR_UNSUPPORTED, "the kernel takes only an even m");
    *info = (tilemm_plan_info){.kernel = "even", .description = "a mock"};
    return TILEMM_OK;
}

static void resolve(const stream *on, tilemm_matrix *matrix, tm_shape shape) {
    const int64_t spans[] = {(shape.rows - 1) * matrix->row_stride, (shape.cols - 1) * matrix->col_stride,
                             (shape.batch - 1) * matrix->batch_stride};
    const int64_t bytes = tm_element_bytes(matrix);
    int64_t low = matrix->offset, high = matrix->offset + 1;
    for (int axis = 0; axis < 3; axis++) *(spans[axis] < 0 ? &low : &high) += spans[axis];
    matrix->data = device_range(on, matrix->data, low * bytes, high * bytes) + matrix->offset * bytes;
    matrix->offset = 0;
}

static tilemm_status multiply(void *state, const tm_job *job) {
    tilemm_plan_info info;
    TM_TRY(describe(state, job, &info));
    TM_TRY(count_call());
    if (!fits(mock.device_bytes + job->m * mock.scratch_per_row_bytes, mock.device_capacity_bytes))
        return tm_fail(TILEMM_ERROR_MEMORY, "the mock is out of memory for scratch");
    work item = {.job = *job};
    item.job.kernel = NULL;
    for (tm_role operand = TM_A; operand < TM_OPERANDS; operand++) {
        if (!tm_is_used(job, operand)) continue;
        resolve(state, tm_editable_matrix_of(&item.job, operand), tm_shape_of(job, operand));
        use(state, tm_matrix_of(job, operand)->data, operand == TM_D);
    }
    mock.products++;
    mock.last_job = *job;
    return submit(state, mock.products_are_late, &item);
}

/* ---- Queues ---- */

static tilemm_status open_stream(tm_open_mode mode, int index, void *handle, void **state) {
    TM_TRY(count_call());
    stream *opened = calloc(1, sizeof *opened);
    RULE(opened);
    opened->takes_pointers = mode == TM_OPEN_SIBLING ? ((stream *)handle)->takes_pointers : index;
    opened->bit = ~open_bits & (open_bits + 1);
    RULE(opened->bit);
    open_bits |= opened->bit;
    mock.open_queues++;
    *state = opened;
    return TILEMM_OK;
}

static void close_stream(void *state) {
    RULE(((stream *)state)->pending_count == 0);
    end_uses(state);
    open_bits &= ~((stream *)state)->bit;
    mock.open_queues--;
    free(state);
}

static tilemm_status get_queue(void *state, tilemm_device_info *info) {
    (void)state;
    *info = (tilemm_device_info){.is_gpu = true, .id = "mock:0", .name = "a mock", .types = ~1u};
    return TILEMM_OK;
}

tilemm_queue *mock_open(bool takes_pointers) {
    static tm_backend backends[2];
    backends[takes_pointers] = (tm_backend){.name = "mock",
                                            .takes_pointers = takes_pointers,
                                            .describe = describe,
                                            .gemm = multiply,
                                            .open = open_stream,
                                            .get_queue = get_queue,
                                            .close = close_stream,
                                            .wait = wait_for,
                                            .trim = wait_for,
                                            .alloc = allocate,
                                            .release = release,
                                            .copy = copy};
    tilemm_queue *queue;
    RULE(tm_open_queue(&backends[takes_pointers], TM_OPEN_NEW, takes_pointers, NULL, &queue) == TILEMM_OK);
    return queue;
}
