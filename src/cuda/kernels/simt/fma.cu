// The register-tiled FMA kernels; see fma_core.cuh. The build names a list of variants.
#include "cuda/kernels/simt/fma_core.cuh"

// Several architectures before Hopper hold no more than 16 blocks on an SM, and ptxas warns of a bound above that.
#if __CUDA_ARCH__ < 900
#define HELD(blocks) ((blocks) < 16 ? (blocks) : 16)
#else
#define HELD(blocks) (blocks)
#endif

#define ENTRY(type, rows, cols, depth, my_rows, my_cols, slices, stages, blocks)                                       \
    extern "C" __global__ void __launch_bounds__(TM_FMA_THREADS(rows, cols, my_rows, my_cols, slices), HELD(blocks))   \
        fma_##type##_##rows##x##cols##x##depth(const __grid_constant__ tm_product p) {                                 \
        multiply_tile<fma_core<TM_ACC_##type, rows, cols, depth, my_rows, my_cols, slices>, stages,                    \
                      TM_FMA_SHARED_BYTES(type, rows, cols, depth, slices, stages)>(p);                                \
    }
TM_VARIANTS(ENTRY)
