// The epilogue of a product of residues: a fragment (fragment.cuh) is reduced, and stored as bytes.
//
// A lane stores its sixteen of each 64 columns side by side. So byte 16 q + 2 j + e of such a group is its column
// 8 j + 2 q + e, which reduce/recombine.cu undoes.
#pragma once

#include "cuda/kernels/common/channels.cuh"
#include "cuda/kernels/epilogue/fragment.cuh"

// Whole sums take the channel of 256 four times, for one byte after another.
template <int Count>
DEVICE void store_residues(const uint32_t (&acc)[Count], const tm_product &p, fragment_place at, uint32_t plane,
                           bool is_whole) {
    static_assert(2 * Count % TM_RESIDUE_GROUP_COLS == 0);
    const tm_view &d = p.out.d;
    const int lane = int(thread_index() % 32), row = at.row + lane / 4;
    const channel by = channels.at[is_whole ? 0 : residue_summary(p).first_channel + plane];
    const int64_t plane_bytes = p.schedule.batch.value * d.batch_stride;
    uint8_t *to = (uint8_t *)d.data + plane * plane_bytes + index_of(d, at.batch, row, at.col + lane % 4 * 16);
#pragma unroll 1
    for (int byte = 0; byte < (is_whole ? TM_WHOLE_SUM_PLANES : 1); byte++, to += plane_bytes) {
        const uint32_t weights = by.byte_weights[0] << 8 * byte;
        const auto residue = [&](int i) { return by.remainder(__dp4a(acc[i], weights, 0U)); };
        const auto word = [&](int i) { return low_bytes(residue(i), residue(i + 1), residue(i + 4), residue(i + 5)); };
#pragma unroll
        for (int first = 0; first < Count; first += 32)
#pragma unroll
            for (int h = 0, i = first; h < 2; h++, i += 2)
                store_if(row + 8 * h < int(p.m) && at.col + 2 * first < int(p.n), to + 8 * h * d.row_stride + 2 * first,
                         {word(i), word(i + 8), word(i + 16), word(i + 24)});
    }
}
