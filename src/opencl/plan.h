/* The kernel table, and the choice from it: pure functions of a job and a device's properties.
 *
 * Every kernel that the planner chooses adds an element's products in the order of k, one multiply-add each. So they
 * all give the same bits, and neither m, the batch nor the memory at hand can show in a result. */
#ifndef TM_OPENCL_PLAN_H
#define TM_OPENCL_PLAN_H

#include "job/job.h"

typedef struct {
    int compute_units;
    int group_items;  /* the most work-items in a group */
    int vector_bytes; /* of a SIMD register that one work-item may use */
    int64_t local_bytes, buffer_bytes;
    bool is_gpu;
    bool has_local_memory; /* false where it is only global memory under another name */
    bool is_integrated;    /* shares the host's memory; such GPUs give a work-item fewer registers */
    bool has_f64, has_fma;
} tm_cl_properties;

/* A group computes tile_m x tile_n elements of D, tile_k products at a time; each work-item has item_m x item_n. */
typedef struct {
    int tile_m, tile_n, tile_k, item_m, item_n;
} tm_cl_shape;

typedef enum {
    TM_CL_DIRECT, /* tiled.cl, reading the operands as they are: takes any job, and needs no scratch */
    TM_CL_PACKED, /* tiled.cl, reading aligned copies that pack.cl makes */
    TM_CL_VECTOR, /* vector.cl: packed too, but with no local memory, for CPUs */
    TM_CL_OWN     /* never chosen unasked; brings its own `accepts` and `run` */
} tm_cl_method;

typedef struct tm_cl_queue tm_cl_queue;
typedef struct tm_cl_variant tm_cl_variant;

struct tm_cl_variant {
    const char *name;
    tm_cl_method method;
    uint32_t types;    /* bit 1 << type for each type of A; 0: all */
    tm_cl_shape shape; /* the largest; the planner shrinks it to the type and the device, except for TM_CL_OWN */

    /* TM_CL_OWN only. `accepts` is pure, and fails with TILEMM_ERROR_UNSUPPORTED. `run` gets checked buffers. */
    tilemm_status (*accepts)(const tm_cl_variant *variant, const tm_cl_properties *properties, const tm_job *job);
    tilemm_status (*run)(const tm_cl_variant *variant, tm_cl_queue *queue, const tm_job *job);
    const void *details; /* for those two */
};

typedef struct {
    const tm_cl_variant *variant;
    tm_cl_shape shape;
    int vector_bytes, group_items;
    int64_t panel_m, panel_n, panel_batch; /* what one launch covers */
    int64_t padded_k;
    int64_t packed_a_bytes, scratch_bytes; /* B's copy follows A's */
} tm_cl_plan;

/* Rows of the table, from 0; NULL past the last. */
const tm_cl_variant *tm_cl_get_variant(int index);

/* Bit 1 << type for each type of A. */
uint32_t tm_cl_device_types(const tm_cl_properties *properties);

/* Of one sum, and of one element of a packed copy. */
int tm_cl_sum_bytes(tilemm_type type);

/* Starts a plan: its variant, shape, vector_bytes and group_items. False if the device is too small for the variant. */
bool tm_cl_fit(const tm_cl_variant *variant, const tm_cl_properties *properties, tilemm_type type, tm_cl_plan *plan);

/* The same for a shape that the caller names. False if the kernel or the device cannot take it. */
bool tm_cl_fit_exactly(const tm_cl_variant *variant, tm_cl_shape shape, const tm_cl_properties *properties,
                       tilemm_type type, tm_cl_plan *plan);

/* Of one group of tiled.cl. */
int64_t tm_cl_local_bytes(const tm_cl_plan *plan, tilemm_type type);

/* A forced name may end in "/tile=MxNxK/item=MxN", which forces the shape too. */
tilemm_status tm_cl_make_plan(const tm_cl_properties *properties, const tm_job *job, tm_cl_plan *plan);

#endif
