// `pack` writes operands as aligned planes, through a converter. One launch serves both: A's blocks, then B's.
// Before it, `clear` zeroes the scales and flags, and for scaled planes `amax` finds each row's largest magnitude.
//
// Shared memory, only when the planes run the other way from the operand: one tile as it was read, its 16-byte chunks
// swizzled. One barrier between writing and reading it.
#include "cuda/kernels/pack/converters.cuh"

// An operand seen along its own fast direction (inner) and across it (outer).
struct reader {
    const tm_pack_operand &job;
    bool k_major = job.from.flags & TM_K_MAJOR;

    DEVICE int64_t inner_count() const { return k_major ? job.k : job.mn_size; }
    DEVICE int64_t outer_count() const { return k_major ? job.mn_size : job.k; }
    DEVICE int64_t step() const { return k_major ? job.from.k_stride : job.from.mn_stride; }
    DEVICE int64_t index(int64_t batch, int64_t outer, int64_t inner) const {
        return k_major ? index_of(job.from, batch, outer, inner) : index_of(job.from, batch, inner, outer);
    }

    // Zero past the edges.
    template <class T, int Count> DEVICE vector<T, Count> load(int64_t batch, int64_t outer, int64_t inner) const {
        const T *from = (const T *)job.from.data + index(batch, outer, inner);
        const int inside = outer < outer_count() ? int(lesser<int64_t>(inner_count() - inner, Count)) : 0;
        vector<T, Count> values = {};
        if (inside == Count && job.from.flags & TM_VECTORS) {
#pragma unroll
            for (int i = 0; i < int(sizeof values) / 16; i++) {
                const uint4 chunk = ((const uint4 *)from)[i];
                memcpy(&values.at[i * 16 / sizeof(T)], &chunk, 16);
            }
        } else {
#pragma unroll
            for (int i = 0; i < Count; i++)
                if (i < inside) values.at[i] = from[i * step()];
        }
        return values;
    }
};

// The operand that this block works on, and the block's number within it.
struct share {
    const tm_pack &p;
    bool is_b = blockIdx.x >= p.operands[0].blocks;
    const tm_pack_operand &job = p.operands[is_b];
    uint32_t block = blockIdx.x - (is_b ? p.operands[0].blocks : 0);

    DEVICE place at(uint32_t batch, int64_t outer, int64_t inner) const {
        const bool k_major = job.to.flags & TM_K_MAJOR;
        return {job, p.flags, is_b, batch, k_major ? outer : inner, k_major ? inner : outer};
    }
};

template <class Converter> DEVICE int convert_straight(const share &s) {
    uint32_t batch = s.block * TM_SUPPORT_THREADS + threadIdx.x;
    const int64_t inner = int64_t(tm_peel(&batch, s.job.inner)) * Converter::width,
                  outer = tm_peel(&batch, s.job.outer);
    if (batch >= s.job.batch) return 0;
    return Converter::convert(reader{s.job}.load<typename Converter::source, Converter::width>(batch, outer, inner),
                              s.at(batch, outer, inner));
}

template <class Converter> DEVICE int convert_transposing(const share &s) {
    using source = typename Converter::source;
    constexpr int width = Converter::width, rows = 8 * width, per_chunk = 16 / sizeof(source);
    constexpr int cols = TM_TRANSPOSE_WIDTH(sizeof(source)), chunks = cols / per_chunk;
    __shared__ vector<source, per_chunk> tile[rows][chunks];
    const reader from{s.job};
    uint32_t batch = s.block;
    const int64_t first_row = int64_t(tm_peel(&batch, s.job.inner)) * rows;
    const int64_t first_col = int64_t(tm_peel(&batch, s.job.outer)) * cols;

    constexpr int loads = rows * chunks / TM_SUPPORT_THREADS, rows_per_load = TM_SUPPORT_THREADS / chunks;
    const int my_row = threadIdx.x / chunks, my_chunk = threadIdx.x % chunks;
    vector<source, per_chunk> loaded[loads];
#pragma unroll
    for (int i = 0; i < loads; i++)
        loaded[i] = from.load<source, per_chunk>(batch, first_row + my_row + i * rows_per_load,
                                                 first_col + my_chunk * per_chunk);
#pragma unroll
    for (int i = 0; i < loads; i++) {
        const int row = my_row + i * rows_per_load;
        tile[row][my_chunk ^ row / width] = loaded[i];
    }
    __syncthreads();

    const int eighth = threadIdx.x % 8;
    int top = 0;
    for (int col = threadIdx.x / 8; col < cols; col += TM_SUPPORT_THREADS / 8) {
        vector<source, width> values;
#pragma unroll
        for (int e = 0; e < width; e++)
            values.at[e] = tile[eighth * width + e][col / per_chunk ^ eighth].at[col % per_chunk];
        if (first_col + col < from.inner_count() && first_row + eighth * width < from.outer_count())
            top = max(top, Converter::convert(values, s.at(batch, first_col + col, first_row + eighth * width)));
    }
    return top;
}

template <class Converter> DEVICE void pack(const tm_pack &p) {
    pdl_launch_dependents_and_wait();
    const share s{p};
    const int top = (s.job.from.flags ^ s.job.to.flags) & TM_K_MAJOR ? convert_transposing<Converter>(s)
                                                                     : convert_straight<Converter>(s);
    for (int digit = Converter::top_digit; digit > 0; digit--) {
        if (!__syncthreads_or(top == digit)) continue;
        if (threadIdx.x == 0) atomicMax(&p.flags[s.is_b ? TM_TOP_DIGIT_OF_B : TM_TOP_DIGIT_OF_A], digit);
        break;
    }
}

#define ENTRY(name)                                                                                                    \
    extern "C" __global__ void __launch_bounds__(TM_SUPPORT_THREADS) name(const __grid_constant__ tm_pack p)

ENTRY(pack_copy1) { pack<copier<uint8_t>>(p); }
ENTRY(pack_copy2) { pack<copier<uint16_t>>(p); }
ENTRY(pack_copy4) { pack<copier<uint32_t>>(p); }
ENTRY(pack_copy8) { pack<copier<two<uint32_t>>>(p); }
ENTRY(pack_copy16) { pack<copier<two<uint64_t>>>(p); }
ENTRY(pack_i32_digits) { pack<digit_splitter<uint32_t>>(p); }
ENTRY(pack_i64_digits) { pack<digit_splitter<uint64_t>>(p); }
ENTRY(pack_f32_bf16x3) { pack<real_splitter<bf16x3>>(p); }
ENTRY(pack_f32_f16x2) { pack<real_splitter<f16x2>>(p); }
ENTRY(pack_c64_bf16x3) { pack<complex_splitter<bf16x3>>(p); }
ENTRY(pack_c64_f16x2) { pack<complex_splitter<f16x2>>(p); }

ENTRY(clear) {
    pdl_launch_dependents_and_wait();
    const int64_t word = int64_t(blockIdx.x) * TM_SUPPORT_THREADS + threadIdx.x;
    if (word < p.meta_words) p.flags[word] = 0;
}

// Each thread looks at TM_AMAX_RUN values of one row. A warp's threads share the row if the operand is K-major.
// Magnitudes order as their bits do.
template <int Parts> DEVICE void find_amax(const share &s) {
    const reader from{s.job};
    uint32_t batch = s.block * (TM_SUPPORT_THREADS / 32) + threadIdx.x / 32;
    const int64_t inner = tm_peel(&batch, s.job.inner), outer = tm_peel(&batch, s.job.outer), lane = threadIdx.x % 32;
    const int64_t mn = from.k_major ? outer : inner * 32 + lane, step = from.k_major ? 32 : 1;
    const int64_t k = from.k_major ? inner * 32 * TM_AMAX_RUN + lane : outer * TM_AMAX_RUN;
    if (batch >= s.job.batch || mn >= s.job.mn_size) return;
    const uint32_t *values = (const uint32_t *)s.job.from.data + Parts * index_of(s.job.from, batch, mn, k);
    const int64_t stride = Parts * step * s.job.from.k_stride;
    const int left = int(lesser<int64_t>(s.job.k - k, 32 * TM_AMAX_RUN));
    uint32_t largest = 0;
#pragma unroll
    for (int i = 0; i < TM_AMAX_RUN; i++)
#pragma unroll
        for (int part = 0; part < Parts; part++)
            largest = max(largest, i * int(step) < left ? values[i * stride + part] & ~TM_OUT_OF_RANGE : 0);
    if (from.k_major)
        for (int distance = 16; distance; distance /= 2)
            largest = max(largest, __shfl_xor_sync(~0U, largest, distance));
    if (!from.k_major || lane == 0) atomicMax(word_of(s.job.meta, batch, mn), largest);
}

ENTRY(amax) {
    pdl_launch_dependents_and_wait();
    const share s{p};
    s.job.from.type == TILEMM_C64 ? find_amax<2>(s) : find_amax<1>(s);
}
