/* The arguments of each kernel that one panel of a plan launches. Pure: addresses are computed, never followed. */
#ifndef TM_CUDA_ARGUMENTS_H
#define TM_CUDA_ARGUMENTS_H

#include "cuda/plan/plan.h"

typedef struct {
    const tm_job *job; /* the panel alone */
    const tm_plan *plan;
    const tm_device_properties *properties;
    char *memory;
    tm_scratch scratch;
} tm_panel;

/* For `clear` and `pack`; or, with `surveying`, for `amax`. */
void tm_pack_arguments(const tm_panel *panel, bool for_amax, tm_pack *arguments);

/* A direct kernel takes only the `product` of these. */
void tm_multiply_arguments(const tm_panel *panel, tm_planes_product *arguments);

/* The fewest clusters that take no more waves than a full chip would: idle multiprocessors leave more power to the
 * rest. */
int64_t tm_persistent_clusters(const tm_panel *panel, int64_t work_tiles);

void tm_reduce_arguments(const tm_panel *panel, tm_reduce *arguments);

/* For the general kernel, to fix up the elements that the planes could not hold. */
void tm_fix_up_arguments(const tm_panel *panel, const tm_kernel *general, tm_product *arguments);

#endif
