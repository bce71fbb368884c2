/* The kernels that multiply 16-bit activations by quantised weights, and their argument. Valid C11 and CUDA. */
#ifndef TM_CUDA_WEIGHTS_H
#define TM_CUDA_WEIGHTS_H

#include "cuda/abi/params.h"

/* X(type of A, tile_m, tile_n, blocks on each multiprocessor) */
/* clang-format off */
#define TM_WEIGHTS_VARIANTS(X, type) \
    X(type, 16, 128, 2) \
    X(type, 32, 128, 2) \
    X(type, 64, 128, 2) \
    X(type, 64, 256, 1) \
    X(type, 128, 128, 1) \
    X(type, 128, 256, 1)
/* clang-format on */

enum { TM_WEIGHTS_THREADS = 256, TM_WEIGHTS_STEP_K = 128, TM_WEIGHTS_MOST_STAGES = 16 };

/* The ring, and then its barriers. kernels/sm90/weights.cu has the map. */
#define TM_WEIGHTS_RING_BYTES(blocks) ((blocks) == 1 ? 224 * 1024 : 108 * 1024)
#define TM_WEIGHTS_SHARED_BYTES(blocks) (TM_WEIGHTS_RING_BYTES(blocks) + 16 * TM_WEIGHTS_MOST_STAGES)
#define TM_WEIGHTS_STAGE_BYTES(tile_m, tile_n, bits) (TM_WEIGHTS_STEP_K * (2 * (tile_m) + (tile_n) * (bits) / 8))

typedef struct {
    tm_tensor_map a_map, b_map;
    tm_product product;
    tm_blocks scales, zeros; /* of B, with k as their columns */
    int32_t stages;
    int32_t step_bytes; /* that TMA delivers; its boxes are no higher than the operands */
} tm_weights_product;

static_assert(sizeof(tm_weights_product) == 896, "tm_weights_product");

#endif
