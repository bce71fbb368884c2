// Redoes, by plain multiply-adds, the elements of a product that split floats could not get right (abi/range.h).
// On ordinary data each block reads one word and returns.
//
// The rows of A that cover some of them are gathered into thin tiles, and so are the rows of B that cover the rest, so
// the cost follows their number. Where they are many, it walks all of D in full tiles. Every tile adds in the order of
// k, so an element's bits do not depend on which takes it.
//
// A grouped product is walked as a plain batch, of which each matrix keeps to its group's rows, or its group's k.
//
// Shared memory: pipeline.cuh's ring, and the rows of one thin tile.
#include "cuda/kernels/simt/fma_core.cuh"

// The rows and the k that one matrix of the batch has.
struct share {
    int64_t batch, first_row = 0, end_row, first_k = 0, k_count;

    DEVICE share(const tm_product &p, int64_t batch_) : batch(batch_), end_row(p.m), k_count(p.k) {
        if (!p.groups.bounds) return;
        const int32_t first = p.groups.bounds[batch], end = p.groups.bounds[batch + 1];
        if (p.groups.list) {
            first_row = first, end_row = end;
        } else {
            first_k = first, k_count = end - first;
        }
    }

    // Keeps those of its rows that are among `count` from `first` on, and returns whether there are any.
    DEVICE bool keep_rows(int64_t first, int count) {
        first_row = max(first_row, first), end_row = min(end_row, first + count);
        return first_row < end_row;
    }

    template <class T> DEVICE operand_tile<T> tile(const tm_operand &x, int64_t mn, int64_t count) const {
        return {
            (const T *)x.data + index_of(x, batch, mn, first_k), x.mn_stride, x.k_stride, int(count), x.type, x.flags};
    }

    template <class T> DEVICE operand_tile<T> rows_of(const tm_operand &a) const {
        return tile<T>(a, first_row, end_row - first_row);
    }
};

// Calls finish(row, column, sum) for each element of the tile, whether it exists or not.
template <class Core, class Finish>
DEVICE void multiply_tile(const tm_product &p, const operand_tile<typename Core::Acc> &rows,
                          const operand_tile<typename Core::Acc> &cols, int64_t k_count, Finish finish) {
    extern __shared__ uint4 shared[];
    stage_copier<Core> copier(p, rows, cols, k_count);
    Core core(p);
    multiply_stages<TM_FIX_UP_STAGES>(core, copier, {shared_address(shared), 0});
    __syncthreads();

    // Registers take no run-time index, so the sums move up in a queue, and the epilogue's code stands once.
    constexpr int count = Core::my_rows * Core::my_cols;
    typename Core::Acc sums[count];
    int filled = 0;
    core.each_vector([&](int, int, auto acc) {
#pragma unroll
        for (int e = 0; e < Core::width; e++) sums[filled++] = acc.at[e];
    });
#pragma unroll 1
    for (int i = 0; i < count; i++) {
        finish(core.row + Core::rows_down(i / Core::my_cols), core.col + Core::cols_across(i % Core::my_cols), sums[0]);
#pragma unroll
        for (int j = 1; j < count; j++) sums[j - 1] = sums[j];
    }
}

// Which elements to redo, and which rows cover them.
struct task {
    const tm_product &p;
    bool redoes_all;
    uint32_t kinds[2]; // ~0: every row

    DEVICE bool covers(bool is_b, int64_t batch, int64_t mn) const {
        const uint32_t wanted = is_b ? kinds[1] : kinds[0];
        return wanted == ~0U || (wanted && range_of(is_b ? p.meta.b : p.meta.a, batch, mn).kinds & wanted);
    }

    template <class Acc> DEVICE void finish(const share &s, int64_t row, int64_t col, Acc sum) const {
        if (row < s.end_row && col < p.n && (redoes_all || needs_fix_up(p.meta, s.batch, row, col)))
            finish_element(p.out, s.batch, row, col, sum);
    }
};

template <class Core> DEVICE void redo_full_tiles(const task &t) {
    using Acc = typename Core::Acc;
    const tm_product &p = t.p;
    for (uint32_t index = blockIdx.x; index < p.schedule.work_tiles; index += gridDim.x) {
        const work w(p, index, Core::rows, Core::cols);
        share s(p, w.batch);
        if (!s.keep_rows(w.row, Core::rows)) continue;
        multiply_tile<Core>(p, s.rows_of<Acc>(p.a), s.tile<Acc>(p.b, w.col, w.cols), s.k_count,
                            [&](int row, int col, Acc sum) { t.finish(s, s.first_row + row, w.col + col, sum); });
    }
}

// The covering rows among `Threads` x `run` neighbours, numbered in order. Each thread knows those of its own run.
template <int Threads> struct segment {
    static constexpr int run = 16, rows = Threads * run;
    uint32_t mine = 0;
    int before = 0, count = 0;

    DEVICE segment(const task &t, bool is_b, int64_t batch, int64_t first, int64_t end) {
        __shared__ int in_warp[Threads / 32];
#pragma unroll
        for (int i = 0; i < run; i++) {
            const int64_t mn = first + threadIdx.x * run + i;
            mine |= uint32_t(mn < end && t.covers(is_b, batch, mn)) << i;
        }
        int up_to_me = __popc(mine);
        for (int distance = 1; distance < 32; distance *= 2) {
            const int more = __shfl_up_sync(~0U, up_to_me, distance);
            up_to_me += threadIdx.x % 32 >= distance ? more : 0;
        }
        __syncthreads();
        if (threadIdx.x % 32 == 31) in_warp[threadIdx.x / 32] = up_to_me;
        __syncthreads();
        for (int warp = 0; warp < Threads / 32; count += in_warp[warp++])
            if (warp == threadIdx.x / 32) before = count + up_to_me - __popc(mine);
    }

    // Lists `Count` of them, from number `first` on, by their place in the segment.
    template <int Count> DEVICE void list(int first, int (&places)[Count]) const {
        __syncthreads();
        uint32_t slot = before - first;
        for (uint32_t left = mine; left; left &= left - 1, slot++)
            if (slot < Count) places[slot] = threadIdx.x * run + __ffs(left) - 1;
        __syncthreads();
    }
};

// A thin tile has gathered rows of one operand, and neighbouring ones of the other. To the copier, a gathered operand
// is MN-major, so that a thread keeps to one row; and each thread has that row as the tile's first.
template <class Core, bool IsB> DEVICE void redo_thin_tiles(const task &t) {
    using Acc = typename Core::Acc;
    using segment = ::segment<Core::threads>;
    constexpr int gathered = IsB ? Core::cols : Core::rows;
    __shared__ int places[gathered];
    const tm_product &p = t.p;
    const int64_t other_size = IsB ? p.m : p.n;
    const uint32_t segments = ((IsB ? p.n : p.m) - 1) / segment::rows + 1;
    const uint32_t across = (other_size - 1) / TM_FIX_UP_LONG_SIDE + 1;
    const uint32_t strips = p.schedule.batch.value * segments * across, turns = max(gridDim.x / strips, 1);
    for (uint32_t index = blockIdx.x; index < strips * turns; index += gridDim.x) {
        int64_t other = int64_t(index % across) * TM_FIX_UP_LONG_SIDE;
        int64_t first = int64_t(index / across % segments) * segment::rows;
        share s(p, index % strips / across / segments);
        if (!(IsB ? s.keep_rows(other, TM_FIX_UP_LONG_SIDE) : s.keep_rows(first, segment::rows))) continue;
        (IsB ? other : first) = s.first_row;
        const segment rows(t, IsB, s.batch, first, IsB ? p.n : s.end_row);
        for (int done = index / strips * gathered; done < rows.count; done += turns * gathered) {
            const int count = min(rows.count - done, gathered);
            rows.list(done, places);
            const int64_t mine = first + places[min(threadIdx.x % gathered, count - 1)];
            operand_tile<Acc> thin = s.tile<Acc>(IsB ? p.b : p.a, mine, count);
            thin.mn_stride = 0, thin.flags &= ~(TM_K_MAJOR | TM_VECTORS);
            const auto wide =
                IsB ? s.rows_of<Acc>(p.a) : s.tile<Acc>(p.b, other, lesser<int64_t>(p.n - other, TM_FIX_UP_LONG_SIDE));
            multiply_tile<Core>(p, IsB ? wide : thin, IsB ? thin : wide, s.k_count, [&](int row, int col, Acc sum) {
                if ((IsB ? col : row) >= count) return;
                if (!IsB) return t.finish(s, first + places[row], other + col, sum);
                if (other + row < s.end_row && !t.covers(false, s.batch, other + row))
                    t.finish(s, other + row, first + places[col], sum);
            });
        }
    }
}

template <class Acc, int Side, int Depth, int MyCols, int Gathered> DEVICE void fix_up(const tm_product &p) {
    pdl_launch_dependents_and_wait();
    const uint32_t verdict = p.meta.summary->verdict;
    if (!(verdict & (TM_HAZARDS | TM_ALL_BY_FMA))) return;
    const tm_cover cover = tm_cover_of(&p.meta.summary->counts, &p.meta.rules, verdict);
    task t = {p, bool(verdict & TM_ALL_BY_FMA), {cover.kinds[0], cover.kinds[1]}};
    if (t.redoes_all || cover.share > 0.5F) {
        if (lesser(p.m, p.n) > Side / 2 && 3 * p.schedule.work_tiles > gridDim.x)
            return redo_full_tiles<fma_core<Acc, Side, Side, Depth, 8, MyCols, 1>>(t);
        t.kinds[0] = p.m <= p.n ? ~0U : 0, t.kinds[1] = ~t.kinds[0];
    }
    if (t.kinds[0]) redo_thin_tiles<fma_core<Acc, Gathered, TM_FIX_UP_LONG_SIDE, Depth, 4, 4, 1>, false>(t);
    if (t.kinds[1]) redo_thin_tiles<fma_core<Acc, TM_FIX_UP_LONG_SIDE, Gathered, Depth, 4, 4, 1>, true>(t);
}

#define ENTRY(type, side, depth, my_cols, gathered, blocks)                                                            \
    static_assert(TM_FMA_THREADS(side, side, 8, my_cols, 1) == TM_FIX_UP_THREADS(gathered));                           \
    extern "C" __global__ void __launch_bounds__(TM_FIX_UP_THREADS(gathered), blocks)                                  \
        fix_up_##type(const __grid_constant__ tm_product p) {                                                          \
        fix_up<TM_ACC_##type, side, depth, my_cols, gathered>(p);                                                      \
    }
TM_FIX_UP_VARIANTS(ENTRY)
