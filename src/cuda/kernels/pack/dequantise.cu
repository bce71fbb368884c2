// The passes before a quantised product that runs as a plain one; see lowering/quantised.c.
#include "base/nibbles.h"
#include "cuda/kernels/pack/octets.cuh"

template <class Wide> DEVICE void store_wide(const tm_view &view, octet_place at, const octet &x) {
    vector<Wide, TM_OCTET> wide;
#pragma unroll
    for (int i = 0; i < TM_OCTET; i++) wide.at[i] = Wide(x[i]);
    *(vector<Wide, TM_OCTET> *)((Wide *)view.data + index_of(view, at.batch, at.row, at.col)) = wide;
}

DEVICE vector<uint8_t, TM_OCTET> load_nibbles(const tm_view &view, octet_place at) {
    const uint32_t *words = (const uint32_t *)((const uint8_t *)view.data + index_of(view, at.batch, at.row, 0));
    vector<uint8_t, TM_OCTET> bytes;
#pragma unroll
    for (int i = 0; i < TM_OCTET; i++)
        bytes.at[i] =
            (words[TM_NIBBLE_WORD(at.col) + TM_NIBBLE_WORD(i)] >> TM_NIBBLE_SHIFT(at.col) + TM_NIBBLE_SHIFT(i) & 15) -
            TM_NIBBLE_BIAS;
    return bytes;
}

DEVICE float any_scale_at(const tm_blocks &scales, int64_t index) {
    return scales.view.type == TILEMM_E8M0 ? tm_e8m0_to_float(((const uint8_t *)scales.view.data)[index])
                                           : scale_at(scales, index);
}

// A thread takes an octet. The wide rows have room for whole ones.
extern "C" __global__ void __launch_bounds__(TM_SUPPORT_THREADS) dequantise(const __grid_constant__ tm_recode p) {
    pdl_launch_dependents_and_wait();
    if (my_support_thread() >= p.pieces.count) return;
    const octet_place at = octet_of(p, my_support_thread());
    const auto bytes = TM_HAS_NIBBLES(p.from.flags) ? load_nibbles(p.from, at) : load_stored<uint8_t>(p.from, at);
    octet x;
#pragma unroll
    for (int i = 0; i < TM_OCTET; i++) x[i] = value_of_byte(p.from.type, bytes.at[i]);
    if (p.zeros.view.type) each_block(p.zeros, at, zero_at, [&](int i, int zero) { x[i] -= float(zero); });
    if (p.scales.view.type) each_block(p.scales, at, any_scale_at, [&](int i, float scale) { x[i] *= scale; });
    if (p.to.type == TILEMM_F16) return store_wide<half>(p.to, at, x);
    p.to.type == TILEMM_BF16 ? store_wide<nv_bfloat16>(p.to, at, x) : store_wide<float>(p.to, at, x);
}

extern "C" __global__ void __launch_bounds__(TM_SUPPORT_THREADS) fill_with_ones(const __grid_constant__ tm_fill p) {
    pdl_launch_dependents_and_wait();
    if (my_support_thread() < p.count) p.bytes[my_support_thread()] = 1;
}
