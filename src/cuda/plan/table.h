/* The table of multiplying kernels: what each takes, how it is launched, and what the planner needs to price it. */
#ifndef TM_CUDA_TABLE_H
#define TM_CUDA_TABLE_H

#include "cuda/plan/properties.h"
#include "job/job.h"

enum { TM_LEAST_CAPABILITY = 75 };

/* The embedded code images, one for each compiled .cu; see CMakeLists.txt. Each is loaded on first use. */
typedef enum {
#define TM_IMAGE(name) TM_IMAGE_##name,
#include "images.def"
#undef TM_IMAGE
    TM_IMAGE_COUNT
} tm_image;

/* What a kernel reads. A direct kernel takes a tm_product of the operands' own type; all others take planes. */
typedef enum {
    TM_SCHEME_direct,
    TM_SCHEME_bf16,
    TM_SCHEME_f16,
    TM_SCHEME_tf32,
    TM_SCHEME_int8,   /* i8 and u8 as they are; i32 and i64 as digits */
    TM_SCHEME_f32,    /* f32 as it is, split exactly by the kernel itself */
    TM_SCHEME_bf16x3, /* f32 and c64, split exactly */
    TM_SCHEME_f16x2   /* f32 and c64, scaled and split to 22 bits */
} tm_scheme;

/* The hardware that does the arithmetic. For one scheme, all kernels on one unit give the same bits, unless they
 * reorder k. Later units are preferred where only one may be used. */
typedef enum {
    TM_PIPE_FMA,
    TM_PIPE_F64_MMA,
    TM_PIPE_MMA,  /* takes a tm_planes_product */
    TM_PIPE_WGMMA /* takes a tm_hopper_product; persistent */
} tm_pipe;

/* Direct kernels of one family share their constants in cost_direct.c. */
typedef enum {
    TM_FAMILY_OTHER,
    TM_FAMILY_FMA,
    TM_FAMILY_DMMA,
    TM_FAMILY_STRIP,
    TM_FAMILY_UNALIGNED_MMA,
    TM_FAMILY_UNALIGNED_MMA_TILED, /* several to a tile */
    TM_FAMILY_SMALL_BATCHED_MMA,
    TM_FAMILY_GEMV_K,
    TM_FAMILY_GEMV_MN,
    TM_FAMILY_SMALL_BATCHED
} tm_family;

/* Layouts, as bits: the first letter is A, the second B; N is stored by rows. */
enum { TM_NT = 1, TM_NN = 2, TM_TT = 4, TM_TN = 8, TM_ANY_LAYOUT = 15 };

enum {
    TM_NEEDS_VECTORS = 1,    /* both operands must have TM_VECTORS; the planner repacks those that do not */
    TM_SPLITS_K = 2,         /* honours the schedule's split-K slices */
    TM_REORDERS_K = 4,       /* its bits are its own, so it is never batch-invariant */
    TM_ONLY_BY_NAME = 8,     /* the planner never chooses it */
    TM_CLUSTER_REDUCES = 16, /* can add its split-K slices within a cluster */
    TM_IS_RUNG = 32,         /* a teaching kernel, which ladder.c launches */
    TM_SPREADS = 64,         /* its few blocks must not crowd onto a multiprocessor; see launch.c */
    TM_HAS_CP_ASYNC_PATH =
        128,          /* in place of TM_VECTORS it also takes, more slowly, rows that are aligned to four bytes */
    TM_OVERLAPS = 256 /* its tiles may overlap, to store whole sectors of an unaligned D */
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
    int threads, shared_bytes;        /* of one block; dynamic shared memory */
    int tiles_per_block;              /* consecutive work tiles that one block takes; 0 means 1 */
    int resident_blocks;              /* on one multiprocessor */
    float efficiency;                 /* of the unit's peak, in the main loop */
    bool (*takes)(const tm_job *job); /* further limits, or NULL */
} tm_kernel;

extern const tm_kernel tm_kernels[];
extern const int tm_kernel_count;

/* The kernels that run before and after a multiplying one: X(entry point, image). */
/* clang-format off */
#define TM_SUPPORT_KERNELS(X) \
    X(clear, pack) X(amax, pack) \
    X(pack_copy1, pack) X(pack_copy2, pack) X(pack_copy4, pack) X(pack_copy8, pack) \
    X(pack_copy16, pack) X(pack_i32_digits, pack) X(pack_i64_digits, pack) \
    X(pack_f32_bf16x3, pack) X(pack_f32_f16x2, pack) \
    X(pack_c64_bf16x3, pack) X(pack_c64_f16x2, pack) \
    X(splitk_reduce_f64, splitk_reduce) X(splitk_reduce_f32, splitk_reduce) X(splitk_reduce_i32, splitk_reduce) X(splitk_reduce_i64, splitk_reduce) \
    X(splitk_reduce_i64_digits, splitk_reduce) X(splitk_reduce_c64, splitk_reduce) X(splitk_reduce_c128, splitk_reduce)
/* clang-format on */

typedef enum {
#define TM_ENUMERATE(name, image) TM_SUPPORT_##name,
    TM_SUPPORT_KERNELS(TM_ENUMERATE)
#undef TM_ENUMERATE
        TM_SUPPORT_COUNT
} tm_support;

extern const tm_kernel tm_support_kernels[TM_SUPPORT_COUNT];

/* Numbers the rows of both tables, from 0 to tm_kernel_count + TM_SUPPORT_COUNT - 1. */
int tm_kernel_number(const tm_kernel *kernel);

const tm_kernel *tm_general_kernel(int32_t type);
bool tm_runs_on(const tm_kernel *kernel, const tm_device_properties *properties);

#endif
