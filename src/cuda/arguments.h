/* The arguments of each kernel that one panel of a plan launches. Pure: addresses are computed, never followed. */
#ifndef TM_CUDA_ARGUMENTS_H
#define TM_CUDA_ARGUMENTS_H

#include "cuda/plan.h"

typedef struct {
    const tm_job *job; /* the panel alone */
    const tm_plan *plan;
    const tm_facts *facts;
    char *memory;
    tm_scratch scratch;
} tm_panel;

/* For `clear` and `prepare`; or, with `surveying`, for `survey`. */
void tm_prepare_arguments(const tm_panel *panel, bool surveying, tm_prepare *arguments);

/* A direct kernel takes only the `product` of these. */
void tm_multiply_arguments(const tm_panel *panel, tm_planes_product *arguments);

/* The fewest clusters that take no more waves than a full chip would: idle multiprocessors leave more power to the
 * rest. */
int64_t tm_persistent_clusters(const tm_panel *panel, int64_t units);

void tm_combine_arguments(const tm_panel *panel, tm_combine *arguments);

/* For the general kernel, to redo the elements that the planes could not hold. */
void tm_redo_arguments(const tm_panel *panel, const tm_kernel *general, tm_product *arguments);

#endif
