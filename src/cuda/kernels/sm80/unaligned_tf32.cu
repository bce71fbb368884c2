// tf32 for operands with any strides and alignment; see dmma_core.cuh.
#include "cuda/kernels/sm80/dmma_core.cuh"

#define ENTRY(rows, cols, depth, warps_down, warps_across, stages, blocks)                                             \
    extern "C" __global__ void __launch_bounds__(32 * warps_down * warps_across, blocks)                               \
        unaligned_tf32_##rows##x##cols##x##depth(const __grid_constant__ tm_product p) {                               \
        multiply_tile<dmma_core<float, rows, cols, depth, warps_down, warps_across, rows / warps_down, 8, false>,      \
                      stages, TM_DMMA_SHARED_BYTES(f32, rows, cols, depth, stages)>(p);                                \
    }
TM_UNALIGNED_TF32_VARIANTS(ENTRY)
