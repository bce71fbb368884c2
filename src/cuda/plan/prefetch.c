#include "cuda/plan/prefetch.h"

#include "base/arithmetic.h"
#include "base/types.h"

enum { SHARE_GRAIN_BYTES = 512 };

/* From the operand's first element up to its first gap. */
static int64_t unbroken_bytes(const tm_operand *x, int64_t mn_size, int64_t k, int64_t batch) {
    const bool k_major = x->flags & TM_K_MAJOR;
    const int64_t sizes[] = {k_major ? k : mn_size, k_major ? mn_size : k, batch};
    const int64_t strides[] = {k_major ? x->k_stride : x->mn_stride, k_major ? x->mn_stride : x->k_stride,
                               x->batch_stride};
    int64_t elements = 1;
    for (int i = 0; i < TM_COUNT(sizes) && (sizes[i] == 1 || strides[i] == elements); i++) elements *= sizes[i];
    return elements * tm_types[x->type].bytes;
}

static tm_prefetch prefetch_of(const tm_panel *panel, const tm_product *product, bool is_b) {
    const tm_plan *plan = panel->plan;
    const tm_route route = is_b ? plan->b : plan->a;
    if (route.packed || route.prepacked) return (tm_prefetch){0};
    const tm_operand *x = is_b ? &product->b : &product->a;
    const int64_t all = unbroken_bytes(x, is_b ? product->n : product->m, product->k, panel->job->batch);
    const int64_t past_boundary = tm_max(all - tm_bytes_to_vector(x->data), 0) / 16 * 16;
    const int64_t bytes = (int64_t)tm_prefetched_bytes(plan->kernel, (double)past_boundary);
    const int64_t grid = tm_divide_up((int64_t)product->schedule.work_tiles * plan->cluster_m * plan->cluster_n,
                                      tm_max(plan->kernel->tiles_per_block, 1));
    const int64_t share = tm_divide_up(bytes, tm_min(grid, TM_PREFETCHING_BLOCKS));
    return (tm_prefetch){(uint32_t)bytes, (uint32_t)tm_round_up(share, SHARE_GRAIN_BYTES)};
}

void tm_set_prefetches(const tm_panel *panel, tm_product *product) {
    const bool may_skip_parts = panel->query->grouping || panel->query->picks_rows;
    if (may_skip_parts || panel->plan->kernel->family == TM_FAMILY_weights) return;
    product->a_prefetch = prefetch_of(panel, product, false);
    product->b_prefetch = prefetch_of(panel, product, true);
}
