/* A plan: plain data from a pure function of a job and a device's properties.
 * plan.c lists the candidates, cost.c prices them, and scratch.c cuts the winner into panels that fit. */
#ifndef TM_CUDA_PLAN_H
#define TM_CUDA_PLAN_H

#include "base/arithmetic.h"
#include "cuda/plan/recipe.h"

/* How one operand reaches the kernel. */
typedef struct {
    bool packed;              /* through scratch memory */
    bool k_major;             /* as the kernel reads it */
    bool source_k_major;      /* as the caller stores it */
    bool source_vectors;      /* the caller's storage has TM_VECTORS */
    bool source_word_aligned; /* or at least rows of whole, aligned four-byte words */
    bool by_cp_async;         /* and a kernel with TM_HAS_CP_ASYNC_PATH reads it so */
    bool is_shared;           /* by the whole batch */
} tm_route;

typedef struct {
    const tm_kernel *kernel;
    const tm_recipe *recipe;
    tm_route a, b;
    int cluster_m, cluster_n; /* blocks, down and across */
    int raster_rows;      /* of clusters, or columns if it walks across; 0: the raster group that makes a wave of tiles
                             square */
    bool rasters_along_n; /* successive clusters lie side by side, not one above the other */
    int overlap_cols;     /* that neighbouring tiles have in common */
    int splits;
    int64_t slice_k;         /* in the kernel's elements */
    bool reduces_in_cluster; /* the split-K slices are added within a cluster, by the kernel itself */
    bool writes_partials;    /* the kernel writes partial sums, and `splitk_reduce` finishes them */
    double seconds;

    int64_t panel_m, panel_n, panel_batch;
    size_t scratch_bytes;
} tm_plan;

/* The tiles across `n` of the kernel's columns. */
static inline int64_t tm_tiles_across(const tm_plan *plan, int64_t n) {
    return tm_divide_up(tm_max(n - plan->overlap_cols, 1), plan->kernel->tile_n - plan->overlap_cols);
}

/* Unless they split floats, Hopper's kernels multiply only those k-steps of a stage that hold some of k. */
static inline bool tm_skips_k_steps(const tm_plan *plan) {
    const tm_scheme scheme = plan->kernel->scheme;
    return scheme != TM_SCHEME_f32 && scheme != TM_SCHEME_bf16x3 && scheme != TM_SCHEME_f16x2;
}

tilemm_status tm_make_plan(const tm_job *job, const tm_device_properties *properties, tm_plan *plan);
void tm_describe_plan(const tm_job *job, const tm_plan *plan, tilemm_plan_info *info);

/* The modelled time of the whole job. */
double tm_plan_seconds(const tm_job *job, const tm_device_properties *properties, const tm_plan *plan);

/* Where things lie in the scratch memory of one panel. Strides count the elements of the planes or partial sums. */
typedef struct {
    int64_t offset_bytes, outer_stride, plane_stride, batches;
} tm_region;

typedef struct {
    int64_t meta_words; /* at offset 0: the summary, A's rows, B's rows */
    tm_region a, b, partials;
    int64_t bytes;
} tm_scratch;

enum { TM_SCRATCH_ALIGNMENT = 256 };

tm_scratch tm_lay_out_scratch(const tm_job *job, const tm_plan *plan, int64_t m, int64_t n, int64_t batch);

/* Sets the plan's panels and scratch_bytes. TILEMM_ERROR_MEMORY if not even the smallest panel fits the limit. */
tilemm_status tm_fit_panels(const tm_job *job, size_t limit_bytes, tm_plan *plan);

#endif
