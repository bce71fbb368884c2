/* Copies one input into tiles for tiled.cl: widened to the type of the sum, conjugated, and padded with zeros.
 *
 * A group moves a square block through local memory, so that both its reads and its writes are contiguous whichever
 * way the input lies. The extra column keeps both directions free of bank conflicts. */
#define BLOCK TM_CL_PACK_BLOCK

kernel __attribute__((reqd_work_group_size(GROUP_ITEMS, 1, 1))) void
pack(global const uchar *restrict from, global value *restrict to, const tm_cl_packing packing) {
    local value block[BLOCK][BLOCK + 1];
    const uint group = get_group_id(0), lane = get_local_id(0) % BLOCK, first_line = get_local_id(0) / BLOCK;
    const int first_row = group % packing.row_blocks * BLOCK, batch = group / packing.row_blocks / packing.k_blocks;
    const long first_k = (long)(group / packing.row_blocks % packing.k_blocks) * BLOCK;
    const bool along_k = abs(packing.from.col_stride) <= abs(packing.from.row_stride);

#pragma unroll 4
    for (int line = 0; line < BLOCK; line += GROUP_ITEMS / BLOCK) {
        const int row = along_k ? first_line + line : lane, k = along_k ? lane : first_line + line;
        const long index = element_index(packing.from, batch, first_row + row, first_k + k);
        const bool is_inside = first_row + row < packing.rows && first_k + k < packing.k;
        block[k][row] = is_inside ? load_input(from, index, packing.from.flags) : (value)0;
    }
    barrier(CLK_LOCAL_MEM_FENCE);

    const uint row = first_row + lane, tile = row / packing.tile_rows, within = row % packing.tile_rows;
    if ((int)(row - within) >= packing.rows) return;
    global value *column = to + element_index(packing.to, batch, tile, first_k + first_line) + within;
#pragma unroll 4
    for (int line = 0; line < BLOCK; line += GROUP_ITEMS / BLOCK)
        if (first_k + first_line + line < packing.padded_k)
            column[line * packing.tile_rows] = block[first_line + line][lane];
}
