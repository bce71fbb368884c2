// 16-bit activations times quantised weights. The operands are swapped: B's columns are the rows of the tensor cores'
// first operand, which comes from registers, where it is decoded, and A's few rows are the columns of the second. Each
// warp has its own rows of weights. The blocks of a cluster take the split-K slices of one tile.
// The build compiles this file once for each type of A, as TM_ACTIVATIONS.
//
// Shared memory:  stages x { A: boxes of tile_m rows by 64 k, swizzled; B: tile_n rows of as much k }
//                 or at the end, in their place, the tile's sums, by rows of D
//                 full[], empty[], the indices of A's rows
// full[s] completes when TMA, and any cp.async, has delivered stage s, and empty[s] when all the warps have read it.
// There is no producer: its warp would cost the others a third of their registers. The warps refill the stage before
// their own.
#include "cuda/kernels/sm90/stage_reader.cuh"
#include "cuda/kernels/sm90/weights_decoder.cuh"
#include "cuda/kernels/sm90/weights_finish.cuh"

template <class Input, int TileM, int TileN, int Threads, int Blocks> struct weights_shape {
    using input = Input;
    using narrow = typename Input::narrow;
    static constexpr int tile_m = TileM, tile_n = TileN, threads = Threads, warps = Threads / 32;
    static constexpr int parts = TileN / warps / 16, lane_rows = 2 * parts; // a part is 16 rows of a warp's weights
    static constexpr bool by_wgmma = TileM > 16; // for fewer rows, mma.sync is a little faster, with the same bits
    static constexpr bool adds_slices = TM_WEIGHTS_ADDS_SLICES(TileM, TileN, Blocks);
    // So many fragments are multiplied together, from one of so many sets of registers.
    static constexpr int together = TileM >= 128 ? 1 : 2 * parts, buffers = TileM >= 128 ? 4 : 2;
    static constexpr int box_bytes = TileM * 128, barriers_offset = TM_WEIGHTS_RING_BYTES(Blocks);
    static constexpr int sums_row_bytes = 4 * (TileN + 4); // so that a fragment's stores meet in no bank
    using acc_array = float[parts][TileM / 2];
    static_assert(TileM * sums_row_bytes <= barriers_offset);
};

template <class S> DEVICE void pin_all(typename S::acc_array &acc) {
#pragma unroll
    for (int part = 0; part < S::parts; part++) pin(acc[part]);
}

// A step's fragments go by k, and then by part. These two multiply those from `first` on.
template <class S>
DEVICE void multiply_by_wgmma(typename S::acc_array &acc, uint32_t (&fragments)[S::together][4], int first,
                              uint32_t activations) {
#pragma unroll
    for (int i = 0; i < S::together; i++) pin(fragments[i]);
    wgmma_begin();
#pragma unroll
    for (int i = 0; i < S::together; i++) {
        const int k_step = (first + i) / S::parts;
        wgmma_from_registers(typename S::input(), acc[(first + i) % S::parts], fragments[i],
                             descriptor<false>(activations, k_step % 4, k_step / 4 * S::box_bytes / 16));
    }
    wgmma_commit();
    wgmma_wait<S::buffers - 1>();
}

template <class S>
DEVICE void multiply_by_mma(typename S::acc_array &acc, uint32_t (&fragments)[S::together][4], int first,
                            uint32_t activations) {
    const uint32_t quarter = first / S::together;
#pragma unroll
    for (int octet = 0; octet < S::tile_m / 8; octet++) {
        uint32_t x[4];
        load_matrices<false>(x, (activations ^ quarter % 2 * 64) + quarter / 2 * S::box_bytes + octet * 1024);
#pragma unroll
        for (int i = 0; i < S::together; i++) {
            const uint32_t *w = fragments[i], *pairs = x + i / S::parts * 2;
            mma_16_bit<!std::is_same_v<typename S::narrow, half>>((float(&)[4])acc[i % S::parts][4 * octet],
                                                                  {w[0], w[1], w[2], w[3]}, {pairs[0], pairs[1]});
        }
    }
}

// Leaves the tile's sums, with all their scales. Fragments are decoded while the tensor cores read earlier ones, from
// other registers.
template <class S, weight_format Format, int GroupK>
DEVICE void main_loop(weights_tile<S> tile, const float (&outer_scales)[S::lane_rows], typename S::acc_array &sums) {
    constexpr int step_k = TM_WEIGHTS_STEP_K(S::tile_m, has_nibbles(Format) ? 4 : 8);
    constexpr int span_k = GroupK < step_k ? GroupK : step_k, row_bytes = step_k >> has_nibbles(Format);
    constexpr int per_step = step_k / 16 * S::parts, per_span = span_k / 16 * S::parts;
    constexpr int release_at = (S::buffers - 2) * S::together; // the step before is then complete
    constexpr int refill_at = S::tile_m * S::parts > 128 ? release_at + 1 + (S::parts - 1) * 4 : per_step - S::together;
    using decoder = row_decoder<typename S::narrow, Format, step_k>;
    const tm_weights_product &p = tile.p;
    tile.has_nibbles = has_nibbles(Format); // as it was, but now a constant
    weight_scales<S, Format, step_k, span_k> scales(tile);
    tile.fill_the_rest();
    const uint32_t lane = threadIdx.x % 32;
    const uint32_t my_weights = opaque(tile.activations_bytes() + decoder::offset_of(tile.my_row(0), row_bytes));
    const uint32_t my_activations = S::by_wgmma ? 0 : opaque(lane % 8 * 128 + (lane / 8 ^ lane % 8) * 16);
    typename S::acc_array acc;
    uint32_t fragments[S::buffers][S::together][4], scale_words[S::lane_rows];
    uint32_t stage = 0, phase = 0, previous = 0, previous_phase = 0;
    int step = 0;
#pragma unroll 1
    do {
        const int slice_end = S::adds_slices ? min(step + p.slice_k / step_k, tile.steps) : tile.steps;
#pragma unroll
        for (int i = 0; i < S::parts * S::tile_m / 2; i++) acc[i % S::parts][i / S::parts] = 0;
        pin_all<S>(acc);
#pragma unroll 1
        do {
            const uint32_t start = tile.activations(stage), activations = start + my_activations;
            decoder decoders[S::lane_rows];
            scales.get(step, 0, scale_words);
            barrier_wait(tile.full(stage), phase);
            if (S::by_wgmma && p.rows) publish_shared_writes();
#pragma unroll
            for (int i = 0; i < S::lane_rows; i++) decoders[i].start(start + my_weights, 8 * i * row_bytes);
#pragma unroll
            for (int first = 0; first < per_step; first += S::together) {
                auto &decoded = fragments[first / S::together % S::buffers];
                if (first && first % per_span == 0) scales.get(step, first / per_span, scale_words);
#pragma unroll
                for (int i = 0; i < 4 * S::together; i++) {
                    const int fragment = first + i / 4, row = fragment % S::parts * 2 + i % 2;
                    decoded[i / 4][i % 4] =
                        decoders[row].pair(fragment / S::parts * 2 + i / 2 % 2, scale_words[row], p.product.b.type);
                }
                if constexpr (S::by_wgmma) {
                    multiply_by_wgmma<S>(acc, decoded, first, activations);
                } else {
                    multiply_by_mma<S>(acc, decoded, first, activations);
                }
                if (first == release_at) barrier_arrive_in_cluster(tile.empty(previous), step && lane == 0);
                if (first == refill_at && step) tile.refill(step - 1 + p.stages, previous, previous_phase);
            }
            previous = stage, previous_phase = phase;
            if (++stage == p.stages) stage = 0, phase ^= 1;
        } while (++step < slice_end);
        if constexpr (S::by_wgmma) wgmma_wait<0>();
        pin_all<S>(acc);
#pragma unroll
        for (int part = 0; part < S::parts; part++)
#pragma unroll
            for (int i = 0; i < S::tile_m / 2; i++) {
                const float scaled = times(acc[part][i], outer_scales[2 * part + i / 2 % 2]);
                sums[part][i] = S::adds_slices ? sums[part][i] + scaled : scaled;
            }
    } while (S::adds_slices && step < tile.steps);
}

template <class S, weight_format Format>
DEVICE void multiply_in_spans(const weights_tile<S> &tile, const float (&outer_scales)[S::lane_rows],
                              typename S::acc_array &sums) {
    const tm_weights_product &p = tile.p;
    const bool changes = varies_along_rows(p.scales) || varies_along_rows(p.zeros);
    if (Format == weight_format::e2m1 || (changes && p.scales.block_cols.value % TM_WEIGHTS_TILE_K)) {
        main_loop<S, Format, TM_WEIGHTS_TILE_K / 4>(tile, outer_scales, sums);
    } else {
        main_loop<S, Format, TM_WEIGHTS_TILE_K>(tile, outer_scales, sums);
    }
}

template <class S> DEVICE void multiply(const tm_weights_product &p) {
    extern __shared__ __align__(1024) uint8_t shared[];
    weights_tile<S> tile(p, shared_address(shared));
    const bool ends_quickly = is_usual<S>(p);
    if (!tile.start()) return;
    tile.start_filling();
    float outer_scales[S::lane_rows];
#pragma unroll
    for (int i = 0; i < S::lane_rows; i++)
        outer_scales[i] = scales_in_loop(p)
                              ? 1
                              : scale_at(p.scales, index_of_row(p.scales, tile.batch, tile.column_of(tile.my_row(i))));
    typename S::acc_array sums;
#pragma unroll
    for (int i = 0; i < S::parts * S::tile_m / 2; i++) sums[i % S::parts][i / S::parts] = -0.0F; // adds nothing to any
    if (p.product.b.type == TILEMM_E2M1) {
        multiply_in_spans<S, weight_format::e2m1>(tile, outer_scales, sums);
    } else if (tile.has_nibbles) {
        multiply_in_spans<S, weight_format::int4>(tile, outer_scales, sums);
    } else if (p.product.b.type == TILEMM_E4M3 || p.product.b.type == TILEMM_E5M2) {
        multiply_in_spans<S, weight_format::fp8>(tile, outer_scales, sums);
    } else {
        multiply_in_spans<S, weight_format::int8>(tile, outer_scales, sums);
    }
    finish(tile, sums, ends_quickly);
}

#define ENTRY(type, tile_m, tile_n, threads, blocks)                                                                   \
    extern "C" __global__ void __launch_bounds__(threads, blocks)                                                      \
        weights_##type##_##tile_m##x##tile_n(const __grid_constant__ tm_weights_product p) {                           \
        multiply<weights_shape<type##_input, tile_m, tile_n, threads, blocks>>(p);                                     \
    }
#define ENTRIES(type) TM_WEIGHTS_VARIANTS(ENTRY, type)
ENTRIES(TM_ACTIVATIONS)
