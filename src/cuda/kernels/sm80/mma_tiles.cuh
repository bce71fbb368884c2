// One operand's way through the portable tensor-core kernel: by cp.async into a swizzled tile, and by ldmatrix into
// fragments.
//
// A tile keeps the operand's own layout. Its rows in memory hold k if the operand is K-major, and otherwise m or n, in
// which case ldmatrix transposes. Each row's 16-byte chunks are permuted by an XOR with the row's number, so that one
// chunk from each of eight rows, which is what ldmatrix reads at a time, covers all 32 banks. ldmatrix cannot
// transpose tf32, which is then read an element at a time: two chunks from each of four rows at a time.
#pragma once

#include "cuda/kernels/common/numbers.cuh"

template <class S, int TileMn, bool KMajor> struct tile_layout {
    static constexpr int element_bytes = S::element_bytes, threads = S::threads, mn_size = TileMn, tile_k = S::tile_k;
    static constexpr bool k_major = KMajor, by_scalars = !KMajor && element_bytes == 4;
    static constexpr int rows = KMajor ? TileMn : S::tile_k, row_bytes = (KMajor ? S::tile_k : TileMn) * element_bytes;
    static constexpr int row_chunks = row_bytes / 16, chunk_elements = 16 / element_bytes;
    static constexpr int rows_at_once = threads / row_chunks, copies = rows / rows_at_once; // of each thread
    static_assert(row_bytes >= 64 && rows_at_once % (by_scalars ? 4 : 8) == 0 && rows % rows_at_once == 0);

    static DEVICE uint32_t offset(uint32_t row, uint32_t chunk) {
        return row * row_bytes + 16 * (chunk ^ (by_scalars ? row % 4 * 2 : row_bytes == 64 ? row / 2 % 4 : row % 8));
    }
};

// Fills a chunk with `bytes` bytes, if that is positive, and then zeros. Memory checkers take a shortened cp.async for
// one of 16 bytes, which in the last row would pass the operand's end; so there the bytes come one by one.
DEVICE void copy_chunk(uint32_t to, const char *from, int bytes, bool by_bytes) {
    if (bytes > 0 && !by_bytes) return copy_vector_async(to, from, bytes);
    store_shared(to, uint4{});
#pragma unroll 1
    for (int i = 0; i < bytes; i++) store_shared(to + i, from[i]);
}

// One thread's share of the copies: the same chunk of every rows_at_once-th row. Rows past the operand's last are
// left as they are, since their accumulators are never stored.
template <class Layout> struct tile_copier {
    const char *from;
    int64_t gap_bytes; // from one of its chunks to the next
    int mn_left;
    int whole_chunks; // of this thread, in a tile that has all of its k
    uint32_t to;

    static DEVICE int my_row() { return threadIdx.x / Layout::row_chunks; }
    static DEVICE int my_chunk() { return threadIdx.x % Layout::row_chunks; }

    DEVICE tile_copier(const tm_operand &x, int64_t first_element, int mn_size)
        : mn_left(lesser(mn_size, Layout::mn_size)), to(Layout::offset(my_row(), my_chunk())) {
        const int64_t row_stride = Layout::k_major ? x.mn_stride : x.k_stride;
        from = (const char *)x.data + (first_element + my_row() * row_stride) * Layout::element_bytes + 16 * my_chunk();
        gap_bytes = Layout::rows_at_once * row_stride * Layout::element_bytes;
        whole_chunks = Layout::k_major ? (mn_left - my_row() + Layout::rows_at_once - 1) / Layout::rows_at_once
                                       : (my_chunk() + 1) * Layout::chunk_elements <= mn_left;
    }

    DEVICE bool is_ragged(int k_left) const {
        return k_left < Layout::tile_k || (!Layout::k_major && mn_left % Layout::chunk_elements);
    }

    // The whole chunks are dealt out in `Parts`, to spread them between the multiplications.
    template <int Parts> DEVICE void copy_whole(uint32_t tile, int part, int64_t plane_bytes, int k_left) const {
#pragma unroll
        for (int i = 0; i < Layout::copies; i++)
            if (i * Parts / Layout::copies == part)
                copy_async_if<16>(k_left >= Layout::tile_k && whole_chunks > (Layout::k_major ? i : 0),
                                  tile + to + 16 * Layout::threads * i, from + plane_bytes + i * gap_bytes);
    }

    // What lies past the end of k becomes zero, without being read. A copy whose length varies costs ten instructions,
    // so this is kept out of the way of the others.
    DEVICE void copy_ragged(uint32_t tile, int64_t plane_bytes, int k_left) const {
        const int rows_left = (Layout::k_major ? mn_left : k_left) - my_row();
        const int elements_left = (Layout::k_major ? k_left : mn_left) - my_chunk() * Layout::chunk_elements;
        // Test the count itself: for sm_90, ptxas 13.0 gets a comparison of a clamped value with its limit wrong.
        const bool is_whole = elements_left >= Layout::chunk_elements;
        if (k_left <= 0 || (k_left >= Layout::tile_k && is_whole) || (!Layout::k_major && elements_left <= 0)) return;
        const int bytes = is_whole ? 16 : elements_left * Layout::element_bytes;
#pragma unroll 1
        for (int i = 0; i < (Layout::k_major ? whole_chunks : Layout::copies); i++) {
            const int rows_after = rows_left - 1 - i * Layout::rows_at_once;
            copy_chunk(tile + to + 16 * Layout::threads * i, from + plane_bytes + i * gap_bytes,
                       rows_after < 0 ? 0 : bytes, rows_after == 0 && !is_whole);
        }
    }

    DEVICE void advance() { from += Layout::k_major ? Layout::row_bytes : Layout::copies * gap_bytes; }
};

// One warp's reads. A block is 16 rows by one k-step, which is 32 bytes of k: one fragment of A, or two of B.
// Moving along a row is an XOR, since the warp's first chunk is a multiple of the number that it reads.
template <class Layout, bool IsB> struct tile_reader {
    uint32_t first;

    DEVICE explicit tile_reader(uint32_t first_mn) {
        const uint32_t lane = threadIdx.x % 32, low = lane / 8 % 2, high = lane / 16;
        const uint32_t mn = first_mn + 8 * (IsB ? high : low), k_half = IsB ? low : high;
        first = Layout::by_scalars ? Layout::offset(lane % 4, first_mn / 4 + high) + lane / 4 % 4 * 4
                : Layout::k_major  ? Layout::offset(mn + lane % 8, k_half)
                                   : Layout::offset(8 * k_half + lane % 8, mn / 8);
    }

    DEVICE void read_block(uint32_t (&to)[4], uint32_t address, int block, int k_step) const {
        if constexpr (Layout::by_scalars) {
#pragma unroll
            for (int i = 0; i < 4; i++) {
                const int mn = 16 * block + 8 * (IsB ? i / 2 : i % 2), k = 8 * k_step + 4 * (IsB ? i % 2 : i / 2);
                to[i] = load_shared<uint32_t>((address ^ 4 * mn) + k * Layout::row_bytes);
            }
        } else {
            const int along = Layout::k_major ? k_step : block, down = Layout::k_major ? block : k_step;
            load_matrices<!Layout::k_major>(to, (address ^ 32 * along) + down * 16 * Layout::row_bytes);
        }
    }

    template <int Blocks> DEVICE void read(uint32_t (&to)[Blocks][4], uint32_t tile, int k_step) const {
#pragma unroll
        for (int block = 0; block < Blocks; block++) read_block(to[block], tile + first, block, k_step);
    }
};
