// GEMV: products with very few rows or columns, at the speed of memory. The long operand passes once from global memory
// to registers; the short one comes from the cache. All threads of a block, however many, share out the k of one tile.
//
// `gemv_k` takes a long operand that is K-major: threads take runs of k from each of 8 rows.
// `gemv_mn` takes one that is MN-major: threads take a run of rows at each of 8 values of k.
// Shared memory holds each warp's accumulators, which are added after one barrier. In a split-K cluster, the first
// block then adds all blocks' totals, between two cluster barriers.
#include "cuda/abi/direct_variants.h"
#include "cuda/kernels/direct/direct.cuh"

constexpr int loads = TM_GEMV_LOADS;

// A panel whose strides count bytes.
using source = operand_tile<char>;

// `Count` elements as they were loaded: `Packed` in one vector, or else each apart.
template <class Acc, int Bytes, int Count, bool Packed> struct raw_run {
    static constexpr int parts = is_complex<Acc> ? 2 : 1, words_each = (Bytes + 3) / 4;
    uint32_t words[Packed ? Count * Bytes / 4 : Count * words_each];

    // Element e lies `spacing` e bytes on. It exists if `gap` e is less than `room`, and is zero otherwise.
    DEVICE void load(const char *from, int64_t spacing, int gap, int room) {
        if constexpr (Packed) {
            load_if<Count * Bytes>(room > 0, from, words);
        } else {
#pragma unroll
            for (int e = 0; e < Count; e++, from += spacing)
#pragma unroll
                for (int part = 0; part < parts; part++) // a complex number may be aligned only as its parts are
                    load_if<Bytes / parts>(e * gap < room, from + part * Bytes / parts,
                                           &words[e * words_each + part * words_each / parts]);
        }
    }

    DEVICE Acc value(int e, const source &of) const {
        const uint32_t *word = &words[Packed ? e * Bytes / 4 : e * words_each];
        const int shift = Packed ? e * Bytes % 4 * 8 : 0;
        if constexpr (Bytes == 1) {
            const uint32_t sign = of.type == TILEMM_I8 ? 0x80 : 0;
            return (((*word >> shift) & 0xff) ^ sign) - sign;
        } else if constexpr (Bytes == 2) {
            const uint16_t bits = *word >> shift;
            return of.type == TILEMM_BF16 ? __uint_as_float(uint32_t(bits) << 16)
                                          : __half2float(__ushort_as_half(bits));
        } else {
            Acc x;
            memcpy(&x, word, sizeof x);
            return as_flagged(x, of.flags);
        }
    }
};

DEVICE float from_lane(float x, int mask) { return __shfl_xor_sync(~0U, x, mask); }
DEVICE double from_lane(double x, int mask) { return __shfl_xor_sync(~0U, x, mask); }
DEVICE uint32_t from_lane(uint32_t x, int mask) { return __shfl_xor_sync(~0U, x, mask); }
DEVICE uint64_t from_lane(uint64_t x, int mask) { return __shfl_xor_sync(~0U, x, mask); }
DEVICE float2 from_lane(float2 x, int mask) { return {from_lane(x.x, mask), from_lane(x.y, mask)}; }
DEVICE double2 from_lane(double2 x, int mask) { return {from_lane(x.x, mask), from_lane(x.y, mask)}; }

// Adds up each accumulator over the lanes that differ in the bits from `Mask` down to `Least`, and calls keep(index,
// total) in one lane for each. While there are several accumulators, two lanes swap halves, so that each has fewer to
// go on with.
template <int Mask, int Least, int Count, class Acc, class Keep>
DEVICE void add_over_lanes(Acc *acc, int index, Keep keep) {
    const bool upper = threadIdx.x & Mask;
    if constexpr (Mask < Least) {
#pragma unroll
        for (int i = 0; i < Count; i++)
            if (index >= 0) keep(index + i, acc[i]);
    } else if constexpr (Count == 1) {
        acc[0] = plus(acc[0], from_lane(acc[0], Mask));
        add_over_lanes<Mask / 2, Least, 1>(acc, upper ? -1 : index, keep);
    } else {
#pragma unroll
        for (int i = 0; i < Count / 2; i++) {
            const Acc low = acc[i], high = acc[i + Count / 2];
            acc[i] = plus(upper ? high : low, from_lane(upper ? low : high, Mask));
        }
        add_over_lanes<Mask / 2, Least, Count / 2>(acc, index + (upper ? Count / 2 : 0), keep);
    }
}

// Both forms leave a warp's total for short row i and long row j in totals[i Long + j].
template <class Acc, int Bytes, int Short, int Long> struct gemv_k {
    static constexpr int run = TM_GEMV_RUN(Bytes);
    static_assert(Long == loads);
    Acc acc[Short * Long] = {};

    // Without vectors, a warp's lanes take every 32nd k of the warp's stretch.
    template <bool Vectors> DEVICE void add_all(const source &few, const source &many, int64_t k_count) {
        constexpr int gap = Vectors ? 1 : 32;
        const int first = Vectors ? threadIdx.x * run : threadIdx.x / 32 * 32 * run + threadIdx.x % 32;
        const int k_step = blockDim.x * run;
        const char *short_from = opaque(few.first + first * few.k_stride),
                   *long_from = opaque(many.first + first * Bytes);
        int64_t k_left = opaque(k_count - first);
        pdl_wait_then_launch_dependents();
#pragma unroll 1
        for (; k_left > 0; k_left -= k_step, short_from += k_step * few.k_stride, long_from += k_step * Bytes) {
            const int room = Vectors ? 1 : int(lesser<int64_t>(k_left, gap * run));
            raw_run<Acc, Bytes, run, Vectors> x[Short], y[Long];
            const char *mn = long_from;
#pragma unroll
            for (int j = 0; j < Long; j++, mn += many.mn_stride)
                y[j].load(mn, gap * Bytes, gap, j < many.mn_size ? room : 0);
            mn = short_from;
#pragma unroll
            for (int i = 0; i < Short; i++, mn += few.mn_stride)
                x[i].load(mn, gap * few.k_stride, gap, i == 0 || i < few.mn_size ? room : 0);
#pragma unroll
            for (int e = 0; e < run; e++)
#pragma unroll
                for (int i = 0; i < Short * Long; i++)
                    acc[i] = multiply_add(x[i / Long].value(e, few), y[i % Long].value(e, many), acc[i]);
        }
    }

    DEVICE void multiply(const source &few, const source &many, int64_t k_count, Acc *totals) {
        const bool vectors = few.k_major() && few.has_vectors() && many.has_vectors() && k_count % run == 0;
        vectors ? add_all<true>(few, many, k_count) : add_all<false>(few, many, k_count);
        add_over_lanes<16, 1, Short * Long>(acc, 0, [&](int index, Acc total) { totals[index] = total; });
    }
};

// Each group of `lanes` lanes spans the tile's rows, and takes 8 neighbouring k at a time.
template <class Acc, int Bytes, int Short, int Long> struct gemv_mn {
    static constexpr int run = TM_GEMV_RUN(Bytes), lanes = Long / run;
    Acc acc[Short * run] = {};

    template <bool Vectors> DEVICE void add_all(const source &few, const source &many, int64_t k_count, int mn) {
        constexpr int gap = Vectors ? 1 : lanes;
        const int first = threadIdx.x / lanes * loads, k_step = blockDim.x / lanes * loads;
        const int mn_room = opaque(many.mn_size - mn);
        const char *short_from = opaque(few.first + first * few.k_stride);
        const char *long_from = opaque(many.first + first * many.k_stride + mn * Bytes);
        int64_t k_left = opaque(k_count - first);
        pdl_wait_then_launch_dependents();
#pragma unroll 1
        for (; k_left > 0; k_left -= k_step, short_from += k_step * few.k_stride, long_from += k_step * many.k_stride) {
            const int room = int(lesser<int64_t>(k_left, loads));
            raw_run<Acc, Bytes, run, Vectors> y[loads];
            raw_run<Acc, Bytes, loads, false> x[Short];
            const char *from = long_from;
#pragma unroll
            for (int k = 0; k < loads; k++, from += many.k_stride)
                y[k].load(from, gap * Bytes, gap, k < room ? mn_room : 0);
            from = short_from;
#pragma unroll
            for (int i = 0; i < Short; i++, from += few.mn_stride)
                x[i].load(from, few.k_stride, 1, i == 0 || i < few.mn_size ? room : 0);
#pragma unroll
            for (int k = 0; k < loads; k++)
#pragma unroll
                for (int i = 0; i < Short * run; i++)
                    acc[i] = multiply_add(x[i / run].value(k, few), y[k].value(i % run, many), acc[i]);
        }
    }

    DEVICE void multiply(const source &few, const source &many, int64_t k_count, Acc *totals) {
        const bool vectors = many.has_vectors() && many.mn_size % run == 0;
        const int mn = threadIdx.x % lanes * (vectors ? run : 1), gap = vectors ? 1 : lanes;
        vectors ? add_all<true>(few, many, k_count, mn) : add_all<false>(few, many, k_count, mn);
        add_over_lanes<16, lanes, Short * run>(
            acc, 0, [&](int index, Acc total) { totals[index / run * Long + mn + index % run * gap] = total; });
    }
};

template <int Bytes> struct element { char bytes[Bytes]; };

template <int Bytes> DEVICE source in_bytes(const operand_tile<element<Bytes>> &x) {
    return {x.first->bytes, opaque(x.mn_stride * Bytes), opaque(x.k_stride * Bytes), opaque(x.mn_size), x.type,
            x.flags};
}

template <template <class, int, int, int> class Form, class Acc, int Bytes, int Rows, int Cols>
DEVICE void multiply_tile(const tm_product &p) {
    constexpr bool few_rows = Rows < Cols;
    constexpr int short_mn = few_rows ? Rows : Cols, long_mn = few_rows ? Cols : Rows;
    __shared__ Acc totals[TM_GEMV_MOST_THREADS / 32][Rows * Cols];
    prefetch_operands(p);
    const work w(p, blockIdx.x, Rows, Cols);
    const source a = in_bytes(w.rows_of<element<Bytes>>(p.a)), b = in_bytes(w.cols_of<element<Bytes>>(p.b));
    Form<Acc, Bytes, short_mn, long_mn> form;
    form.multiply(few_rows ? a : b, few_rows ? b : a, w.k_count, totals[threadIdx.x / 32]);
    __syncthreads();
    const auto each_element = [&](auto use) {
#pragma unroll 1
        for (int i = threadIdx.x; i < Rows * Cols; i += blockDim.x) {
            const int row = i / Cols, col = i % Cols;
            if (row < w.rows && col < w.cols) use(row, col, few_rows ? i : col * Rows + row);
        }
    };
    each_element([&](int row, int col, int index) {
        Acc total = totals[0][index];
#pragma unroll
        for (int warp = 1; warp < TM_GEMV_MOST_THREADS / 32; warp++)
            if (32 * warp < blockDim.x) total = plus(total, totals[warp][index]);
        if (reduces_in_cluster(p, Rows, Cols)) {
            totals[0][index] = total;
        } else {
            finish_element(p.out, w.out_batch, w.row + row, w.col + col, total);
        }
    });
#if __CUDA_ARCH__ >= 900
    if (!reduces_in_cluster(p, Rows, Cols)) return;
    cluster_sync_shared();
    if (cluster_rank() == 0)
        each_element([&](int row, int col, int index) {
            finish_element(p.out, w.batch, w.row + row, w.col + col, cluster_total<Acc, 1>(p, &totals[0][index]).at[0]);
        });
    cluster_sync();
#endif
}

#define ENTRY(form, type, rows, cols, held_warps)                                                                      \
    extern "C" __global__ void __launch_bounds__(TM_GEMV_MOST_THREADS, 1)                                              \
        form##_##type##_##rows##x##cols(const __grid_constant__ tm_product p) {                                        \
        multiply_tile<form, TM_ACC_##type, TM_BYTES_##type, rows, cols>(p);                                            \
    }
TM_GEMV_VARIANTS(ENTRY)
