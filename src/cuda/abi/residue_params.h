/* What the host passes to the kernels of a product by residues, and to the modular kernel. Valid C11 and CUDA. */
#ifndef TM_CUDA_RESIDUE_PARAMS_H
#define TM_CUDA_RESIDUE_PARAMS_H

#include "cuda/abi/params.h"
#include "cuda/abi/residue_guard.h"

/* A piece is what a block of `residues_scan` or `residues_pack` takes at a time, or a warp of the recombination. */
enum {
    TM_RESIDUE_PACK_ROWS = 32,
    TM_RESIDUE_PACK_K = 128, /* planes are padded to a multiple of it, and have their own order within each */
    TM_RECOMBINE_ROWS = 4,
    TM_RECOMBINE_COLS = 128,
    TM_RESIDUE_GROUP_COLS = 64 /* likewise for the products' columns; see kernels/epilogue/residues.cuh */
};

typedef struct {
    tm_operand from;
    int64_t mn_size, batch;
    uint8_t *planes;
    int64_t row_bytes, plane_bytes, batch_bytes;
    tm_row_profile *profiles; /* of floats, from the panel's first row on */
    int64_t profiles_batch_stride;
    tm_pieces to_pack; /* no blocks: its planes are there already */
} tm_residue_operand;

TM_SHARED int tm_scan_rows(const tm_residue_operand *x) { return x->from.flags & TM_K_MAJOR ? 8 : 16; }

/* A word for each tile of the whole job, which is set if the native kernel must make it. */
typedef struct {
    uint32_t *words;
    int64_t down, across;
    int64_t first_batch, first_row, first_col; /* of the panel */
} tm_tile_map;

TM_SHARED uint32_t *tm_tile_word(const tm_tile_map *map, int64_t batch, int64_t row, int64_t col) {
    const int64_t tile_row = (map->first_batch + batch) * map->down + (map->first_row + row) / TM_GUARD_TILE;
    return map->words + tile_row * map->across + (map->first_col + col) / TM_GUARD_TILE;
}

/* The argument of every kernel before and after the one that multiplies residues. */
typedef struct {
    tm_residue_summary *summary;
    tm_residue_operand operands[2];
    int64_t m, n, k, batch;
    tm_view products; /* plane p of batch b is matrix p batch + b */
    tm_pieces to_recombine;
    tm_epilogue out;
    tm_modulus modulus;
    tm_tile_map native;
    double radius;
    uint32_t first_channel, float_planes; /* the latter is 0 for integers */
    uint32_t most_native_tiles;           /* with more, the native kernel makes all */
    uint32_t is_guarded;                  /* the guard's launches have been made */
} tm_residue_pass;

/* The planes for the launches that follow: of floats, first for the guard's, and then for the product's. */
TM_SHARED uint32_t tm_decide_planes(const tm_residue_pass *p, const tm_residue_summary *summary) {
    if (!p->float_planes) return (uint32_t)tm_integer_planes(summary->largest[0], summary->largest[1], p->k);
    if (!p->is_guarded)
        return !tm_are_even_enough((double)summary->largest[0] * 0x1p-40, (double)summary->largest[1] * 0x1p-40, p->k,
                                   p->radius);
    return summary->native_tiles > p->most_native_tiles ? 0 : p->float_planes;
}

/* The argument of the native kernel that follows the residues. */
typedef struct {
    tm_product product;
    const tm_residue_summary *summary;
    tm_tile_map native;
} tm_guarded_product;

/* X(the columns of TM_DMMA_VARIANTS); the first of a type that fits the device is taken */
#define TM_GUARDED_VARIANTS(X)                                                                                         \
    X(f64, 128, 128, 16, 2, 4, 16, 8, 0, 4, 1)                                                                         \
    X(f64, 64, 64, 16, 2, 2, 32, 4, 0, 3, 3) X(c128, 64, 64, 8, 2, 2, 8, 4, 0, 4, 2)

typedef struct {
    tm_product product;
    tm_modulus modulus;
} tm_modular_product;

enum { TM_MODULAR_SIDE = 16 };

static_assert(sizeof(tm_residue_summary) == 1008, "tm_residue_summary");
static_assert(sizeof(tm_residue_pass) == 744, "tm_residue_pass");

#endif
