/* The direct kernels' rows of the table in table.c, made from kernels/direct_variants.h. */
#ifndef TM_CUDA_DIRECT_ROWS_H
#define TM_CUDA_DIRECT_ROWS_H

#include "cuda/abi/direct_variants.h"
#include "cuda/plan/operands.h"

static bool is_dense(tm_operand x) { return (x.flags & TM_K_MAJOR ? x.k_stride : x.mn_stride) == 1; }
static bool has_dense_a(const tm_job *job) { return is_dense(tm_operand_a(job)); }
static bool has_dense_b(const tm_job *job) { return is_dense(tm_operand_b(job)); }
static bool has_dense_operands(const tm_job *job) { return has_dense_a(job) && has_dense_b(job); }

static bool is_short_and_plain(const tm_job *job) {
    const bool has_pairs = tm_operand_b(job).flags & tm_epilogue_of(job).d.flags & TM_VECTORS && job->whole_n % 2 == 0;
    return has_pairs && job->k % 2 == 0 && job->k <= TM_STRIP_DEPTH && !job->c.type && !job->bias.type &&
           !job->activation;
}

#define SPLITS(m, n) (TM_SPLITS_K | (TM_DIRECT_CLUSTER_REDUCES(m, n) ? TM_CLUSTER_REDUCES : 0))
#define TILE(m, n, k) .tile_m = (m), .tile_n = (n), .tile_k = (k)

#define DMMA(type, m, n, k, warps_down, warps_across, step_k, stages, blocks, efficiency_)                             \
    {.name = "dmma_" #type "_" #m "x" #n "x" #k,                                                                       \
     .image = TM_IMAGE_dmma,                                                                                           \
     .family = TM_FAMILY_DMMA,                                                                                         \
     .pipe = TM_PIPE_F64_MMA,                                                                                          \
     .types = TM_TYPES_##type,                                                                                         \
     .layouts = TM_ANY_LAYOUT,                                                                                         \
     .flags = TM_SPREADS | SPLITS(m, n),                                                                               \
     .least_capability = 80,                                                                                           \
     TILE(m, n, k),                                                                                                    \
     .threads = 32 * (warps_down) * (warps_across),                                                                    \
     .shared_bytes = TM_DMMA_SHARED_BYTES(type, m, n, k, stages),                                                      \
     .resident_blocks = (blocks),                                                                                      \
     .efficiency = efficiency_##F},

#define FMA(type, m, n, k, my_rows, my_cols, slices, stages, blocks, efficiency_)                                      \
    {.name = "fma_" #type "_" #m "x" #n "x" #k,                                                                        \
     .image = TM_TYPES_##type == TM_TYPES_f32 ? TM_IMAGE_fma_f32 : TM_IMAGE_fma_others,                                \
     .family = TM_FAMILY_FMA,                                                                                          \
     .types = TM_TYPES_##type,                                                                                         \
     .layouts = TM_ANY_LAYOUT,                                                                                         \
     .flags = TM_SPREADS | SPLITS(m, n) | ((slices) > 1 ? TM_REORDERS_K : 0),                                          \
     TILE(m, n, k),                                                                                                    \
     .threads = TM_FMA_THREADS(m, n, my_rows, my_cols, slices),                                                        \
     .shared_bytes = TM_FMA_SHARED_BYTES(type, m, n, k, slices, stages),                                               \
     .resident_blocks = (blocks),                                                                                      \
     .efficiency = efficiency_##F},

#define STRIP                                                                                                          \
    {.name = "strip_f64",                                                                                              \
     .image = TM_IMAGE_strip,                                                                                          \
     .family = TM_FAMILY_STRIP,                                                                                        \
     .pipe = TM_PIPE_F64_MMA,                                                                                          \
     .types = TM_TYPES_f64,                                                                                            \
     .layouts = TM_ANY_LAYOUT,                                                                                         \
     .flags = TM_SPREADS,                                                                                              \
     .least_capability = 80,                                                                                           \
     TILE(TM_STRIP_ROWS, TM_STRIP_COLS, TM_STRIP_DEPTH),                                                               \
     .threads = TM_STRIP_THREADS,                                                                                      \
     .shared_bytes = TM_STRIP_SHARED_BYTES,                                                                            \
     .resident_blocks = TM_STRIP_BLOCKS,                                                                               \
     .efficiency = 0.90F,                                                                                              \
     .takes = is_short_and_plain},

#define SMALL_BATCHED_MMA                                                                                              \
    {.name = "small_batched_mma_16bit",                                                                                \
     .image = TM_IMAGE_small_batched_mma,                                                                              \
     .family = TM_FAMILY_SMALL_BATCHED_MMA,                                                                            \
     .pipe = TM_PIPE_MMA,                                                                                              \
     .types = TM_TYPES_16bit,                                                                                          \
     .layouts = TM_ANY_LAYOUT,                                                                                         \
     .flags = TM_SPREADS | TM_SPLITS_K | TM_REORDERS_K,                                                                \
     .least_capability = 80,                                                                                           \
     TILE(TM_SMALL_MMA_SIDE, TM_SMALL_MMA_SIDE, TM_SMALL_MMA_SIDE),                                                    \
     .threads = TM_SMALL_MMA_THREADS,                                                                                  \
     .tiles_per_block = TM_SMALL_MMA_THREADS / 32,                                                                     \
     .resident_blocks = TM_SMALL_MMA_BLOCKS,                                                                           \
     .efficiency = 0.20F},

#define UNALIGNED_MMA(type, m, k)                                                                                      \
    {.name = "unaligned_mma_" #type "_" #m "x" #m "x" #k,                                                              \
     .image = TM_IMAGE_unaligned_mma,                                                                                  \
     .family = (m) > TM_UNALIGNED_SIDE ? TM_FAMILY_UNALIGNED_MMA_TILED : TM_FAMILY_UNALIGNED_MMA,                      \
     .pipe = TM_PIPE_MMA,                                                                                              \
     .types = TM_TYPES_##type,                                                                                         \
     .layouts = TM_ANY_LAYOUT,                                                                                         \
     .flags = TM_SPREADS | SPLITS(m, m) | TM_REORDERS_K,                                                               \
     .least_capability = 80,                                                                                           \
     TILE(m, m, k),                                                                                                    \
     .threads = TM_UNALIGNED_THREADS(m, k),                                                                            \
     .shared_bytes = TM_UNALIGNED_SHARED_BYTES(m, k),                                                                  \
     .resident_blocks = TM_UNALIGNED_BLOCKS(m, k),                                                                     \
     .efficiency = 0.50F,                                                                                              \
     .takes = has_dense_operands},

/* One entry point serves several sizes of block. tile_k is the k that a block covers in one round of loads. */
#define LAYOUTS_gemv_k(m, n) ((m) < (n) ? TM_NT | TM_TT : TM_NT | TM_NN)
#define LAYOUTS_gemv_mn(m, n) (TM_ANY_LAYOUT & ~LAYOUTS_gemv_k(m, n))
#define FAMILY_gemv_k TM_FAMILY_GEMV_K
#define FAMILY_gemv_mn TM_FAMILY_GEMV_MN
#define GEMV_BLOCK(form, type, m, n, held_warps, warps)                                                                \
    {.name = #form "_" #type "_" #m "x" #n "_w" #warps,                                                                \
     .entry = #form "_" #type "_" #m "x" #n,                                                                           \
     .image = TM_IMAGE_gemv,                                                                                           \
     .family = FAMILY_##form,                                                                                          \
     .types = TM_TYPES_##type,                                                                                         \
     .layouts = LAYOUTS_##form(m, n),                                                                                  \
     .flags = SPLITS(m, n) | TM_REORDERS_K,                                                                            \
     TILE(m, n, 32 * (warps)*TM_GEMV_LOADS * TM_GEMV_RUN(TM_BYTES_##type) / TM_LARGER(m, n)),                          \
     .threads = 32 * (warps),                                                                                          \
     .resident_blocks = (held_warps) / (warps),                                                                        \
     .efficiency = 0.57F,                                                                                              \
     .takes = (m) < (n) ? has_dense_b : has_dense_a},
#define GEMV(form, type, m, n, held)                                                                                   \
    GEMV_BLOCK(form, type, m, n, held, 1) GEMV_BLOCK(form, type, m, n, held, 4) GEMV_BLOCK(form, type, m, n, held, 16)

#define SMALL_BATCHED(name_, Acc, types_)                                                                              \
    {.name = "small_batched_" #name_,                                                                                  \
     .image = TM_IMAGE_small_batched,                                                                                  \
     .family = TM_FAMILY_SMALL_BATCHED,                                                                                \
     .types = (types_),                                                                                                \
     .layouts = TM_ANY_LAYOUT,                                                                                         \
     .flags = TM_SPREADS | TM_SPLITS_K,                                                                                \
     TILE(TM_SMALL_BATCHED_SIDE, TM_SMALL_BATCHED_SIDE, 4),                                                            \
     .threads = TM_SMALL_BATCHED_THREADS,                                                                              \
     .tiles_per_block = TM_SMALL_BATCHED_THREADS / TM_SMALL_BATCHED_SIDE,                                              \
     .resident_blocks = 9,                                                                                             \
     .efficiency = 0.19F},

/* clang-format off */
#define TM_DIRECT_ROWS \
    TM_DMMA_VARIANTS(DMMA) \
    STRIP \
    TM_FMA_VARIANTS_f32(FMA) \
    TM_FMA_VARIANTS_others(FMA) \
    TM_UNALIGNED_VARIANTS(UNALIGNED_MMA) \
    SMALL_BATCHED_MMA \
    TM_GEMV_VARIANTS(GEMV) \
    TM_GENERAL_VARIANTS(SMALL_BATCHED)
/* clang-format on */

#endif
