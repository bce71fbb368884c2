#include "cuda/plan/table.h"

#include "base/arithmetic.h"
#include "cuda/abi/params.h"
#include "cuda/abi/variants.h"
#include "cuda/plan/direct_rows.h"
#include "ladder/plain.h"

#define GENERAL(name_, Acc, types_)                                                                                    \
    {.name = "general_" #name_,                                                                                        \
     .image = TM_IMAGE_general,                                                                                        \
     .types = (types_),                                                                                                \
     .layouts = TM_ANY_LAYOUT,                                                                                         \
     .flags = TM_SPLITS_K,                                                                                             \
     .tile_m = 64,                                                                                                     \
     .tile_n = 64,                                                                                                     \
     .tile_k = 16,                                                                                                     \
     .threads = 256,                                                                                                   \
     .resident_blocks = 2,                                                                                             \
     .efficiency = 0.3F},

/* A stage is 128 bytes of k. Only 16-bit operands may be MN-major. */
#define PLANE_BYTES(scheme)                                                                                            \
    (TM_SCHEME_##scheme == TM_SCHEME_int8                                          ? 1                                 \
     : TM_SCHEME_##scheme == TM_SCHEME_tf32 || TM_SCHEME_##scheme == TM_SCHEME_f32 ? 4                                 \
                                                                                   : 2)
#define HAS_CP_ASYNC_PATH(scheme)                                                                                      \
    (TM_SCHEME_##scheme == TM_SCHEME_bf16 || TM_SCHEME_##scheme == TM_SCHEME_f16 || TM_SCHEME_##scheme == TM_SCHEME_f32)
#define HOPPER(scheme_, m, n, suffix, stages, blocks)                                                                  \
    {.name = "hopper_" #scheme_ "_" #m "x" #n #suffix,                                                                 \
     .image = TM_IMAGE_hopper_##scheme_,                                                                               \
     .scheme = TM_SCHEME_##scheme_,                                                                                    \
     .pipe = TM_PIPE_WGMMA,                                                                                            \
     .layouts = PLANE_BYTES(scheme_) == 2 || TM_SCHEME_##scheme_ == TM_SCHEME_f32 ? TM_ANY_LAYOUT : TM_NT,             \
     .flags = TM_NEEDS_VECTORS | TM_SPLITS_K | (TM_HOPPER_CLUSTER_REDUCES(n) ? TM_CLUSTER_REDUCES : 0) |               \
              (TM_HOPPER_OVERLAPS(n) ? TM_OVERLAPS : 0) | (HAS_CP_ASYNC_PATH(scheme_) ? TM_HAS_CP_ASYNC_PATH : 0),     \
     .tile_m = (m),                                                                                                    \
     .tile_n = (n),                                                                                                    \
     .tile_k = 128 / PLANE_BYTES(scheme_),                                                                             \
     .threads = TM_HOPPER_THREADS(m, TM_SCHEME_##scheme_ == TM_SCHEME_f32),                                            \
     .shared_bytes = TM_HOPPER_SHARED_BYTES(m, n, stages),                                                             \
     .resident_blocks = (blocks),                                                                                      \
     .efficiency = 1},

#define PLANES(scheme) (TM_SCHEME_##scheme == TM_SCHEME_bf16x3 ? 3 : TM_SCHEME_##scheme == TM_SCHEME_f16x2 ? 2 : 1)
#define MMA(scheme_, m, n, k, warps_m, warps_n, stages, blocks, efficiency_)                                           \
    {.name = "mma_" #scheme_ "_" #m "x" #n "x" #k,                                                                     \
     .image = TM_IMAGE_mma_##scheme_,                                                                                  \
     .scheme = TM_SCHEME_##scheme_,                                                                                    \
     .pipe = TM_PIPE_MMA,                                                                                              \
     .layouts = PLANE_BYTES(scheme_) >= 2 ? TM_ANY_LAYOUT : TM_NT,                                                     \
     .flags = TM_NEEDS_VECTORS | TM_SPLITS_K,                                                                          \
     .least_capability = 80,                                                                                           \
     .tile_m = (m),                                                                                                    \
     .tile_n = (n),                                                                                                    \
     .tile_k = (k),                                                                                                    \
     .threads = 32 * (warps_m) * (warps_n),                                                                            \
     .shared_bytes = (stages)*PLANES(scheme_) * ((m) + (n)) * (k)*PLANE_BYTES(scheme_),                                \
     .resident_blocks = (blocks),                                                                                      \
     .efficiency = (efficiency_)},

#define TM_LADDER_ROW(rung, side, type_name, type)                                                                     \
    {.name = (rung),                                                                                                   \
     .image = TM_IMAGE_ladder_##type_name,                                                                             \
     .types = 1U << (type),                                                                                            \
     .layouts = TM_ANY_LAYOUT,                                                                                         \
     .flags = TM_ONLY_BY_NAME | TM_IS_RUNG,                                                                            \
     .tile_m = (side),                                                                                                 \
     .tile_n = (side),                                                                                                 \
     .tile_k = TM_LADDER_BLOCK_SIDE,                                                                                   \
     .threads = TM_LADDER_BLOCK_SIDE * TM_LADDER_BLOCK_SIDE,                                                           \
     .resident_blocks = 1,                                                                                             \
     .efficiency = 0.1F},
#define TM_LADDER_ROWS TM_LADDER_CUDA_RUNGS(TM_LADDER_ROW)

/* clang-format off */
const tm_kernel tm_kernels[] = {
    TM_GENERAL_VARIANTS(GENERAL)
    TM_DIRECT_ROWS
    TM_MMA_VARIANTS_bf16(MMA)
    TM_MMA_VARIANTS_f16(MMA)
    TM_MMA_VARIANTS_tf32(MMA)
    TM_MMA_VARIANTS_int8(MMA)
    TM_MMA_VARIANTS_bf16x3(MMA)
    TM_MMA_VARIANTS_f16x2(MMA)
    TM_HOPPER_VARIANTS_bf16(HOPPER)
    TM_HOPPER_VARIANTS_f16(HOPPER)
    TM_HOPPER_VARIANTS_tf32(HOPPER)
    TM_HOPPER_VARIANTS_int8(HOPPER)
    TM_HOPPER_VARIANTS_f32(HOPPER)
    TM_HOPPER_VARIANTS_bf16x3(HOPPER)
    TM_HOPPER_VARIANTS_f16x2(HOPPER)
    TM_LADDER_ROWS
};
/* clang-format on */

const int tm_kernel_count = TM_COUNT(tm_kernels);

#define SUPPORT(name_, image_)                                                                                         \
    {.name = #name_,                                                                                                   \
     .image = TM_IMAGE_##image_,                                                                                       \
     .flags = TM_SUPPORT_##name_ == TM_SUPPORT_clear ? 0 : TM_SPREADS,                                                 \
     .threads = TM_SUPPORT_THREADS},
const tm_kernel tm_support_kernels[] = {TM_SUPPORT_KERNELS(SUPPORT)};

int tm_kernel_number(const tm_kernel *kernel) {
    const bool multiplies = kernel->tile_m > 0;
    return (int)(multiplies ? kernel - tm_kernels : tm_kernel_count + (kernel - tm_support_kernels));
}

/* The general kernels are the first rows, and every type has one. */
const tm_kernel *tm_general_kernel(int32_t type) {
    const tm_kernel *kernel = tm_kernels;
    while (!(kernel->types >> type & 1)) kernel++;
    return kernel;
}

bool tm_runs_on(const tm_kernel *kernel, const tm_device_properties *properties) {
    return kernel->least_capability <= properties->capability && kernel->shared_bytes <= properties->shared_bytes &&
           (kernel->pipe != TM_PIPE_WGMMA || properties->has_wgmma);
}
