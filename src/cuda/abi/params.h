/* What the host passes to the kernels. Valid C11 and CUDA; the assertions pin the layouts in both compilers. */
#ifndef TM_CUDA_PARAMS_H
#define TM_CUDA_PARAMS_H

#include <assert.h>
#include <stdalign.h>

#include "cuda/abi/range.h"
#include "cuda/abi/schedule.h"
#include "tilemm.h"

/* Flags of an operand or a view, beside TILEMM_CONJUGATE. */
enum {
    TM_K_MAJOR = 1 << 8, /* neighbours in memory are neighbours in k; otherwise the operand is MN-major */
    TM_VECTORS = 1 << 9  /* that stride (a view's col_stride) is 1; the base and the other strides suit 16-byte loads */
};

/* A and the transpose of B are alike: rows of k elements, which the index `mn` counts. "Row" means that in all
 * kernels, so a row of the operand B is a column of the matrix B. */
typedef struct {
    const void *data;
    int64_t mn_stride, k_stride, batch_stride;
    int32_t type;
    uint32_t flags;
} tm_operand;

/* C, D or the bias; type 0 if absent. */
typedef struct {
    void *data;
    int64_t row_stride, col_stride, batch_stride;
    int32_t type;
    uint32_t flags;
} tm_view;

/* alpha or beta, in the type of the accumulator. */
typedef union {
    float f32[2];
    double f64[2];
    uint32_t i32;
    uint64_t i64;
} tm_factor;

typedef struct {
    tm_view c, d, bias;
    tm_factor alpha, beta;
    int32_t activation, unused;
} tm_epilogue;

/* Whether the epilogue is alpha alone. Kernels have short ways for that, so whatever is added above is tested here. */
TM_SHARED bool tm_is_plain(const tm_epilogue *out) { return !(out->bias.type | out->c.type | out->activation); }

/* The scales or zero points of a matrix, one for each block; type 0 if there are none. The matrix may be a panel that
 * starts inside a block. Along a direction in which they are all the same, the stride is 0. */
typedef struct {
    tm_view view;
    tm_divisor block_rows, block_cols;
    uint32_t first_row, first_col;
} tm_blocks;

/* What the pack stage saw, left on the device for the kernels after it, so that the host never waits. */
typedef struct {
    uint64_t notes[2][2];  /* on A and on B, from a hopeful `pack` to `repack` */
    tm_row_counts counts;  /* of the whole job, if its verdict may change the method; else of the panel */
    uint32_t top_digit[2]; /* the highest that A, and B, uses */
    uint32_t verdict;      /* see range.h */
    uint32_t claimed, scanned, classified; /* counts of blocks */
    uint32_t unused[2];
} tm_summary;

typedef struct {
    tm_row_range *rows;
    int64_t batch_stride;
} tm_operand_meta;

/* Pointers are NULL where the scheme keeps none. */
typedef struct {
    tm_summary *summary;
    tm_operand_meta a, b;
    tm_range_rules rules;
} tm_meta;

/* What the first blocks of a grid prefetch of an operand, from its first 16-byte boundary on. Multiples of 16. */
typedef struct {
    uint32_t bytes, block_bytes;
} tm_prefetch;

enum { TM_PREFETCHING_BLOCKS = 120 }; /* few enough to start at once */

TM_SHARED uint32_t tm_bytes_to_vector(const void *data) { return (uint32_t)(-(uintptr_t)data % 16); }

/* The argument of every multiplying kernel. When k is split, `out` describes the partial sums instead of D. */
typedef struct {
    int64_t m, n, k;
    tm_operand a, b;
    tm_prefetch a_prefetch, b_prefetch;
    tm_epilogue out;
    tm_schedule schedule;
    tm_meta meta;
    tm_groups groups;
} tm_product;

/* One pass over k: plane `a` of A times plane `b` of B. An integer accumulator is shifted left by `shift` bits first.
 */
typedef struct {
    uint8_t a, b, shift, unused;
} tm_pass;

enum { TM_MAX_PASSES = 36, TM_MAX_GROUPS = 5, TM_SECTOR_BYTES = 32 };

/* The most blocks that add up one tile, that share one operand's tile, and that share loads in all. */
enum { TM_MAX_CLUSTER_SPLITS = 8, TM_MAX_MULTICAST = 4, TM_MAX_CLUSTER = 8 };

/* The argument of a tensor-core kernel. `product` describes the planes, as real matrices: plane p of batch b starts
 * p plane_stride + b batch_stride elements in. Each group of passes gives one partial sum. */
typedef struct {
    tm_product product;
    int64_t a_plane_stride, b_plane_stride;
    tm_pass passes[TM_MAX_PASSES];
    uint8_t group_start[TM_MAX_GROUPS + 1];
    uint8_t complex_columns; /* 1: two columns here are one row of B's scales */
    uint8_t is_turned;       /* by the back end's own choice */
} tm_planes_product;

typedef struct {
    alignas(64) uint64_t opaque[16];
} tm_tensor_map;

/* How TMA fetches one operand's tile: in pieces, dealt out to the blocks of a cluster that share it. */
typedef struct {
    int32_t piece_mn;
    int32_t piece_k; /* of an MN-major operand; in a grouped kernel, the rows of any box */
    int32_t multicast_width;
    uint32_t first_receivers; /* the ranks of the blocks that share a tile with block 0, as bits */
    int32_t layers_per_batch; /* the map's third coordinate is batch layers_per_batch + plane */
} tm_fetch;

/* A value for each lane of a warp, `step` elements apart; or NULL. */
typedef struct {
    const float *first;
    int64_t step;
} tm_sample;

/* Rows past an operand's end are not fetched, since TMA is slow at filling them with zeros. A K-major operand has a
 * second map for its last piece, if that is short. */
typedef struct {
    tm_tensor_map a_maps[2], b_maps[2], d_map;
    tm_planes_product planes;
    tm_fetch a_fetch, b_fetch;
    int32_t d_map_cols;      /* d_map stores the chunks that start before this column */
    int32_t d_streams;       /* D is too large to stay in L2, and should not push the operands out */
    int32_t overlap_cols;    /* that a tile has in common with the next; see deferred_store.cuh */
    int32_t rasters_along_n; /* the schedule's rows are the tiles' columns, and its columns their rows */
    tm_sample samples[2];    /* of the whole job's A and B, from which the splitters choose their shifts */
    tm_fold fold;            /* of the schedule's rows and columns; only for planes of split floats */
    int32_t quick_tiles;     /* which may take the short way of quick_finish.cuh */
} tm_hopper_product;

enum { TM_QUICK_NO_TILE, TM_QUICK_LAST_TILE, TM_QUICK_EVERY_TILE };

/* The argument of the quantised and the grouped Hopper kernels. A longer argument delays a launch. */
typedef struct {
    tm_hopper_product common;
    tm_blocks a_scales, b_scales; /* whose columns are k */
    const int32_t *rows;          /* of A and its scales, or NULL; any beyond `last_row` means that one */
    uint32_t last_row;
    int32_t gate; /* a tilemm_gate. The product's n is then D's, and its epilogue has no activation */
    int32_t gate_activation;
} tm_hopper_extended;

/* The pieces of work in one batch, along the fast direction and across it, and the blocks that take all batches'. */
typedef struct {
    tm_divisor inner, outer;
    uint32_t blocks, unused;
} tm_pieces;

/* One operand's part in the pack stage. The planes are stored as `to` says; `from` may have any strides. One that
 * tilemm_pack has split has no pieces: its `from` has TILEMM_PACKED, and points to the summary that was left then. */
typedef struct {
    tm_operand from, to;
    int64_t mn_size, k, batch, plane_stride;
    tm_pieces to_pack, to_scan;
} tm_pack_operand;

/* The argument of every kernel of the pack stage. */
typedef struct {
    tm_pack_operand operands[2];
    tm_meta meta;
    int64_t meta_words;  /* of the summary and the rows, which follow it */
    uint32_t first_word; /* that is zeroed: past the notes, and past the counts to keep them */
    uint32_t counts_rows;
} tm_pack;

enum { TM_SUPPORT_THREADS = 256, TM_AMAX_RUN = 32, TM_REPACK_BLOCKS = 4 /* on a multiprocessor */ };

/* A transposing block of `pack` reads rows of this many elements, one for each element of eight output vectors. */
#define TM_TRANSPOSE_WIDTH(element_bytes) ((element_bytes) < 4 ? 128 / (element_bytes) : 32)

/* Adds partial sums in a fixed order and applies the epilogue. Slice s of batch b is matrix s batch + b of `partials`.
 */
typedef struct {
    int64_t m, n, batch;
    tm_view partials;
    tm_epilogue out;
    tm_meta meta;
    int32_t splits, unused;
    tm_divisor row_vectors, rows;
} tm_reduce;

enum { TM_COMBINE_ELEMENTS = 8 };

/* Applies the epilogue to `sums`. Its views may have TILEMM_POINTERS. */
typedef struct {
    int64_t m, n;
    tm_view sums;
    tm_epilogue out;
    int64_t offset_bytes[4];  /* of the sums, C, the bias and D */
    const void *alpha, *beta; /* if not NULL, they replace those of `out` */
    tm_divisor matrix_blocks;
    uint16_t is_below_diagonal, is_above_diagonal; /* if either is set, no other element is touched */
} tm_combine;

/* The most rows of a triangle that one launch takes. */
#define TM_SUBSTITUTE_ROWS(element_bytes) ((element_bytes) == 4 ? 128 : 64)
enum { TM_SUBSTITUTE_WARP_COLS = 8 };

/* X becomes the lower triangle, or its inverse, times X. */
typedef struct {
    tm_view triangle, x;
    int64_t cols;
    int32_t rows;
    uint16_t solves, has_unit_diagonal;
} tm_substitute;

static_assert(sizeof(tm_substitute) == 96, "tm_substitute");
static_assert(sizeof(tm_combine) == 280, "tm_combine");
static_assert(sizeof(tm_summary) == 192, "tm_summary");
static_assert(sizeof(tm_product) == 456, "tm_product");
static_assert(sizeof(tm_hopper_product) == 1408, "tm_hopper_product");
static_assert(sizeof(tm_hopper_extended) == 1600, "tm_hopper_extended");
static_assert(sizeof(tm_pack) == 432, "tm_pack");
static_assert(sizeof(tm_reduce) == 320, "tm_reduce");

#endif
