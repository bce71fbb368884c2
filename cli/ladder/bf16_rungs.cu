#include <cuda_bf16.h>

#include "bf16_rungs.h"

using bf16 = __nv_bfloat16;
using Launch = void(const bf16 *a, const bf16 *b, bf16 *c, int m, int n, int k, cudaStream_t stream);
Launch launch_wmma, launch_mma_sync, launch_swizzled, launch_pipelined, launch_tma_wgmma, launch_specialised,
    launch_persistent, launch_staged_stores;

static bf16 *first_of(const tilemm_matrix &matrix) { return (bf16 *)matrix.data + matrix.offset; }

template <Launch launch, int LEAST_MAJOR>
static tilemm_status start(const tilemm_problem *problem, void *stream, const char **why) {
    int device = 0, major = 0;
    cudaGetDevice(&device);
    cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device);
    *why = LEAST_MAJOR == 9 ? "needs compute capability 9.0" : "needs compute capability 8.0 or later";
    if (major && (LEAST_MAJOR == 9 ? major != 9 : major < LEAST_MAJOR)) return TILEMM_ERROR_UNSUPPORTED;
    launch(first_of(problem->a), first_of(problem->b), first_of(problem->d), problem->m, problem->n, problem->k,
           (cudaStream_t)stream);
    const cudaError_t error = cudaGetLastError();
    *why = cudaGetErrorString(error);
    return error == cudaSuccess ? TILEMM_OK : TILEMM_ERROR_DEVICE;
}

extern "C" {
ladder_rung ladder_bf16_rungs[] = {{"ladder_12_wmma_bf16", start<launch_wmma, 8>},
                                   {"ladder_13_mma_sync_bf16", start<launch_mma_sync, 8>},
                                   {"ladder_14_swizzled_bf16", start<launch_swizzled, 8>},
                                   {"ladder_15_pipelined_bf16", start<launch_pipelined, 8>},
                                   {"ladder_16_tma_wgmma_bf16", start<launch_tma_wgmma, 9>},
                                   {"ladder_17_specialised_bf16", start<launch_specialised, 9>},
                                   {"ladder_18_persistent_bf16", start<launch_persistent, 9>},
                                   {"ladder_19_staged_stores_bf16", start<launch_staged_stores, 9>},
                                   {}};
}
