// Turns a grouped product's ends into what the multiplying kernels walk (tm_groups), and makes the rows of D that are
// in no group. It alone reads the ends, and leaves only ranges that are in order and inside the operands.
//
// Every block scans all the groups, a chunk at a time, and each thread writes one entry of the list.
#include "cuda/abi/grouped.h"
#include "cuda/kernels/epilogue/epilogue.cuh"

constexpr int threads = TM_SUPPORT_THREADS;

// Sets all[t + 1] to all[0] joined with the values of threads 0 to t. No value is negative.
template <class Join> DEVICE void scan(int (&all)[threads + 1], int before, int value, Join join) {
    __shared__ int of_warps[threads / 32];
    for (int distance = 1; distance < 32; distance *= 2) {
        const int other = __shfl_up_sync(~0U, value, distance);
        if (threadIdx.x % 32 >= distance) value = join(value, other);
    }
    if (threadIdx.x % 32 == 31) of_warps[threadIdx.x / 32] = value;
    __syncthreads();
    for (int warp = 0; warp < threadIdx.x / 32; warp++) value = join(value, of_warps[warp]);
    all[threadIdx.x + 1] = join(before, value);
    if (threadIdx.x == 0) all[0] = before;
    __syncthreads();
}

DEVICE uint32_t tiles_down(const tm_listing &p, int rows) { return (uint32_t(rows) + p.tile_rows - 1) / p.tile_rows; }

// Within a group, tiles go as in schedule.h, in raster groups of nearly equal height.
DEVICE tm_listed_tile tile_of(const tm_listing &p, uint32_t group, int first_row, int end_row, uint32_t index) {
    const uint32_t down = tiles_down(p, end_row - first_row);
    const uint32_t rasters = max((down + p.raster_rows / 2) / p.raster_rows, 1), full = (down + rasters - 1) / rasters;
    const uint32_t raster = index / (full * p.tile_cols), within = index % (full * p.tile_cols);
    const uint32_t height = min(full, down - raster * full), col = within / height;
    return {first_row + int((raster * full + within % height) * p.tile_rows), end_row,
            raster % 2 ? p.tile_cols - 1 - col : col, group};
}

// A warp takes a row at a time.
template <class Finish> DEVICE void each_of_rest(const tm_listing &p, int first_row, int64_t count, Finish finish) {
    for (int64_t row = first_row + (blockIdx.x * threads + threadIdx.x) / 32; row < p.size;
         row += gridDim.x * (threads / 32))
        for (int64_t col = threadIdx.x % 32; col < count; col += 32) finish(row, col);
}

template <class Acc> DEVICE void finish_rest(const tm_listing &p, int first_row) {
    each_of_rest(p, first_row, p.n, [&](int64_t row, int64_t col) { finish_element(p.out, 0, row, col, Acc{}); });
}

DEVICE void make_rest(const tm_listing &p, int first_row) {
    const tm_view &d = p.out.d;
    const int bytes = d.type == TILEMM_F16 || d.type == TILEMM_BF16 ? 2 : d.type == TILEMM_F32 ? 4 : 0;
    if (bytes && !p.out.c.type && d.flags & TM_VECTORS && p.n * bytes % 16 == 0)
        return each_of_rest(p, first_row, p.n * bytes / 16, [&](int64_t row, int64_t col) {
            ((uint4 *)((char *)d.data + row * d.row_stride * bytes))[col] = {};
        });
    switch (p.sum_type) {
    case TILEMM_F64: return finish_rest<double>(p, first_row);
    case TILEMM_F32: return finish_rest<float>(p, first_row);
    case TILEMM_I32: return finish_rest<uint32_t>(p, first_row);
    case TILEMM_I64: return finish_rest<uint64_t>(p, first_row);
    case TILEMM_C64: return finish_rest<float2>(p, first_row);
    default: return finish_rest<double2>(p, first_row);
    }
}

extern "C" __global__ void __launch_bounds__(threads) list_tiles(const __grid_constant__ tm_listing p) {
    __shared__ int bounds[threads + 1], starts[threads + 1]; // of a chunk's groups: in rows, and in the list
    const int thread = threadIdx.x, index = blockIdx.x * threads + thread;
    int last_bound = 0, listed = 0;
    tm_listed_tile tile = {};
    pdl_launch_dependents_and_wait();
    for (int first = 0; first < p.end_group; first += threads) {
        const int group = first + thread;
        const int64_t end = group < p.end_group ? p.ends[group] - p.first_row : 0;
        scan(bounds, last_bound, int(min(max(end, int64_t(0)), int64_t(p.size))),
             [](int a, int b) { return max(a, b); });
        last_bound = bounds[threads];
        const bool is_mine = group >= p.first_group && group < p.end_group;
        if (is_mine && blockIdx.x == 0) p.bounds[group - p.first_group] = bounds[thread];
        const int tiles = is_mine && p.list ? tiles_down(p, bounds[thread + 1] - bounds[thread]) * p.tile_cols : 0;
        scan(starts, listed, tiles, [](int a, int b) { return a + b; });
        if (index >= listed && index < starts[threads]) {
            int at = 0;
            for (int step = threads / 2; step; step /= 2)
                if (starts[at + step] <= index) at += step;
            tile = tile_of(p, first + at - p.first_group, bounds[at], bounds[at + 1], index - starts[at]);
        }
        listed = starts[threads];
    }
    if (index == 0) p.bounds[p.end_group - p.first_group] = last_bound;
    if (p.list && index <= p.work_tiles) p.list[index] = tile;
    if (p.sum_type && last_bound < p.size) make_rest(p, last_bound);
}
