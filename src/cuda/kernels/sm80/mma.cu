// The portable tensor-core kernel, for sm_80 and later: a ring of stages that cp.async fills, and warps that each
// multiply their own part of the tile with mma.sync. One block takes one work tile.
// The build compiles this file once for each scheme, as TM_SCHEME.
//
// Shared memory:  stages x planes x { A: tile_m rows, B: tile_n rows }    see mma_tiles.cuh
//                 afterwards, a buffer of 16 rows for each warp             see mma_store.cuh
// A stage is multiplied in k-steps of 32 bytes of k, each read into registers one k-step ahead. There is one barrier
// for each stage, before its last k-step. By then each thread has waited for its own copies into the next stage and has
// read all of this one; so after it, the next may be read and this one may be overwritten.
#include "cuda/abi/variants.h"
#include "cuda/kernels/common/scheme.cuh"
#include "cuda/kernels/epilogue/residues.cuh"
#include "cuda/kernels/sm80/mma_store.cuh"
#include "cuda/kernels/sm80/mma_tiles.cuh"

extern __shared__ __align__(1024) uint8_t shared[];

template <class Scheme, int TileM, int TileN, int TileK, int WarpsM, int WarpsN, int Stages> struct shape : Scheme {
    static constexpr int element_bytes = 128 / Scheme::tile_k;
    static constexpr int tile_m = TileM, tile_n = TileN, tile_k = TileK, k_bytes = TileK * element_bytes,
                         k_steps = k_bytes / 32;
    static constexpr int warps_m = WarpsM, warp_m = TileM / WarpsM, warp_n = TileN / WarpsN,
                         threads = 32 * WarpsM * WarpsN;
    static constexpr int stages = Stages, b_offset = TileM * k_bytes, plane_bytes = (TileM + TileN) * k_bytes;
    static constexpr int stage_bytes = Scheme::planes * plane_bytes;
    using acc_array = typename Scheme::acc_type[warp_m / 16][warp_n / 2]; // a fragment for each 16 rows
    using widened = shape<bf16x3_scheme, TileM, TileN, TileK, WarpsM, WarpsN, TM_MMA_WIDENED_STAGES(Stages)>;
};

template <class S> struct work {
    tm_work_tile tile;
    int row, col, end_row, k, k_count;
    int warp_row, warp_col; // within the tile

    DEVICE explicit work(const tm_product &p) : tile(tm_locate(&p.schedule, blockIdx.x)) {
        row = tile.tile_row * S::tile_m;
        col = tile.tile_col * S::tile_n;
        end_row = int(p.m);
        k = tile.split * int(p.schedule.slice_k);
        k_count = min(int(p.schedule.slice_k), int(p.k) - k);
        warp_row = threadIdx.x / 32 % S::warps_m * S::warp_m;
        warp_col = threadIdx.x / 32 / S::warps_m * S::warp_n;
    }

    // In a grouped product, and after pdl_wait. Since chunks are aligned, groups may cut only an operand's slow
    // direction. Returns whether there is a tile.
    DEVICE bool enter_group(const tm_product &p) {
        if (!p.groups.list) {
            k = p.groups.bounds[tile.batch];
            k_count = p.groups.bounds[tile.batch + 1] - k;
            return true;
        }
        const tm_listed_tile listed = p.groups.list[blockIdx.x];
        row = listed.row, end_row = listed.end_row;
        col = listed.tile_col * S::tile_n;
        k = 0, k_count = int(p.k);
        tile.batch = tile.out_batch = listed.group;
        tile.group = 0;
        return end_row;
    }
};

// One k-step of every plane, in registers.
template <class S> struct k_step { uint32_t a[S::planes][S::warp_m / 16][4], b[S::planes][S::warp_n / 16][4]; };

// See run_variant.
template <class S, int Variant> DEVICE void mma(typename S::acc_type *acc, const uint32_t *a, const uint32_t *b) {
    if constexpr (S::is_integer) {
        if constexpr (Variant == 0) mma_i8_i8(acc, a, b);
        if constexpr (Variant == 1) mma_u8_i8(acc, a, b);
        if constexpr (Variant == 2) mma_i8_u8(acc, a, b);
        if constexpr (Variant == 3) mma_u8_u8(acc, a, b);
    } else {
        if constexpr (std::is_same_v<typename S::input, bf16_input>) mma_bf16(acc, a, b);
        if constexpr (std::is_same_v<typename S::input, f16_input>) mma_f16(acc, a, b);
        if constexpr (std::is_same_v<typename S::input, tf32_input>) mma_tf32(acc, a, b);
    }
}

template <int Blocks> DEVICE void round_to_tf32(uint32_t (&blocks)[Blocks][4]) {
#pragma unroll
    for (int i = 0; i < 4 * Blocks; i++) blocks[i / 4][i % 4] = rounded_to_tf32(blocks[i / 4][i % 4]);
}

// One fragment gains one plane of A times one plane of B.
template <class S, int Variant>
DEVICE void add_pass(typename S::acc_type (&acc)[S::warp_n / 2], const k_step<S> &x, int fragment, int a_plane,
                     int b_plane) {
#pragma unroll
    for (int step = 0; step < S::warp_n / 8; step++) {
        const int j = fragment % 2 ? S::warp_n / 8 - 1 - step : step; // to and fro, so that an operand is always reused
        mma<S, Variant>(acc + 4 * j, x.a[a_plane][fragment], x.b[b_plane][j / 2] + j % 2 * 2);
    }
}

// Tensor cores truncate as they add, so the products of a split float start afresh each k-step and are added with
// rounding.
template <class S, int Variant> DEVICE void add_split(float (&acc)[S::warp_n / 2], const k_step<S> &x, int fragment) {
    float leading[S::warp_n / 2] = {}, small[S::warp_n / 2] = {};
    if constexpr (S::planes == 3) {
        add_pass<S, Variant>(small, x, fragment, 1, 1);
        add_pass<S, Variant>(small, x, fragment, 2, 0);
        add_pass<S, Variant>(small, x, fragment, 0, 2);
    }
    add_pass<S, Variant>(small, x, fragment, 0, 1);
    add_pass<S, Variant>(leading, x, fragment, 0, 0);
    add_pass<S, Variant>(small, x, fragment, 1, 0);
#pragma unroll
    for (int i = 0; i < S::warp_n / 2; i++) acc[i] += fmaf(small[i], small_weight<S::planes>, leading[i]);
}

template <class S, int Variant> DEVICE void multiply_k_step(typename S::acc_array &acc, k_step<S> &x) {
    if constexpr (std::is_same_v<typename S::input, tf32_input>) {
        round_to_tf32(x.a[0]);
        round_to_tf32(x.b[0]);
    }
#pragma unroll
    for (int fragment = 0; fragment < S::warp_m / 16; fragment++) {
        if constexpr (S::planes == 1) {
            add_pass<S, Variant>(acc[fragment], x, fragment, 0, 0);
        } else {
            add_split<S, Variant>(acc[fragment], x, fragment);
        }
    }
}

template <class S, int Variant> struct ring {
    using a_layout = tile_layout<S, S::tile_m, S::is_integer || !(Variant & 1)>;
    using b_layout = tile_layout<S, S::tile_n, S::is_integer || !(Variant & 2)>;
    static constexpr int copy_parts = S::k_steps - 1;

    const tm_planes_product &planes;
    tile_copier<a_layout> a_copier;
    tile_copier<b_layout> b_copier;
    tile_reader<a_layout, false> a_reader;
    tile_reader<b_layout, true> b_reader;
    int k_left; // to be copied

    DEVICE ring(const tm_planes_product &planes_, const tm_product &p, const work<S> &w, tm_pass pass)
        : planes(planes_),
          a_copier(p.a, index_of(p.a, w.tile.batch, w.row, w.k) + pass.a * planes.a_plane_stride, w.end_row - w.row),
          b_copier(p.b, index_of(p.b, w.tile.batch, w.col, w.k) + pass.b * planes.b_plane_stride, p.n - w.col),
          a_reader(w.warp_row), b_reader(w.warp_col), k_left(w.k_count) {}

    DEVICE int64_t a_plane_bytes(int plane) const { return plane * planes.a_plane_stride * S::element_bytes; }
    DEVICE int64_t b_plane_bytes(int plane) const { return plane * planes.b_plane_stride * S::element_bytes; }

    DEVICE void copy_ragged(uint32_t stage) const {
        if (__builtin_expect(!a_copier.is_ragged(k_left) && !b_copier.is_ragged(k_left), 1)) return;
#pragma unroll 1
        for (int plane = 0; plane < S::planes; plane++, stage += S::plane_bytes) {
            a_copier.copy_ragged(stage, a_plane_bytes(plane), k_left);
            b_copier.copy_ragged(stage + S::b_offset, b_plane_bytes(plane), k_left);
        }
    }

    // Past the end of k, the group of copies is empty.
    DEVICE void copy(uint32_t stage, int part) {
#pragma unroll
        for (int plane = 0; plane < S::planes; plane++, stage += S::plane_bytes) {
            a_copier.template copy_whole<copy_parts>(stage, part, a_plane_bytes(plane), k_left);
            b_copier.template copy_whole<copy_parts>(stage + S::b_offset, part, b_plane_bytes(plane), k_left);
        }
        if (part < copy_parts - 1) return;
        copies_commit();
        a_copier.advance();
        b_copier.advance();
        k_left -= S::tile_k;
    }

    DEVICE void read(k_step<S> &to, uint32_t stage, int index) const {
#pragma unroll
        for (int plane = 0; plane < S::planes; plane++) {
            a_reader.read(to.a[plane], stage + plane * S::plane_bytes, index);
            b_reader.read(to.b[plane], stage + plane * S::plane_bytes + S::b_offset, index);
        }
    }

    DEVICE void run(typename S::acc_array &acc) {
        const uint32_t first = shared_address(shared), last = first + (S::stages - 1) * S::stage_bytes;
#pragma unroll 1
        for (uint32_t stage = first; stage < last; stage += S::stage_bytes) {
            copy_ragged(stage);
#pragma unroll
            for (int part = 0; part < copy_parts; part++) copy(stage, part);
        }
        copies_wait<S::stages - 2>();
        __syncthreads();

        k_step<S> k_steps[2];
        uint32_t reading = first, writing = last;
        read(k_steps[0], reading, 0);
#pragma unroll 1
        do {
            copy_ragged(writing);
#pragma unroll
            for (int i = 0; i < S::k_steps; i++) {
                if (i == S::k_steps - 1) {
                    copies_wait<S::stages - 2>();
                    __syncthreads();
                    writing = reading;
                    reading = reading == last ? first : reading + S::stage_bytes;
                }
                read(k_steps[(i + 1) % 2], reading, (i + 1) % S::k_steps);
                if (i < copy_parts) copy(writing, i);
                multiply_k_step<S, Variant>(acc, k_steps[i % 2]);
            }
        } while (k_left > (1 - S::stages) * S::tile_k);
        __syncthreads(); // the next pass, or the epilogue, reuses the stages
    }
};

template <class S> struct pass_loop {
    tm_pass pass;

    template <int Variant>
    DEVICE void run(typename S::acc_array &acc, const tm_planes_product &planes, const work<S> &w) const {
        ring<S, Variant>(planes, planes.product, w, pass).run(acc);
    }
};

// The loop stays rolled, to keep one copy of the epilogue; registers take no index, so the fragments move up instead.
template <class S>
DEVICE void tile_epilogue(typename S::acc_array &acc, const tm_planes_product &planes, const work<S> &w,
                          uint32_t verdict) {
    const tm_product &p = planes.product;
    const int first_row = w.row + w.warp_row, col = w.col + w.warp_col;
    const uint32_t buffer = shared_address(shared) + threadIdx.x / 32 * 16 * buffer_row_bytes<S::warp_n / 2>;
    static_assert(S::threads / 2 * buffer_row_bytes<S::warp_n / 2> <= S::stages * S::stage_bytes);
    const int end_row = col < int(p.n) ? first_row + min(S::warp_m, w.end_row - first_row) : 0;
#pragma unroll 1
    for (int row = first_row; row < end_row; row += 16) {
        const fragment_place at = {int(w.tile.batch), row, afresh(col)};
        if constexpr (S::planes > 1) fragment_shifts<S::planes, S::warp_n / 2>(planes, at, verdict).undo(acc[0]);
        apply_epilogue(p.out, acc[0], fragment_places<typename S::narrow, typename S::acc_type, S::warp_n / 2>{p, at});
        store_fragment<typename S::narrow, (S::planes > 1)>(acc[0], p, at, end_row - row, w.tile.out_batch, buffer);
#pragma unroll
        for (int i = 0; i < (S::warp_m / 16 - 1) * S::warp_n / 2; i++)
            acc[i / (S::warp_n / 2)][i % (S::warp_n / 2)] = acc[i / (S::warp_n / 2) + 1][i % (S::warp_n / 2)];
    }
}

template <class S> DEVICE void multiply_tile(const tm_planes_product &planes, const work<S> &w, uint32_t verdict) {
    typename S::acc_array acc = {};
    for (pass_list<S::is_integer> pass(planes, w.tile.group); w.k_count && pass.next();) {
        if constexpr (S::is_integer) {
#pragma unroll
            for (auto &fragment : acc) {
#pragma unroll
                for (uint32_t &sum : fragment) sum <<= pass.shift;
            }
        }
        run_variant<S>(planes.product, pass_loop<S>{{uint8_t(pass.a), uint8_t(pass.b), 0, 0}}, acc, planes, w);
    }
    tile_epilogue<S>(acc, planes, w, verdict);
}

template <class S> DEVICE void multiply_residues(const tm_planes_product &planes, const work<S> &w) {
    const uint32_t count = residue_planes(planes.product);
    if (w.tile.group >= count) return;
    typename S::acc_array acc = {};
    const pass_loop<S> loop = {{uint8_t(w.tile.group), uint8_t(w.tile.group), 0, 0}};
    count == 1 ? loop.template run<0>(acc, planes, w) : loop.template run<3>(acc, planes, w); // signed; unsigned
#pragma unroll
    for (int i = 0; i < S::warp_m / 16; i++)
        store_residues(acc[i], planes.product, {int(w.tile.batch), w.row + w.warp_row + 16 * i, w.col + w.warp_col},
                       w.tile.group, count == 1);
}

template <class S> DEVICE void multiply(const tm_planes_product &planes) {
    work<S> w(planes.product);
    pdl_wait_then_launch_dependents();
    if (!S::may_widen && !S::has_residues && planes.product.groups.bounds && !w.enter_group(planes.product)) return;
    const uint32_t verdict = S::planes > 1 ? verdict_of(planes.product.meta) : 0;
    if (verdict & TM_ALL_BY_FMA) return;
    if constexpr (S::may_widen) {
        using widened = typename S::widened;
        if (verdict & TM_WIDENED) return multiply_tile(planes, work<widened>(planes.product), verdict);
    }
    if constexpr (S::has_residues) {
        multiply_residues(planes, w);
    } else {
        multiply_tile(planes, w, verdict);
    }
}

#define ENTRY(name, tile_m, tile_n, tile_k, warps_m, warps_n, stages, blocks)                                          \
    extern "C" __global__ void __launch_bounds__(32 * (warps_m) * (warps_n), blocks)                                   \
        mma_##name##_##tile_m##x##tile_n##x##tile_k(const __grid_constant__ tm_planes_product planes) {                \
        multiply<shape<name##_scheme, tile_m, tile_n, tile_k, warps_m, warps_n, stages>>(planes);                      \
    }
#define PASTED_ENTRIES(name) TM_MMA_VARIANTS_##name(ENTRY)
#define ENTRIES(name) PASTED_ENTRIES(name)
ENTRIES(TM_SCHEME)
