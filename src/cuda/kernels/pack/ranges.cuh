// Finds the range of each row of a floating operand, and from that its kinds (abi/range.h).
#pragma once

#include "cuda/kernels/pack/convert.cuh"

// Each thread looks at TM_AMAX_RUN values of one row. A warp's threads share the row if the operand is K-major.
// Magnitudes are doubled, which drops the sign; adding to the exponent then takes Inf and NaN round to the bottom.
template <int Parts> DEVICE void scan_rows(const share &s) {
    constexpr uint32_t wrap = 1 << 24;
    const reader from{s.job};
    uint32_t batch = s.block * (TM_SUPPORT_THREADS / 32) + threadIdx.x / 32;
    const int64_t inner = tm_peel(&batch, s.job.to_scan.inner), outer = tm_peel(&batch, s.job.to_scan.outer);
    const int64_t lane = threadIdx.x % 32, mn = from.k_major ? outer : inner * 32 + lane, step = from.k_major ? 32 : 1;
    const int64_t k = from.k_major ? inner * 32 * TM_AMAX_RUN + lane : outer * TM_AMAX_RUN;
    if (batch >= s.job.batch || mn >= s.job.mn_size) return;
    const uint32_t *values = (const uint32_t *)s.job.from.data + Parts * index_of(s.job.from, batch, mn, k);
    const int64_t stride = Parts * step * s.job.from.k_stride;
    const int left = int(lesser<int64_t>(s.job.k - k, 32 * TM_AMAX_RUN));
    uint32_t largest = wrap, least_negated = 0;
#pragma unroll
    for (int i = 0; i < TM_AMAX_RUN; i++)
#pragma unroll
        for (int part = 0; part < Parts; part++) {
            const uint32_t doubled = i * int(step) < left ? 2 * values[i * stride + part] : 0;
            largest = max(largest, doubled + wrap);
            least_negated = max(least_negated, -doubled);
        }
    for (int distance = 16; from.k_major && distance; distance /= 2) {
        largest = max(largest, __shfl_xor_sync(~0U, largest, distance));
        least_negated = max(least_negated, __shfl_xor_sync(~0U, least_negated, distance));
    }
    if (from.k_major && lane) return;
    tm_row_range &range = range_of(s.is_b ? s.p.meta.b : s.p.meta.a, batch, mn);
    atomicMax(&range.largest, (largest - wrap) / 2);
    atomicMax(&range.least_negated, -(-least_negated / 2));
}

// Takes every `stride`-th block's worth of each operand's rows.
DEVICE void classify_rows(const tm_pack &p, uint32_t block, uint32_t stride) {
    for (int is_b = 0; is_b < 2; is_b++) {
        const int64_t count = p.operands[is_b].batch * p.operands[is_b].mn_size;
        tm_row_range *rows = (is_b ? p.meta.b : p.meta.a).rows;
        for (int64_t first = int64_t(block) * TM_SUPPORT_THREADS; first < count; first += stride * TM_SUPPORT_THREADS) {
            const int64_t row = first + threadIdx.x;
            uint32_t kinds = 0;
            if (row < count) rows[row].kinds = kinds = tm_kinds_of(rows[row], p.meta.rules.top);
            if (!p.counts_rows || !__any_sync(~0U, kinds)) continue;
            for (int bit = 0; bit < TM_KIND_BITS; bit++) {
                const int found = __popc(__ballot_sync(~0U, kinds >> bit & 1));
                if (found && threadIdx.x % 32 == 0)
                    atomicAdd((unsigned long long *)&p.meta.summary->counts.of[is_b][bit], found);
            }
        }
    }
}
