// The end of the weights' kernel. The tile's sums pass through shared memory, where they lie by rows of D, with each
// gate's column before its partner. Then a thread takes four columns. The blocks of a cluster take rows in turn, and
// add the slices in the order of k.
#pragma once

#include "cuda/kernels/epilogue/neighbours.cuh"
#include "cuda/kernels/sm90/weights_tile.cuh"

template <class S> DEVICE void share_sums(const weights_tile<S> &tile, const typename S::acc_array &sums) {
    constexpr int half = S::tile_n / 2;
    const uint32_t first = tile.my_row(0), row_bytes = tile.has_halves() ? 8 : 4;
    const uint32_t mine = tile.base + threadIdx.x % 4 * 2 * S::sums_row_bytes +
                          (tile.has_halves() ? 8 * (first % half) + 4 * (first / half) : 4 * first);
    __syncthreads();
#pragma unroll
    for (int part = 0; part < S::parts; part++)
#pragma unroll
        for (int i = 0; i < S::tile_m / 2; i++)
            store_shared(mine + (i / 4 * 8 + i % 2) * S::sums_row_bytes + row_bytes * (part * 16 + i / 2 % 2 * 8),
                         sums[part][i]);
    tile.p.product.schedule.splits.value > 1 ? cluster_sync_shared() : __syncthreads();
}

// Two columns of D, from the four that start at `col`. The bias and C have B's columns.
DEVICE void finish_gated(const tm_weights_product &p, int batch, int row, int col, const float (&sums)[4]) {
    const tm_epilogue &out = p.product.out;
    const bool in_halves = p.gate == TILEMM_GATE_HALVES;
    const int half_n = int(p.product.n) / 2, count = min(half_n - col / 2, 2);
    float gates[] = {sums[0], sums[2]}, others[] = {sums[1], sums[3]};
    line_places<float, 2> places = {batch, row, col >> in_halves, 0, in_halves ? 1 : 2, count};
    apply_epilogue(out, gates, places);
    places.col += in_halves ? half_n : 1;
    apply_epilogue(out, others, places);
    if (p.activation) activate_each(p.activation, gates);
    const float results[] = {times(gates[0], others[0]), times(gates[1], others[1])};
    const int64_t index = index_of(out.d, batch, row, col / 2);
    if (out.d.flags & TM_VECTORS && count == 2) return store_all(out.d, index, results);
    for (int i = 0; i < 2; i++)
        if (i < count) store_element(out.d, index + i * out.d.col_stride, results[i]);
}

// Called early, so that this part of the argument is in cache at the end.
DEVICE bool stores_plainly(const tm_weights_product &p) {
    return __any_sync(~0U, tm_is_plain(&p.product.out) && p.product.out.d.flags & TM_VECTORS);
}

// All the loads are in flight together.
DEVICE vector<float, 4> add_slices(uint32_t address, int blocks) {
    vector<float, 4> slices[TM_MAX_CLUSTER_SPLITS];
#pragma unroll
    for (int block = 0; block < TM_MAX_CLUSTER_SPLITS; block++)
        if (block == 0 || block < blocks)
            slices[block] = load_in_cluster<vector<float, 4>>(address_in_block(address, block));
#pragma unroll
    for (int i = 4; i < 4 * TM_MAX_CLUSTER_SPLITS; i++)
        if (i / 4 < blocks) slices[0].at[i % 4] += slices[i / 4].at[i % 4];
    return slices[0];
}

// For many rows with an epilogue, or of an unaligned D. A thread takes one column, and its loads are in flight
// together.
template <class S> DEVICE void finish_columns(const weights_tile<S> &tile) {
    constexpr int together = 8;
    const int within = threadIdx.x % S::tile_n, col = tile.col + within;
    const int rows = col < tile.p.product.n ? min(S::tile_m, tile.end_row - tile.row) : 0;
#pragma unroll 1
    for (int at = threadIdx.x / S::tile_n * together; at < rows; at += S::threads / S::tile_n * together) {
        float sums[together];
#pragma unroll
        for (int i = 0; i < together; i++)
            sums[i] = load_shared<float>(tile.base + (at + i) * S::sums_row_bytes + 4 * within);
        finish_line(tile.p.product.out, {tile.batch, tile.row + at, col, 1, 0, min(rows - at, together)}, sums);
    }
}

template <class S> DEVICE void finish(const weights_tile<S> &tile, bool is_plain) {
    if (S::tile_m > 32 && !is_plain && !tile.p.gate && tile.p.product.schedule.splits.value == 1)
        return finish_columns(tile);
    constexpr int across = S::tile_n / 4, down = S::threads / across;
    const tm_product &q = tile.p.product;
    const int blocks = q.schedule.splits.value, col = tile.col + threadIdx.x % across * 4;
    const int rows = col < q.n ? min(S::tile_m, tile.end_row - tile.row) : 0;
    const uint32_t mine = tile.base + threadIdx.x % across * 16;
    int at = threadIdx.x / across * blocks + cluster_rank();
    const auto store_plainly = [&](vector<float, 4> sums) {
        apply_epilogue(q.out, sums.at, plain_only());
        const int64_t index = index_of(q.out.d, tile.batch, tile.row + at, 0);
        if (!tile.p.gate) return store_all(q.out.d, index + col, sums.at);
        const float results[] = {times(activate<TILEMM_ACTIVATION_SILU>(sums.at[0]), sums.at[1]),
                                 times(activate<TILEMM_ACTIVATION_SILU>(sums.at[2]), sums.at[3])};
        store_all(q.out.d, index + col / 2, results);
    };
    if (is_plain && col + 4 <= q.n && (!tile.p.gate || tile.p.activation == TILEMM_ACTIVATION_SILU)) {
#pragma unroll 4
        for (; S::tile_m > 32 && blocks == 1 && at < rows; at += down)
            store_plainly(load_shared<vector<float, 4>>(mine + at * S::sums_row_bytes));
#pragma unroll 1
        for (; at < rows; at += down * blocks) store_plainly(add_slices(mine + at * S::sums_row_bytes, blocks));
    }
#pragma unroll 1
    for (; at < rows; at += down * blocks) {
        auto sums = add_slices(mine + at * S::sums_row_bytes, blocks);
        if (tile.p.gate) {
            finish_gated(tile.p, tile.batch, tile.row + at, col, sums.at);
        } else {
            neighbours_epilogue(q.out, q.meta, false, tile.batch, tile.row + at, col, q.n, sums.at);
        }
    }
    if (blocks > 1) cluster_sync(); // a block must outlive the others' reads
}
