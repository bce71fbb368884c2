// Many small 16-bit matrices, with any strides. A warp makes a 16 x 16 tile on the tensor cores, and each lane loads
// the elements of its own fragments. It needs few registers, so many warps wait for memory at once. No shared memory.
#include "cuda/kernels/direct/direct.cuh"

constexpr int side = TM_SMALL_MMA_SIDE;

// For lane 4 g + t, at[i][j] holds row g + 8 i and the pair of k from 2 t + 8 j.
struct fragments {
    uint32_t at[2][2];
};

class fragment_reader {
    const uint16_t *from;
    int64_t mn_stride, k_stride;
    int mn_left;
    uint32_t loaded[8];

  public:
    DEVICE fragment_reader(const operand_tile<uint16_t> &source, int mn, int k)
        : from(source.first + mn * source.mn_stride + k * source.k_stride), mn_stride(source.mn_stride),
          k_stride(source.k_stride), mn_left(source.mn_size - mn) {}

    DEVICE void request(int k_room) {
#pragma unroll
        for (int i = 0; i < 8; i++) {
            const int mn = i / 4 * 8, k = i / 2 % 2 * 8 + i % 2;
            load_if<2>(mn < mn_left && k < k_room, from + mn * mn_stride + k * k_stride, &loaded[i]);
        }
        from += side * k_stride;
    }

    DEVICE fragments collect() const {
        fragments pairs;
#pragma unroll
        for (int i = 0; i < 4; i++) pairs.at[i / 2][i % 2] = __byte_perm(loaded[2 * i], loaded[2 * i + 1], 0x5410);
        return pairs;
    }
};

template <class To>
DEVICE void store_scaled(const tm_epilogue &out, const work &w, int row, int col, float (&acc)[2][4]) {
    for (auto &half_tile : acc) apply_epilogue(out, half_tile, plain_only());
    To *first = (To *)out.d.data + index_of(out.d, w.out_batch, w.row + row, w.col + col);
#pragma unroll
    for (int i = 0; i < 8; i++) {
        const int down = i / 2 % 2 * 8, across = i / 4 * 8 + i % 2;
        if (row + down < w.rows && col + across < w.cols)
            first[down * out.d.row_stride + across * out.d.col_stride] = To(acc[i / 4][i % 4]);
    }
}

extern "C" __global__ void __launch_bounds__(TM_SMALL_MMA_THREADS, TM_SMALL_MMA_BLOCKS)
    small_batched_mma_16bit(const __grid_constant__ tm_product p) {
    const uint32_t index = blockIdx.x * (TM_SMALL_MMA_THREADS / 32) + __shfl_sync(~0U, threadIdx.x / 32, 0);
    const int mn = threadIdx.x % 32 / 4, pair = threadIdx.x % 4 * 2;
    const work w(p, index, side, side);
    fragment_reader a(w.rows_of<uint16_t>(p.a), mn, pair), b(w.cols_of<uint16_t>(p.b), mn, pair);
    pdl_wait_then_launch_dependents();
    if (index >= p.schedule.work_tiles) return;

    float acc[2][4] = {};
#pragma unroll 1
    for (int64_t k_left = w.k_count; k_left > 0; k_left -= side) {
        const int k_room = int(lesser<int64_t>(k_left, side)) - pair;
        a.request(k_room);
        b.request(k_room);
        const fragments x = a.collect(), y = b.collect();
        const uint32_t rows[] = {x.at[0][0], x.at[1][0], x.at[0][1], x.at[1][1]};
#pragma unroll
        for (int j = 0; j < 2; j++)
            p.a.type == TILEMM_BF16 ? mma_bf16(acc[j], rows, y.at[j]) : mma_f16(acc[j], rows, y.at[j]);
    }

    if (tm_is_plain(&p.out) && p.out.d.type == TILEMM_F16) return store_scaled<half>(p.out, w, mn, pair, acc);
    if (tm_is_plain(&p.out) && p.out.d.type == TILEMM_BF16) return store_scaled<nv_bfloat16>(p.out, w, mn, pair, acc);
#pragma unroll
    for (int i = 0; i < 4; i++) {
        const int col = pair + i / 2 * 8 + i % 2;
        float column[] = {acc[i / 2][i % 2], acc[i / 2][i % 2 + 2]};
        if (mn < w.rows && col < w.cols)
            finish_line(p.out, {w.out_batch, w.row + mn, w.col + col, 8, 0, mn + 8 < w.rows ? 2 : 1}, column);
    }
}
