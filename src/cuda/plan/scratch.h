/* A plan's scratch memory, and the panels into which a job is cut so that it fits. */
#ifndef TM_CUDA_SCRATCH_H
#define TM_CUDA_SCRATCH_H

#include "cuda/plan/plan.h"

/* Where things lie in the scratch memory of one panel. Strides count the elements of the planes or partial sums. */
typedef struct {
    int64_t offset_bytes, outer_stride, plane_stride, batches;
} tm_region;

typedef struct {
    int64_t meta_bytes; /* at offset 0: the summary, A's rows, B's rows */
    tm_region a, b, partials;
    int64_t bounds_offset_bytes, list_offset_bytes; /* of tm_groups */
    int64_t bytes;
} tm_scratch;

enum { TM_SCRATCH_ALIGNMENT = 256 };

/* A job may have twice its operands' bytes as scratch, or else this. */
enum { TM_SMALL_JOB_SCRATCH_BYTES = 32000000 };

/* Kernels count rows in 31 bits. */
enum { TM_MOST_PANEL_SIDE = 1 << 29 };

/* A product of sizes that stops growing far above any limit, long before it overflows. */
static inline int64_t tm_capped_product(int64_t a, int64_t b) {
    const int64_t cap = INT64_C(1) << 56;
    int64_t product = 0;
    return __builtin_mul_overflow(a, b, &product) || product > cap ? cap : product;
}

/* The batches of an operand whose rows have their ranges in scratch. */
static inline int64_t tm_ranged_batches(tm_route route, int64_t batch) {
    return route.prepacked ? 0 : route.is_shared ? 1 : batch;
}

/* What a job of this extent should keep to, if it can. */
int64_t tm_wanted_scratch_bytes(const tm_query *query, tm_extent all, int64_t limit_bytes);

tm_scratch tm_lay_out_scratch(const tm_query *query, const tm_plan *plan, tm_extent panel);

/* Sets the plan's panel and scratch_bytes, for a job of this extent. Returns whether they keep the limit; if not, they
 * are the smallest that there are. */
bool tm_fit_panels(const tm_query *query, tm_extent all, int64_t limit_bytes, tm_plan *plan);

#endif
