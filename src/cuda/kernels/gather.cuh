// Split k without a second kernel: the blocks of a cluster each take one run of k of the same tile, and add their sums
// through shared memory, in the order of k, as `combine` would.
//
// Block r finishes the rows that are r modulo the number of blocks. Its ring, no longer needed, becomes one slot for
// each of those rows and each block. One cluster barrier when all have left their main loops, one when all have sent.
#pragma once

#include "fragment.cuh"
#include "neighbours.cuh"

// What the warps without sums do meanwhile.
DEVICE void stand_by_gather() {
    cluster_sync();
    cluster_sync_memory();
}

// `at` is the whole tile's place. A lane sends 16 bytes at a time: two pairs of columns, 8 apart.
template <int TileM, class Sum, int Count>
DEVICE void gather(const Sum (&sums)[Count], const tm_product &p, fragment_place at, uint32_t slots) {
    constexpr int slot_bytes = 8 * Count + 64, vectors = Count / 2, threads = 2 * TileM;
    const tm_divisor blocks = p.schedule.splits;
    const uint32_t thread = thread_index(), rank = cluster_rank(), rows = min(TileM, int(p.m) - at.row);
    const bool spare = must_spare_unsplit(p);
    cluster_sync();
#pragma unroll
    for (int h = 0; h < 2; h++) {
        const uint32_t row = thread / 32 * 16 + thread % 32 / 4 + 8 * h;
        uint32_t owners_row = row;
        const uint32_t owner = tm_peel(&owners_row, blocks);
        const uint32_t to =
            address_in_block(slots + (owners_row * blocks.value + rank) * slot_bytes + thread % 4 * 16, owner);
        if (row >= rows) continue;
#pragma unroll
        for (int i = 2 * h; i < Count; i += 8)
            store_in_cluster(to + i / 8 * 64, bits_of(sums[i]), bits_of(sums[i + 1]), bits_of(sums[i + 4]),
                             bits_of(sums[i + 5]));
    }
    cluster_sync_memory();

    if (thread >= threads / vectors * vectors) return;
    const uint32_t v = thread % vectors, col = at.col + 4 * v;
    if (col >= p.n) return;
#pragma unroll 1
    for (uint32_t mine = thread / vectors; mine * blocks.value + rank < rows; mine += threads / vectors) {
        uint32_t from = slots + mine * blocks.value * slot_bytes + v / 4 * 64 + v % 2 * 32 + v / 2 % 2 * 8;
        Sum total[4] = {};
#pragma unroll 2
        for (uint32_t block = 0; block < blocks.value; block++, from += slot_bytes) {
            const auto low = load_shared<vector<Sum, 2>>(from), high = load_shared<vector<Sum, 2>>(from + 16);
            total[0] += low.at[0], total[1] += low.at[1], total[2] += high.at[0], total[3] += high.at[1];
        }
        finish_neighbours(p.out, p.record, spare, at.batch, at.row + mine * blocks.value + rank, col, p.n, total);
    }
}
