// Products with very few rows or columns, at the speed of memory. The long operand passes once from global memory to
// registers; the short one comes from the cache. All threads of a block, however many, share out the k of one tile.
//
// `dots` takes a long operand that lies along k: threads take runs of k from each of 8 lines.
// `axpy` takes one that lies across k: threads take a run of lines at each of 8 values of k.
// Shared memory holds each warp's sums, which are added after one barrier.
#include "direct.cuh"
#include "direct_variants.h"

constexpr int loads = TM_THIN_LOADS;

// An element as it lies in memory, where a complex number is aligned only as its parts are.
template <class Sum, int Bytes> struct element {
    static constexpr int parts = is_complex<Sum> ? 2 : 1, part_bytes = Bytes / parts;
    using narrow = std::conditional_t<part_bytes == 1, uint8_t, uint16_t>;
    using wide = std::conditional_t<part_bytes == 4, uint32_t, uint64_t>;
    std::conditional_t<part_bytes < 4, narrow, wide> bits[parts];

    DEVICE Sum value(const panel<element> &source) const {
        if constexpr (Bytes == 1) {
            const uint32_t sign = source.type == TILEMM_I8 ? 0x80 : 0;
            return (bits[0] ^ sign) - sign;
        } else if constexpr (Bytes == 2) {
            return source.type == TILEMM_BF16 ? __uint_as_float(uint32_t(bits[0]) << 16) : __half2float(__ushort_as_half(bits[0]));
        } else {
            Sum x;
            memcpy(&x, bits, sizeof x);
            return as_flagged(x, source.flags);
        }
    }
};

template <class T, int Count> DEVICE vector<T, Count> load_vector(const T *from) {
    using Word = std::conditional_t<sizeof(T) * Count == 4, uint32_t, std::conditional_t<sizeof(T) * Count == 8, uint2, uint4>>;
    const Word word = __ldg((const Word *)from);
    vector<T, Count> run;
    memcpy(&run, &word, sizeof run);
    return run;
}

DEVICE float from_lane(float x, int mask) { return __shfl_xor_sync(~0U, x, mask); }
DEVICE double from_lane(double x, int mask) { return __shfl_xor_sync(~0U, x, mask); }
DEVICE uint32_t from_lane(uint32_t x, int mask) { return __shfl_xor_sync(~0U, x, mask); }
DEVICE uint64_t from_lane(uint64_t x, int mask) { return __shfl_xor_sync(~0U, x, mask); }
DEVICE float2 from_lane(float2 x, int mask) { return {from_lane(x.x, mask), from_lane(x.y, mask)}; }
DEVICE double2 from_lane(double2 x, int mask) { return {from_lane(x.x, mask), from_lane(x.y, mask)}; }

// Adds up each sum over the lanes that differ in the bits from `Mask` down to `Least`, and calls keep(index, total) in one
// lane for each. While there are several sums, two lanes swap halves, so that each has fewer to go on with.
template <int Mask, int Least, int Count, class Sum, class Keep> DEVICE void add_over_lanes(Sum *sums, int index, Keep keep) {
    const bool upper = threadIdx.x & Mask;
    if constexpr (Mask < Least) {
#pragma unroll
        for (int i = 0; i < Count; i++)
            if (index >= 0) keep(index + i, sums[i]);
    } else if constexpr (Count == 1) {
        sums[0] = plus(sums[0], from_lane(sums[0], Mask));
        add_over_lanes<Mask / 2, Least, 1>(sums, upper ? -1 : index, keep);
    } else {
#pragma unroll
        for (int i = 0; i < Count / 2; i++) {
            const Sum low = sums[i], high = sums[i + Count / 2];
            sums[i] = plus(upper ? high : low, from_lane(upper ? low : high, Mask));
        }
        add_over_lanes<Mask / 2, Least, Count / 2>(sums, index + (upper ? Count / 2 : 0), keep);
    }
}

// Lines that do not exist are read as the last that does, and their sums dropped.
template <class T> DEVICE const T *line_or_last(const panel<T> &source, int line) {
    return source.first + lesser(line, source.lines - 1) * source.line_stride;
}

// Both forms leave a warp's sum for short line i and long line j in totals[i Long + j].
template <class Sum, class T, int Short, int Long> struct dots {
    static constexpr int run = TM_THIN_RUN(int(sizeof(T)));
    static_assert(Long == loads);
    Sum sums[Short * Long] = {};

    // read(line) gives the run of k from the line that starts there.
    template <class Read> DEVICE void add(const panel<T> &few, const panel<T> &many, Read read) {
        vector<T, run> x[Short], y[Long];
#pragma unroll
        for (int j = 0; j < Long; j++) y[j] = read(many, j);
#pragma unroll
        for (int i = 0; i < Short; i++) x[i] = read(few, i);
#pragma unroll
        for (int e = 0; e < run; e++)
#pragma unroll
            for (int i = 0; i < Short * Long; i++)
                sums[i] = multiply_add(x[i / Long].at[e].value(few), y[i % Long].at[e].value(many), sums[i]);
    }

    DEVICE void multiply(const panel<T> &few, const panel<T> &many, int64_t k_count, Sum *totals) {
        const int threads = blockDim.x;
        if (few.along_k() && few.has_vectors() && many.has_vectors() && k_count % run == 0) {
#pragma unroll 1
            for (int64_t k = threadIdx.x * run; k < k_count; k += threads * run)
                add(few, many, [&](const panel<T> &source, int line) {
                    return load_vector<T, run>(line_or_last(source, line) + k);
                });
        } else {
#pragma unroll 1
            for (int64_t k = threadIdx.x / 32 * 32 * run + threadIdx.x % 32; k < k_count; k += threads * run)
                add(few, many, [&](const panel<T> &source, int line) {
                    vector<T, run> x;
#pragma unroll
                    for (int e = 0; e < run; e++)
                        x.at[e] = k + 32 * e < k_count ? line_or_last(source, line)[(k + 32 * e) * source.k_stride] : T{};
                    return x;
                });
        }
        add_over_lanes<16, 1, Short * Long>(sums, 0, [&](int index, Sum total) { totals[index] = total; });
    }
};

template <class Sum, class T, int Short, int Long> struct axpy {
    static constexpr int run = TM_THIN_RUN(int(sizeof(T))), lanes = Long / run, groups = 32 / lanes;
    Sum sums[Short * run] = {};

    // read(offset) gives this thread's run of lines, that far along k.
    template <class Read> DEVICE void add_all(const panel<T> &few, const panel<T> &many, int64_t k_count, Read read) {
#pragma unroll 1
        for (int64_t k = threadIdx.x / 32 * groups * loads + threadIdx.x % 32 / lanes; k < k_count;
             k += blockDim.x / lanes * loads) {
            const int k_room = int(lesser<int64_t>(k_count - k, groups * loads));
            vector<T, run> y[loads] = {};
            T x[loads][Short] = {};
            int64_t long_offset = k * many.k_stride, short_offset = k * few.k_stride;
#pragma unroll
            for (int u = 0; u < loads; u++, long_offset += groups * many.k_stride, short_offset += groups * few.k_stride) {
                if (u * groups < k_room) y[u] = read(long_offset);
#pragma unroll
                for (int i = 0; i < Short; i++)
                    if (u * groups < k_room) x[u][i] = line_or_last(few, i)[short_offset];
            }
#pragma unroll
            for (int u = 0; u < loads; u++)
#pragma unroll
                for (int i = 0; i < Short * run; i++)
                    sums[i] = multiply_add(x[u][i / run].value(few), y[u].at[i % run].value(many), sums[i]);
        }
    }

    DEVICE void multiply(const panel<T> &few, const panel<T> &many, int64_t k_count, Sum *totals) {
        const bool vectors = many.has_vectors() && many.lines % run == 0;
        const int first = threadIdx.x % lanes * (vectors ? run : 1), spacing = vectors ? 1 : lanes;
        if (vectors) {
            const T *lines = many.first + lesser(first, many.lines - run);
            add_all(few, many, k_count, [&](int64_t offset) { return load_vector<T, run>(lines + offset); });
        } else {
            add_all(few, many, k_count, [&](int64_t offset) {
                vector<T, run> y;
#pragma unroll
                for (int e = 0; e < run; e++) y.at[e] = line_or_last(many, first + e * lanes)[offset];
                return y;
            });
        }
        add_over_lanes<16, lanes, Short * run>(
            sums, 0, [&](int index, Sum total) { totals[index / run * Long + first + index % run * spacing] = total; });
    }
};

template <template <class, class, int, int> class Form, class Sum, int Bytes, int Rows, int Cols>
DEVICE void multiply_tile(const tm_product &p) {
    using T = element<Sum, Bytes>;
    constexpr bool few_rows = Rows < Cols;
    constexpr int short_lines = few_rows ? Rows : Cols, long_lines = few_rows ? Cols : Rows;
    __shared__ Sum totals[TM_THIN_MOST_THREADS / 32][Rows * Cols];
    const work w(p, blockIdx.x, Rows, Cols);
    const panel<T> a = w.rows_of<T>(p.a), b = w.cols_of<T>(p.b);
    wait_for_earlier_kernels();
    Form<Sum, T, short_lines, long_lines>().multiply(few_rows ? a : b, few_rows ? b : a, w.k_count, totals[threadIdx.x / 32]);
    __syncthreads();
#pragma unroll 1
    for (int i = threadIdx.x; i < Rows * Cols; i += blockDim.x) {
        const int row = i / Cols, col = i % Cols, index = few_rows ? i : col * Rows + row;
        if (row >= w.rows || col >= w.cols) continue;
        Sum total = totals[0][index];
#pragma unroll
        for (int warp = 1; warp < TM_THIN_MOST_THREADS / 32; warp++)
            if (32 * warp < blockDim.x) total = plus(total, totals[warp][index]);
        finish(p.out, w.out_batch, w.row + row, w.col + col, total);
    }
}

#define ENTRY(form, type, rows, cols)                                                                                  \
    extern "C" __global__ void __launch_bounds__(TM_THIN_MOST_THREADS)                                                 \
        form##_##type##_##rows##x##cols(const __grid_constant__ tm_product p) {                                        \
        multiply_tile<form, TM_SUM_##type, TM_BYTES_##type, rows, cols>(p);                                            \
    }
TM_THIN_VARIANTS(ENTRY)
