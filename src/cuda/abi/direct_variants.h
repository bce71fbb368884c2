/* The variants of the direct kernels, which read A and B where they lie; see variants.h. Valid C11 and CUDA. */
#ifndef TM_CUDA_DIRECT_VARIANTS_H
#define TM_CUDA_DIRECT_VARIANTS_H

#include "cuda/abi/variants.h"
#include "tilemm.h"

/* clang-format off */

/* `blocks` is how many share a multiprocessor. */

/* X(type, tile_m, tile_n, tile_k, warps down, warps across, a warp's rows and k in one step, tuned, stages, blocks).
 * A tuned kernel has mbarriers, and a main loop for each pair of layouts. That pays where arithmetic is the limit. */
#define TM_DMMA_VARIANTS(X) \
    X(f64, 128, 128, 16, 2, 4, 16, 8, 1, 4, 1) \
    X(f64, 128, 64, 16, 2, 2, 16, 8, 1, 3, 2) \
    X(f64, 128, 64, 32, 4, 2, 16, 8, 1, 3, 1) \
    X(f64, 64, 128, 16, 2, 2, 16, 8, 1, 3, 2) \
    X(f64, 32, 128, 32, 1, 8, 16, 8, 1, 4, 1) \
    X(f64, 32, 128, 16, 1, 4, 32, 4, 0, 4, 2) \
    X(f64, 128, 32, 16, 4, 1, 32, 4, 0, 4, 2) \
    X(f64, 64, 64, 64, 4, 2, 16, 8, 1, 3, 1) \
    X(f64, 64, 64, 32, 2, 2, 16, 8, 1, 3, 2) \
    X(f64, 64, 64, 16, 2, 2, 16, 8, 1, 3, 3) \
    X(f64, 64, 32, 32, 2, 2, 16, 8, 1, 4, 2) \
    X(f64, 64, 32, 16, 2, 2, 16, 8, 1, 3, 4) \
    X(f64, 32, 64, 32, 2, 2, 16, 8, 1, 4, 2) \
    X(f64, 32, 64, 16, 2, 2, 16, 8, 1, 3, 4) \
    X(f64, 32, 32, 32, 2, 2, 16, 8, 1, 3, 4) \
    X(f64, 32, 32, 16, 2, 2, 16, 4, 0, 3, 5) \
    X(f64, 16, 64, 16, 1, 4, 16, 4, 0, 4, 4) \
    X(f64, 64, 16, 16, 4, 1, 16, 4, 0, 4, 4) \
    X(f64, 16, 32, 16, 1, 2, 16, 4, 0, 7, 4) \
    X(f64, 16, 16, 16, 1, 1, 16, 4, 0, 3, 14) \
    X(c128, 128, 64, 16, 8, 1, 8, 4, 1, 3, 1) \
    X(c128, 64, 64, 8, 2, 2, 8, 4, 1, 4, 2) \
    X(c128, 32, 32, 16, 2, 2, 8, 4, 1, 3, 3) \
    X(c128, 32, 32, 8, 2, 2, 16, 4, 0, 4, 4) \
    X(c128, 16, 64, 16, 1, 4, 16, 4, 0, 4, 2) \
    X(c128, 16, 16, 8, 1, 1, 16, 4, 0, 3, 11) \
    X(c64, 32, 32, 16, 2, 2, 16, 4, 0, 3, 4) \
    X(c64, 64, 64, 16, 2, 2, 8, 4, 0, 4, 2)

/* X(tile_m, tile_n, tile_k, warps down, warps across, stages, blocks) */
#define TM_UNALIGNED_TF32_VARIANTS(X) \
    X(128, 128, 32, 2, 4, 4, 1) \
    X(128, 64, 16, 2, 2, 3, 3) \
    X(64, 64, 32, 2, 2, 3, 3) \
    X(64, 64, 16, 2, 2, 3, 5) \
    X(64, 32, 32, 2, 2, 4, 3) \
    X(32, 64, 32, 2, 2, 4, 3) \
    X(16, 64, 16, 1, 4, 4, 6)

/* X(type, tile_m, tile_n, tile_k, rows and columns of a thread, slices of k, stages, blocks) */
#define TM_FMA_VARIANTS_f32(X) \
    X(f32, 128, 128, 16, 8, 8, 1, 3, 2) \
    X(f32, 16, 64, 16, 4, 4, 2, 3, 8) \
    X(f32, 128, 64, 16, 8, 8, 1, 3, 4) \
    X(f32, 64, 128, 16, 8, 8, 1, 3, 4) \
    X(f32, 128, 32, 16, 8, 4, 1, 4, 5) \
    X(f32, 32, 128, 16, 8, 4, 1, 4, 5) \
    X(f32, 64, 32, 32, 8, 4, 2, 3, 5) \
    X(f32, 32, 64, 32, 8, 4, 2, 3, 4) \
    X(f32, 64, 64, 16, 8, 4, 1, 4, 5) \
    X(f32, 32, 32, 8, 4, 4, 1, 4, 12) \
    X(f32, 32, 32, 16, 4, 4, 1, 3, 12) \
    X(f32, 32, 32, 64, 4, 4, 4, 4, 2) \
    X(f32, 16, 16, 16, 4, 4, 2, 3, 20) \
    X(f32, 16, 128, 16, 4, 4, 1, 4, 5) \
    X(f32, 128, 16, 16, 4, 4, 1, 4, 5)
#define TM_FMA_VARIANTS_others(X) \
    X(i32, 64, 64, 16, 8, 4, 1, 4, 4) \
    X(i32, 32, 32, 16, 4, 4, 1, 3, 12) \
    X(i32, 16, 128, 16, 4, 4, 1, 4, 5) \
    X(i64, 32, 32, 8, 4, 4, 1, 4, 8) \
    X(f64, 64, 64, 8, 8, 4, 1, 3, 3) \
    X(c64, 128, 128, 8, 8, 8, 1, 4, 1) \
    X(c64, 64, 64, 8, 8, 4, 1, 4, 3) \
    X(c64, 32, 32, 8, 4, 4, 1, 4, 8) \
    X(c64, 64, 16, 8, 4, 4, 1, 4, 8) \
    X(c64, 16, 64, 8, 4, 4, 1, 4, 8)

/* X(type, tile_m and tile_n, tile_k) */
#define TM_UNALIGNED_VARIANTS(X) \
    X(16bit, 32, 32) X(8bit, 32, 32) \
    X(16bit, 32, 128) X(8bit, 32, 128) \
    X(16bit, 32, 256) \
    X(16bit, 32, 512) X(8bit, 32, 512) \
    X(16bit, 64, 32) X(8bit, 64, 32) \
    X(16bit, 128, 64) X(8bit, 128, 64)

/* X(tile_m and tile_n, end of the name, blocks) */
#define TM_SMALL_MMA_VARIANTS(X) X(16, , 9) X(32, _32x32, 5)

/* X(form, type, tile_m, tile_n, the warps that its registers allow on a multiprocessor) */
#define TM_GEMV_VARIANTS(X) \
    X(gemv_k, 8bit, 1, 8, 24) X(gemv_mn, 8bit, 1, 128, 20) \
    X(gemv_k, 16bit, 1, 8, 16) X(gemv_mn, 16bit, 1, 64, 20) X(gemv_mn, 16bit, 1, 8, 20) \
    X(gemv_k, f32, 1, 8, 24) X(gemv_mn, f32, 1, 32, 20) \
    X(gemv_k, f32, 4, 8, 16) X(gemv_mn, f32, 4, 32, 16) \
    X(gemv_k, f32, 8, 4, 16) X(gemv_mn, f32, 32, 4, 16) \
    X(gemv_k, i32, 1, 8, 24) X(gemv_mn, i32, 1, 32, 20) \
    X(gemv_k, f64, 1, 8, 24) X(gemv_mn, f64, 1, 32, 20) \
    X(gemv_k, i64, 1, 8, 24) X(gemv_mn, i64, 1, 32, 20) \
    X(gemv_k, c64, 1, 8, 20) X(gemv_mn, c64, 1, 32, 20) \
    X(gemv_k, c128, 1, 8, 16) X(gemv_mn, c128, 1, 16, 16)

/* One GEMV entry point serves blocks of several sizes: X(the row above, warps) */
#define TM_GEMV_BLOCKS(X, form, ...) TM_BLOCKS_OF_##form(X, form, __VA_ARGS__)
#define TM_BLOCKS_OF_gemv_mn(X, ...) X(__VA_ARGS__, 4) X(__VA_ARGS__, 16)
#define TM_BLOCKS_OF_gemv_k(X, ...) X(__VA_ARGS__, 1) TM_BLOCKS_OF_gemv_mn(X, __VA_ARGS__)

/* X(type, tile_m, blocks) */
#define TM_OUTER_VARIANTS(X) X(16bit, 2, 4) X(16bit, 8, 4) X(f32, 4, 8) X(f32, 16, 8) X(f64, 4, 7) X(f64, 8, 7)

/* clang-format on */

/* For each name of a type above: the type of the accumulator, its bytes, and the tilemm types that it stands for. */
#define TM_ACC_8bit uint32_t
#define TM_ACC_16bit float
#define TM_ACC_f32 float
#define TM_ACC_f64 double
#define TM_ACC_i32 uint32_t
#define TM_ACC_i64 uint64_t
#define TM_ACC_c64 float2
#define TM_ACC_c128 double2
enum { TM_BYTES_8bit = 1, TM_BYTES_16bit = 2 };
enum { TM_BYTES_f32 = 4, TM_BYTES_f64 = 8, TM_BYTES_i32 = 4, TM_BYTES_i64 = 8, TM_BYTES_c64 = 8, TM_BYTES_c128 = 16 };
enum {
    TM_TYPES_8bit = TM_TYPE(I8) | TM_TYPE(U8),
    TM_TYPES_16bit = TM_TYPE(F16) | TM_TYPE(BF16),
    TM_TYPES_f32 = TM_TYPE(F32),
    TM_TYPES_f64 = TM_TYPE(F64),
    TM_TYPES_i32 = TM_TYPE(I32),
    TM_TYPES_i64 = TM_TYPE(I64),
    TM_TYPES_c64 = TM_TYPE(C64),
    TM_TYPES_c128 = TM_TYPE(C128)
};

#define TM_SMALLER(a, b) ((a) < (b) ? (a) : (b))
#define TM_LARGER(a, b) ((a) > (b) ? (a) : (b))

/* Larger tiles are added faster through L2 than between blocks. Small batched kernels have several tiles in a block. */
#define TM_DIRECT_CLUSTER_REDUCES(m, n)                                                                                \
    ((m) * (n) <= 64 * 64 && ((m) > TM_SMALL_BATCHED_SIDE || (n) > TM_SMALL_BATCHED_SIDE))

/* The ring of stages, or the accumulators that take its place. The kernels assert that they fit. */
#define TM_DMMA_PADDING(bytes) ((bytes) == 4 ? 12 : 4) /* elements after each K-major row; see dmma_core.cuh */
#define TM_DMMA_SHARED_BYTES(type, m, n, depth, stages)                                                                \
    (TM_LARGER((stages) * ((m) + (n)) * ((depth) + TM_DMMA_PADDING(TM_BYTES_##type)) * TM_BYTES_##type,                \
               (m) * ((n)*TM_BYTES_##type + 64)) +                                                                     \
     16 * (stages))
#define TM_FMA_SHARED_BYTES(type, m, n, depth, slices, stages)                                                         \
    TM_LARGER((stages) * (depth) * (((m) + (n)) * TM_BYTES_##type + 32), (slices) * (m) * ((n)*TM_BYTES_##type + 16))
#define TM_FMA_THREADS(m, n, my_rows, my_cols, slices) ((m) / (my_rows) * ((n) / (my_cols)) * (slices))

/* An unaligned MMA kernel has a warp for each warp tile of its tile; if there is only one, for each warp tile of
 * tile_k. */
enum { TM_UNALIGNED_SIDE = 32 };
#define TM_UNALIGNED_SLICES(mn_size, depth) ((mn_size) == TM_UNALIGNED_SIDE ? (depth) / TM_UNALIGNED_SIDE : 1)
#define TM_UNALIGNED_THREADS(mn_size, depth) (TM_UNALIGNED_SLICES(mn_size, depth) * (mn_size) * (mn_size) / 32)
#define TM_UNALIGNED_BLOCKS(mn_size, depth) (512 / TM_UNALIGNED_THREADS(mn_size, depth))
#define TM_UNALIGNED_SHARED_BYTES(mn_size, depth) (TM_UNALIGNED_SLICES(mn_size, depth) * (mn_size) * ((mn_size)*4 + 16))

/* The strip kernel takes no k over TM_STRIP_DEPTH. */
enum { TM_STRIP_ROWS = 128, TM_STRIP_COLS = 256, TM_STRIP_DEPTH = 64, TM_STRIP_STAGE_COLS = 32, TM_STRIP_STAGES = 3 };
enum { TM_STRIP_THREADS = 2 * TM_STRIP_ROWS, TM_STRIP_BLOCKS = 2 };
enum { TM_STRIP_SHARED_BYTES = TM_STRIP_STAGES * TM_STRIP_DEPTH * (TM_STRIP_STAGE_COLS + 4) * 8 };

/* The fix-up kernels: X(type, side of a full tile, tile_k, a thread's columns in it, rows gathered at once, blocks) */
#define TM_FIX_UP_VARIANTS(X) X(f32, 128, 16, 8, 32, 2) X(c64, 64, 8, 4, 16, 3)
enum { TM_FIX_UP_STAGES = 3, TM_FIX_UP_LONG_SIDE = 128 };
#define TM_FIX_UP_THREADS(gathered) ((gathered)*TM_FIX_UP_LONG_SIDE / 16)
#define TM_FIX_UP_SHARED_BYTES(type, side, depth, gathered)                                                            \
    (TM_FIX_UP_STAGES * (depth) * (TM_LARGER(2 * (side), (gathered) + TM_FIX_UP_LONG_SIDE) * TM_BYTES_##type + 32))

/* A GEMV kernel's thread loads TM_GEMV_LOADS runs of TM_GEMV_RUN elements at a time. Its block may have any size. */
#define TM_GEMV_RUN(bytes) ((bytes) < 4 ? 4 : 16 / (bytes))
enum { TM_GEMV_LOADS = 8, TM_GEMV_MOST_THREADS = 512 };

/* The small batched MMA kernel's warp makes one tile. */
enum { TM_SMALL_MMA_DEPTH = 16, TM_SMALL_MMA_THREADS = 128 };

/* An outer product kernel's warp makes one tile, with a vector of each row in each lane. */
enum { TM_OUTER_THREADS = 128, TM_OUTER_MOST_K = 8 };
#define TM_OUTER_COLS(type) (32 * 16 / TM_BYTES_##type)

/* A small batched kernel's thread makes one column of a tile. */
enum { TM_SMALL_BATCHED_SIDE = 4, TM_SMALL_BATCHED_THREADS = 128 };

#endif
