/* The host's side of the ladder, shared by the CUDA and OpenCL back ends: the list of rungs, and how a job is cut into
 * the plain products that a rung can do. */
#ifndef TM_LADDER_PLAIN_H
#define TM_LADDER_PLAIN_H

#include "job/job.h"

enum { TM_LADDER_BLOCK_SIDE = 16 };

/* ROW(name, the side of a block's tile of C, the type's name, the type). A name is also the entry point. */
#define TM_LADDER_RUNG(ROW, stem, side)                                                                                \
    ROW(#stem "_f32", side, f32, TILEMM_F32)                                                                           \
    ROW(#stem "_f64", side, f64, TILEMM_F64) ROW(#stem "_i32", side, i32, TILEMM_I32)
#define TM_LADDER_PORTABLE_RUNGS(ROW)                                                                                  \
    TM_LADDER_RUNG(ROW, ladder_01_naive_strided, 16)                                                                   \
    TM_LADDER_RUNG(ROW, ladder_02_naive_coalesced, 16)                                                                 \
    TM_LADDER_RUNG(ROW, ladder_03_tiled_strided, 16)                                                                   \
    TM_LADDER_RUNG(ROW, ladder_04_tiled_coalesced, 16)                                                                 \
    TM_LADDER_RUNG(ROW, ladder_05_transposed, 16)                                                                      \
    TM_LADDER_RUNG(ROW, ladder_06_padded, 16)                                                                          \
    TM_LADDER_RUNG(ROW, ladder_07_swizzled, 16)                                                                        \
    TM_LADDER_RUNG(ROW, ladder_08_register_tiles, 128)                                                                 \
    TM_LADDER_RUNG(ROW, ladder_09_vector_loads, 128)                                                                   \
    TM_LADDER_RUNG(ROW, ladder_10_double_buffered, 128)
#define TM_LADDER_CUDA_RUNGS(ROW) TM_LADDER_PORTABLE_RUNGS(ROW) TM_LADDER_RUNG(ROW, ladder_11_async_copies, 128)

/* One launch: C = A B, all three dense and by rows. */
typedef struct {
    void *data[3];      /* of A, B and C */
    int64_t offsets[3]; /* in elements */
    int m, n, k;
    unsigned blocks_x, blocks_y;
} tm_ladder_launch;

/* NULL for a plain product of dense matrices; else why a rung refuses, in words that follow its name. */
const char *tm_ladder_objection(const tm_job *job);

/* Launch number `index` of a job with no objection, for tiles of `side` x `side`. False past the last. */
bool tm_ladder_get_launch(const tm_job *job, int side, int64_t index, tm_ladder_launch *launch);

#endif
