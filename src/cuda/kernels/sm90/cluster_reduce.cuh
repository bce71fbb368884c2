// Split k without a second kernel: the blocks of a cluster each take one split-K slice of the same tile, and add their
// accumulators through shared memory, in the order of k, as `splitk_reduce` would.
//
// A lane holds two rows, 8 apart. Block r stores the pairs of rows that are r modulo the number of blocks. Its ring,
// no longer needed, becomes one slot for each of those pairs and each block. One cluster barrier when all have left
// their main loops, and one when all have sent. The first orders no writes, so only TMA may have filled the
// ring: the planner never joins this with the cp.async path.
#pragma once

#include "cuda/kernels/epilogue/fragment.cuh"
#include "cuda/kernels/epilogue/neighbours.cuh"

// What the warps without accumulators do meanwhile.
DEVICE void join_cluster_reduction() {
    cluster_sync();
    cluster_sync_memory();
}

DEVICE uint32_t upper_row(uint32_t pair) { return pair / 8 * 16 + pair % 8; }

// `at` is the whole tile's place. A slot is a run of 2 x 2 blocks, as the lanes hold them.
template <int TileM, class Acc, int Count>
DEVICE void cluster_reduce(const Acc (&acc)[Count], const tm_product &p, fragment_place at, uint32_t slots) {
    constexpr int slot_bytes = 16 * Count + 64, vectors = Count / 2, threads = 2 * TileM;
    const tm_divisor blocks = p.schedule.splits;
    const uint32_t thread = thread_index(), rank = cluster_rank(), rows = min(TileM, int(p.m) - at.row);
    uint32_t place = thread / 4;
    const uint32_t owner = tm_peel(&place, blocks);
    const uint32_t to = address_in_block(slots + (place * blocks.value + rank) * slot_bytes + thread % 4 * 16, owner);
    cluster_sync();
    if (upper_row(thread / 4) < rows) {
#pragma unroll
        for (int i = 0; i < Count; i += 4)
            store_in_cluster(to + 16 * i, bits_of(acc[i]), bits_of(acc[i + 1]), bits_of(acc[i + 2]),
                             bits_of(acc[i + 3]));
    }
    cluster_sync_memory();

    const bool spare = must_spare_fix_ups(p);
    const uint32_t lower = thread % 2, vector_index = thread / 2 % vectors, col = at.col + 4 * vector_index;
#pragma unroll 1
    for (place = thread / 2 / vectors; col < p.n; place += threads / 2 / vectors) {
        const uint32_t row = upper_row(place * blocks.value + rank) + 8 * lower;
        if (row >= rows) break;
        uint32_t from = slots + place * blocks.value * slot_bytes + 32 * vector_index + 8 * lower;
        Acc total[4] = {};
#pragma unroll 2
        for (uint32_t block = 0; block < blocks.value; block++, from += slot_bytes) {
            const auto left = load_shared<vector<Acc, 2>>(from), right = load_shared<vector<Acc, 2>>(from + 16);
            total[0] += left.at[0], total[1] += left.at[1], total[2] += right.at[0], total[3] += right.at[1];
        }
        neighbours_epilogue(p.out, p.meta, spare, at.batch, at.row + row, col, p.n, total);
    }
}
