/* A plan: plain data, from a pure function of a query and a device's properties.
 * search.c finds the cheapest candidate that rules.c allows, by the prices of cost.c; scratch.c cuts it into panels. */
#ifndef TM_CUDA_PLAN_H
#define TM_CUDA_PLAN_H

#include "base/arithmetic.h"
#include "cuda/plan/recipe.h"

enum { TM_FEW_ROWS = 64 }; /* that fit the narrowest tile, if the product is turned */

/* How one operand reaches the kernel. */
typedef struct {
    bool packed;      /* through scratch memory */
    bool k_major;     /* as the kernel reads it */
    bool by_cp_async; /* in place, though only aligned to four bytes */
    bool prepacked;   /* as the planes that tilemm_pack made */
    bool is_shared;   /* by the whole batch */
} tm_route;

typedef struct {
    const tm_kernel *kernel;
    const tm_recipe *recipe;
    tm_route a, b;
    int cluster_m, cluster_n; /* blocks that share their loads, down and across */
    int raster_rows;          /* the clusters across a raster group; 0: as many as make a wave of tiles square */
    int overlap_cols;         /* that neighbouring tiles have in common */
    int splits;
    int slices_in_turn;      /* that each block of a weights' kernel takes in place of a cluster; 0 if none does */
    bool rasters_along_n;    /* successive clusters lie side by side, not one above the other */
    bool reduces_in_cluster; /* the split-K slices are added within a cluster, by the kernel itself */
    bool writes_partials;    /* the kernel writes partial sums, and `splitk_reduce` finishes them */
    int64_t slice_k;         /* in the kernel's elements */
    double seconds;
    int residue_planes;      /* the most that a product by residues may have; see residues.h */
    float most_native_share; /* of its tiles; with more, the native kernel makes all */

    tm_extent head;  /* if not empty, this plan does not run, but those of two pieces do; see tail.h */
    tm_extent panel; /* the part of the job that is run at a time */
    int64_t scratch_bytes;
} tm_plan;

/* The tiles across `n` of the kernel's columns. */
static inline int64_t tm_tiles_across(const tm_plan *plan, int64_t n) {
    return tm_divide_up(tm_max(n - plan->overlap_cols, 1), plan->kernel->tile_n - plan->overlap_cols);
}

static inline int64_t tm_panel_count(tm_extent all, tm_extent panel) {
    return tm_divide_up(all.m, panel.m) * tm_divide_up(all.n, panel.n) * tm_divide_up(all.batch, panel.batch);
}

/* Of a Hopper kernel: wgmma reads tf32 from shared memory only K-major. */
static inline bool tm_transposes_a(const tm_plan *plan) {
    return !plan->a.k_major && plan->kernel->scheme == TM_SCHEME_tf32;
}

/* Unless they split floats or transpose A, Hopper's kernels multiply only those k-steps of a stage that hold some of k.
 */
static inline bool tm_skips_k_steps(const tm_plan *plan) {
    return !tm_splits_floats(plan->recipe) && !tm_transposes_a(plan);
}

/* The kernels that take A through their registers, so that it may pay to give them B in its place. */
static inline bool tm_gains_by_swapping(const tm_kernel *kernel) {
    return kernel->family == TM_FAMILY_hopper && !(kernel->flags & TM_IS_GROUPED_TWIN) &&
           (kernel->scheme == TM_SCHEME_tf32 || kernel->scheme == TM_SCHEME_f32);
}

static inline bool tm_stores_by_columns(const tm_query *query, const tm_plan *plan) {
    return query->d_has_column_vectors && tm_gains_by_swapping(plan->kernel) && !plan->writes_partials;
}

static inline bool tm_can_fold(const tm_kernel *kernel, const tm_recipe *recipe) {
    return kernel->family == TM_FAMILY_hopper && recipe->plane_type && tm_splits_floats(recipe);
}

/* How the plan walks the query's triangle in a panel of this extent, if it can. */
tm_fold tm_fold_of(const tm_query *query, const tm_plan *plan, tm_extent panel);

/* The planner's own choice. TILEMM_ERROR_MEMORY if not even the smallest panel fits the limit. */
tilemm_status tm_choose_plan(const tm_query *query, const tm_device_properties *properties, tm_plan *plan);

/* The same, but for the kernel that job->kernel names, and what the endings of that name say. */
tilemm_status tm_force_plan(const tm_job *job, const tm_query *query, const tm_device_properties *properties,
                            tm_plan *plan);

#endif
