/* What the host passes to the kernels. Compiled as C and as OpenCL C, so no struct here may need padding. */
#ifndef TM_OPENCL_ARGUMENTS_H
#define TM_OPENCL_ARGUMENTS_H

#ifdef __OPENCL_VERSION__
typedef long tm_cl_long;
#else
#include <stdint.h>
typedef int64_t tm_cl_long;
#endif

#define TM_CL_PACK_BLOCK 32 /* a group of a pack kernel copies this many values of k */

/* tm_cl_view.flags */
#define TM_CL_PRESENT 1
#define TM_CL_NARROW 2 /* C, D or bias is f16 or bf16, as the inputs are */
#define TM_CL_SIGNED 4 /* i8, not u8 */
#define TM_CL_CONJUGATE 8

/* tilemm_activation */
#define TM_CL_RELU 1
#define TM_CL_GELU 2
#define TM_CL_GELU_TANH 3
#define TM_CL_SILU 4

/* All four count elements. B is seen transposed, so that the columns of both inputs run along k. A packed copy is a
 * list of tiles, each by columns; its row_stride leads from one tile to the next. */
typedef struct {
    tm_cl_long offset, row_stride, col_stride, batch_stride;
    int flags, unused;
} tm_cl_view;

typedef struct {
    tm_cl_view a, b, c, d, bias;
    tm_cl_long k;
    int m, n, tiles_m, tiles_n, batch, activation;
} tm_cl_product;

typedef struct {
    tm_cl_view from, to;
    tm_cl_long k, padded_k;
    int rows, tile_rows;
    int row_blocks, k_blocks; /* groups along each, for one matrix of the batch */
} tm_cl_packing;

#endif
