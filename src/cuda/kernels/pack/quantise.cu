// tilemm_quantize. Where a team of threads can take a whole block, quantise_blocks does all in one pass over memory.
// Other blocks (narrow and tall, or few and huge) take four kernels, which keep the largest magnitudes in the scales'
// place: quantise_clear, quantise_amax, quantise_scales and quantise_round.
#include "base/nibbles.h"
#include "cuda/kernels/pack/rounding.cuh"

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
template <class Stored, bool AllVectors> DEVICE void quantise_blocks(const tm_recode &p) {
    __shared__ uint32_t of_warps[TM_SUPPORT_THREADS / 32];
    const uint32_t team = 1U << p.team_bits, member = threadIdx.x & (team - 1);
    const uint32_t index = blockIdx.x * (TM_SUPPORT_THREADS >> p.team_bits) + (threadIdx.x >> p.team_bits);
    const piece_place block(p.pieces, index);
    const uint32_t first_row = block.down * p.scales.block_rows.value,
                   first_col = block.across * p.scales.block_cols.value;
    const uint32_t octets =
        index < p.pieces.count ? min(p.scales.block_rows.value, p.rows - first_row) * p.block_octets.value : 0;
    const octet_access<Stored, AllVectors> access = {p, {block.batch, first_row, first_col, int(p.cols - first_col)}};
    const auto load = [&](uint32_t number) {
        uint32_t down = number;
        const uint32_t across = TM_OCTET * tm_peel(&down, p.block_octets);
        return access.load(number < octets, down, across);
    };
    const auto store = [&](uint32_t number, vector<uint8_t, TM_OCTET> bytes) {
        uint32_t down = number;
        const uint32_t across = TM_OCTET * tm_peel(&down, p.block_octets);
        access.store(number < octets, down, across, bytes);
    };

    pdl_wait_then_launch_dependents();
    vector<Stored, TM_OCTET> held[TM_HELD_OCTETS];
    uint32_t largest = 0;
    // The first octets come last, so that they are the ones that are kept.
    const uint32_t stride = TM_HELD_OCTETS * team, end = ((max(octets, 1) - 1) | (stride - 1)) + 1;
    const auto load_held = [&](uint32_t first) {
#pragma unroll
        for (int j = 0; j < TM_HELD_OCTETS; j++) held[j] = load(first + member + j * team);
    };
    uint32_t first = end;
    do {
        load_held(first -= stride);
#pragma unroll
        for (int j = 0; j < TM_HELD_OCTETS; j++) largest = max(largest, largest_of(held[j]));
    } while (first);
    largest = largest_of_lanes(largest, min(team, 32));
    if (team > 32) {
        of_warps[threadIdx.x / 32] = largest;
        __syncthreads();
        largest = largest_of_lanes(of_warps[threadIdx.x / team * (team / 32) + member % (team / 32)], team / 32);
    }

    const bool is_mxfp4 = p.to.type == TILEMM_E2M1;
    const float scale = is_mxfp4 ? tm_e8m0_to_float(tm_e8m0_for_block(largest)) : scale_for(largest, p.to);
    if (octets && member == 0 && !is_mxfp4) *place_of_block(p, block) = bits_of(scale);
    if (octets && member == 0 && is_mxfp4)
        ((uint8_t *)p.scales.view.data)[index_of(p.scales.view, block.batch, block.down, block.across)] =
            tm_e8m0_for_block(largest);
    const divider divided(scale);
    if (!divided.is_usual()) {
#pragma unroll 1
        for (uint32_t number = member; number < octets; number += team)
            store(number, rounded(p.to, load(number), [&](int, float x) { return divided(x); }));
        return;
    }
    for (;;) {
#pragma unroll
        for (int j = 0; j < TM_HELD_OCTETS; j++)
            store(first + member + j * team, rounded(p.to, held[j], [&](int, float x) { return divided.usually(x); }));
        if ((first += stride) == end) return;
        load_held(first);
    }
}

// From `row` to the end of its block, or to `end_row`.
DEVICE uint32_t rows_in_block(const tm_recode &p, uint32_t row, uint32_t end_row) {
    return min((tm_quotient(row, p.scales.block_rows) + 1) * p.scales.block_rows.value, end_row) - row;
}

// Calls use(rows down, octet) for so many rows, and with zeros for a few more.
template <class Access, class Use> DEVICE void each_row(const Access &access, uint32_t rows, Use use) {
#pragma unroll 1
    for (uint32_t down = 0; down < rows; down += TM_HELD_OCTETS) {
        decltype(access.load(true, 0, 0)) held[TM_HELD_OCTETS];
#pragma unroll
        for (int j = 0; j < TM_HELD_OCTETS; j++) held[j] = access.load(down + j < rows, down + j, 0);
#pragma unroll
        for (int j = 0; j < TM_HELD_OCTETS; j++) use(down + j, held[j]);
    }
}

// A thread takes a strip of octets, one above the other, and reports whenever it leaves a row of blocks. A warp whose
// strips all end in one block reports once.
template <class Stored, bool AllVectors> DEVICE void quantise_amax(const tm_recode &p) {
    pdl_launch_dependents_and_wait();
    const bool has_strip = my_support_thread() < p.pieces.count;
    const uint32_t lanes = __ballot_sync(~0U, has_strip);
    if (!has_strip) return;
    octet_place at = octet_of(p, my_support_thread(), TM_AMAX_STRIP_ROWS);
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
#pragma unroll
        for (int i = 0; i < TM_OCTET; i++) largest[i] = 0;
        const octet_access<Stored, AllVectors> access = {p, at};
        const uint32_t rows = rows_in_block(p, at.row, end_row);
        each_row(access, rows, [&](uint32_t, const auto &stored) {
#pragma unroll
            for (int i = 0; i < TM_OCTET; i++) largest[i] = max(largest[i], magnitude_of(float(stored.at[i])));
        });
        at.row += rows;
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

// By the same strips, but from the last, which may still be in L2.
template <class Stored, bool AllVectors> DEVICE void quantise_round(const tm_recode &p) {
    const uint32_t index = (gridDim.x - 1 - blockIdx.x) * TM_SUPPORT_THREADS + threadIdx.x;
    pdl_wait_then_launch_dependents();
    if (index >= p.pieces.count) return;
    octet_place at = octet_of(p, index, TM_AMAX_STRIP_ROWS);
    const uint32_t end_row = min(at.row + TM_AMAX_STRIP_ROWS, p.rows);
    while (at.row < end_row) {
        divider dividers[TM_OCTET];
        const auto divider_at = [](const tm_blocks &scales, int64_t place) { return divider(scale_at(scales, place)); };
        each_block(p.scales, at, divider_at, [&](int i, const divider &divided) { dividers[i] = divided; });
        const octet_access<Stored, AllVectors> access = {p, at};
        const uint32_t rows = rows_in_block(p, at.row, end_row);
        each_row(access, rows, [&](uint32_t down, const auto &stored) {
            access.store(down < rows, down, 0,
                         rounded(
                             p.to, stored, [&](int i, float x) { return dividers[i](x); }));
        });
        at.row += rows;
    }
}

#define KERNEL(name, ...)                                                                                              \
    extern "C" __global__ void __launch_bounds__(TM_SUPPORT_THREADS, ##__VA_ARGS__)                                    \
        name(const __grid_constant__ tm_recode p)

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

#define ENTRY(step, name, Stored, blocks)                                                                              \
    KERNEL(step##_##name, blocks) { has_only_vectors(p) ? step<Stored, true>(p) : step<Stored, false>(p); }
#define ENTRIES(name, Stored)                                                                                          \
    ENTRY(quantise_blocks, name, Stored, 4) ENTRY(quantise_amax, name, Stored, 3) ENTRY(quantise_round, name, Stored, 2)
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
