// What the tiled direct kernels share: the way from a block's accumulators to D.
#pragma once

#include "cuda/kernels/direct/work.cuh"
#include "cuda/kernels/epilogue/neighbours.cuh"

DEVICE float with_sign_flipped(float x, uint32_t sign) { return __uint_as_float(__float_as_uint(x) ^ sign); }
DEVICE double with_sign_flipped(double x, uint32_t sign) {
    return __hiloint2double(__double2hiint(x) ^ sign, __double2loint(x));
}

// The complex conjugate, if the flags ask for it. Integer arithmetic keeps it off the floating-point units.
template <class Acc> DEVICE Acc as_flagged(Acc x, uint32_t flags) {
    if constexpr (is_complex<Acc>) x.y = with_sign_flipped(x.y, flags & TILEMM_CONJUGATE ? 0x80000000U : 0);
    return x;
}

// Adds up what the blocks of a split-K cluster hold at one place of their shared memory, in the order of k.
template <class Acc, int Count> DEVICE vector<Acc, Count> cluster_total(const tm_product &p, const Acc *place) {
    constexpr int together = TM_MAX_CLUSTER_SPLITS / 2;
    const uint32_t blocks = p.schedule.splits.value;
    vector<Acc, Count> total = {};
#pragma unroll
    for (uint32_t first = 0; first < TM_MAX_CLUSTER_SPLITS; first += together) {
        vector<Acc, Count> parts[together] = {};
#pragma unroll
        for (int i = 0; i < together; i++)
            if (first + i < blocks)
                parts[i] = load_in_cluster<vector<Acc, Count>>(address_in_block(shared_address(place), first + i));
#pragma unroll
        for (int i = 0; i < together * Count; i++)
            total.at[i % Count] = plus(total.at[i % Count], parts[i / Count].at[i % Count]);
    }
    return total;
}

// A block's accumulators in shared memory, where the threads that made them hand them to threads that lie along D's
// rows. Each slice holds the accumulators of one part of k. D may have a 16-bit type only if `Narrows`.
template <class Acc, int Slices, int Rows, int Cols, int PadBytes, int Threads, bool Narrows = false>
struct staged_accumulators {
    static constexpr int width = 16 / sizeof(Acc);
    static_assert(Threads % Cols == 0);

    alignas(16) Acc at[Slices][Rows][Cols + PadBytes / sizeof(Acc)];

    DEVICE static bool has_vectors(const tm_view &d, const work &w) {
        return d.flags & TM_VECTORS && w.cols % width == 0;
    }

    DEVICE void store(const tm_product &p, const work &w) {
        const tm_epilogue &out = p.out;
#if __CUDA_ARCH__ >= 900
        if (reduces_in_cluster(p, Rows, Cols)) return reduce_and_store(p, w);
#endif
        if (!tm_is_plain(&out)) return store_with_epilogue(out, w);
        if constexpr (Narrows) {
            if (out.d.type == TILEMM_F16) return store_scaled<half>(out, w);
            if (out.d.type == TILEMM_BF16) return store_scaled<nv_bfloat16>(out, w);
        }
        store_scaled<Acc>(out, w);
    }

    // Each block adds up its slices, and then stores every so-manyth row of the cluster's tile. Its shared memory
    // must outlive the others' reads.
    DEVICE void reduce_and_store(const tm_product &p, const work &w) {
        constexpr int row_step = Threads / (Cols / width);
        const int col = threadIdx.x % (Cols / width) * width, first_row = threadIdx.x / (Cols / width);
        const int rows = col < w.cols ? w.rows : 0, blocks = p.schedule.splits.value;
#pragma unroll 1
        for (int row = first_row; Slices > 1 && row < rows; row += row_step) put(0, row, col, total<width>(row, col));
        cluster_sync_shared();
#pragma unroll 1
        for (int row = first_row * blocks + cluster_rank(); row < rows; row += row_step * blocks) {
            auto acc = cluster_total<Acc, width>(p, &at[0][row][col]);
            neighbours_epilogue(p.out, p.meta, false, w.batch, w.row + row, w.col + col, p.n, acc.at);
        }
        cluster_sync();
    }

    template <class To> DEVICE void store_scaled(const tm_epilogue &out, const work &w) const {
        if (has_vectors(out.d, w)) return store_runs<To, width>(out, w);
        if constexpr (is_complex<Acc>) {
            store_with_epilogue(out, w); // it may be aligned only as its parts are
        } else {
            store_runs<To, 1>(out, w);
        }
    }

    // Each thread stores `Run` neighbours in each of several rows.
    template <class To, int Run> DEVICE void store_runs(const tm_epilogue &out, const work &w) const {
        constexpr int row_step = Threads / (Cols / Run), all_steps = (Rows + row_step - 1) / row_step;
        constexpr int together = all_steps < 4 ? all_steps : 4;
        const int col = threadIdx.x % (Cols / Run) * Run, first_row = threadIdx.x / (Cols / Run);
        if (col >= w.cols) return;
        const int64_t step_bytes = opaque(out.d.row_stride * int(row_step * sizeof(To)));
        char *to = (char *)((To *)out.d.data + index_of(out.d, w.out_batch, w.row + first_row, w.col + col));
#pragma unroll 1
        for (int row = first_row; row < w.rows; row += together * row_step) {
            vector<To, Run> results[together];
#pragma unroll
            for (int i = 0; i < together; i++) {
                auto x = total<Run>(row + i * row_step, col);
                apply_epilogue(out, x.at, plain_only());
#pragma unroll
                for (int e = 0; e < Run; e++) results[i].at[e] = To(x.at[e]);
            }
#pragma unroll
            for (int i = 0; i < together; i++, to += step_bytes)
                if (row + i * row_step < w.rows) *(vector<To, Run> *)to = results[i];
        }
    }

    template <int Run> DEVICE void put(int slice, int row, int col, vector<Acc, Run> x) {
        *(vector<Acc, Run> *)&at[slice][row][col] = x;
    }

    template <int Run> DEVICE vector<Acc, Run> total(int row, int col) const {
        auto x = *(const vector<Acc, Run> *)&at[0][row][col];
#pragma unroll
        for (int slice = 1; slice < Slices; slice++) {
            const auto more = *(const vector<Acc, Run> *)&at[slice][row][col];
#pragma unroll
            for (int e = 0; e < Run; e++) x.at[e] = plus(x.at[e], more.at[e]);
        }
        return x;
    }

    DEVICE void store_with_epilogue(const tm_epilogue &out, const work &w) const {
        constexpr int row_step = Threads / Cols, together = Rows / row_step < 4 ? Rows / row_step : 4;
        const int col = threadIdx.x % Cols;
        if (col >= w.cols) return;
#pragma unroll 1
        for (int row = threadIdx.x / Cols; row < w.rows; row += together * row_step) {
            Acc x[together];
#pragma unroll
            for (int i = 0; i < together; i++) x[i] = total<1>(row + i * row_step, col).at[0];
            finish_line(out, {w.out_batch, w.row + row, w.col + col, row_step, 0, (w.rows - row - 1) / row_step + 1},
                        x);
        }
    }
};
