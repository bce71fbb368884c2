// f16 and bf16 on the tensor cores straight from global memory, at any alignment. For products
// too small or too thin to repay a repacking. Each warp multiplies patches of 32 lines by 32 k.
//
// Shared memory: in tiles of several patches, two rounds of them, with one barrier between writing a round and reading
// it; afterwards, in all tiles, the sums on their way out.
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

using patch_sums = float[2][4][4];

template <bool Bfloat> DEVICE void multiply_as(patch_sums &sums, const patch &a, const patch &b) {
#pragma unroll
    for (int k = 0; k < 4; k += 2)
#pragma unroll
        for (int i = 0; i < 4; i += 2)
#pragma unroll
            for (int j = 0; j < 4; j++)
                mma_16_bit<Bfloat>(sums[i / 2][j], {a.at[i][k], a.at[i + 1][k], a.at[i][k + 1], a.at[i + 1][k + 1]},
                                   {b.at[j][k], b.at[j][k + 1]});
}

DEVICE void multiply_patches(int type, patch_sums &sums, const patch &a, const patch &b) {
    type == TILEMM_BF16 ? multiply_as<true>(sums, a, b) : multiply_as<false>(sums, a, b);
}

DEVICE int room_of(int64_t k_left) { return int(lesser<int64_t>(k_left, 2 * side)); }

// A tile of one patch: each warp takes its own slice of every `Depth` k.
template <int Depth> DEVICE void multiply_slice(const tm_product &p, const work &w, int slice, patch_sums &sums) {
    patch_reader a(w.rows_of<uint16_t>(p.a), 0, slice * side, Depth, w.row, p.m);
    patch_reader b(w.cols_of<uint16_t>(p.b), 0, slice * side, Depth, w.col, p.n);
    int64_t k_left = opaque(w.k_count - slice * side);
    bool has_k_before = w.k_begin + slice > 0;
    wait_for_earlier_kernels();
#pragma unroll 1
    for (; k_left > 0; k_left -= Depth, has_k_before = true) {
        a.request(room_of(k_left), has_k_before);
        b.request(room_of(k_left), has_k_before);
        const patch a_patch = a.collect(), b_patch = b.collect();
        multiply_patches(p.a.type, sums, a_patch, b_patch);
    }
}

// A patch on its way from one warp to the same lanes of others.
struct handed_patch {
    vector<uint32_t, 4> at[4][32];

    DEVICE void put(const patch &x) {
#pragma unroll
        for (int i = 0; i < 4; i++) at[i][threadIdx.x % 32] = {x.at[i][0], x.at[i][1], x.at[i][2], x.at[i][3]};
    }

    DEVICE patch get() const {
        patch x;
#pragma unroll
        for (int i = 0; i < 4; i++) {
            const vector<uint32_t, 4> words = at[i][threadIdx.x % 32];
#pragma unroll
            for (int j = 0; j < 4; j++) x.at[i][j] = words.at[j];
        }
        return x;
    }
};

// A square of patches: each warp reads one patch of every `Depth` k for all, a round ahead, and sums one patch of D.
template <int Lines, int Depth>
DEVICE void multiply_together(const tm_product &p, const work &w, int warp, void *shared, patch_sums &sums) {
    constexpr int count = Lines / side, layers = Depth / side;
    static_assert(count * count == layers * 2 * count);
    using round = handed_patch[layers][2][count]; // A's, then B's
    static_assert(2 * sizeof(round) <= TM_PATCH_SHARED_BYTES(Lines, Depth));
    const int down = warp / count, across = warp % count, layer = down / 2, line = across * side;
    const bool reads_b = down % 2, reads = line < (reads_b ? w.cols : w.rows);
    const int64_t first_line = reads_b ? w.col : w.row;
    patch_reader reader(w.lines_of<uint16_t>(reads_b ? p.b : p.a, first_line, Lines), line, layer * side, Depth,
                        first_line, reads_b ? p.n : p.m);
    wait_for_earlier_kernels();
    reader.request(reads ? room_of(w.k_count - layer * side) : 0, w.k_begin + layer > 0);
    int turn = 0;
#pragma unroll 1
    for (int64_t k_left = w.k_count; k_left > 0; k_left -= Depth, turn ^= 1) {
        round &handed = ((round *)shared)[turn];
        if (reads) {
            handed[layer][reads_b][across].put(reader.collect());
            if (k_left > Depth) reader.request(room_of(k_left - Depth - layer * side), true);
        }
        __syncthreads();
        if (down * side >= w.rows || across * side >= w.cols) continue;
#pragma unroll
        for (int i = 0; i < layers; i++)
            multiply_patches(p.a.type, sums, handed[i][0][down].get(), handed[i][1][across].get());
    }
    __syncthreads();
}

template <int Lines, int Depth> DEVICE void multiply_tile(const tm_product &p) {
    constexpr int count = Lines / side, slices = count == 1 ? Depth / side : 1;
    using staging = staged_sums<float, slices, Lines, Lines, 16, TM_PATCH_THREADS(Lines, Depth), true>;
    static_assert(sizeof(staging) == TM_PATCH_SHARED_BYTES(Lines, Depth));
    extern __shared__ uint4 shared[];
    const int warp = __shfl_sync(~0U, threadIdx.x / 32, 0); // tells the compiler that the lanes agree
    const work w(p, blockIdx.x, Lines, Lines);
    patch_sums sums = {};
    if constexpr (count == 1) {
        multiply_slice<Depth>(p, w, slices > 1 ? warp : 0, sums);
    } else {
        multiply_together<Lines, Depth>(p, w, warp, shared, sums);
    }

    staging &staged = *(staging *)shared;
    const int row = warp / count % count * side, col = warp % count * side + patch::first_k();
#pragma unroll
    for (int i = 0; i < 4; i++)
#pragma unroll
        for (int j = 0; j < 4; j += 2) {
            const float *left = &sums[i / 2][j][i % 2 * 2], *right = &sums[i / 2][j + 1][i % 2 * 2];
            staged.template put<4>(warp / (count * count), row + patch::line_of(i), col + 2 * j,
                                   {left[0], left[1], right[0], right[1]});
        }
    __syncthreads();
    staged.store(p.out, w);
}

#define ENTRY(lines, depth)                                                                                            \
    extern "C" __global__ void __launch_bounds__(TM_PATCH_THREADS(lines, depth), TM_PATCH_BLOCKS(lines, depth))        \
        patch_16bit_##lines##x##lines##x##depth(const __grid_constant__ tm_product p) {                                \
        multiply_tile<lines, depth>(p);                                                                                \
    }
TM_PATCH_VARIANTS(ENTRY)
