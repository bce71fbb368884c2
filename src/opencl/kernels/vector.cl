/* The kernels for CPUs, and for GPUs whose local memory is only a cache. There are no barriers: one work-item computes
 * a whole tile in SIMD registers, from packed copies that it reads in order. */

kernel __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1))) void
pack(global const uchar *restrict from, global value *restrict to, const tm_cl_packing packing) {
    const uint group = get_group_id(0);
    const int tile = group % packing.row_blocks, batch = group / packing.row_blocks / packing.k_blocks;
    const long first_k = (long)(group / packing.row_blocks % packing.k_blocks) * TM_CL_PACK_BLOCK;
    const int depth = min(packing.k - first_k, (long)TM_CL_PACK_BLOCK), first_row = tile * packing.tile_rows;
    const int rows = min(packing.rows - first_row, packing.tile_rows);

    for (int k = get_local_id(0); k < depth; k += GROUP_ITEMS) {
        global value *line = to + element_index(packing.to, batch, tile, first_k + k);
        const long first = element_index(packing.from, batch, first_row, first_k + k);
#pragma unroll 1
        for (int row = 0; row < packing.tile_rows; row++)
            line[row] = row < rows ? load_input(from, first + row * packing.from.row_stride, packing.from.flags) : 0;
    }
}

kernel __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1))) void multiply(PRODUCT_PARAMETERS) {
    const placement tile = locate_tile(get_global_id(0), product.tiles_m, product.tiles_n);
    if (tile.batch >= product.batch) return;
    global const value *a_line = (global const value *)a + element_index(product.a, tile.batch, tile.row / TILE_M, 0);
    global const vector *b_line =
        (global const vector *)((global const value *)b +
                                element_index(product.b, tile.batch, tile.column / TILE_N, 0));
    vector sums[ITEM_M][ITEM_VECTORS];
#pragma unroll
    for (int e = 0; e < ITEM_M * ITEM_VECTORS; e++) sums[e / ITEM_VECTORS][e % ITEM_VECTORS] = 0;

    for (long k = 0; k < product.k; k++, a_line += TILE_M, b_line += ITEM_VECTORS) {
#pragma unroll
        for (int e = 0; e < ITEM_M * ITEM_VECTORS; e++) {
            const int i = e / ITEM_VECTORS, v = e % ITEM_VECTORS;
            sums[i][v] = add_product(a_line[i], b_line[v], sums[i][v]);
        }
    }
    finish(sums, tile, a, b, c, bias, d, product, alpha, beta);
}
