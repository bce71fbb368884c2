// Finds the range of each row of a floating operand, and from that its kinds (abi/range.h).
#pragma once

#include "cuda/kernels/pack/convert.cuh"

// Merges what the warps found of the same 32 rows. Atomics on one cache line take turns, so there must be few.
DEVICE void merge_ranges(tm_row_range mine, tm_row_range *rows, int64_t count) {
    __shared__ uint2 found[TM_SUPPORT_THREADS];
    __syncthreads();
    found[threadIdx.x] = {mine.largest, mine.least_negated};
    __syncthreads();
    if (threadIdx.x >= 2 * lesser<int64_t>(count, 32)) return;
    uint32_t most = 0;
#pragma unroll
    for (int first = 0; first < TM_SUPPORT_THREADS; first += 32)
        most = max(most, ((const uint32_t *)&found[first])[threadIdx.x]);
    atomicMax((uint32_t *)rows + threadIdx.x, most);
}

// Each thread looks at TM_AMAX_RUN values of one row. If the operand is K-major a warp's threads share that row, and
// otherwise a block's warps share 32 rows.
// Magnitudes are doubled, which drops the sign; adding to the exponent then takes Inf and NaN round to the bottom.
template <int Parts> DEVICE void scan_rows(const share &s) {
    constexpr uint32_t wrap = 1 << 24, warps = TM_SUPPORT_THREADS / 32;
    const reader from{s.job};
    const uint32_t warp = threadIdx.x / 32;
    uint32_t batch = from.k_major ? s.block * warps + warp : s.block;
    const int64_t inner = tm_peel(&batch, s.job.to_scan.inner), outer = tm_peel(&batch, s.job.to_scan.outer);
    const int64_t lane = threadIdx.x % 32, mn = from.k_major ? outer : inner * 32 + lane, step = from.k_major ? 32 : 1;
    const int64_t k = from.k_major ? inner * 32 * TM_AMAX_RUN + lane : (outer * warps + warp) * TM_AMAX_RUN;
    if (batch >= s.job.batch) return;
    uint32_t largest = wrap, least_negated = 0;
    if (mn < s.job.mn_size && k < s.job.k) { // past the end, a thread looks at its last value again
        const uint32_t *values = (const uint32_t *)s.job.from.data + Parts * index_of(s.job.from, batch, mn, k);
        const int64_t stride = Parts * step * s.job.from.k_stride;
        const int last = int(lesser<int64_t>((s.job.k - k - 1) >> (from.k_major ? 5 : 0), TM_AMAX_RUN));
#pragma unroll
        for (int i = 0; i < TM_AMAX_RUN; i++, values += i <= last ? stride : 0)
#pragma unroll
            for (int part = 0; part < Parts; part++) {
                largest = max(largest, 2 * values[part] + wrap);
                least_negated = max(least_negated, -(2 * values[part]));
            }
    }
    const tm_operand_meta &meta = s.is_b ? s.p.meta.b : s.p.meta.a;
    tm_row_range mine = {(largest - wrap) / 2, -(-least_negated / 2)};
    if (!from.k_major) return merge_ranges(mine, &range_of(meta, batch, inner * 32), s.job.mn_size - inner * 32);
    for (int distance = 16; distance; distance /= 2) {
        mine.largest = max(mine.largest, __shfl_xor_sync(~0U, mine.largest, distance));
        mine.least_negated = max(mine.least_negated, __shfl_xor_sync(~0U, mine.least_negated, distance));
    }
    if (lane < 2) atomicMax((uint32_t *)&range_of(meta, batch, mn) + lane, lane ? mine.least_negated : mine.largest);
}

// Gives thread 0 the count with this block, and sight of what the blocks counted have written; the others get 0.
DEVICE uint32_t count_block_in(uint32_t *counter) {
    __syncthreads();
    if (threadIdx.x) return 0;
    __threadfence();
    const uint32_t count = atomicAdd(counter, 1) + 1;
    __threadfence();
    return count;
}

// NULL unless tilemm_pack has split the operand.
DEVICE const tm_summary *kept_summary(const tm_pack_operand &operand) {
    return operand.from.flags & TILEMM_PACKED ? (const tm_summary *)operand.from.data : nullptr;
}

// All blocks of the grid call this. A thread of the last to finish gives the verdict, and returns true.
DEVICE bool classify_rows(const tm_pack &p, bool planned_in_f16) {
    tm_summary &summary = *p.meta.summary;
    for (int is_b = 0; is_b < 2; is_b++) {
        const int64_t count = p.operands[is_b].batch * tm_ranges_for(p.operands[is_b].mn_size);
        tm_row_range *rows = (is_b ? p.meta.b : p.meta.a).rows;
        for (int64_t first = int64_t(blockIdx.x) * TM_SUPPORT_THREADS; first < count;
             first += gridDim.x * TM_SUPPORT_THREADS) {
            const int64_t row = first + threadIdx.x;
            uint32_t kinds = 0;
            if (kept_summary(p.operands[is_b])) {
                if (row < p.operands[is_b].mn_size) kinds = rows[row].kinds;
            } else if (row < count) {
                rows[row].kinds = kinds = tm_kinds_of(rows[row], p.meta.rules.top);
            }
            if (!p.counts_rows || !__any_sync(~0U, kinds)) continue;
            for (int bit = 0; bit < TM_KIND_BITS; bit++) {
                const int found = __popc(__ballot_sync(~0U, kinds >> bit & 1));
                if (found && threadIdx.x % 32 == 0)
                    atomicAdd((unsigned long long *)&summary.counts.of[is_b][bit], found);
            }
        }
    }
    const bool is_last = count_block_in(&summary.classified) == gridDim.x;
    if (is_last) summary.verdict = tm_verdict_of(&summary.counts, &p.meta.rules, planned_in_f16);
    return is_last;
}
