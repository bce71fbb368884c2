/* Plans for 16-bit activations times quantised weights, on Hopper. */
#ifndef TM_CUDA_PLAN_WEIGHTS_H
#define TM_CUDA_PLAN_WEIGHTS_H

#include "cuda/plan/arguments.h"
#include "cuda/plan/rules.h"

/* For a job in which only B is quantised. It goes by B alone, so that A's layout never shows in the bits. */
tm_scale_form tm_weights_form_of(const tm_job *job);

static inline bool tm_is_of_weights(const tm_query *query) {
    return query->scale_form == TM_WEIGHTS_OF_4_BITS || query->scale_form == TM_WEIGHTS_OF_8_BITS;
}

/* All but the tensor maps. */
void tm_weights_arguments(const tm_panel *panel, const tm_product *product, tm_weights_product *arguments);

/* The cheapest plan of the forced kernel, or if `forced` is NULL, of any. */
tm_plan tm_search_weights(const tm_query *query, const tm_device_properties *properties, const tm_forcing *forced);

#endif
