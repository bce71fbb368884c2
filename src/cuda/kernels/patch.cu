// f16 and bf16 on the tensor cores straight from global memory, at any alignment. For products
// too small or too thin to repay a repacking: there is one launch, and no barrier until the sums are ready.
//
// Each warp multiplies patches of 32 lines by 32 k. A block's warps lie side by side over the tile, and in slices that
// take turns along k. Shared memory holds only the slices' sums.
#include "direct.cuh"
#include "direct_variants.h"

constexpr int side = TM_PATCH_SIDE;

// Sixteen 8 x 8 matrices, as mma takes them. Their lines and k are shuffled so that a lane's four words are 16
// neighbouring bytes: for lane 4 g + t, at[i][j] holds line line_of(i) and the pair of k from 8 t + 2 j.
struct patch {
    uint32_t at[4][4];

    DEVICE static int line_of(int i) { return threadIdx.x % 32 / 8 * 8 + 2 * i + threadIdx.x / 4 % 2; }
    DEVICE static int first_k() { return threadIdx.x % 4 * 8; }
};

// Reads a patch as rows along the operand's fast direction; if those are rows of k, it is transposed afterwards.
// Requesting and collecting are apart, so that the loads of A and B are in flight together.
class patch_reader {
    const char *from;
    int64_t row_step, patch_step; // bytes; a lane's rows are two apart
    int lines;
    bool along_k, has_vectors, has_line_before;

    enum { ALIGNED, SHIFTED, ELEMENTS } method;
    uint32_t loaded[4][8];

    // The 16 bytes from `offset` on, out of the two aligned vectors that hold them.
    DEVICE static void shift(uint32_t (&words)[8], uint32_t offset) {
#pragma unroll
        for (int j = 0; j < 6; j++) words[j] = offset & 8 ? words[j + 2] : words[j];
#pragma unroll
        for (int j = 0; j < 5; j++) words[j] = offset & 4 ? words[j + 1] : words[j];
#pragma unroll
        for (int j = 0; j < 4; j++) words[j] = __funnelshift_r(words[j], words[j + 1], offset * 8);
    }

  public:
    // A lone line whose k are not neighbours is read as rows of one element.
    // Starts at the panel's `line` and `k`, and moves `k_step` at a time. The panel starts at `first_line` of
    // `all_lines`.
    DEVICE patch_reader(const panel<uint16_t> &source, int line, int k, int k_step, int64_t first_line,
                        int64_t all_lines)
        : lines(opaque(int(lesser<int64_t>(all_lines - first_line - line, 2 * side)))),
          along_k(source.along_k() && source.k_stride == 1), has_vectors(source.has_vectors()),
          has_line_before(first_line + line > 0) {
        line += along_k ? patch::line_of(0) : patch::first_k();
        k += along_k ? patch::first_k() : patch::line_of(0);
        from = opaque((const char *)(source.first + line * source.line_stride + k * source.k_stride));
        row_step = opaque(4 * (along_k ? source.line_stride : source.k_stride));
        patch_step = opaque(2 * k_step * source.k_stride);
    }

    DEVICE void request(int k_room, bool has_k_before) {
        const int fast_room = along_k ? k_room : lines, my_room = fast_room - patch::first_k();
        const int slow_room = my_room > 0 ? (along_k ? lines : k_room) - patch::line_of(0) : 0;
        const char *row = from;
        if (has_vectors && (fast_room >= side || fast_room % 8 == 0)) {
            method = ALIGNED;
#pragma unroll
            for (int i = 0; i < 4; i++, row += row_step) load_if<16>(2 * i < slow_room, row, loaded[i]);
        } else if (fast_room >= side + 8 && (along_k ? has_k_before : has_line_before)) {
            method = SHIFTED; // it reads up to 8 elements on either side, so it serves only inside a row
#pragma unroll
            for (int i = 0; i < 4; i++, row += row_step) {
                const char *aligned = (const char *)(uintptr_t(row) & ~uintptr_t(15));
                load_if<16>(2 * i < slow_room, aligned, loaded[i]);
                load_if<16>(2 * i < slow_room, aligned + 16, loaded[i] + 4);
            }
        } else {
            method = ELEMENTS;
#pragma unroll
            for (int i = 0; i < 4; i++, row += row_step) {
                const int count = 2 * i < slow_room ? my_room : 0;
#pragma unroll
                for (int e = 0; e < 8; e++) load_if<2>(e < count, row + 2 * e, &loaded[i][e]);
            }
        }
    }

    // Moves on to the next patch too.
    DEVICE patch collect() {
        if (method == SHIFTED) {
#pragma unroll
            for (int i = 0; i < 4; i++) shift(loaded[i], uint32_t(uintptr_t(from)) + i * uint32_t(row_step));
        } else if (method == ELEMENTS) {
#pragma unroll
            for (int i = 0; i < 4; i++)
#pragma unroll
                for (int j = 0; j < 4; j++) loaded[i][j] = __byte_perm(loaded[i][2 * j], loaded[i][2 * j + 1], 0x5410);
        }
        from += patch_step;
        patch result;
#pragma unroll
        for (int i = 0; i < 16; i++) result.at[i / 4][i % 4] = loaded[i / 4][i % 4];
        if (along_k) return result;
#pragma unroll
        for (int i = 0; i < 16; i++) result.at[i / 4][i % 4] = transpose_matrix(loaded[i % 4][i / 4]);
        return result;
    }
};

template <bool Bfloat> DEVICE void multiply_patches(float (&sums)[2][4][4], const patch &a, const patch &b) {
#pragma unroll
    for (int k = 0; k < 4; k += 2)
#pragma unroll
        for (int i = 0; i < 4; i += 2)
#pragma unroll
            for (int j = 0; j < 4; j++)
                mma_16_bit<Bfloat>(sums[i / 2][j], {a.at[i][k], a.at[i + 1][k], a.at[i][k + 1], a.at[i + 1][k + 1]},
                                   {b.at[j][k], b.at[j][k + 1]});
}

template <int Rows, int Cols, int Depth> DEVICE void multiply_tile(const tm_product &p) {
    using staging = staged_sums<float, Depth / side, Rows, Cols, 16, TM_PATCH_THREADS(Rows, Cols, Depth), true>;
    static_assert(sizeof(staging) == TM_PATCH_SHARED_BYTES(Rows, Cols, Depth));
    constexpr int across = Cols / side, down = Rows / side;
    const int warp = __shfl_sync(~0U, threadIdx.x / 32, 0); // tells the compiler that the lanes agree
    const int col = warp % across * side, row = warp / across % down * side, slice = warp / (across * down);
    const work w(p, blockIdx.x, Rows, Cols);
    patch_reader a(w.rows_of<uint16_t>(p.a), row, slice * side, Depth, w.row, p.m);
    patch_reader b(w.cols_of<uint16_t>(p.b), col, slice * side, Depth, w.col, p.n);
    int64_t k_left = opaque(w.k_count - slice * side);
    bool has_k_before = w.k_begin + slice > 0;
    wait_for_earlier_kernels();

    float sums[2][4][4] = {};
    if (row < w.rows && col < w.cols) {
#pragma unroll 1
        for (; k_left > 0; k_left -= Depth, has_k_before = true) {
            const int k_room = int(lesser<int64_t>(k_left, 2 * side));
            a.request(k_room, has_k_before);
            b.request(k_room, has_k_before);
            const patch a_patch = a.collect(), b_patch = b.collect();
            p.a.type == TILEMM_BF16 ? multiply_patches<true>(sums, a_patch, b_patch)
                                    : multiply_patches<false>(sums, a_patch, b_patch);
        }
    }

    extern __shared__ uint4 shared[];
    staging &staged = *(staging *)shared;
#pragma unroll
    for (int i = 0; i < 4; i++)
#pragma unroll
        for (int j = 0; j < 4; j += 2) {
            const float *left = &sums[i / 2][j][i % 2 * 2], *right = &sums[i / 2][j + 1][i % 2 * 2];
            *(float4 *)&staged.at[slice][row + patch::line_of(i)][col + patch::first_k() + 2 * j] = {
                left[0], left[1], right[0], right[1]};
        }
    __syncthreads();
    staged.store(p.out, w);
}

#define ENTRY(rows, cols, depth)                                                                                       \
    extern "C" __global__ void __launch_bounds__(TM_PATCH_THREADS(rows, cols, depth),                                  \
                                                 TM_PATCH_RESIDENT_THREADS / TM_PATCH_THREADS(rows, cols, depth))      \
        patch_16bit_##rows##x##cols##x##depth(const __grid_constant__ tm_product p) {                                  \
        multiply_tile<rows, cols, depth>(p);                                                                           \
    }
TM_PATCH_VARIANTS(ENTRY)
