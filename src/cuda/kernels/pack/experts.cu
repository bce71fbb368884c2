// The steps around the grouped products of a mixture of experts: tilemm_sort_choices and tilemm_gather_sum.
#include "cuda/abi/experts.h"
#include "cuda/kernels/pack/octets.cuh"

// ---- A stable counting sort ----
//
// Each block has a chunk of the choices, and each of its warps a run of that chunk. The groups are taken in windows,
// with a thread for each group. sort_count leaves each chunk's counts in `rows`, sort_place adds them up and writes
// `ends` and `places`, and sort_invert then writes `rows`. For a single chunk, sort_place does it all.

constexpr int sort_warps = TM_SUPPORT_THREADS / 32;
constexpr uint32_t window_groups = TM_SUPPORT_THREADS, left_out = ~0U;

using warp_counts = uint32_t[sort_warps][window_groups];

DEVICE uint32_t group_at(const tm_sort &p, uint32_t index) {
    const uint64_t group = p.has_64_bits ? ((const int64_t *)p.chosen)[index] : ((const int32_t *)p.chosen)[index];
    return group < p.groups ? uint32_t(group) : left_out;
}

// Calls use(index, group) in step across the warp, in the order of the indices. Past the run, both are left_out.
template <class Use> DEVICE void each_choice_of_warp(const tm_sort &p, Use use) {
    constexpr int ahead = 4;
    const uint64_t runs = p.chunks * sort_warps, run = blockIdx.x * sort_warps + threadIdx.x / 32;
    const uint32_t end = p.count * (run + 1) / runs;
    for (uint32_t first = p.count * run / runs; first < end; first += 32 * ahead) {
        uint32_t groups[ahead];
        const uint32_t mine = first + threadIdx.x % 32;
#pragma unroll
        for (int i = 0; i < ahead; i++) groups[i] = group_at(p, min(mine + 32 * i, end - 1));
#pragma unroll
        for (int i = 0; i < ahead; i++) mine + 32 * i < end ? use(mine + 32 * i, groups[i]) : use(left_out, left_out);
    }
}

// Gives the chunk's count of this thread's group.
DEVICE uint32_t count_window(const tm_sort &p, uint32_t first_group, warp_counts &counts) {
    __syncthreads();
    for (auto &of_warp : counts) of_warp[threadIdx.x] = 0;
    __syncthreads();
    each_choice_of_warp(p, [&](uint32_t, uint32_t group) {
        if (group - first_group < window_groups) atomicAdd(&counts[threadIdx.x / 32][group - first_group], 1);
    });
    __syncthreads();
    uint32_t sum = 0;
    for (const auto &of_warp : counts) sum += of_warp[threadIdx.x];
    return sum;
}

extern "C" __global__ void __launch_bounds__(TM_SUPPORT_THREADS) sort_count(const __grid_constant__ tm_sort p) {
    __shared__ warp_counts counts;
    pdl_launch_dependents_and_wait();
    for (uint32_t first_group = 0; first_group < p.groups; first_group += window_groups) {
        const uint32_t count = count_window(p, first_group, counts), group = first_group + threadIdx.x;
        if (group < p.groups) p.rows[blockIdx.x * p.groups + group] = count;
    }
}

// Gives `sum` plus the values of the threads up to this one, and adds those of all threads to `sum`.
DEVICE uint32_t scan_block(uint32_t value, uint32_t &sum) {
    __shared__ uint32_t of_warps[sort_warps];
    for (int step = 1; step < 32; step *= 2) {
        const uint32_t lower = __shfl_up_sync(~0U, value, step);
        if (threadIdx.x % 32 >= step) value += lower;
    }
    if (threadIdx.x % 32 == 31) of_warps[threadIdx.x / 32] = value;
    __syncthreads();
    uint32_t before = 0;
    for (int warp = 0; warp < sort_warps; warp++) {
        if (warp == threadIdx.x / 32) before = sum;
        sum += of_warps[warp];
    }
    return before + value;
}

DEVICE void invert_place(const tm_sort &p, uint32_t index, uint32_t kept) {
    const int32_t place = p.places[index];
    if (place >= 0) p.rows[place] = tm_quotient(index, p.choices);
    if (index >= kept) p.rows[index] = 0;
}

extern "C" __global__ void __launch_bounds__(TM_SUPPORT_THREADS) sort_place(const __grid_constant__ tm_sort p) {
    __shared__ warp_counts next_places;
    pdl_wait_then_launch_dependents();
    uint32_t kept = 0;
    for (uint32_t first_group = 0; first_group < p.groups; first_group += window_groups) {
        const uint32_t group = first_group + threadIdx.x;
        uint32_t from_here = count_window(p, first_group, next_places), earlier = 0;
        if (p.chunks > 1 && group < p.groups) {
#pragma unroll 16
            for (uint32_t chunk = 0; chunk < p.chunks; chunk++) {
                const uint32_t count = p.rows[chunk * p.groups + group];
                earlier += chunk < blockIdx.x ? count : 0;
                from_here += chunk > blockIdx.x ? count : 0;
            }
        }
        const uint32_t end = scan_block(earlier + from_here, kept);
        if (blockIdx.x == 0 && group < p.groups) p.ends[group] = end;
        uint32_t place = end - from_here;
        for (auto &of_warp : next_places) {
            const uint32_t count = of_warp[threadIdx.x];
            of_warp[threadIdx.x] = place;
            place += count;
        }
        __syncthreads();
        uint32_t *const of_warp = next_places[threadIdx.x / 32];
        each_choice_of_warp(p, [&](uint32_t index, uint32_t chosen) {
            const uint32_t alike = __match_any_sync(~0U, chosen), rank = __popc(alike & (1U << threadIdx.x % 32) - 1);
            const bool is_inside = chosen - first_group < window_groups;
            if (is_inside) p.places[index] = of_warp[chosen - first_group] + rank;
            if (chosen == left_out && index != left_out) p.places[index] = -1;
            __syncwarp();
            if (is_inside && rank == 0) of_warp[chosen - first_group] += __popc(alike);
            __syncwarp();
        });
    }
    if (p.chunks > 1) return;
    __syncthreads();
    for (uint32_t index = threadIdx.x; index < p.count; index += TM_SUPPORT_THREADS) invert_place(p, index, kept);
}

extern "C" __global__ void __launch_bounds__(TM_SUPPORT_THREADS) sort_invert(const __grid_constant__ tm_sort p) {
    pdl_launch_dependents_and_wait();
    if (my_support_thread() < p.count) invert_place(p, my_support_thread(), p.ends[p.groups - 1]);
}

// ---- The weighted sum of gathered rows ----

// load(is_wanted, row) gives an octet of X, or zeros. Several are asked for before any is used.
template <class Stored, class Load>
DEVICE void add_terms(const tm_gather_sum &p, uint32_t row, octet &sums, Load load) {
    constexpr int ahead = 4;
    for (uint32_t first = 0; first < p.terms; first += ahead) {
        uint32_t places[ahead];
        vector<Stored, TM_OCTET> x[ahead];
#pragma unroll
        for (int j = 0; j < ahead; j++)
            places[j] = first + j < p.terms ? p.places[int64_t(row) * p.terms + first + j] : left_out;
#pragma unroll
        for (int j = 0; j < ahead; j++) x[j] = load(places[j] < p.x_rows, places[j]);
#pragma unroll
        for (int j = 0; j < ahead; j++) {
            const bool is_weighed = p.weights.type && places[j] < p.x_rows;
            const float weight =
                is_weighed ? load_element<float>(p.weights, index_of(p.weights, 0, row, first + j)) : 1;
#pragma unroll
            for (int i = 0; i < TM_OCTET; i++) sums[i] = fmaf(weight, float(x[j].at[i]), sums[i]);
        }
    }
}

template <class Stored> DEVICE void gather_sum(const tm_gather_sum &p) {
    using stored = vector<Stored, TM_OCTET>;
    pdl_wait_then_launch_dependents();
    if (my_support_thread() >= p.pieces.count) return;
    const piece_place piece(p.pieces, my_support_thread());
    const octet_place at = {0, piece.down, piece.across * TM_OCTET, int(p.n - piece.across * TM_OCTET)};
    octet sums = {};
    if (at.is_vector_of(p.x)) {
        add_terms<Stored>(p, at.row, sums, [&](bool is_wanted, uint32_t row) {
            const uint4 *from = (const uint4 *)((const Stored *)p.x.data + row * p.x.row_stride + at.col);
            uint32_t words[sizeof(stored) / 4];
#pragma unroll
            for (int i = 0; i < sizeof(stored) / 16; i++) load_if<16>(is_wanted, from + i, words + 4 * i);
            stored loaded;
            memcpy(&loaded, words, sizeof words);
            return loaded;
        });
    } else {
        add_terms<Stored>(p, at.row, sums, [&](bool is_wanted, uint32_t row) {
            return load_stored<Stored>(p.x, {0, row, at.col, is_wanted ? at.count : 0});
        });
    }
    stored rounded;
#pragma unroll
    for (int i = 0; i < TM_OCTET; i++) rounded.at[i] = Stored(sums[i]);
    store_stored(p.d, at, rounded);
}

#define GATHER_SUM(name, Stored)                                                                                       \
    extern "C" __global__ void __launch_bounds__(TM_SUPPORT_THREADS, 4)                                                \
        gather_sum_##name(const __grid_constant__ tm_gather_sum p) {                                                   \
        gather_sum<Stored>(p);                                                                                         \
    }
GATHER_SUM(f32, float)
GATHER_SUM(f16, half)
GATHER_SUM(bf16, nv_bfloat16)
