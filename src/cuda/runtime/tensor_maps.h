/* Describes a product's matrices to TMA. */
#ifndef TM_CUDA_TENSOR_MAPS_H
#define TM_CUDA_TENSOR_MAPS_H

#include "cuda/plan/arguments.h"

/* Fills the rest of `launch` from its `planes`. Needs a current context. */
tilemm_status tm_encode_tensor_maps(const tm_panel *panel, tm_hopper_product *launch);

/* The same from its `product`. Sets `step_bytes` too. */
tilemm_status tm_encode_weights_maps(const tm_panel *panel, tm_weights_product *launch);

#endif
