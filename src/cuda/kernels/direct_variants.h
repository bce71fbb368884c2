/* The variants of the direct kernels, which read A and B where they lie; see variants.h. Valid C11 and CUDA. */
#ifndef TM_CUDA_DIRECT_VARIANTS_H
#define TM_CUDA_DIRECT_VARIANTS_H

#include "tilemm.h"
#include "variants.h"

/* clang-format off */

/* `blocks` is how many share a multiprocessor. `efficiency` is fitted with the constants in ../cost_direct.c. */

/* X(type, tile_m, tile_n, tile_k, warps down, warps across, k of one mma, stages, blocks, efficiency) */
#define TM_DMMA_VARIANTS(X) \
    X(f64, 128, 128, 16, 2, 4, 4, 4, 1, 1.08) \
    X(f64, 128, 64, 16, 2, 2, 4, 3, 2, 0.97) \
    X(f64, 128, 64, 32, 4, 2, 8, 3, 1, 1.05) \
    X(f64, 64, 64, 16, 2, 2, 8, 3, 3, 0.99) \
    X(f64, 64, 32, 32, 2, 2, 4, 4, 2, 0.77) \
    X(f64, 32, 32, 16, 2, 2, 4, 3, 5, 0.57) \
    X(f64, 16, 64, 16, 1, 4, 4, 4, 4, 0.56) \
    X(f64, 64, 16, 16, 4, 1, 4, 4, 4, 0.64) \
    X(f64, 16, 16, 16, 1, 1, 4, 3, 12, 0.38) \
    X(c128, 64, 64, 8, 2, 2, 4, 4, 2, 0.91) \
    X(c128, 32, 32, 8, 2, 2, 4, 4, 4, 0.90) \
    X(c128, 16, 32, 16, 1, 4, 4, 3, 4, 0.71)

/* X(type, tile_m, tile_n, tile_k, rows and columns of a thread, slices of k, stages, blocks, efficiency) */
#define TM_FMA_VARIANTS_f32(X) \
    X(f32, 128, 128, 16, 8, 8, 1, 3, 2, 2.06) \
    X(f32, 128, 64, 16, 8, 8, 1, 3, 3, 1.64) \
    X(f32, 64, 128, 8, 8, 8, 1, 4, 4, 1.84) \
    X(f32, 128, 32, 16, 8, 4, 1, 4, 5, 1.55) \
    X(f32, 32, 128, 16, 8, 4, 1, 4, 5, 1.53) \
    X(f32, 64, 32, 32, 8, 4, 2, 3, 4, 0.90) \
    X(f32, 32, 64, 32, 8, 4, 2, 3, 5, 1.29) \
    X(f32, 64, 64, 16, 8, 4, 1, 4, 4, 1.63) \
    X(f32, 32, 32, 8, 4, 4, 1, 4, 12, 1.17) \
    X(f32, 32, 32, 16, 4, 4, 1, 3, 12, 1.21) \
    X(f32, 32, 32, 64, 4, 4, 4, 4, 2, 1.03) \
    X(f32, 16, 16, 16, 4, 4, 2, 3, 20, 0.32) \
    X(f32, 16, 128, 16, 4, 4, 1, 4, 5, 1.24) \
    X(f32, 128, 16, 16, 4, 4, 1, 4, 5, 1.12)
#define TM_FMA_VARIANTS_others(X) \
    X(i32, 64, 64, 16, 8, 4, 1, 4, 4, 2.22) \
    X(i32, 32, 32, 16, 4, 4, 1, 3, 12, 1.83) \
    X(i32, 16, 128, 16, 4, 4, 1, 4, 5, 1.77) \
    X(i64, 32, 32, 8, 4, 4, 1, 4, 8, 2.04) \
    X(f64, 64, 64, 8, 8, 4, 1, 3, 3, 1.67) \
    X(c64, 64, 64, 8, 8, 4, 1, 4, 3, 1.83) \
    X(c64, 32, 32, 8, 4, 4, 1, 4, 8, 1.59) \
    X(c64, 64, 16, 8, 4, 4, 1, 4, 8, 1.43) \
    X(c64, 16, 64, 8, 4, 4, 1, 4, 8, 1.53)

/* X(type, tile_m and tile_n, tile_k) */
#define TM_PATCH_VARIANTS(X) \
    X(16bit, 32, 32) X(8bit, 32, 32) \
    X(16bit, 32, 128) X(8bit, 32, 128) \
    X(16bit, 32, 256) \
    X(16bit, 32, 512) X(8bit, 32, 512) \
    X(16bit, 64, 32) X(8bit, 64, 32) \
    X(16bit, 128, 64) X(8bit, 128, 64)

/* X(form, type, tile_m, tile_n, the warps that its registers allow on a multiprocessor) */
#define TM_THIN_VARIANTS(X) \
    X(dots, 8bit, 1, 8, 24) X(axpy, 8bit, 1, 128, 20) \
    X(dots, 16bit, 1, 8, 16) X(axpy, 16bit, 1, 64, 20) X(axpy, 16bit, 1, 8, 20) \
    X(dots, f32, 1, 8, 24) X(axpy, f32, 1, 32, 20) X(axpy, f32, 1, 8, 20) \
    X(dots, f32, 4, 8, 16) X(axpy, f32, 4, 32, 16) \
    X(dots, f32, 8, 4, 16) X(axpy, f32, 32, 4, 16) \
    X(dots, i32, 1, 8, 24) X(axpy, i32, 1, 32, 20) \
    X(dots, f64, 1, 8, 24) X(axpy, f64, 1, 32, 20) \
    X(dots, i64, 1, 8, 24) X(axpy, i64, 1, 32, 20) \
    X(dots, c64, 1, 8, 20) X(axpy, c64, 1, 32, 20) \
    X(dots, c128, 1, 8, 16) X(axpy, c128, 1, 16, 16)

/* clang-format on */

/* For each name of a type above: the type of its sum, its bytes, and the tilemm types that it stands for. */
#define TM_SUM_8bit uint32_t
#define TM_SUM_16bit float
#define TM_SUM_f32 float
#define TM_SUM_f64 double
#define TM_SUM_i32 uint32_t
#define TM_SUM_i64 uint64_t
#define TM_SUM_c64 float2
#define TM_SUM_c128 double2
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

#define TM_LARGER(a, b) ((a) > (b) ? (a) : (b))

/* Larger tiles are added faster through L2 than between blocks. Tiny kernels have several tiles in a block. */
#define TM_DIRECT_GATHERS(m, n) ((m) * (n) <= 64 * 64 && ((m) > TM_TINY_LINES || (n) > TM_TINY_LINES))

/* The ring of stages, or the sums that take its place. The kernels assert that they fit. */
#define TM_DMMA_SHARED_BYTES(type, m, n, depth, stages)                                                                \
    TM_LARGER((stages) * ((m) + (n)) * ((depth) + 4) * TM_BYTES_##type, (m) * ((n)*TM_BYTES_##type + 64))
#define TM_FMA_SHARED_BYTES(type, m, n, depth, slices, stages)                                                         \
    TM_LARGER((stages) * (depth) * (((m) + (n)) * TM_BYTES_##type + 32), (slices) * (m) * ((n)*TM_BYTES_##type + 16))
#define TM_FMA_THREADS(m, n, my_rows, my_cols, slices) ((m) / (my_rows) * ((n) / (my_cols)) * (slices))

/* A patch kernel has a warp for each patch of its tile; if there is only one, for each patch of tile_k. */
enum { TM_PATCH_SIDE = 32 };
#define TM_PATCH_SLICES(lines, depth) ((lines) == TM_PATCH_SIDE ? (depth) / TM_PATCH_SIDE : 1)
#define TM_PATCH_THREADS(lines, depth) (TM_PATCH_SLICES(lines, depth) * (lines) * (lines) / 32)
#define TM_PATCH_BLOCKS(lines, depth) (512 / TM_PATCH_THREADS(lines, depth))
#define TM_PATCH_SHARED_BYTES(lines, depth) (TM_PATCH_SLICES(lines, depth) * (lines) * ((lines)*4 + 16))

/* The strip kernel takes no k over TM_STRIP_DEPTH. */
enum { TM_STRIP_ROWS = 128, TM_STRIP_COLS = 256, TM_STRIP_DEPTH = 64, TM_STRIP_STAGE_COLS = 32, TM_STRIP_STAGES = 3 };
enum { TM_STRIP_THREADS = 2 * TM_STRIP_ROWS, TM_STRIP_BLOCKS = 2 };
enum { TM_STRIP_SHARED_BYTES = TM_STRIP_STAGES * TM_STRIP_DEPTH * (TM_STRIP_STAGE_COLS + 4) * 8 };

/* A thin kernel's thread loads TM_THIN_LOADS runs of TM_THIN_RUN elements at a time. Its block may have any size. */
#define TM_THIN_RUN(bytes) ((bytes) < 4 ? 4 : 16 / (bytes))
enum { TM_THIN_LOADS = 8, TM_THIN_MOST_THREADS = 512 };

/* The small kernel's warp makes one tile. */
enum { TM_SMALL_LINES = 16, TM_SMALL_THREADS = 128, TM_SMALL_BLOCKS = 9 };

/* A tiny kernel's thread makes one column of a tile. */
enum { TM_TINY_LINES = 4, TM_TINY_THREADS = 128 };

#endif
