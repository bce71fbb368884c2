/* The order in which blocks walk a product. Valid C11 and CUDA, so that it is tested without a device.
 *
 * A work tile is one tile of one batch of one slice; a slice is one range of k (split-K) of one group of passes. Tiles
 * go down raster groups of a few tile rows, and the raster groups go left and right in turn, so that the tiles in
 * flight share operands in L2.
 */
#ifndef TM_CUDA_SCHEDULE_H
#define TM_CUDA_SCHEDULE_H

#include <stdalign.h>
#include <stdint.h>

#include "base/shared.h"

/* Division by multiplying, for numbers below 2^31. */
typedef struct {
    uint32_t value, multiplier, shift;
} tm_divisor;

TM_SHARED tm_divisor tm_make_divisor(uint32_t value) {
    tm_divisor divisor = {value, 0, 0};
    while ((1ULL << divisor.shift) < value) divisor.shift++;
    divisor.multiplier = (uint32_t)((((1ULL << divisor.shift) - value) << 32) / value + 1);
    return divisor;
}

TM_SHARED uint32_t tm_quotient(uint32_t number, tm_divisor by) {
    return ((uint32_t)((uint64_t)number * by.multiplier >> 32) + number) >> by.shift;
}

/* Returns number % by, and leaves number / by. */
TM_SHARED uint32_t tm_peel(uint32_t *number, tm_divisor by) {
    const uint32_t whole = *number;
    *number = tm_quotient(whole, by);
    return whole - *number * by.value;
}

typedef struct {
    int64_t slice_k; /* the length of each split-K slice but the last; a multiple of the kernel's tile_k */
    uint32_t work_tiles, tile_cols, full_raster_groups;
    uint32_t reduces_in_cluster; /* a tile's split-K slices are the blocks of one cluster, which add them up */
    tm_divisor tiles, batch, splits, raster_tiles, raster_rows, last_raster_rows;
} tm_schedule;

typedef struct {
    uint32_t tile_row, tile_col, batch, split, group;
    uint32_t out_batch; /* which matrix of the output: slices follow one another like batches */
} tm_work_tile;

/* The work tile of a block in a split-K cluster. */
TM_SHARED uint32_t tm_cluster_work_tile(const tm_schedule *schedule, uint32_t block) {
    const uint32_t split = tm_peel(&block, schedule->splits);
    return split * schedule->batch.value * schedule->tiles.value + block;
}

TM_SHARED tm_work_tile tm_locate(const tm_schedule *schedule, uint32_t index) {
    tm_work_tile tile;
    uint32_t raster_group = tm_peel(&index, schedule->tiles);
    tile.out_batch = index;
    tile.batch = tm_peel(&index, schedule->batch);
    tile.split = tm_peel(&index, schedule->splits);
    tile.group = index;
    uint32_t col = tm_peel(&raster_group, schedule->raster_tiles);
    const uint32_t row =
        tm_peel(&col, raster_group < schedule->full_raster_groups ? schedule->raster_rows : schedule->last_raster_rows);
    tile.tile_row = raster_group * schedule->raster_rows.value + row;
    tile.tile_col = raster_group % 2 ? schedule->tile_cols - 1 - col : col;
    return tile;
}

/* A work tile of a product in groups of rows. It stores only rows below `end_row`, which is its group's end. */
typedef struct {
    alignas(16) int32_t row;
    int32_t end_row; /* 0 in the entries past the last tile */
    uint32_t tile_col, group;
} tm_listed_tile;

/* A grouped product is a batch whose matrices each own a range of the rows, or of k. The kernel `list_tiles` reads the
 * caller's ends, and leaves this. Such a product writes no partial sums. */
typedef struct {
    const int32_t *bounds;      /* batch b has from bounds[b] to bounds[b + 1]; NULL if there are no groups */
    const tm_listed_tile *list; /* of schedule.work_tiles entries, in place of tm_locate; NULL if the groups cut k */
} tm_groups;

/* A lower triangle of tiles is walked as a rectangle, in which each row is one of its long rows and then a short one.
 */
typedef struct {
    uint32_t rows;     /* of the triangle; 0 if there is none */
    uint32_t slope;    /* the tiles by which a row is longer than the one before */
    uint32_t last_col; /* a tile that would lie past it is that one again */
} tm_fold;

TM_SHARED uint32_t tm_folded_rows(tm_fold fold) { return (fold.rows + 1) / 2; }
TM_SHARED uint32_t tm_folded_cols(tm_fold fold) { return fold.slope * (fold.rows | 1); }

TM_SHARED tm_work_tile tm_unfold(tm_fold fold, tm_work_tile tile) {
    const uint32_t long_row = fold.slope * (fold.rows - tile.tile_row);
    const int is_long = tile.tile_col < long_row;
    const uint32_t col = is_long ? tile.tile_col : tile.tile_col - long_row;
    tile.tile_row = is_long ? fold.rows - 1 - tile.tile_row : tile.tile_row - fold.rows % 2;
    tile.tile_col = col < fold.last_col ? col : fold.last_col;
    return tile;
}

#endif
