// 8-bit and 16-bit types on the tensor cores straight from global memory, at any alignment. For products
// too small or too thin to repay a repacking. Each warp multiplies warp tiles of 32 rows by 32 k.
//
// Shared memory: in tiles of several warp tiles, two rounds of them, with one barrier between writing a round and
// reading it; afterwards, in all tiles, the accumulators on their way out.
#include "cuda/abi/direct_variants.h"
#include "cuda/kernels/direct/direct.cuh"

constexpr int side = TM_UNALIGNED_SIDE;

DEVICE int mn_of(int i) { return threadIdx.x % 32 / 8 * 8 + 2 * i + threadIdx.x / 4 % 2; }
DEVICE int first_k() { return threadIdx.x % 4 * 8; }

// Fragments as mma takes them. Their rows and k are shuffled so that a lane's words are neighbours in memory: at[i]
// holds row mn_of(i) and the eight k from first_k().
template <class T> struct warp_tile {
    static constexpr int words = 2 * sizeof(T);
    uint32_t at[4][words];
};

// Takes an MN-major warp tile, in which a vector is eight rows at one k.
DEVICE warp_tile<uint16_t> transposed(const warp_tile<uint16_t> &x) {
    warp_tile<uint16_t> result;
#pragma unroll
    for (int i = 0; i < 16; i++) result.at[i / 4][i % 4] = transpose_matrix(x.at[i % 4][i / 4]);
    return result;
}

// The instruction moves 16 bits at a time, so each pair of bytes is one row at two values of k.
DEVICE warp_tile<uint8_t> transposed(const warp_tile<uint8_t> &x) {
    warp_tile<uint8_t> result;
#pragma unroll
    for (int i = 0; i < 4; i++)
#pragma unroll
        for (int j = 0; j < 2; j++) {
            const uint32_t pairs = __byte_perm(x.at[2 * j][i / 2], x.at[2 * j + 1][i / 2], i % 2 ? 0x7362 : 0x5140);
            result.at[i][j] = __byte_perm(transpose_matrix(pairs), 0, 0x3120);
        }
    return result;
}

// Reads a warp tile as rows along the operand's fast direction; if that is m or n, it is transposed afterwards.
// Requesting and collecting are apart, so that the loads of A and B are in flight together.
template <class T> class warp_tile_reader {
    static constexpr int bytes = sizeof(T), words = warp_tile<T>::words, vector_bytes = 4 * words;
    const char *from;
    int64_t row_step, tile_step; // bytes; a lane's rows are two apart
    int mn_size;
    bool k_major, has_vectors, has_mn_before;

    enum { ALIGNED, SHIFTED, ELEMENTS } method;
    uint32_t loaded[4][8];

    // The vector out of eight words of one element each.
    DEVICE static void pack(uint32_t (&row)[8]) {
#pragma unroll
        for (int j = 0; j < 4; j++) row[j] = __byte_perm(row[2 * j], row[2 * j + 1], 0x5410);
#pragma unroll
        for (int j = 0; bytes == 1 && j < 2; j++) row[j] = __byte_perm(row[2 * j], row[2 * j + 1], 0x6420);
    }

  public:
    // A lone row whose k are not neighbours is read as rows of one element.
    // Starts at the operand tile's `mn` and `k`, and moves `k_step` at a time. The operand tile starts at `first_mn` of
    // `whole_mn`.
    DEVICE warp_tile_reader(const operand_tile<T> &source, int mn, int k, int k_step, int64_t first_mn,
                            int64_t whole_mn)
        : mn_size(opaque(int(lesser<int64_t>(whole_mn - first_mn - mn, 2 * side)))),
          k_major(source.k_major() && source.k_stride == 1), has_vectors(source.has_vectors()),
          has_mn_before(first_mn + mn > 0) {
        mn += k_major ? mn_of(0) : first_k();
        k += k_major ? first_k() : mn_of(0);
        from = opaque((const char *)(source.first + mn * source.mn_stride + k * source.k_stride));
        row_step = opaque(2 * bytes * (k_major ? source.mn_stride : source.k_stride));
        tile_step = opaque(bytes * k_step * source.k_stride);
    }

    DEVICE void request(int k_room, bool has_k_before) {
        const int fast_room = k_major ? k_room : mn_size, my_room = fast_room - first_k();
        const int slow_room = my_room > 0 ? (k_major ? mn_size : k_room) - mn_of(0) : 0;
        const char *row = from;
        if (has_vectors && (fast_room >= side || fast_room % 8 == 0)) {
            method = ALIGNED;
#pragma unroll
            for (int i = 0; i < 4; i++, row += row_step) load_if<vector_bytes>(2 * i < slow_room, row, loaded[i]);
        } else if (fast_room >= side + 8 && (k_major ? has_k_before : has_mn_before)) {
            method = SHIFTED; // it reads up to 8 elements on either side, so it serves only inside a row
#pragma unroll
            for (int i = 0; i < 4; i++, row += row_step) {
                const char *aligned = (const char *)(uintptr_t(row) & ~uintptr_t(vector_bytes - 1));
                load_if<vector_bytes>(2 * i < slow_room, aligned, loaded[i]);
                load_if<vector_bytes>(2 * i < slow_room, aligned + vector_bytes, loaded[i] + words);
            }
        } else {
            method = ELEMENTS;
#pragma unroll
            for (int i = 0; i < 4; i++, row += row_step) {
                const int count = 2 * i < slow_room ? my_room : 0;
#pragma unroll
                for (int e = 0; e < 8; e++) load_if<bytes>(e < count, row + bytes * e, &loaded[i][e]);
            }
        }
    }

    // Moves on to the next warp tile too.
    DEVICE warp_tile<T> collect() {
        if (method == SHIFTED) {
#pragma unroll
            for (int i = 0; i < 4; i++)
                shift_down<words>(loaded[i], uint32_t(uintptr_t(from)) + i * uint32_t(row_step));
        } else if (method == ELEMENTS) {
#pragma unroll
            for (int i = 0; i < 4; i++) pack(loaded[i]);
        }
        from += tile_step;
        warp_tile<T> rows;
#pragma unroll
        for (int i = 0; i < 4 * words; i++) rows.at[i / words][i % words] = loaded[i / words][i % words];
        return k_major ? rows : transposed(rows);
    }
};

template <class T> using accumulator_of = std::conditional_t<sizeof(T) == 1, uint32_t, float>;
template <class T> using warp_accumulators = accumulator_of<T>[2][4][4];

template <bool Bfloat>
DEVICE void multiply_as(warp_accumulators<uint16_t> &acc, const warp_tile<uint16_t> &a, const warp_tile<uint16_t> &b) {
#pragma unroll
    for (int k = 0; k < 4; k += 2)
#pragma unroll
        for (int i = 0; i < 4; i += 2)
#pragma unroll
            for (int j = 0; j < 4; j++)
                mma_16_bit<Bfloat>(acc[i / 2][j], {a.at[i][k], a.at[i + 1][k], a.at[i][k + 1], a.at[i + 1][k + 1]},
                                   {b.at[j][k], b.at[j][k + 1]});
}

DEVICE void multiply_warp_tiles(const tm_product &p, warp_accumulators<uint16_t> &acc, const warp_tile<uint16_t> &a,
                                const warp_tile<uint16_t> &b) {
    p.a.type == TILEMM_BF16 ? multiply_as<true>(acc, a, b) : multiply_as<false>(acc, a, b);
}

template <auto Mma>
DEVICE void multiply_by(warp_accumulators<uint8_t> &acc, const warp_tile<uint8_t> &a, const warp_tile<uint8_t> &b) {
#pragma unroll
    for (int i = 0; i < 4; i += 2) {
        const uint32_t rows[] = {a.at[i][0], a.at[i + 1][0], a.at[i][1], a.at[i + 1][1]};
#pragma unroll
        for (int j = 0; j < 4; j++) Mma(acc[i / 2][j], rows, b.at[j]);
    }
}

DEVICE void multiply_warp_tiles(const tm_product &p, warp_accumulators<uint8_t> &acc, const warp_tile<uint8_t> &a,
                                const warp_tile<uint8_t> &b) {
    if (p.a.type == TILEMM_I8) {
        p.b.type == TILEMM_I8 ? multiply_by<mma_i8_i8>(acc, a, b) : multiply_by<mma_i8_u8>(acc, a, b);
    } else {
        p.b.type == TILEMM_I8 ? multiply_by<mma_u8_i8>(acc, a, b) : multiply_by<mma_u8_u8>(acc, a, b);
    }
}

DEVICE int room_of(int64_t k_left) { return int(lesser<int64_t>(k_left, 2 * side)); }

// A tile of one warp tile: each warp takes its own slice of every `Depth` k.
template <class T, int Depth>
DEVICE void multiply_slice(const tm_product &p, const work &w, int slice, warp_accumulators<T> &acc) {
    warp_tile_reader<T> a(w.rows_of<T>(p.a), 0, slice * side, Depth, w.row, p.m);
    warp_tile_reader<T> b(w.cols_of<T>(p.b), 0, slice * side, Depth, w.col, p.n);
    int64_t k_left = opaque(w.k_count - slice * side);
    bool has_k_before = w.k_begin + slice > 0;
    pdl_wait_then_launch_dependents();
#pragma unroll 1
    for (; k_left > 0; k_left -= Depth, has_k_before = true) {
        a.request(room_of(k_left), has_k_before);
        b.request(room_of(k_left), has_k_before);
        const warp_tile<T> a_tile = a.collect(), b_tile = b.collect();
        multiply_warp_tiles(p, acc, a_tile, b_tile);
    }
}

// A warp tile on its way from one warp to the same lanes of others.
template <class T> struct handed_warp_tile {
    static constexpr int words = warp_tile<T>::words;
    vector<uint32_t, 4> at[words][32];

    DEVICE void put(const warp_tile<T> &x) {
#pragma unroll
        for (int i = 0; i < words; i++) {
            vector<uint32_t, 4> four;
#pragma unroll
            for (int j = 0; j < 4; j++) four.at[j] = x.at[(4 * i + j) / words][j % words];
            at[i][threadIdx.x % 32] = four;
        }
    }

    DEVICE warp_tile<T> get() const {
        warp_tile<T> x;
#pragma unroll
        for (int i = 0; i < words; i++) {
            const vector<uint32_t, 4> four = at[i][threadIdx.x % 32];
#pragma unroll
            for (int j = 0; j < 4; j++) x.at[(4 * i + j) / words][j % words] = four.at[j];
        }
        return x;
    }
};

// A square of warp tiles: each warp reads one warp tile of every `Depth` k for all, a round ahead, and sums one
// warp tile of D.
template <class T, int TileMn, int Depth>
DEVICE void multiply_together(const tm_product &p, const work &w, int warp, void *shared, warp_accumulators<T> &acc) {
    constexpr int count = TileMn / side, layers = Depth / side;
    static_assert(count * count == layers * 2 * count);
    using round = handed_warp_tile<T>[layers][2][count]; // A's, then B's
    static_assert(2 * sizeof(round) <= TM_UNALIGNED_SHARED_BYTES(TileMn, Depth));
    const int down = warp / count, across = warp % count, layer = down / 2, mn = across * side;
    const bool reads_b = down % 2, reads = mn < (reads_b ? w.cols : w.rows);
    const int64_t first_mn = reads_b ? w.col : w.row;
    warp_tile_reader<T> reader(w.tile_of<T>(reads_b ? p.b : p.a, first_mn, TileMn), mn, layer * side, Depth, first_mn,
                               reads_b ? p.n : p.m);
    pdl_wait_then_launch_dependents();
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
            multiply_warp_tiles(p, acc, handed[i][0][down].get(), handed[i][1][across].get());
    }
    __syncthreads();
}

template <class T, int TileMn, int Depth> DEVICE void multiply_tile(const tm_product &p) {
    constexpr int count = TileMn / side, slices = count == 1 ? Depth / side : 1;
    using staging = staged_accumulators<accumulator_of<T>, slices, TileMn, TileMn, 16,
                                        TM_UNALIGNED_THREADS(TileMn, Depth), sizeof(T) == 2>;
    static_assert(sizeof(staging) == TM_UNALIGNED_SHARED_BYTES(TileMn, Depth));
    extern __shared__ uint4 shared[];
    prefetch_operands(p);
    const int warp = __shfl_sync(~0U, threadIdx.x / 32, 0); // tells the compiler that the lanes agree
    const work w(p, blockIdx.x, TileMn, TileMn);
    warp_accumulators<T> acc = {};
    if constexpr (count == 1) {
        multiply_slice<T, Depth>(p, w, slices > 1 ? warp : 0, acc);
    } else {
        multiply_together<T, TileMn, Depth>(p, w, warp, shared, acc);
    }

    staging &staged = *(staging *)shared;
    const int row = warp / count % count * side, col = warp % count * side + first_k();
#pragma unroll
    for (int i = 0; i < 4; i++)
#pragma unroll
        for (int j = 0; j < 4; j += 2) {
            const accumulator_of<T> *left = &acc[i / 2][j][i % 2 * 2], *right = &acc[i / 2][j + 1][i % 2 * 2];
            staged.template put<4>(warp / (count * count), row + mn_of(i), col + 2 * j,
                                   {left[0], left[1], right[0], right[1]});
        }
    __syncthreads();
    staged.store(p, w);
}

using bits_8bit = uint8_t;
using bits_16bit = uint16_t;

#define ENTRY(type, mn_size, depth)                                                                                    \
    extern "C" __global__ void __launch_bounds__(TM_UNALIGNED_THREADS(mn_size, depth),                                 \
                                                 TM_UNALIGNED_BLOCKS(mn_size, depth))                                  \
        unaligned_mma_##type##_##mn_size##x##mn_size##x##depth(const __grid_constant__ tm_product p) {                 \
        multiply_tile<bits_##type, mn_size, depth>(p);                                                                 \
    }
TM_UNALIGNED_VARIANTS(ENTRY)
