#include "cuda/plan/table.h"

#include <assert.h>

#include "base/arithmetic.h"
#include "cuda/abi/grouped.h"
#include "cuda/plan/direct_rows.h"
#include "ladder/plain.h"

#define SCHEME(name, input, method, bits, planes, products, room, accuracy)                                            \
    [TM_SCHEME_##name] = {TM_METHOD_##method, TM_SERVES_##accuracy},
const tm_scheme_row tm_schemes[] = {[TM_SCHEME_direct] = {TM_METHOD_NATIVE, TM_SERVES_STRICT}, TM_SCHEMES(SCHEME)};

/* A stage is 128 bytes of k. */
#define HOPPER(scheme_, m, n, suffix, blocks)                                                                          \
    .name = "hopper_" #scheme_ "_" #m "x" #n #suffix, .scheme = TM_SCHEME_##scheme_, .pipe = TM_PIPE_WGMMA,            \
    .family = TM_FAMILY_hopper, TILE(m, n, 128 / TM_BYTES_OF_##scheme_),                                               \
    .threads = TM_HOPPER_THREADS(m, TM_SPLITS_IN_KERNEL_##scheme_), .resident_blocks = (blocks)
#define ROW_HOPPER(scheme, m, n, suffix, stages, blocks)                                                               \
    {HOPPER(scheme, m, n, suffix, blocks), .image = TM_IMAGE_hopper_##scheme,                                          \
     .layouts = TM_READS_MN_MAJOR_##scheme             ? TM_ANY_LAYOUT                                                 \
                : TM_SCHEME_##scheme == TM_SCHEME_tf32 ? TM_NT | TM_TT                                                 \
                                                       : TM_NT,                                                        \
     .flags = TM_NEEDS_VECTORS | TM_SPLITS_K | (TM_HOPPER_CLUSTER_REDUCES(n) ? TM_CLUSTER_REDUCES : 0) |               \
              (TM_HOPPER_OVERLAPS(n) ? TM_OVERLAPS : 0) | (TM_HAS_CP_ASYNC_PATH_##scheme ? TM_HAS_CP_ASYNC_PATH : 0),  \
     .shared_bytes = TM_HOPPER_SHARED_BYTES(m, n, stages)},
#define ROW_GROUPED(scheme, m, n, suffix, stages, blocks)                                                              \
    {HOPPER(scheme, m, n, suffix, blocks), .image = TM_IMAGE_hopper_grouped_##scheme,                                  \
     .layouts = TM_READS_MN_MAJOR_##scheme && !TM_GROUPED_K_MAJOR_ONLY(n) ? TM_ANY_LAYOUT : TM_NT,                     \
     .flags = TM_NEEDS_VECTORS | TM_WALKS_GROUPS | TM_IS_GROUPED_TWIN | (TM_PRODUCTS_OF_##scheme == 1 ? TM_FUSES : 0), \
     .shared_bytes = TM_HOPPER_SHARED_BYTES(m, n, stages) + TM_DEALT_BYTES},

/* ldmatrix cannot transpose bytes. */
#define ROW_MMA(scheme_, m, n, k, warps_m, warps_n, stages, blocks)                                                    \
    {.name = "mma_" #scheme_ "_" #m "x" #n "x" #k,                                                                     \
     .image = TM_IMAGE_mma_##scheme_,                                                                                  \
     .scheme = TM_SCHEME_##scheme_,                                                                                    \
     .pipe = TM_PIPE_MMA,                                                                                              \
     .family = TM_FAMILY_mma,                                                                                          \
     .layouts = TM_BYTES_OF_##scheme_ > 1 ? TM_ANY_LAYOUT : TM_NT,                                                     \
     .flags = TM_NEEDS_VECTORS | TM_SPLITS_K | (TM_ROOM_OF_##scheme_ == TM_PLANES_OF_##scheme_ ? TM_WALKS_GROUPS : 0), \
     .least_capability = 80,                                                                                           \
     TILE(m, n, k),                                                                                                    \
     .threads = 32 * (warps_m) * (warps_n),                                                                            \
     .shared_bytes = TM_MMA_SHARED_BYTES(scheme_, m, n, k, stages),                                                    \
     .resident_blocks = (blocks)},

#define TM_LADDER_ROW(rung, side, type_name, type)                                                                     \
    {.name = (rung),                                                                                                   \
     .image = TM_IMAGE_ladder_##type_name,                                                                             \
     .types = 1U << (type),                                                                                            \
     .layouts = TM_ANY_LAYOUT,                                                                                         \
     .family = TM_FAMILY_rung,                                                                                         \
     .tile_m = (side),                                                                                                 \
     .tile_n = (side),                                                                                                 \
     .tile_k = TM_LADDER_BLOCK_SIDE,                                                                                   \
     .threads = TM_LADDER_BLOCK_SIDE * TM_LADDER_BLOCK_SIDE,                                                           \
     .resident_blocks = 1},
#define TM_LADDER_ROWS TM_LADDER_CUDA_RUNGS(TM_LADDER_ROW)

#define INTEGER_TYPES (TM_TYPES_8bit | TM_TYPES_i32 | TM_TYPES_i64)
#define RESIDUES(family_)                                                                                              \
    .image = TM_IMAGE_##family_##_residues, .scheme = TM_SCHEME_int8, .family = TM_FAMILY_##family_,                   \
    .types = INTEGER_TYPES | TM_TYPES_f64 | TM_TYPES_c128, .layouts = TM_NT,                                           \
    .flags = TM_MULTIPLIES_RESIDUES | TM_SPLITS_K
#define ROW_HOPPER_RESIDUES(scheme_, m, n, suffix, stages, blocks)                                                     \
    {.name = "hopper_residues_" #m "x" #n,                                                                             \
     RESIDUES(hopper),                                                                                                 \
     .pipe = TM_PIPE_WGMMA,                                                                                            \
     TILE(m, n, 128),                                                                                                  \
     .threads = TM_HOPPER_THREADS(m, false),                                                                           \
     .shared_bytes = TM_HOPPER_SHARED_BYTES(m, n, stages),                                                             \
     .resident_blocks = (blocks)},
#define ROW_MMA_RESIDUES(scheme_, m, n, k, warps_m, warps_n, stages, blocks)                                           \
    {.name = "mma_residues_" #m "x" #n "x" #k,                                                                         \
     RESIDUES(mma),                                                                                                    \
     .pipe = TM_PIPE_MMA,                                                                                              \
     .least_capability = 80,                                                                                           \
     TILE(m, n, k),                                                                                                    \
     .threads = 32 * (warps_m) * (warps_n),                                                                            \
     .shared_bytes = TM_MMA_SHARED_BYTES(int8, m, n, k, stages),                                                       \
     .resident_blocks = (blocks)},
#define ROW_MODULAR                                                                                                    \
    {.name = "modular",                                                                                                \
     .image = TM_IMAGE_modular,                                                                                        \
     .family = TM_FAMILY_modular,                                                                                      \
     .types = INTEGER_TYPES,                                                                                           \
     .layouts = TM_ANY_LAYOUT,                                                                                         \
     TILE(TM_MODULAR_SIDE, TM_MODULAR_SIDE, TM_MODULAR_SIDE),                                                          \
     .threads = TM_MODULAR_SIDE * TM_MODULAR_SIDE,                                                                     \
     .resident_blocks = 4},
#define ROW_WEIGHTS(type, m, n, threads_, blocks)                                                                      \
    {.name = "weights_" #type "_" #m "x" #n,                                                                           \
     .image = TM_IMAGE_weights_##type,                                                                                 \
     .scheme = TM_SCHEME_##type,                                                                                       \
     .pipe = TM_PIPE_WGMMA,                                                                                            \
     .family = TM_FAMILY_weights,                                                                                      \
     .layouts = TM_NT,                                                                                                 \
     .flags = TM_NEEDS_VECTORS | TM_SPLITS_K | TM_CLUSTER_REDUCES | TM_SPREADS | TM_WALKS_GROUPS | TM_FUSES,           \
     TILE(m, n, TM_WEIGHTS_TILE_K),                                                                                    \
     .threads = (threads_),                                                                                            \
     .shared_bytes = TM_WEIGHTS_SHARED_BYTES(blocks),                                                                  \
     .resident_blocks = (blocks)},
#define WEIGHTS_ROWS TM_WEIGHTS_VARIANTS(ROW_WEIGHTS, bf16) TM_WEIGHTS_VARIANTS(ROW_WEIGHTS, f16)

const tm_kernel tm_kernels[] = {
    TM_PRICED_KERNELS(ROW) TM_HOPPER_VARIANTS_residues(ROW_HOPPER_RESIDUES) TM_MMA_VARIANTS_residues(ROW_MMA_RESIDUES)
        ROW_MODULAR TM_QUANTISED_KERNELS(ROW_HOPPER) TM_GROUPED_KERNELS(ROW_GROUPED) WEIGHTS_ROWS TM_LADDER_ROWS};
const int tm_kernel_count = TM_COUNT(tm_kernels);

#define SUPPORT(name_, image_)                                                                                         \
    {.name = #name_,                                                                                                   \
     .image = TM_IMAGE_##image_,                                                                                       \
     .flags = TM_SUPPORT_##name_ == TM_SUPPORT_clear ? 0 : TM_SPREADS,                                                 \
     .threads = TM_SUPPORT_THREADS},
#define FIX_UP(type, side, depth, my_cols, gathered, blocks)                                                           \
    {.name = "fix_up_" #type,                                                                                          \
     .image = TM_IMAGE_fix_up,                                                                                         \
     TILE(side, side, depth),                                                                                          \
     .threads = TM_FIX_UP_THREADS(gathered),                                                                           \
     .shared_bytes = TM_FIX_UP_SHARED_BYTES(type, side, depth, gathered),                                              \
     .resident_blocks = (blocks)},
#define GUARDED(type, m, n, k, warps_down, warps_across, step_rows, step_k, tuned, stages, blocks)                     \
    {.name = "guarded_" #type "_" #m "x" #n "x" #k,                                                                    \
     .image = TM_IMAGE_dmma,                                                                                           \
     .types = TM_TYPES_##type,                                                                                         \
     .least_capability = 80,                                                                                           \
     TILE(m, n, k),                                                                                                    \
     .threads = 32 * (warps_down) * (warps_across),                                                                    \
     .shared_bytes = TM_DMMA_SHARED_BYTES(type, m, n, k, stages),                                                      \
     .resident_blocks = (blocks)},
const tm_kernel tm_support_kernels[] = {TM_SUPPORT_KERNELS(SUPPORT) TM_FIX_UP_VARIANTS(FIX_UP)
                                            TM_GUARDED_VARIANTS(GUARDED)};

int tm_kernel_number(const tm_kernel *kernel) {
    const bool multiplies = kernel->layouts != 0;
    return (int)(multiplies ? kernel - tm_kernels : tm_kernel_count + (kernel - tm_support_kernels));
}

#define OR_TYPES(name, Acc, types) | (types)
static_assert((0 TM_GENERAL_VARIANTS(OR_TYPES)) == TM_PLAIN_TYPES, "a type has no row in TM_GENERAL_VARIANTS");

/* The general kernels are the last that are priced. */
const tm_kernel *tm_general_kernel(int32_t type) {
    const tm_kernel *kernel = &tm_kernels[TM_PRICED_KERNEL_COUNT - 1];
    while (!(kernel->types >> type & 1)) kernel--;
    return kernel;
}

const tm_kernel *tm_twin_of(const tm_kernel *kernel, tm_scheme scheme, int tile_n) {
    const tm_kernel *twin = tm_kernels;
    while (twin->scheme != scheme || twin->pipe != kernel->pipe || twin->tile_m != kernel->tile_m ||
           twin->tile_n != tile_n || twin->resident_blocks != kernel->resident_blocks)
        twin++;
    return twin;
}
