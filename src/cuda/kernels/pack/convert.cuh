// How one block of `pack` takes its piece of an operand through a converter.
//
// Shared memory, only when the planes run the other way from the operand: one tile as it was read, its 16-byte chunks
// swizzled. One barrier between writing and reading it.
#pragma once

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

// One block's worth of one operand.
struct share {
    const tm_pack &p;
    bool is_b;
    uint32_t block;
    const tm_pack_operand &job = p.operands[is_b];

    DEVICE place at(uint32_t batch, int64_t outer, int64_t inner) const {
        const bool k_major = job.to.flags & TM_K_MAJOR;
        return {job, p.meta, is_b, batch, k_major ? outer : inner, k_major ? inner : outer};
    }
};

// One launch serves both operands: A's blocks, then B's.
DEVICE share share_of_block(const tm_pack &p, uint32_t blocks_of_a) {
    const bool is_b = blockIdx.x >= blocks_of_a;
    return {p, is_b, blockIdx.x - (is_b ? blocks_of_a : 0)};
}

// Converters of one type in one kernel share it.
template <class Tile> DEVICE Tile &transposing_tile() {
    __shared__ Tile tile;
    return tile;
}

template <class Converter> DEVICE int convert_straight(const share &s) {
    uint32_t batch = s.block * TM_SUPPORT_THREADS + threadIdx.x;
    const int64_t inner = int64_t(tm_peel(&batch, s.job.to_pack.inner)) * Converter::width,
                  outer = tm_peel(&batch, s.job.to_pack.outer);
    if (batch >= s.job.batch) return 0;
    return Converter::convert(reader{s.job}.load<typename Converter::source, Converter::width>(batch, outer, inner),
                              s.at(batch, outer, inner));
}

template <class Converter> DEVICE int convert_transposing(const share &s) {
    using source = typename Converter::source;
    constexpr int width = Converter::width, rows = 8 * width, per_chunk = 16 / sizeof(source);
    constexpr int cols = TM_TRANSPOSE_WIDTH(sizeof(source)), chunks = cols / per_chunk;
    auto &tile = transposing_tile<vector<source, per_chunk>[rows][chunks]>();
    const reader from{s.job};
    uint32_t batch = s.block;
    const int64_t first_row = int64_t(tm_peel(&batch, s.job.to_pack.inner)) * rows;
    const int64_t first_col = int64_t(tm_peel(&batch, s.job.to_pack.outer)) * cols;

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
    int note = 0;
    for (int col = threadIdx.x / 8; col < cols; col += TM_SUPPORT_THREADS / 8) {
        vector<source, width> values;
#pragma unroll
        for (int e = 0; e < width; e++)
            values.at[e] = tile[eighth * width + e][col / per_chunk ^ eighth].at[col % per_chunk];
        if (first_col + col < from.inner_count() && first_row + eighth * width < from.outer_count())
            note |= Converter::convert(values, s.at(batch, first_col + col, first_row + eighth * width));
    }
    return note;
}

// Returns the notes on this thread's values.
template <class Converter> DEVICE int convert(const share &s) {
    return (s.job.from.flags ^ s.job.to.flags) & TM_K_MAJOR ? convert_transposing<Converter>(s)
                                                            : convert_straight<Converter>(s);
}
