// The kernels that sum in f64 on the tensor cores; see dmma_core.cuh.
#include "cuda/abi/residue_params.h"
#include "cuda/kernels/sm80/dmma_core.cuh"

#define ENTRY(type, rows, cols, depth, warps_down, warps_across, step_rows, step_k, tuned, stages, blocks)             \
    extern "C" __global__ void __launch_bounds__(32 * warps_down * warps_across, blocks)                               \
        dmma_##type##_##rows##x##cols##x##depth(const __grid_constant__ tm_product p) {                                \
        multiply_tile<dmma_core<TM_ACC_##type, rows, cols, depth, warps_down, warps_across, step_rows, step_k, tuned>, \
                      stages, TM_DMMA_SHARED_BYTES(type, rows, cols, depth, stages)>(p);                               \
    }
TM_DMMA_VARIANTS(ENTRY)

// A guarded kernel makes only the tiles that a product by residues leaves to it.
DEVICE bool is_left_by_residues(const tm_guarded_product &launch, int rows, int cols) {
    const work w(launch.product, blockIdx.x, rows, cols);
    pdl_wait_then_launch_dependents();
    return !launch.summary->planes || *tm_tile_word(&launch.native, w.batch, w.row, w.col);
}

#define GUARDED_ENTRY(type, rows, cols, depth, warps_down, warps_across, step_rows, step_k, tuned, stages, blocks)     \
    extern "C" __global__ void __launch_bounds__(32 * warps_down * warps_across, blocks)                               \
        guarded_##type##_##rows##x##cols##x##depth(const __grid_constant__ tm_guarded_product launch) {                \
        static_assert(TM_GUARD_TILE % rows == 0 && TM_GUARD_TILE % cols == 0);                                         \
        if (!is_left_by_residues(launch, rows, cols)) return;                                                          \
        multiply_tile<dmma_core<TM_ACC_##type, rows, cols, depth, warps_down, warps_across, step_rows, step_k, tuned>, \
                      stages, TM_DMMA_SHARED_BYTES(type, rows, cols, depth, stages)>(launch.product);                  \
    }
TM_GUARDED_VARIANTS(GUARDED_ENTRY)
