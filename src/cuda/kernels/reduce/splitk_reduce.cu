// Adds the partial sums of a product, always in the same order, and finishes them. A thread takes 16 bytes of a row.
// There is one partial sum for each split-K slice; in i64 by digits, one for each group of passes too.
#include "cuda/kernels/epilogue/neighbours.cuh"

// Group 0 has the weight 2^32; each later one has 8 bits less.
template <class Acc, class Partial> DEVICE Acc weighted(Partial partial, int group) {
    if constexpr (std::is_same_v<Acc, Partial>) {
        return partial;
    } else {
        return Acc(int64_t(partial)) << 8 * (TM_MAX_GROUPS - 1 - group);
    }
}

template <class Acc, class Partial> DEVICE void splitk_reduce(const tm_reduce &p) {
    constexpr int count = 16 / sizeof(Partial), groups = std::is_same_v<Acc, Partial> ? 1 : TM_MAX_GROUPS;
    constexpr int together = groups > 1 ? 1 : 8; // slices whose loads are in flight at once
    pdl_launch_dependents_and_wait();
    uint32_t batch = blockIdx.x * TM_SUPPORT_THREADS + threadIdx.x;
    const int64_t col = int64_t(tm_peel(&batch, p.row_vectors)) * count, row = tm_peel(&batch, p.rows);
    if (batch >= p.batch) return;
    const Partial *first = (const Partial *)p.partials.data + index_of(p.partials, batch, row, col);
    const int64_t slice_stride = p.batch * p.partials.batch_stride;

    Acc acc[count] = {};
#pragma unroll 1
    for (int split = 0; split < p.splits; split += together) {
        vector<Partial, count> partials[together][groups];
#pragma unroll
        for (int i = 0; i < together * groups; i++) {
            uint32_t words[4];
            load_if<16>(split + i / groups < p.splits,
                        first + (i % groups * p.splits + split + i / groups) * slice_stride, words);
            memcpy(&partials[i / groups][i % groups], words, sizeof words);
        }
#pragma unroll
        for (int i = 0; i < together * groups; i++)
#pragma unroll
            for (int e = 0; e < count; e++)
                acc[e] = plus(acc[e], weighted<Acc>(partials[i / groups][i % groups].at[e], i % groups));
    }

    const uint32_t verdict = std::is_integral_v<Acc> ? 0 : verdict_of(p.meta);
    if (!(verdict & TM_ALL_BY_FMA)) neighbours_epilogue(p.out, p.meta, verdict & TM_HAZARDS, batch, row, col, p.n, acc);
}

#define ENTRY(name, Acc, Partial)                                                                                      \
    extern "C" __global__ void __launch_bounds__(TM_SUPPORT_THREADS, 4) name(const __grid_constant__ tm_reduce p) {    \
        splitk_reduce<Acc, Partial>(p);                                                                                \
    }
ENTRY(splitk_reduce_f32, float, float)
ENTRY(splitk_reduce_f64, double, double)
ENTRY(splitk_reduce_i32, uint32_t, uint32_t)
ENTRY(splitk_reduce_i64, uint64_t, uint64_t)
ENTRY(splitk_reduce_i64_digits, uint64_t, int32_t)
ENTRY(splitk_reduce_c64, float2, float2)
ENTRY(splitk_reduce_c128, double2, double2)
