// One operand's way through the portable tensor-core kernel: by cp.async into a swizzled tile, and by ldmatrix into
// fragments.
//
// A tile keeps the operand's own layout. Its rows are lines if the operand runs along k, and otherwise values of k, in
// which case ldmatrix transposes. Each row's 16-byte chunks are permuted by an XOR with the row's number, so that one
// chunk from each of eight rows, which is what ldmatrix reads at a time, covers all 32 banks.
#pragma once

#include "ptx.cuh"

template <class S, int Lines, bool AlongK> struct tile_layout {
    static constexpr int element_bytes = S::element_bytes, threads = S::threads, lines = Lines, tile_k = S::tile_k;
    static constexpr bool along_k = AlongK;
    static constexpr int rows = AlongK ? Lines : S::tile_k, row_bytes = (AlongK ? S::tile_k : Lines) * element_bytes;
    static constexpr int row_chunks = row_bytes / 16, chunk_elements = 16 / element_bytes;
    static constexpr int rows_at_once = threads / row_chunks, copies = rows / rows_at_once; // of each thread
    static_assert(row_bytes >= 64 && rows_at_once % 8 == 0 && rows % rows_at_once == 0);

    static DEVICE uint32_t offset(uint32_t row, uint32_t chunk) {
        return row * row_bytes + 16 * (chunk ^ (row_bytes == 64 ? row / 2 % 4 : row % 8));
    }
};

// Fills a chunk with `bytes` bytes and then zeros. Memory checkers take a shortened cp.async for one of 16 bytes, which
// in the last row would pass the operand's end; so there the bytes come one by one.
DEVICE void copy_chunk(uint32_t to, const char *from, uint32_t bytes, bool is_last_row) {
    if (bytes == 16 || (bytes > 0 && !is_last_row)) return copy_vector_async(to, from, bytes);
    store_shared(to, uint4{});
#pragma unroll 1
    for (uint32_t i = 0; i < bytes; i++) store_shared(to + i, from[i]);
}

// One thread's share of the copies: the same chunk of every rows_at_once-th row.
template <class Layout> struct tile_copier {
    const char *from;
    int64_t gap_bytes; // from one of its chunks to the next
    int lines_left;
    uint32_t to;

    static DEVICE int my_row() { return threadIdx.x / Layout::row_chunks; }
    static DEVICE int my_chunk() { return threadIdx.x % Layout::row_chunks; }

    DEVICE tile_copier(const tm_operand &x, int64_t first_element, int lines)
        : lines_left(lines), to(Layout::offset(my_row(), my_chunk())) {
        const int64_t row_stride = Layout::along_k ? x.line_stride : x.k_stride;
        from = (const char *)x.data + (first_element + my_row() * row_stride) * Layout::element_bytes + 16 * my_chunk();
        gap_bytes = Layout::rows_at_once * row_stride * Layout::element_bytes;
    }

    DEVICE bool is_whole(int k_left) const { return lines_left >= Layout::lines && k_left >= Layout::tile_k; }

    // A whole tile's copies are dealt out in `Parts`, to spread them between the multiplications.
    template <int Parts> DEVICE void copy_whole(uint32_t tile, int part, int64_t plane_bytes, int k_left) const {
#pragma unroll
        for (int i = 0; i < Layout::copies; i++)
            if (i * Parts / Layout::copies == part)
                copy_async_if<16>(is_whole(k_left), tile + to + 16 * Layout::threads * i,
                                  from + plane_bytes + i * gap_bytes);
    }

    // What lies past the last line or the end of k becomes zero, without being read. A copy whose length varies costs
    // ten instructions, so this is kept out of the way of whole tiles.
    DEVICE void copy_edge(uint32_t tile, int64_t plane_bytes, int k_left) const {
        if (is_whole(k_left) || k_left <= 0) return;
        const int rows_left = (Layout::along_k ? lines_left : k_left) - my_row();
        const int elements_left = (Layout::along_k ? k_left : lines_left) - my_chunk() * Layout::chunk_elements;
        const uint32_t bytes = max(0, min(elements_left, Layout::chunk_elements)) * Layout::element_bytes;
#pragma unroll 1
        for (int i = 0; i < Layout::copies; i++) {
            const int rows_after = rows_left - 1 - i * Layout::rows_at_once;
            copy_chunk(tile + to + 16 * Layout::threads * i, from + plane_bytes + i * gap_bytes,
                       rows_after < 0 ? 0 : bytes, rows_after == 0);
        }
    }

    DEVICE void advance() { from += Layout::along_k ? Layout::row_bytes : Layout::copies * gap_bytes; }
};

// One warp's reads. A block is 16 lines by one slice, which is 32 bytes of k: one fragment of A, or two of B.
template <class Layout, bool IsB> struct tile_reader {
    uint32_t first;

    DEVICE explicit tile_reader(uint32_t first_line) {
        const uint32_t lane = threadIdx.x % 32, low = lane / 8 % 2, high = lane / 16;
        const uint32_t line = first_line + 8 * (IsB ? high : low), k_half = IsB ? low : high;
        first =
            Layout::along_k ? Layout::offset(line + lane % 8, k_half) : Layout::offset(8 * k_half + lane % 8, line / 8);
    }

    // Moving along a row is an XOR, since the warp's first chunk is a multiple of the number that it reads.
    template <int Blocks> DEVICE void read(uint32_t (&to)[Blocks][4], uint32_t tile, int slice) const {
#pragma unroll
        for (int block = 0; block < Blocks; block++) {
            const int along = Layout::along_k ? slice : block, down = Layout::along_k ? block : slice;
            load_matrices<!Layout::along_k>(to[block], ((tile + first) ^ 32 * along) + down * 16 * Layout::row_bytes);
        }
    }
};
