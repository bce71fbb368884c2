/* The kernel variants. Each row yields an entry point in its .cu file and a row of the table in plan/table.c, and
 * through that a candidate for the planner, a name and a conformance test. Valid C11 and CUDA. */
#ifndef TM_CUDA_VARIANTS_H
#define TM_CUDA_VARIANTS_H

#include "cuda/abi/schemes.h"

#define TM_TYPE(name) (1U << TILEMM_##name)

/* clang-format off */

/* X(name, type of the accumulator, types of A) */
#define TM_GENERAL_VARIANTS(X) \
    X(f64, double, TM_TYPE(F64)) \
    X(f32, float, TM_TYPE(F32) | TM_TYPE(F16) | TM_TYPE(BF16)) \
    X(i32, uint32_t, TM_TYPE(I32) | TM_TYPE(I8) | TM_TYPE(U8)) \
    X(i64, uint64_t, TM_TYPE(I64)) \
    X(c64, float2, TM_TYPE(C64)) \
    X(c128, double2, TM_TYPE(C128))

/* X(scheme, tile_m, tile_n, end of the name, stages, blocks on each multiprocessor); a list for each image.
 * 16-bit inputs have the most widths, to fill the last wave of tiles; the other schemes lead by more anyway. */
#define TM_HOPPER_USUAL_TILES(X, scheme) \
    X(scheme, 128, 256, , 4, 1) \
    X(scheme, 128, 128, , 6, 1) \
    X(scheme, 128, 64, , 8, 1) \
    X(scheme, 64, 128, , 8, 1) \
    X(scheme, 64, 64, , 12, 1) \
    X(scheme, 64, 64, _shallow, 5, 2)
#define TM_HOPPER_ONE_PLANE(X, scheme) TM_HOPPER_USUAL_TILES(X, scheme) X(scheme, 128, 192, , 4, 1)
#define TM_HOPPER_16_BIT(X, scheme) \
    TM_HOPPER_ONE_PLANE(X, scheme) \
    X(scheme, 128, 224, , 4, 1) \
    X(scheme, 128, 208, , 4, 1) \
    X(scheme, 128, 176, , 4, 1) \
    X(scheme, 128, 160, , 4, 1) \
    X(scheme, 128, 144, , 4, 1) \
    X(scheme, 128, 112, , 6, 1) \
    X(scheme, 128, 96, , 6, 1) \
    X(scheme, 64, 96, , 8, 1)
#define TM_HOPPER_SPLIT(X, scheme) \
    X(scheme, 128, 128, , 6, 1) \
    X(scheme, 128, 64, , 6, 1)
#define TM_HOPPER_VARIANTS_bf16(X) TM_HOPPER_16_BIT(X, bf16)
#define TM_HOPPER_VARIANTS_f16(X) TM_HOPPER_16_BIT(X, f16)
#define TM_HOPPER_VARIANTS_int8(X) TM_HOPPER_ONE_PLANE(X, int8)
#define TM_HOPPER_VARIANTS_tf32(X) TM_HOPPER_ONE_PLANE(X, tf32)
#define TM_HOPPER_VARIANTS_f32(X) \
    X(f32, 128, 128, , 6, 1) \
    X(f32, 128, 64, , 8, 1) \
    X(f32, 64, 128, , 8, 1)
#define TM_HOPPER_VARIANTS_bf16x3(X) TM_HOPPER_SPLIT(X, bf16x3) X(bf16x3, 64, 64, , 12, 1)
#define TM_HOPPER_VARIANTS_f16x2(X) TM_HOPPER_SPLIT(X, f16x2)

/* The quantised schemes. Each tile has a twin in int8, by which it is priced. */
#define TM_HOPPER_VARIANTS_scaled_int8(X) TM_HOPPER_USUAL_TILES(X, scaled_int8)
#define TM_HOPPER_VARIANTS_fp8(X) TM_HOPPER_ONE_PLANE(X, fp8)
#define TM_HOPPER_VARIANTS_fp8_fast(X) X(fp8_fast, 128, 256, , 4, 1)

/* X(scheme, tile_m, tile_n, tile_k, warps down, warps across, stages, blocks on each multiprocessor).
 * Tiles of 128 x 256 need more shared memory than sm_86, sm_89 and sm_120 have. */
#define TM_MMA_16_BIT(X, scheme) \
    X(scheme, 128, 256, 64, 2, 4, 3, 1) \
    X(scheme, 128, 128, 32, 2, 2, 3, 2) \
    X(scheme, 64, 64, 64, 2, 2, 3, 3)
#define TM_MMA_VARIANTS_bf16(X) TM_MMA_16_BIT(X, bf16)
#define TM_MMA_VARIANTS_f16(X) TM_MMA_16_BIT(X, f16)
#define TM_MMA_VARIANTS_tf32(X) \
    X(tf32, 128, 128, 32, 2, 2, 3, 2) \
    X(tf32, 64, 64, 32, 2, 2, 3, 3)
#define TM_MMA_VARIANTS_int8(X) \
    X(int8, 128, 128, 64, 2, 2, 3, 2) \
    X(int8, 64, 64, 128, 2, 2, 3, 3)
#define TM_MMA_VARIANTS_bf16x3(X) X(bf16x3, 64, 64, 32, 2, 2, 3, 2)
#define TM_MMA_VARIANTS_f16x2(X) X(f16x2, 64, 64, 32, 2, 2, 4, 2)

/* For residues, a tile of int8 in each family. It is priced as that one is. */
#define TM_HOPPER_VARIANTS_residues(X) X(residues, 128, 256, , 4, 1)
#define TM_MMA_VARIANTS_residues(X) X(residues, 128, 128, 64, 2, 2, 3, 2)

/* clang-format on */

/* A kernel has room for the ring of the scheme that it may be widened to, in one stage less. */
#define TM_MMA_WIDENED_STAGES(stages) ((stages)-1)
#define TM_MMA_SHARED_BYTES(scheme, tile_m, tile_n, tile_k, stages)                                                    \
    ((TM_ROOM_OF_##scheme > TM_PLANES_OF_##scheme ? TM_MMA_WIDENED_STAGES(stages) : (stages)) * TM_ROOM_OF_##scheme *  \
     ((tile_m) + (tile_n)) * (tile_k)*TM_BYTES_OF_##scheme)

/* 128 threads for each 64 rows, and the two producer warps, or their whole warpgroup if they have registers to give up.
 * hopper.cu has the map of shared memory. */
#define TM_HOPPER_THREADS(tile_m, has_splitters) (((tile_m) == 64 ? 192 : 384) + ((has_splitters) ? 128 : 0))
#define TM_HOPPER_CLUSTER_REDUCES(tile_n) ((tile_n) == 64 || (tile_n) == 128) /* wider tiles lack the registers */
#define TM_HOPPER_OVERLAPS(tile_n) ((tile_n) % 64 == 0)                       /* whole chunks; see deferred_store.cuh */
#define TM_HOPPER_REPEATS_QUICKLY(tile_n) ((tile_n) >= 192)                   /* narrower tiles gain nothing */
#define TM_HOPPER_STAGE_BYTES(tile_m, tile_n) (((tile_m) + ((tile_n) + 63) / 64 * 64) * 128)
#define TM_HOPPER_SHARED_BYTES(tile_m, tile_n, stages)                                                                 \
    ((stages)*TM_HOPPER_STAGE_BYTES(tile_m, tile_n) + (tile_m) / 64 * (16384 + ((tile_n) > 128 ? 1024 : 512)) + 256)

#endif
