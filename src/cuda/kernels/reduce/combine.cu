// The epilogue alone, on sums that are already in memory. It is the one kernel that follows arrays of pointers, and
// reads alpha and beta from memory. A thread takes TM_COMBINE_ELEMENTS of a row, spread so that a warp's loads are
// adjacent.
#include "cuda/kernels/epilogue/epilogue.cuh"

template <class Acc> DEVICE bool is_zero(Acc x) {
    if constexpr (is_complex<Acc>) {
        return x.x == 0 && x.y == 0;
    } else {
        return x == 0;
    }
}

template <class Acc> DEVICE void read_factor(const void *address, tm_factor &factor) {
    for (unsigned i = 0; address && i < sizeof(Acc) / 4; i++)
        memcpy((char *)&factor + 4 * i, (const uint32_t *)address + i, 4);
}

// Afterwards the view is a strided one that is right for this batch.
DEVICE void follow(tm_view &view, int64_t offset_bytes, int64_t batch) {
    if (view.type && view.flags & TILEMM_POINTERS) {
        view.data = ((void *const *)view.data)[batch * view.batch_stride];
        view.batch_stride = 0;
    }
    view.data = (char *)view.data + offset_bytes;
}

template <class Acc> DEVICE void resolve(tm_combine &p, int64_t batch) {
    read_factor<Acc>(p.alpha, p.out.alpha);
    read_factor<Acc>(p.beta, p.out.beta);
    if (is_zero(as_accumulator<Acc>(p.out.alpha))) p.sums.type = TILEMM_ABSENT;
    if (is_zero(as_accumulator<Acc>(p.out.beta))) p.out.c.type = TILEMM_ABSENT;
    follow(p.sums, p.offset_bytes[0], batch);
    follow(p.out.c, p.offset_bytes[1], batch);
    follow(p.out.bias, p.offset_bytes[2], batch);
    follow(p.out.d, p.offset_bytes[3], batch);
}

// A block works on one matrix, for which it keeps a resolved copy of the arguments in shared memory.
template <class Acc> DEVICE void combine(const tm_combine &arguments) {
    __shared__ tm_combine p;
    uint32_t batch = blockIdx.x;
    const int64_t thread = int64_t(tm_peel(&batch, arguments.matrix_blocks)) * TM_SUPPORT_THREADS + threadIdx.x;
    const int64_t spread = (arguments.n + TM_COMBINE_ELEMENTS - 1) / TM_COMBINE_ELEMENTS;
    const int64_t row = thread / spread, end = arguments.is_below_diagonal ? row : arguments.n;
    int64_t col = thread - row * spread;
    while (arguments.is_above_diagonal && col <= row) col += spread;
    if (threadIdx.x == 0) p = arguments;
    pdl_launch_dependents_and_wait();
    if (threadIdx.x == 0) resolve<Acc>(p, batch);
    __syncthreads();
    if (row >= p.m || col >= end) return;

    line_places<Acc, TM_COMBINE_ELEMENTS> places = {batch, row, col, 0, int(spread), 1};
#pragma unroll
    for (int i = 1; i < TM_COMBINE_ELEMENTS; i++) places.count += col + i * spread < end;
    Acc x[TM_COMBINE_ELEMENTS] = {};
    if (p.sums.type) places.each(p.sums, [&](int i, Acc value) { x[i] = value; });
    if constexpr (std::is_same_v<Acc, uint32_t>) {
        if (p.out.d.type != TILEMM_I32) { // bytes are only ever gathered
#pragma unroll
            for (int i = 0; i < TM_COMBINE_ELEMENTS; i++)
                if (i < places.count) ((uint8_t *)p.out.d.data)[places.index(p.out.d, i)] = uint8_t(x[i]);
            return;
        }
    }
    finish_line(p.out, places, x);
}

#define ENTRY(name, Acc)                                                                                               \
    extern "C" __global__ void __launch_bounds__(TM_SUPPORT_THREADS) name(const __grid_constant__ tm_combine p) {      \
        combine<Acc>(p);                                                                                               \
    }
ENTRY(combine_f32, float)
ENTRY(combine_f64, double)
ENTRY(combine_i32, uint32_t)
ENTRY(combine_i64, uint64_t)
ENTRY(combine_c64, float2)
ENTRY(combine_c128, double2)
