// tilemm_quantize. Where a team of threads can take a whole block, quantise_blocks does all in one pass over memory.
// Other blocks (narrow and tall, or few and huge) take four kernels, which keep the largest magnitudes in the scales'
// place: quantise_clear, quantise_amax, quantise_scales and quantise_round.
//
// Magnitudes are compared as their bits, which puts Inf and NaN on top.
#include <float.h>

#include "base/nibbles.h"
#include "cuda/kernels/pack/octets.cuh"

DEVICE uint32_t magnitude_of(float x) { return bits_of(x) & 0x7fffffff; }

DEVICE float scale_for(uint32_t largest, const tm_view &values) {
    const int32_t type = values.type;
    const float most = values.flags & TILEMM_FOUR_BITS ? 7
                       : type == TILEMM_I8             ? 127
                       : type == TILEMM_E4M3           ? 448
                                                       : 57344;
    return largest >= 0x7f800000 ? NAN : largest == 0 ? 1 : fmaxf(from_bits<float>(largest) / most, FLT_MIN);
}

DEVICE float divided(float x, float scale) { return isnan(scale) ? 0 : x / scale; }

DEVICE uint32_t *place_of_block(const tm_recode &p, piece_place block) {
    return (uint32_t *)p.scales.view.data + index_of(p.scales.view, block.batch, block.down, block.across);
}

// The largest in each group of `lanes` lanes.
DEVICE uint32_t largest_of_lanes(uint32_t largest, uint32_t lanes) {
    for (uint32_t step = 1; step < lanes; step *= 2) largest = max(largest, __shfl_xor_sync(~0U, largest, step));
    return largest;
}

// A team is a part of a warp, or the whole thread block. Each thread keeps its first octets in registers, and reads any
// further ones a second time, from cache.
template <class Stored> DEVICE void quantise_blocks(const tm_recode &p) {
    __shared__ uint32_t of_warps[TM_SUPPORT_THREADS / 32];
    const uint32_t team = 1U << p.team_bits, member = threadIdx.x & (team - 1);
    const uint32_t index = blockIdx.x * (TM_SUPPORT_THREADS >> p.team_bits) + (threadIdx.x >> p.team_bits);
    const piece_place block(p.pieces, index);
    const uint32_t first_row = block.down * p.scales.block_rows.value,
                   first_col = block.across * p.scales.block_cols.value;
    const uint32_t octets =
        index < p.pieces.count ? min(p.scales.block_rows.value, p.rows - first_row) * p.block_octets.value : 0;
    const auto place_of = [&](uint32_t number) {
        const bool is_inside = number < octets;
        const uint32_t col = first_col + TM_OCTET * tm_peel(&number, p.block_octets);
        return octet_place{block.batch, first_row + number, col, is_inside ? int(p.cols - col) : 0};
    };
    uint32_t largest = 0;
    const auto see = [&](const vector<Stored, TM_OCTET> &stored) {
#pragma unroll
        for (int i = 0; i < TM_OCTET; i++) largest = max(largest, magnitude_of(float(stored.at[i])));
    };

    pdl_wait_then_launch_dependents();
    vector<Stored, TM_OCTET> held[TM_HELD_OCTETS];
#pragma unroll
    for (int j = 0; j < TM_HELD_OCTETS; j++) held[j] = load_stored<Stored>(p.from, place_of(member + j * team));
#pragma unroll 4
    for (uint32_t number = member + TM_HELD_OCTETS * team; number < octets; number += team)
        see(load_stored<Stored>(p.from, place_of(number)));
#pragma unroll
    for (int j = 0; j < TM_HELD_OCTETS; j++) see(held[j]);
    largest = largest_of_lanes(largest, min(team, 32));
    if (team > 32) {
        of_warps[threadIdx.x / 32] = largest;
        __syncthreads();
        largest = largest_of_lanes(of_warps[threadIdx.x / team * (team / 32) + member % (team / 32)], team / 32);
    }

    const bool is_mxfp4 = p.to.type == TILEMM_E2M1;
    const float scale = is_mxfp4 ? tm_e8m0_to_float(tm_e8m0_for_block(largest)) : scale_for(largest, p.to);
    const auto round = [&](const vector<Stored, TM_OCTET> &stored, octet_place at) {
        octet x;
#pragma unroll
        for (int i = 0; i < TM_OCTET; i++) x[i] = divided(float(stored.at[i]), scale);
        store_as_bytes(p.to, at, x);
    };
    if (octets && member == 0 && !is_mxfp4) *place_of_block(p, block) = bits_of(scale);
    if (octets && member == 0 && is_mxfp4)
        ((uint8_t *)p.scales.view.data)[index_of(p.scales.view, block.batch, block.down, block.across)] =
            tm_e8m0_for_block(largest);
#pragma unroll
    for (int j = 0; j < TM_HELD_OCTETS; j++)
        if (member + j * team < octets) round(held[j], place_of(member + j * team));
#pragma unroll 1
    for (uint32_t number = member + TM_HELD_OCTETS * team; number < octets; number += team)
        round(load_stored<Stored>(p.from, place_of(number)), place_of(number));
}

// A thread takes a strip of octets, one above the other, and reports whenever it leaves a row of blocks. A warp whose
// strips all end in one block reports once.
template <class Stored> DEVICE void quantise_amax(const tm_recode &p) {
    pdl_launch_dependents_and_wait();
    const bool has_strip = my_support_thread() < p.pieces.count;
    const uint32_t lanes = __ballot_sync(~0U, has_strip);
    if (!has_strip) return;
    octet_place at = my_octet(p, TM_AMAX_STRIP_ROWS);
    const uint32_t end_row = min(at.row + TM_AMAX_STRIP_ROWS, p.rows), last = min(at.count, TM_OCTET) - 1;
    const auto place_for = [&](uint32_t row, uint32_t i) {
        return (uint32_t *)p.scales.view.data + index_of_row(p.scales, at.batch, row) +
               step_to_col(p.scales, at.col + i);
    };
    const bool is_one_block = step_to_col(p.scales, at.col) == step_to_col(p.scales, at.col + last);
    uint32_t largest[TM_OCTET];
    const auto report = [&](uint32_t row) {
        for (uint32_t i = 0; i < TM_OCTET; i++)
            if (i == 0 || (i <= last && !is_one_block)) atomicMax(place_for(row, i), largest[i]);
    };
    for (;;) {
        const uint32_t block_end = (tm_quotient(at.row, p.scales.block_rows) + 1) * p.scales.block_rows.value;
#pragma unroll
        for (int i = 0; i < TM_OCTET; i++) largest[i] = 0;
#pragma unroll 4
        for (; at.row < min(block_end, end_row); at.row++) {
            const auto stored = load_stored<Stored>(p.from, at);
#pragma unroll
            for (int i = 0; i < TM_OCTET; i++) largest[i] = max(largest[i], magnitude_of(float(stored.at[i])));
        }
#pragma unroll
        for (int i = 1; i < TM_OCTET; i++) largest[0] = max(largest[0], is_one_block ? largest[i] : 0);
        if (at.row == end_row) break;
        report(at.row - 1);
    }
    int is_shared = 0;
    __match_all_sync(lanes, is_one_block ? uint64_t(place_for(end_row - 1, 0)) : threadIdx.x, &is_shared);
    if (is_shared && lanes == ~0U) {
        largest[0] = largest_of_lanes(largest[0], 32);
        if (threadIdx.x % 32) return;
    }
    report(end_row - 1);
}

template <class Stored> DEVICE void quantise_round(const tm_recode &p) {
    pdl_wait_then_launch_dependents();
    if (my_support_thread() >= p.pieces.count) return;
    const octet_place at = my_octet(p);
    const auto stored = load_stored<Stored>(p.from, at);
    octet x;
    each_block(p.scales, at, scale_at, [&](int i, float scale) { x[i] = divided(float(stored.at[i]), scale); });
    store_as_bytes(p.to, at, x);
}

#define KERNEL(name)                                                                                                   \
    extern "C" __global__ void __launch_bounds__(TM_SUPPORT_THREADS) name(const __grid_constant__ tm_recode p)

KERNEL(quantise_clear) {
    pdl_launch_dependents_and_wait();
    if (my_support_thread() < p.pieces.count) *place_of_block(p, {p.pieces, my_support_thread()}) = 0;
}

KERNEL(quantise_scales) {
    pdl_launch_dependents_and_wait();
    if (my_support_thread() >= p.pieces.count) return;
    uint32_t *place = place_of_block(p, {p.pieces, my_support_thread()});
    *place = bits_of(scale_for(*place, p.to));
}

#define ENTRIES(name, Stored)                                                                                          \
    KERNEL(quantise_blocks_##name) { quantise_blocks<Stored>(p); }                                                     \
    KERNEL(quantise_amax_##name) { quantise_amax<Stored>(p); }                                                         \
    KERNEL(quantise_round_##name) { quantise_round<Stored>(p); }
ENTRIES(f32, float)
ENTRIES(f16, half)
ENTRIES(bf16, nv_bfloat16)

// A thread makes one word of base/nibbles.h.
KERNEL(pack_nibbles) {
    pdl_wait_then_launch_dependents();
    if (my_support_thread() >= p.pieces.count) return;
    const piece_place at(p.pieces, my_support_thread());
    uint32_t word = 0;
#pragma unroll
    for (int nibble = 0; nibble < 8; nibble++) {
        const uint32_t k = TM_NIBBLE_K(at.across, nibble);
        const int value = k < p.cols ? ((const int8_t *)p.from.data)[index_of(p.from, 0, at.down, k)] : 0;
        if (!TM_FITS_NIBBLE(p.from.type, value)) *p.stray = value;
        word |= (value + TM_NIBBLE_BIAS & 15) << 4 * nibble;
    }
    ((uint32_t *)((uint8_t *)p.to.data + at.down * p.to.row_stride))[at.across] = word;
}
