/* The one table through which the core sees a back end. Every function that fails does so through tm_fail. */
#ifndef TM_BACKEND_H
#define TM_BACKEND_H

#include "job/quantised.h"

typedef enum {
    TM_OPEN_NEW,    /* a stream of its own on device `index` */
    TM_OPEN_WRAP,   /* on the caller's stream `handle`; `index` is -1 if the caller named none */
    TM_OPEN_SIBLING /* a stream of its own that shares memory with the open state `handle` */
} tm_open_mode;

typedef enum {
    TM_MEMORY_DEVICE,
    TM_MEMORY_PINNED /* host memory that `copy` moves quickly and without blocking */
} tm_memory_kind;

/* X becomes the lower triangle times X, or if `solves`, its inverse times X. Both are on the device. */
typedef struct {
    int64_t rows, cols;
    tilemm_matrix triangle, x;
    bool solves, has_unit_diagonal;
} tm_substitution;

/* Row i of `to` becomes row rows[i] / block_rows of `from`, bit for bit. An index outside 0 to all_rows - 1 means the
 * last. `to` is a single column, or is by rows that are aligned and padded to 16 elements. */
typedef struct {
    tm_shape shape; /* of `to` */
    tilemm_matrix from, to;
    const int32_t *rows;
    int64_t all_rows, block_rows;
    int threads;
} tm_gather;

/* `state` is the back end's own queue. Info structs arrive zeroed and at their full size. The CPU back end keeps no
 * state, and fills only the slots down to `gemm`, `trim` and those for lowering; the core does the rest for it. */
typedef struct {
    const char *name;
    bool takes_pointers; /* false: operands are opaque buffers, with an offset */

    /* TILEMM_ERROR_NO_DEVICE, with the reason, past the last device or without a driver. */
    tilemm_status (*get_device)(int index, tilemm_device_info *info);
    bool (*get_kernel)(void *state, int index, tilemm_kernel_info *info); /* false past the last */
    tilemm_status (*describe)(void *state, const tm_job *job, tilemm_plan_info *info);
    tilemm_status (*gemm)(void *state, const tm_job *job);

    tilemm_status (*open)(tm_open_mode mode, int index, void *handle, void **state);
    tilemm_status (*get_queue)(void *state, tilemm_device_info *info);
    void (*close)(void *state);
    tilemm_status (*wait)(void *state); /* TILEMM_ERROR_UNSUPPORTED under graph capture, which stays valid */
    tilemm_status (*trim)(void *state);
    tilemm_status (*preload)(void *state, int32_t type); /* NULL if a first product never waits for the device */
    tilemm_status (*alloc)(void *state, tm_memory_kind kind, size_t bytes, void **memory);
    tilemm_status (*release)(void *state, tm_memory_kind kind, void *memory);
    /* Queued like a product: host memory must stay untouched until `wait`. */
    tilemm_status (*copy)(void *state, tilemm_direction direction, void *to, size_t to_offset, const void *from,
                          size_t from_offset, size_t bytes);
    /* Device memory that is taken and returned in the queue's order, without waiting. NULL if there is no such pool. */
    tilemm_status (*take_scratch)(void *state, size_t bytes, void **memory);
    tilemm_status (*return_scratch)(void *state, void *memory);
    /* D = activation(alpha A + beta C + bias), where A is m x n or absent and D's type may be any. The job is as it was
     * read, offsets included. A scalar that turns out to be 0 hides its matrix. With a `triangle`, it touches only what
     * lies strictly on that side of the diagonal. NULL if there is no such kernel. */
    tilemm_status (*combine)(void *state, const tm_job *job);
    /* Whether a large product of this kind takes half the time if the job has a `triangle`. NULL if none does. */
    bool (*walks_triangles)(void *state, int32_t type, tilemm_accuracy accuracy);
    /* Whether `gemm` and `describe` take this job with its `rows` and its gate. NULL if they take none such. */
    bool (*fuses)(void *state, const tm_job *job);
    /* For lowering those that it does not take. NULL if it refuses groups, rows and gates. The second makes D from
     * `parts`, which is m x n in the accumulator's type and laid out as a gather's `to`, by the job's gate and
     * activation alone. */
    tilemm_status (*gather)(void *state, const tm_gather *gather);
    tilemm_status (*apply_gate)(void *state, const tm_job *job, const tilemm_matrix *parts);
    /* Refuses a job whose memory the passes of a lowering could not reach. NULL if there is no telling. */
    tilemm_status (*check_memory)(void *state, const tm_job *job);
    /* The leaves of trmm and trsm, of at most a power of two of rows. NULL if products are to make them. */
    int64_t (*most_substituted_rows)(int32_t type);
    tilemm_status (*substitute)(void *state, const tm_substitution *leaf);
    const tm_quantised_steps *quantised; /* NULL if it takes no quantised data */
    /* Both take checked calls, whose matrices are tidied. NULL if it has no grouped products. */
    tilemm_status (*sort_choices)(void *state, const tilemm_sorting *call);
    tilemm_status (*gather_sum)(void *state, const tilemm_gathering *call, int threads);
} tm_backend;

extern const tm_backend tm_cpu_backend;
extern const tm_backend tm_cuda_backend;   /* only with TM_WITH_CUDA */
extern const tm_backend tm_opencl_backend; /* only with TM_WITH_OPENCL */

#endif
