// Launches KERNEL, one of the library's bf16 tensor-core kernels, as the library would; for ../test_tensor_cores.py.
// SOURCE is its file, VARIANT the numbers in its row of variants.h, PLAN the name that is forced, and MODULE is built
// from ../planned.c.
#include <cuda.h>
#include <cuda_bf16.h>
#include <dlfcn.h>

#include "cuda/abi/variants.h"
#include "tilemm.h"

#define TM_SCHEME bf16
#define APPLY(X, ...) X(__VA_ARGS__)
#undef TM_HOPPER_16_BIT
#undef TM_MMA_16_BIT
#define TM_HOPPER_16_BIT(X, scheme) APPLY(X, scheme, VARIANT)
#define TM_MMA_16_BIT(X, scheme) APPLY(X, scheme, VARIANT)
#include SOURCE

CUresult launch_it(const CUlaunchConfig *asked, void *, void **arguments, void **) {
    const cudaLaunchConfig_t config = {
        {asked->gridDimX}, {asked->blockDimX}, asked->sharedMemBytes, nullptr, (cudaLaunchAttribute *)asked->attrs,
        asked->numAttrs};
    cudaFuncSetAttribute(KERNEL, cudaFuncAttributeMaxDynamicSharedMemorySize, asked->sharedMemBytes);
    return CUresult(cudaLaunchKernelExC(&config, (const void *)KERNEL, arguments));
}

void call_library(const __nv_bfloat16 *a, const __nv_bfloat16 *b, OUTPUT *c, int m, int n, int k) {
    const tilemm_type out = sizeof *c == 2 ? TILEMM_BF16 : TILEMM_F32;
    tilemm_problem problem = tilemm_product(
        m, n, k, LAYOUT[0] == 'T' ? tilemm_by_columns(a, TILEMM_BF16, m) : tilemm_by_rows(a, TILEMM_BF16, k),
        LAYOUT[1] == 'T' ? tilemm_by_columns(b, TILEMM_BF16, k) : tilemm_by_rows(b, TILEMM_BF16, n),
        tilemm_by_rows(c, out, n));
    problem.kernel = PLAN;
    using Run = void(const tilemm_problem *, void *, void *);
    ((Run *)dlsym(dlopen(MODULE, RTLD_NOW), "run_planned"))(&problem, (void *)launch_it,
                                                            (void *)cuTensorMapEncodeTiled);
}
