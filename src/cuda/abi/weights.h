/* The kernels that multiply 16-bit activations by quantised weights, and their argument. Valid C11 and CUDA. */
#ifndef TM_CUDA_WEIGHTS_H
#define TM_CUDA_WEIGHTS_H

#include "cuda/abi/params.h"

/* X(type of A, tile_m, tile_n, threads, blocks on each multiprocessor) */
/* clang-format off */
#define TM_WEIGHTS_VARIANTS(X, type) \
    X(type, 16, 64, 128, 4) \
    X(type, 32, 128, 256, 2) \
    X(type, 64, 128, 256, 2) \
    X(type, 128, 128, 256, 1) \
    X(type, 128, 256, 256, 1) \
    X(type, 176, 128, 256, 1) \
    X(type, 256, 128, 256, 1)
/* clang-format on */

enum { TM_WEIGHTS_TILE_K = 128, TM_WEIGHTS_MOST_STAGES = 16 };

/* The ring, its barriers, and the indices of A's rows. kernels/sm90/weights.cu has the map. */
#define TM_WEIGHTS_RING_BYTES(blocks) ((228 / (blocks)-3) * 1024)
#define TM_WEIGHTS_SHARED_BYTES(blocks) (TM_WEIGHTS_RING_BYTES(blocks) + 2048)

/* The k that a stage holds, for weights of so many bits. It leaves room for three stages or more. */
#define TM_WEIGHTS_STEP_K(tile_m, bits) ((bits) == 8 && (tile_m) == 256 ? 64 : 128)
#define TM_WEIGHTS_STAGE_BYTES(tile_m, tile_n, bits)                                                                   \
    (TM_WEIGHTS_STEP_K(tile_m, bits) * (2 * (tile_m) + (tile_n) * (bits) / 8))

/* Whether a block has the registers to take all the slices of k in turn, and add them as a cluster would. */
#define TM_WEIGHTS_ADDS_SLICES(tile_m, tile_n, blocks) ((blocks) == 1 && (tile_m) * (tile_n) <= 176 * 128)

typedef struct {
    tm_tensor_map a_map, b_map;
    tm_product product;      /* with a gate, its n counts B's columns, and it has no activation */
    tm_blocks scales, zeros; /* of B, with k as their columns */
    const int32_t *rows;     /* of A, or NULL; any beyond `last_row` means that one */
    uint32_t last_row;
    int32_t gate, activation; /* a tilemm_gate, and what it applies */
    int32_t stages;
    int32_t step_bytes;       /* that TMA delivers; its boxes are no higher than the operands */
    int32_t slice_k;          /* if a block has more, it takes several slices in turn */
    int32_t prefetched_steps; /* whose weights are fetched into L2 while the kernel before is still running */
} tm_weights_product;

static_assert(sizeof(tm_weights_product) == 896, "tm_weights_product");

#endif
