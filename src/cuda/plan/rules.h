/* Which plans are legal: the kernels that take a query, and the ways in which each can run it. */
#ifndef TM_CUDA_RULES_H
#define TM_CUDA_RULES_H

#include "cuda/plan/plan.h"

enum { TM_MAX_SPLITS = 512, TM_FREE = -1 };

/* What the caller forced through tilemm_problem.kernel. */
typedef struct {
    const tm_kernel *kernel;
    int splits, cluster_m, cluster_n, raster_rows; /* 0: free */
    int cp_async; /* which operands take that path if they can: 1 for A, plus 2 for B; or TM_FREE */
    int overlaps; /* 0, 1 or TM_FREE */
    int swaps;    /* 0 or 1; see runtime/pieces.c */
    bool reduces_in_cluster;
} tm_forcing;

static inline tm_forcing tm_only_kernel(const tm_kernel *kernel) {
    return (tm_forcing){.kernel = kernel, .cp_async = TM_FREE, .overlaps = TM_FREE};
}

static inline bool tm_takes_type(const tm_kernel *kernel, int32_t type) {
    return kernel->types ? kernel->types >> type & 1 : tm_scheme_takes(kernel->scheme, type);
}

/* Why it cannot run, or NULL. */
const char *tm_objection(const tm_query *query, const tm_device_properties *properties, const tm_kernel *kernel);
const char *tm_objection_to_endings(const tm_forcing *forced, const tm_device_properties *properties);

uint32_t tm_layouts_for(const tm_query *query, const tm_kernel *kernel);

/* The kernel's simplest plan: operands repacked as far as it needs, no cluster, and as few splits as may be. */
tm_plan tm_simplest_plan(const tm_query *query, const tm_kernel *kernel);

/* Cuts k into about so many slices, to be added by `splitk_reduce`. */
void tm_set_splits(const tm_query *query, tm_plan *plan, int64_t splits);
int64_t tm_most_splits(const tm_query *query, const tm_plan *plan);

/* Has a cluster add the slices instead, if it can. */
bool tm_reduce_in_cluster(const tm_query *query, const tm_device_properties *properties, tm_plan *plan);

/* ---- Hopper's own choices, in rules_hopper.c. Other kernels have none of them. ---- */

/* Bit 0 if A could take the cp.async path in place of being repacked, and bit 1 if B could. */
int tm_cp_async_choices(const tm_query *query, const tm_plan *plan);
void tm_set_cp_async(tm_plan *plan, int operands);

/* The largest cluster, down and across, whose blocks can share their loads. */
void tm_most_multicast(const tm_plan *plan, int *down, int *across);
void tm_set_cluster(const tm_query *query, tm_plan *plan, int down, int across);

/* The columns by which tiles should overlap if they do; 0 if they cannot. */
int tm_useful_overlap(const tm_query *query, const tm_plan *plan);

#endif
