/* The direct kernels' rows of the table in table.c, made from abi/direct_variants.h. */
#ifndef TM_CUDA_DIRECT_ROWS_H
#define TM_CUDA_DIRECT_ROWS_H

#include "cuda/plan/table.h"

static bool has_dense_a(const tm_query *query) { return query->a.is_dense; }
static bool has_dense_b(const tm_query *query) { return query->b.is_dense; }
static bool has_dense_operands(const tm_query *query) { return has_dense_a(query) && has_dense_b(query); }

/* `strict` promises that c64 is summed by plain multiply-adds. */
static bool may_sum_in_f64(const tm_query *query) { return query->accuracy != TILEMM_ACCURACY_STRICT; }

static bool is_short_and_plain(const tm_query *query) {
    const bool has_pairs = query->b.has_vectors && query->d_has_vectors && query->whole.n % 2 == 0;
    return has_pairs && query->k % 2 == 0 && query->k <= TM_STRIP_DEPTH && query->is_plain;
}

static bool has_few_terms(const tm_query *query) {
    return query->k <= TM_OUTER_MOST_K && query->is_plain && query->d_is_dense && query->d_type == query->a_type &&
           tm_max(query->whole.m, query->whole.n) <= 1 << 30;
}

#define SPLITS(m, n) (TM_SPLITS_K | (TM_DIRECT_CLUSTER_REDUCES(m, n) ? TM_CLUSTER_REDUCES : 0))
#define TILE(m, n, k) .tile_m = (m), .tile_n = (n), .tile_k = (k)

#define ROW_DMMA(type, m, n, k, warps_down, warps_across, step_rows, step_k, tuned, stages, blocks)                    \
    {.name = "dmma_" #type "_" #m "x" #n "x" #k,                                                                       \
     .image = TM_IMAGE_dmma,                                                                                           \
     .family = TM_FAMILY_dmma,                                                                                         \
     .pipe = TM_PIPE_F64_MMA,                                                                                          \
     .types = TM_TYPES_##type,                                                                                         \
     .layouts = TM_ANY_LAYOUT,                                                                                         \
     .flags = TM_SPREADS | TM_WALKS_GROUPS | SPLITS(m, n),                                                             \
     .least_capability = 80,                                                                                           \
     TILE(m, n, k),                                                                                                    \
     .threads = 32 * (warps_down) * (warps_across),                                                                    \
     .shared_bytes = TM_DMMA_SHARED_BYTES(type, m, n, k, stages),                                                      \
     .resident_blocks = (blocks),                                                                                      \
     .takes = TM_TYPES_##type == TM_TYPES_c64 ? may_sum_in_f64 : NULL},

#define ROW_UNALIGNED_TF32(m, n, k, warps_down, warps_across, stages, blocks)                                          \
    {.name = "unaligned_tf32_" #m "x" #n "x" #k,                                                                       \
     .image = TM_IMAGE_unaligned_tf32,                                                                                 \
     .family = TM_FAMILY_unaligned_tf32,                                                                               \
     .pipe = TM_PIPE_MMA,                                                                                              \
     .types = TM_TYPES_f32,                                                                                            \
     .layouts = TM_ANY_LAYOUT,                                                                                         \
     .flags = TM_SPREADS | SPLITS(m, n),                                                                               \
     .least_capability = 80,                                                                                           \
     TILE(m, n, k),                                                                                                    \
     .threads = 32 * (warps_down) * (warps_across),                                                                    \
     .shared_bytes = TM_DMMA_SHARED_BYTES(f32, m, n, k, stages),                                                       \
     .resident_blocks = (blocks)},

#define ROW_OUTER(type, m, blocks)                                                                                     \
    {.name = "outer_" #type "_" #m,                                                                                    \
     .image = TM_IMAGE_outer,                                                                                          \
     .family = TM_FAMILY_outer,                                                                                        \
     .types = TM_TYPES_##type,                                                                                         \
     .layouts = TM_ANY_LAYOUT,                                                                                         \
     .flags = TM_SPREADS,                                                                                              \
     TILE(m, TM_OUTER_COLS(type), 1),                                                                                  \
     .threads = TM_OUTER_THREADS,                                                                                      \
     .tiles_per_block = TM_OUTER_THREADS / 32,                                                                         \
     .resident_blocks = (blocks),                                                                                      \
     .takes = has_few_terms},

#define ROW_FMA(type, m, n, k, my_rows, my_cols, slices, stages, blocks)                                               \
    {.name = "fma_" #type "_" #m "x" #n "x" #k,                                                                        \
     .image = TM_TYPES_##type == TM_TYPES_f32 ? TM_IMAGE_fma_f32 : TM_IMAGE_fma_others,                                \
     .family = TM_FAMILY_fma,                                                                                          \
     .types = TM_TYPES_##type,                                                                                         \
     .layouts = TM_ANY_LAYOUT,                                                                                         \
     .flags = TM_SPREADS | TM_WALKS_GROUPS | SPLITS(m, n) | ((slices) > 1 ? TM_REORDERS_K : 0),                        \
     TILE(m, n, k),                                                                                                    \
     .threads = TM_FMA_THREADS(m, n, my_rows, my_cols, slices),                                                        \
     .shared_bytes = TM_FMA_SHARED_BYTES(type, m, n, k, slices, stages),                                               \
     .resident_blocks = (blocks)},

#define ROW_STRIP                                                                                                      \
    {.name = "strip_f64",                                                                                              \
     .image = TM_IMAGE_strip,                                                                                          \
     .family = TM_FAMILY_strip,                                                                                        \
     .pipe = TM_PIPE_F64_MMA,                                                                                          \
     .types = TM_TYPES_f64,                                                                                            \
     .layouts = TM_ANY_LAYOUT,                                                                                         \
     .flags = TM_SPREADS,                                                                                              \
     .least_capability = 80,                                                                                           \
     TILE(TM_STRIP_ROWS, TM_STRIP_COLS, TM_STRIP_DEPTH),                                                               \
     .threads = TM_STRIP_THREADS,                                                                                      \
     .shared_bytes = TM_STRIP_SHARED_BYTES,                                                                            \
     .resident_blocks = TM_STRIP_BLOCKS,                                                                               \
     .takes = is_short_and_plain},

#define ROW_SMALL_BATCHED_MMA(side, suffix, blocks)                                                                    \
    {.name = "small_batched_mma_16bit" #suffix,                                                                        \
     .image = TM_IMAGE_small_batched_mma,                                                                              \
     .family = TM_FAMILY_small_batched_mma,                                                                            \
     .pipe = TM_PIPE_MMA,                                                                                              \
     .types = TM_TYPES_16bit,                                                                                          \
     .layouts = TM_ANY_LAYOUT,                                                                                         \
     .flags = TM_SPREADS | TM_SPLITS_K | TM_REORDERS_K,                                                                \
     .least_capability = 80,                                                                                           \
     TILE(side, side, TM_SMALL_MMA_DEPTH),                                                                             \
     .threads = TM_SMALL_MMA_THREADS,                                                                                  \
     .tiles_per_block = TM_SMALL_MMA_THREADS / 32,                                                                     \
     .resident_blocks = (blocks)},

#define ROW_UNALIGNED_MMA(type, m, k)                                                                                  \
    {.name = "unaligned_mma_" #type "_" #m "x" #m "x" #k,                                                              \
     .image = TM_IMAGE_unaligned_mma,                                                                                  \
     .family = (m) > TM_UNALIGNED_SIDE ? TM_FAMILY_unaligned_mma_tiled : TM_FAMILY_unaligned_mma,                      \
     .pipe = TM_PIPE_MMA,                                                                                              \
     .types = TM_TYPES_##type,                                                                                         \
     .layouts = TM_ANY_LAYOUT,                                                                                         \
     .flags = TM_SPREADS | SPLITS(m, m) | TM_REORDERS_K,                                                               \
     .least_capability = 80,                                                                                           \
     TILE(m, m, k),                                                                                                    \
     .threads = TM_UNALIGNED_THREADS(m, k),                                                                            \
     .shared_bytes = TM_UNALIGNED_SHARED_BYTES(m, k),                                                                  \
     .resident_blocks = TM_UNALIGNED_BLOCKS(m, k),                                                                     \
     .takes = has_dense_operands},

/* tile_k is the k that a block covers in one round of loads. */
#define LAYOUTS_gemv_k(m, n) ((m) < (n) ? TM_NT | TM_TT : TM_NT | TM_NN)
#define LAYOUTS_gemv_mn(m, n) (TM_ANY_LAYOUT & ~LAYOUTS_gemv_k(m, n))
#define GEMV_BLOCK(form, type, m, n, held_warps, warps)                                                                \
    {.name = #form "_" #type "_" #m "x" #n "_w" #warps,                                                                \
     .entry = #form "_" #type "_" #m "x" #n,                                                                           \
     .image = TM_IMAGE_gemv,                                                                                           \
     .family = TM_FAMILY_##form,                                                                                       \
     .types = TM_TYPES_##type,                                                                                         \
     .layouts = LAYOUTS_##form(m, n),                                                                                  \
     .flags = SPLITS(m, n) | TM_REORDERS_K,                                                                            \
     TILE(m, n, 32 * (warps)*TM_GEMV_LOADS * TM_GEMV_RUN(TM_BYTES_##type) / TM_LARGER(m, n)),                          \
     .threads = 32 * (warps),                                                                                          \
     .resident_blocks = (held_warps) / (warps),                                                                        \
     .takes = (m) < (n) ? has_dense_b : has_dense_a},
#define ROW_GEMV(...) TM_GEMV_BLOCKS(GEMV_BLOCK, __VA_ARGS__)

#define ROW_SMALL_BATCHED(name_, Acc, types_)                                                                          \
    {.name = "small_batched_" #name_,                                                                                  \
     .image = TM_IMAGE_small_batched,                                                                                  \
     .family = TM_FAMILY_small_batched,                                                                                \
     .types = (types_),                                                                                                \
     .layouts = TM_ANY_LAYOUT,                                                                                         \
     .flags = TM_SPREADS | TM_SPLITS_K,                                                                                \
     TILE(TM_SMALL_BATCHED_SIDE, TM_SMALL_BATCHED_SIDE, 4),                                                            \
     .threads = TM_SMALL_BATCHED_THREADS,                                                                              \
     .tiles_per_block = TM_SMALL_BATCHED_THREADS / TM_SMALL_BATCHED_SIDE,                                              \
     .resident_blocks = 9},

#define ROW_GENERAL(name_, Acc, types_)                                                                                \
    {.name = "general_" #name_,                                                                                        \
     .image = TM_IMAGE_general,                                                                                        \
     .family = TM_FAMILY_general,                                                                                      \
     .types = (types_),                                                                                                \
     .layouts = TM_ANY_LAYOUT,                                                                                         \
     .flags = TM_SPLITS_K | TM_WALKS_GROUPS,                                                                           \
     .tile_m = 64,                                                                                                     \
     .tile_n = 64,                                                                                                     \
     .tile_k = 16,                                                                                                     \
     .threads = 256,                                                                                                   \
     .resident_blocks = 2},

#endif
