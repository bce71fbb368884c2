// The end of the weights' kernel. The tile's sums pass through shared memory, where they lie by rows of D, with each
// gate's column before its partner. Then a thread takes four columns. The blocks of a cluster take rows in turn, and
// add the slices in the order of k.
#pragma once

#include "cuda/kernels/epilogue/neighbours.cuh"
#include "cuda/kernels/sm90/weights_tile.cuh"

// Whether finish_quickly takes the product. Called early, so that this part of the argument is in cache at the end.
template <class S> DEVICE bool is_usual(const tm_weights_product &p) {
    const tm_epilogue &out = p.product.out;
    const bool has_own_type = out.d.type == (std::is_same_v<typename S::narrow, half> ? TILEMM_F16 : TILEMM_BF16);
    const bool suits_gate = p.activation == TILEMM_ACTIVATION_SILU && out.d.flags & TM_VECTORS;
    return __any_sync(~0U, has_own_type && out.d.col_stride == 1 && !out.c.type && !out.bias.row_stride &&
                               !out.activation && (!p.gate || suits_gate));
}

// For finish_quickly, a row of sums is rotated by so many columns, which aligns its fours in D. It repeats every four
// rows.
template <class S> DEVICE uint32_t rotation_of(const weights_tile<S> &tile, int row) {
    const tm_view &d = tile.p.product.out.d;
    return uint32_t(uintptr_t(d.data) / 2 + index_of(d, tile.batch, tile.row + row, 0)) % 4;
}

template <class S>
DEVICE void share_sums(const weights_tile<S> &tile, const typename S::acc_array &sums, bool rotates) {
    constexpr int half = S::tile_n / 2;
    __syncthreads();
#pragma unroll
    for (int odd = 0; odd < 2; odd++) {
        const uint32_t row = thread_index() % 4 * 2 + odd, rotation = rotates ? rotation_of(tile, row) : 0;
#pragma unroll
        for (int i = 0; i < S::lane_rows; i++) {
            const uint32_t mine = tile.my_row(i);
            const uint32_t place = tile.has_halves() ? mine % half * 2 + mine / half : (mine + rotation) % S::tile_n;
#pragma unroll
            for (int octet = 0; octet < S::tile_m / 8; octet++)
                store_shared(tile.base + (row + 8 * octet) * S::sums_row_bytes + 4 * place,
                             sums[i / 2][4 * octet + i % 2 * 2 + odd]);
        }
    }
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

// For many rows with any epilogue. A thread takes one column, and its loads are in flight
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

// A thread's four columns in every `down`th row, from `first` on.
template <class S> struct weights_share {
    static constexpr int across = S::tile_n / 4;
    int blocks, first, down, rows, within;
    uint32_t address;

    DEVICE explicit weights_share(const weights_tile<S> &tile)
        : blocks(tile.p.product.schedule.splits.value), first(thread_index() / across * blocks + cluster_rank()),
          down(S::threads / across * blocks), rows(min(S::tile_m, tile.end_row - tile.row)),
          within(thread_index() % across * 4), address(tile.base + 4 * within) {}

    // Calls use(sums) for each, in order.
    template <class Use> DEVICE void each_row(Use use) const {
        constexpr int together = S::tile_m > 32 ? 8 : 0, apart = S::threads / across;
        int at = first;
#pragma unroll 1
        for (; together && blocks == 1 && at + (together - 1) * apart < rows; at += together * apart) {
            vector<float, 4> sums[together + !together];
#pragma unroll
            for (int i = 0; i < together; i++)
                sums[i] = load_shared<vector<float, 4>>(address + (at + i * apart) * S::sums_row_bytes);
#pragma unroll
            for (int i = 0; i < together; i++) use(sums[i].at);
        }
#pragma unroll 1
        for (; at < rows; at += down) use(add_slices(address + at * S::sums_row_bytes, blocks).at);
    }
};

// Without branches, and with the bits of apply_epilogue.
template <class S> DEVICE void finish_quickly(const weights_tile<S> &tile, const weights_share<S> &mine) {
    using Narrow = typename S::narrow;
    const tm_weights_product &p = tile.p;
    const tm_epilogue &out = p.product.out;
    const int rotation = rotation_of(tile, mine.first), n = int(p.product.n);
    const float alpha = as_accumulator<float>(out.alpha);
    int cols[4];
    float bias[4];
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const int col = cols[i] = tile.col + uint32_t(mine.within + i - rotation) % S::tile_n;
        const int of_b = tile.has_halves() ? col / 2 + i % 2 * (n / 2) : col;
        bias[i] =
            out.bias.type && col < n ? load_element<float>(out.bias, index_of(out.bias, tile.batch, 0, of_b)) : -0.0F;
    }
    const bool is_whole = cols[0] < cols[3] && cols[3] < n;
    uint16_t *to = (uint16_t *)out.d.data + index_of(out.d, tile.batch, tile.row + mine.first, 0);
    const int64_t further = mine.down * out.d.row_stride;
    const auto pair_at = [&](const float(&sums)[4], int i) {
        return float2{multiply_add(alpha, sums[i], bias[i]), multiply_add(alpha, sums[i + 1], bias[i + 1])};
    };
    if (p.gate)
        return mine.each_row([&](const float(&sums)[4]) {
            const float2 low = pair_at(sums, 0), high = pair_at(sums, 2);
            const uint32_t results = packed_pair(Narrow(), times(activate<TILEMM_ACTIVATION_SILU>(low.x), low.y),
                                                 times(activate<TILEMM_ACTIVATION_SILU>(high.x), high.y));
            if (is_whole) *(uint32_t *)(to + cols[0] / 2) = results;
            if (!is_whole && cols[0] < n) to[cols[0] / 2] = uint16_t(results);
            to += further;
        });
    mine.each_row([&](const float(&sums)[4]) {
        const float2 low = pair_at(sums, 0), high = pair_at(sums, 2);
        const uint2 results = {packed_pair(Narrow(), low.x, low.y), packed_pair(Narrow(), high.x, high.y)};
        if (is_whole) *(uint2 *)(to + cols[0]) = results;
#pragma unroll
        for (int i = 0; i < 4; i++)
            if (!is_whole && cols[i] < n) to[cols[i]] = uint16_t((i < 2 ? results.x : results.y) >> i % 2 * 16);
        to += further;
    });
}

template <class S> DEVICE void finish(const weights_tile<S> &tile, const typename S::acc_array &all, bool is_usual) {
    const tm_product &q = tile.p.product;
    share_sums(tile, all, is_usual);
    const weights_share<S> mine(tile);
    const int col = tile.col + mine.within;
    if (is_usual) {
        finish_quickly(tile, mine);
    } else if (S::tile_m > 32 && !tile.p.gate && mine.blocks == 1) {
        finish_columns(tile);
    } else {
#pragma unroll 1
        for (int at = mine.first; at < mine.rows && col < q.n; at += mine.down) {
            auto sums = add_slices(mine.address + at * S::sums_row_bytes, mine.blocks);
            if (tile.p.gate) {
                finish_gated(tile.p, tile.batch, tile.row + at, col, sums.at);
            } else {
                neighbours_epilogue(q.out, q.meta, false, tile.batch, tile.row + at, col, q.n, sums.at);
            }
        }
    }
    if (mine.blocks > 1) cluster_sync(); // a block must outlive the others' reads
}
