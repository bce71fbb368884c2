// Many small 16-bit matrices, or a short k, with any strides. A warp makes a square tile on the tensor cores, and each
// lane loads the elements of its own fragments. It needs few registers, so many warps wait for memory at once. No
// shared memory.
//
// The instructions' rows and k are shuffled so that what a lane loads and stores are neighbours. Of each 16 k of an
// operand, lane 4 g + t holds `Run` rows from Run g, and four k from 4 t. Of D it holds those rows, and 2 Run columns
// from 2 Run t.
#include "cuda/kernels/direct/direct.cuh"

constexpr int depth = TM_SMALL_MMA_DEPTH;

// Two pairs of k for each row.
template <int Run> struct fragments { uint32_t at[Run][2]; };

// Requesting and collecting are apart, so that the loads of A and B are in flight together.
template <int Run> class fragment_reader {
    const uint16_t *from;
    int64_t mn_stride, k_stride;
    int mn_left;
    enum { ELEMENTS, K_VECTORS, MN_VECTORS } method;
    uint32_t loaded[4 * Run];

  public:
    DEVICE fragment_reader(const operand_tile<uint16_t> &source, int mn, int k, int64_t k_count)
        : from(source.first + mn * source.mn_stride + k * source.k_stride), mn_stride(source.mn_stride),
          k_stride(source.k_stride), mn_left(source.mn_size - mn) {
        const bool is_ragged = source.k_major() ? k_count % 4 : source.mn_size % Run;
        method = !source.has_vectors() || is_ragged ? ELEMENTS : source.k_major() ? K_VECTORS : MN_VECTORS;
    }

    DEVICE void request(int k_room) {
        if (method == K_VECTORS) {
#pragma unroll
            for (int mn = 0; mn < Run; mn++)
                load_if<8>(mn < mn_left && k_room > 0, from + mn * mn_stride, &loaded[2 * mn]);
        } else if (method == MN_VECTORS) {
#pragma unroll
            for (int k = 0; k < 4; k++)
                load_if<2 * Run>(mn_left > 0 && k < k_room, from + k * k_stride, &loaded[k * Run / 2]);
        } else {
#pragma unroll
            for (int i = 0; i < 4 * Run; i++)
                load_if<2>(i / 4 < mn_left && i % 4 < k_room, from + i / 4 * mn_stride + i % 4 * k_stride, &loaded[i]);
        }
        from += depth * k_stride;
    }

    DEVICE fragments<Run> collect() const {
        fragments<Run> pairs;
#pragma unroll
        for (int i = 0; i < 2 * Run; i++) {
            const int mn = i / 2, word = i % 2 * Run + mn / 2;
            pairs.at[mn][i % 2] = method == K_VECTORS ? loaded[i]
                                  : method == MN_VECTORS
                                      ? __byte_perm(loaded[word], loaded[word + Run / 2], mn % 2 ? 0x7632 : 0x5410)
                                      : __byte_perm(loaded[2 * i], loaded[2 * i + 1], 0x5410);
        }
        return pairs;
    }
};

template <class To, int Run>
DEVICE void store_scaled(const tm_epilogue &out, const work &w, int row, int col, float (&sums)[Run][2 * Run]) {
    To *to = (To *)out.d.data + index_of(out.d, w.out_batch, w.row + row, w.col + col);
    const bool is_vector = out.d.flags & TM_VECTORS && col + 2 * Run <= w.cols;
#pragma unroll
    for (int i = 0; i < Run; i++, to += out.d.row_stride) {
        if (row + i >= w.rows) return;
        apply_epilogue(out, sums[i], plain_only());
        vector<To, 2 * Run> results;
#pragma unroll
        for (int j = 0; j < 2 * Run; j++) results.at[j] = To(sums[i][j]);
        if (is_vector) {
            *(vector<To, 2 * Run> *)to = results;
        } else {
#pragma unroll
            for (int j = 0; j < 2 * Run; j++)
                if (col + j < w.cols) to[j * out.d.col_stride] = results.at[j];
        }
    }
}

template <int Run>
DEVICE void store(const tm_product &p, const work &w, int row, int col, float (&sums)[Run][2 * Run]) {
    if (col >= w.cols) return;
    if (tm_is_plain(&p.out) && p.out.d.type == TILEMM_F16) return store_scaled<half>(p.out, w, row, col, sums);
    if (tm_is_plain(&p.out) && p.out.d.type == TILEMM_BF16) return store_scaled<nv_bfloat16>(p.out, w, row, col, sums);
        // Registers take no run-time index, so the rows move up, and the epilogue's code stands once.
#pragma unroll 1
    for (int at = row; at < min(row + Run, w.rows); at++) {
        neighbours_epilogue(p.out, p.meta, false, w.out_batch, w.row + at, w.col + col, p.n, sums[0]);
#pragma unroll
        for (int i = 0; i < (Run - 1) * 2 * Run; i++)
            sums[i / (2 * Run)][i % (2 * Run)] = sums[i / (2 * Run) + 1][i % (2 * Run)];
    }
}

template <int Side> DEVICE void multiply_tile(const tm_product &p) {
    constexpr int run = Side / 8;
    prefetch_operands(p);
    const uint32_t index = blockIdx.x * (TM_SMALL_MMA_THREADS / 32) + __shfl_sync(~0U, threadIdx.x / 32, 0);
    const int mn = threadIdx.x % 32 / 4 * run, k = threadIdx.x % 4 * 4;
    const work w(p, index, Side, Side);
    fragment_reader<run> a(w.rows_of<uint16_t>(p.a), mn, k, w.k_count), b(w.cols_of<uint16_t>(p.b), mn, k, w.k_count);
    pdl_wait_then_launch_dependents();
    if (index >= p.schedule.work_tiles) return;

    float acc[run / 2][run][4] = {};
#pragma unroll 1
    for (int64_t k_left = w.k_count; k_left > 0; k_left -= depth) {
        const int k_room = int(lesser<int64_t>(k_left, depth)) - k;
        a.request(k_room);
        b.request(k_room);
        const fragments<run> x = a.collect(), y = b.collect();
        const auto multiply = [&](auto mma) {
#pragma unroll
            for (int i = 0; i < run; i += 2) {
                const uint32_t rows[] = {x.at[i][0], x.at[i + 1][0], x.at[i][1], x.at[i + 1][1]};
#pragma unroll
                for (int j = 0; j < run; j++) mma(acc[i / 2][j], rows, y.at[j]);
            }
        };
        p.a.type == TILEMM_BF16 ? multiply(mma_bf16) : multiply(mma_f16);
    }

    float sums[run][2 * run];
#pragma unroll
    for (int i = 0; i < run; i++)
#pragma unroll
        for (int j = 0; j < 2 * run; j++) sums[i][j] = acc[i / 2][j % run][i % 2 * 2 + j / run];
    store(p, w, mn, threadIdx.x % 4 * 2 * run, sums);
}

#define ENTRY(side, suffix, blocks)                                                                                    \
    extern "C" __global__ void __launch_bounds__(TM_SMALL_MMA_THREADS, blocks)                                         \
        small_batched_mma_16bit##suffix(const __grid_constant__ tm_product p) {                                        \
        multiply_tile<side>(p);                                                                                        \
    }
TM_SMALL_MMA_VARIANTS(ENTRY)
