/* The kernels for grouped products: `list_tiles`, and the Hopper variants that also take rows by index and a gate.
 * Valid C11 and CUDA. */
#ifndef TM_CUDA_ABI_GROUPED_H
#define TM_CUDA_ABI_GROUPED_H

#include "cuda/abi/params.h"

/* As in variants.h. A gate needs a tile_n of 128 or more. */
/* clang-format off */
#define TM_GROUPED_LARGE(X, scheme) X(scheme, 128, 256, _grouped, 4, 1)
#define TM_GROUPED_SQUARE(X, scheme) X(scheme, 128, 128, _grouped, 6, 1)
#define TM_GROUPED_LOW(X, scheme) X(scheme, 64, 128, _grouped, 8, 1)
#define TM_GROUPED_16_BIT(X, scheme) \
    TM_GROUPED_LARGE(X, scheme) TM_GROUPED_SQUARE(X, scheme) TM_GROUPED_LOW(X, scheme) \
    X(scheme, 128, 224, _grouped, 4, 1) X(scheme, 128, 192, _grouped, 4, 1) X(scheme, 64, 64, _grouped, 12, 1)
#define TM_GROUPED_VARIANTS_bf16(X) TM_GROUPED_16_BIT(X, bf16)
#define TM_GROUPED_VARIANTS_f16(X) TM_GROUPED_16_BIT(X, f16)
#define TM_GROUPED_VARIANTS_int8(X) TM_GROUPED_LARGE(X, int8) TM_GROUPED_LOW(X, int8)
#define TM_GROUPED_VARIANTS_scaled_int8(X) TM_GROUPED_LARGE(X, scaled_int8) TM_GROUPED_LOW(X, scaled_int8)
#define TM_GROUPED_VARIANTS_fp8(X) TM_GROUPED_LARGE(X, fp8) TM_GROUPED_SQUARE(X, fp8) TM_GROUPED_LOW(X, fp8)
#define TM_GROUPED_VARIANTS_bf16x3(X) TM_GROUPED_SQUARE(X, bf16x3)
#define TM_GROUPED_VARIANTS_f32(X) TM_GROUPED_SQUARE(X, f32) TM_GROUPED_LOW(X, f32)
#define TM_GROUPED_KERNELS(X) \
    TM_GROUPED_VARIANTS_bf16(X) TM_GROUPED_VARIANTS_f16(X) TM_GROUPED_VARIANTS_int8(X) \
    TM_GROUPED_VARIANTS_scaled_int8(X) TM_GROUPED_VARIANTS_fp8(X) TM_GROUPED_VARIANTS_bf16x3(X) \
    TM_GROUPED_VARIANTS_f32(X)
/* clang-format on */

#define TM_GROUPED_K_MAJOR_ONLY(tile_n) ((tile_n) > 128 && (tile_n) < 256) /* its halves are no whole boxes */

enum { TM_DEALT_TILES = 16, TM_DEALT_BYTES = 32 * TM_DEALT_TILES }; /* see kernels/sm90/tile_scheduler.cuh */

/* The argument of `list_tiles`, for one panel. */
typedef struct {
    const int32_t *ends;
    int32_t *bounds;
    tm_listed_tile *list; /* of work_tiles + 1 entries; or NULL */
    int64_t first_row;
    int32_t first_group, end_group;
    int32_t size; /* the rows, or k */
    uint32_t work_tiles, tile_rows, tile_cols, raster_rows;
    int32_t sum_type; /* in which the rows past the last end are made; absent if another panel makes them */
    int64_t n;
    tm_epilogue out; /* for those rows */
} tm_listing;

static_assert(sizeof(tm_listing) == 232, "tm_listing");

#endif
