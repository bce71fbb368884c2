/* The table of multiplying kernels: what each takes, how it is launched, and what the planner needs to price it. */
#ifndef TM_CUDA_TABLE_H
#define TM_CUDA_TABLE_H

#include "base/types.h"
#include "cuda/abi/direct_variants.h"
#include "cuda/abi/residue_params.h"
#include "cuda/abi/weights.h"
#include "cuda/plan/properties.h"
#include "cuda/plan/query.h"

enum { TM_LEAST_CAPABILITY = 75 };

/* The embedded code images, one for each compiled .cu; see CMakeLists.txt. Each is loaded on first use. */
typedef enum {
#define TM_IMAGE(name) TM_IMAGE_##name,
#include "images.def"
#undef TM_IMAGE
    TM_IMAGE_COUNT
} tm_image;

/* The host's side of the table in abi/schemes.h. A direct kernel takes a tm_product; all others take planes. */
typedef struct {
    tm_method method;
    uint32_t accuracies; /* as bits */
} tm_scheme_row;

extern const tm_scheme_row tm_schemes[TM_SCHEME_COUNT];

/* The hardware that does the arithmetic. For one scheme, all kernels on one pipe give the same bits, unless they
 * reorder k. */
typedef enum {
    TM_PIPE_FMA,
    TM_PIPE_F64_MMA,
    TM_PIPE_MMA,  /* takes a tm_planes_product */
    TM_PIPE_WGMMA /* takes a tm_hopper_product; persistent */
} tm_pipe;

/* A family has one formula in the cost model. The direct families share theirs, and differ in its constants. */
/* clang-format off */
#define TM_DIRECT_FAMILIES(X) \
    X(general) X(fma) X(dmma) X(strip) X(unaligned_mma) X(unaligned_mma_tiled) X(small_batched_mma) X(gemv_k) X(gemv_mn) \
    X(small_batched) X(unaligned_tf32) X(outer)
/* clang-format on */

typedef enum {
#define TM_ENUMERATE(name) TM_FAMILY_##name,
    TM_DIRECT_FAMILIES(TM_ENUMERATE)
#undef TM_ENUMERATE
        TM_DIRECT_FAMILY_COUNT,
    TM_FAMILY_mma = TM_DIRECT_FAMILY_COUNT,
    TM_FAMILY_hopper,
    TM_FAMILY_modular,
    TM_FAMILY_weights, /* takes a tm_weights_product */
    TM_FAMILY_rung     /* a teaching kernel: it runs only by name, through runtime/ladder.c, and has no cost */
} tm_family;

/* Layouts, as bits: the first letter is A, the second B; N is stored by rows. */
enum { TM_NT = 1, TM_NN = 2, TM_TT = 4, TM_TN = 8, TM_ANY_LAYOUT = 15 };

enum {
    TM_NEEDS_VECTORS = 1,         /* both operands must have TM_VECTORS; the planner repacks those that do not */
    TM_SPLITS_K = 2,              /* honours the schedule's split-K slices */
    TM_REORDERS_K = 4,            /* its bits are its own, so it is never batch-invariant */
    TM_CLUSTER_REDUCES = 8,       /* can add its split-K slices within a cluster */
    TM_SPREADS = 16,              /* its few blocks must not crowd onto a multiprocessor; see launch.c */
    TM_HAS_CP_ASYNC_PATH = 32,    /* in place of TM_VECTORS it also takes, more slowly, rows aligned to four bytes */
    TM_OVERLAPS = 64,             /* its tiles may overlap, to store whole sectors of an unaligned D */
    TM_MULTIPLIES_RESIDUES = 128, /* see residues.h */
    TM_WALKS_GROUPS = 256,        /* see tm_groups; with TM_NEEDS_VECTORS, only across the vectors */
    TM_FUSES = 512,               /* takes rows by index, and a gate */
    TM_IS_GROUPED_TWIN = 1024     /* of a priced Hopper kernel; see grouped.c */
};

typedef struct {
    const char *name; /* also the entry point, unless `entry` is set */
    const char *entry;
    tm_image image;
    tm_scheme scheme;
    tm_pipe pipe;
    tm_family family;
    uint32_t types;   /* bits of A's type; 0: those of the scheme */
    uint32_t layouts; /* those it reads; the planner repacks into one of them */
    uint32_t flags;
    int least_capability; /* 80 for sm_80; 0: any */
    int tile_m, tile_n, tile_k;
    int threads, shared_bytes;            /* of one block; dynamic shared memory */
    int tiles_per_block;                  /* consecutive work tiles that one block takes; 0 means 1 */
    int resident_blocks;                  /* on one multiprocessor */
    bool (*takes)(const tm_query *query); /* further limits, or NULL */
} tm_kernel;

/* Every kernel that the planner prices, in the table's order. Each list of variants calls the macro PREFIX_family. */
/* clang-format off */
#define TM_PRICED_KERNELS(PREFIX) \
    TM_HOPPER_VARIANTS_bf16(PREFIX##_HOPPER) TM_HOPPER_VARIANTS_f16(PREFIX##_HOPPER) \
    TM_HOPPER_VARIANTS_tf32(PREFIX##_HOPPER) TM_HOPPER_VARIANTS_int8(PREFIX##_HOPPER) \
    TM_HOPPER_VARIANTS_f16x2(PREFIX##_HOPPER) TM_HOPPER_VARIANTS_bf16x3(PREFIX##_HOPPER) \
    TM_HOPPER_VARIANTS_f32(PREFIX##_HOPPER) \
    TM_MMA_VARIANTS_bf16(PREFIX##_MMA) TM_MMA_VARIANTS_f16(PREFIX##_MMA) TM_MMA_VARIANTS_tf32(PREFIX##_MMA) \
    TM_MMA_VARIANTS_int8(PREFIX##_MMA) TM_MMA_VARIANTS_f16x2(PREFIX##_MMA) TM_MMA_VARIANTS_bf16x3(PREFIX##_MMA) \
    TM_DMMA_VARIANTS(PREFIX##_DMMA) PREFIX##_STRIP TM_UNALIGNED_TF32_VARIANTS(PREFIX##_UNALIGNED_TF32) \
    TM_FMA_VARIANTS_f32(PREFIX##_FMA) TM_FMA_VARIANTS_others(PREFIX##_FMA) \
    TM_UNALIGNED_VARIANTS(PREFIX##_UNALIGNED_MMA) TM_SMALL_MMA_VARIANTS(PREFIX##_SMALL_BATCHED_MMA) \
    TM_GEMV_VARIANTS(PREFIX##_GEMV) TM_OUTER_VARIANTS(PREFIX##_OUTER) \
    TM_GENERAL_VARIANTS(PREFIX##_SMALL_BATCHED) TM_GENERAL_VARIANTS(PREFIX##_GENERAL)

#define TM_ID_HOPPER(scheme, m, n, suffix, ...) TM_KERNEL_hopper_##scheme##_##m##x##n##suffix,
#define TM_ID_MMA(scheme, m, n, k, ...) TM_KERNEL_mma_##scheme##_##m##x##n##x##k,
#define TM_ID_DMMA(type, m, n, k, ...) TM_KERNEL_dmma_##type##_##m##x##n##x##k,
#define TM_ID_STRIP TM_KERNEL_strip_f64,
#define TM_ID_UNALIGNED_TF32(m, n, k, ...) TM_KERNEL_unaligned_tf32_##m##x##n##x##k,
#define TM_ID_OUTER(type, m, ...) TM_KERNEL_outer_##type##_##m,
#define TM_ID_FMA(type, m, n, k, ...) TM_KERNEL_fma_##type##_##m##x##n##x##k,
#define TM_ID_UNALIGNED_MMA(type, m, k) TM_KERNEL_unaligned_mma_##type##_##m##x##m##x##k,
#define TM_ID_SMALL_BATCHED_MMA(side, suffix, ...) TM_KERNEL_small_batched_mma_16bit##suffix,
#define TM_ID_GEMV_BLOCK(form, type, m, n, held, warps) TM_KERNEL_##form##_##type##_##m##x##n##_w##warps,
#define TM_ID_GEMV(...) TM_GEMV_BLOCKS(TM_ID_GEMV_BLOCK, __VA_ARGS__)
#define TM_ID_SMALL_BATCHED(name, ...) TM_KERNEL_small_batched_##name,
#define TM_ID_GENERAL(name, ...) TM_KERNEL_general_##name,
/* clang-format on */

/* Their places in tm_kernels. Then come those that cost_residues.c and quantised.c price, and the teaching kernels. */
enum { TM_PRICED_KERNELS(TM_ID) TM_PRICED_KERNEL_COUNT };
enum { TM_KERNEL_hopper_residues = TM_PRICED_KERNEL_COUNT, TM_KERNEL_mma_residues, TM_KERNEL_modular };
#define TM_QUANTISED_KERNELS(X)                                                                                        \
    TM_HOPPER_VARIANTS_scaled_int8(X) TM_HOPPER_VARIANTS_fp8(X) TM_HOPPER_VARIANTS_fp8_fast(X)

extern const tm_kernel tm_kernels[];
extern const int tm_kernel_count;

/* The kernels that run before and after a multiplying one: X(entry point, image). */
/* clang-format off */
#define TM_SUPPORT_KERNELS(X) \
    X(clear, pack) X(amax, pack) X(classify, pack) X(repack_f32, pack) X(repack_c64, pack) \
    X(pack_copy1, pack) X(pack_copy2, pack) X(pack_copy4, pack) X(pack_copy8, pack) \
    X(pack_copy16, pack) X(pack_i32_digits, pack) X(pack_i64_digits, pack) \
    X(pack_f32_bf16x3, pack) X(pack_f32_f16x2, pack) \
    X(pack_c64_bf16x3, pack) X(pack_c64_f16x2, pack) \
    X(splitk_reduce_f64, splitk_reduce) X(splitk_reduce_f32, splitk_reduce) \
    X(splitk_reduce_i32, splitk_reduce) X(splitk_reduce_i64, splitk_reduce) \
    X(splitk_reduce_i64_digits, splitk_reduce) \
    X(splitk_reduce_c64, splitk_reduce) X(splitk_reduce_c128, splitk_reduce) \
    X(combine_f64, combine) X(combine_f32, combine) X(combine_i32, combine) \
    X(combine_i64, combine) X(combine_c64, combine) X(combine_c128, combine) \
    X(gather_rows, gather) X(gate_f32, gate) X(gate_f64, gate) X(rescale_groups, rescale) \
    X(substitute_f64, substitute) X(substitute_f32, substitute) \
    X(substitute_c64, substitute) X(substitute_c128, substitute) \
    X(residues_scan_f64, pack_residues) X(residues_scan_c128, pack_residues) X(residues_scan_integers, pack_residues) \
    X(residues_pack_f64, pack_residues) X(residues_pack_c128, pack_residues) X(residues_pack_integers, pack_residues) \
    X(residues_decide, pack_residues) X(residues_guard, recombine) \
    X(recombine_f64, recombine) X(recombine_c128, recombine) X(recombine_i64, recombine) \
    X(recombine_modular, recombine) \
    X(sort_count, experts) X(sort_place, experts) X(sort_invert, experts) \
    X(gather_sum_f32, experts) X(gather_sum_f16, experts) X(gather_sum_bf16, experts) \
    X(list_tiles, list_tiles) \
    X(dequantise, dequantise) X(fill_with_ones, dequantise) X(rescale, rescale) \
    X(quantise_blocks_f32, quantise) X(quantise_blocks_f16, quantise) X(quantise_blocks_bf16, quantise) \
    X(quantise_amax_f32, quantise) X(quantise_amax_f16, quantise) X(quantise_amax_bf16, quantise) \
    X(quantise_round_f32, quantise) X(quantise_round_f16, quantise) X(quantise_round_bf16, quantise) \
    X(quantise_clear, quantise) X(quantise_scales, quantise) X(pack_nibbles, quantise)
/* clang-format on */

typedef enum {
#define TM_ENUMERATE(name, image) TM_SUPPORT_##name,
    TM_SUPPORT_KERNELS(TM_ENUMERATE)
#undef TM_ENUMERATE
#define TM_ENUMERATE(type, ...) TM_SUPPORT_fix_up_##type,
        TM_FIX_UP_VARIANTS(TM_ENUMERATE)
#undef TM_ENUMERATE
#define TM_ENUMERATE(type, m, n, k, ...) TM_SUPPORT_guarded_##type##_##m##x##n##x##k,
            TM_GUARDED_VARIANTS(TM_ENUMERATE)
#undef TM_ENUMERATE
                TM_SUPPORT_COUNT
} tm_support;

extern const tm_kernel tm_support_kernels[TM_SUPPORT_COUNT];

/* The accuracies that it serves, as bits. */
static inline uint32_t tm_accuracies_of(const tm_kernel *kernel) {
    return tm_schemes[kernel->family == TM_FAMILY_unaligned_tf32 ? TM_SCHEME_tf32 : kernel->scheme].accuracies;
}

static inline bool tm_is_rung(const tm_kernel *kernel) { return kernel->family == TM_FAMILY_rung; }
static inline bool tm_is_quantised(const tm_kernel *kernel) {
    return kernel->scheme == TM_SCHEME_scaled_int8 || kernel->scheme == TM_SCHEME_fp8 ||
           kernel->scheme == TM_SCHEME_fp8_fast || kernel->family == TM_FAMILY_weights;
}

/* Numbers the rows of both tables, from 0 to tm_kernel_count + TM_SUPPORT_COUNT - 1. */
int tm_kernel_number(const tm_kernel *kernel);

const tm_kernel *tm_general_kernel(int32_t type);

/* The first kernel of this scheme and width that is otherwise like this one. */
const tm_kernel *tm_twin_of(const tm_kernel *kernel, tm_scheme scheme, int tile_n);

static inline bool tm_runs_on(const tm_kernel *kernel, const tm_device_properties *properties) {
    return kernel->least_capability <= properties->capability && kernel->shared_bytes <= properties->shared_bytes &&
           (kernel->pipe != TM_PIPE_WGMMA || properties->has_wgmma);
}

#endif
