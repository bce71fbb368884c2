// The gate, on a fragment whose columns are B's. It makes a fragment of half the width.
#pragma once

#include "cuda/kernels/sm90/ring.cuh"

// Interleaved columns leave lane q of a quad with the results' columns q and 4 + q of each eight. It needs 2 q and 2 q
// + 1.
DEVICE void regroup_pair(float &first, float &second) {
    const uint32_t lane = thread_index() % 4, source = lane % 2 * 2 + lane / 2;
    const float one = __shfl_sync(~0U, lane % 2 ? second : first, source, 4);
    const float other = __shfl_sync(~0U, lane % 2 ? first : second, source ^ 1, 4);
    first = lane < 2 ? one : other;
    second = lane < 2 ? other : one;
}

// The special function units set the pace here, so two results of a row share a reciprocal. Otherwise as in
// activations.cuh.
template <int Count> DEVICE void silu_in_pairs(float (&x)[Count]) {
#pragma unroll
    for (int i = 0; i < Count; i += 2) {
        const float t[] = {fminf(fabsf(x[i]), 128), fminf(fabsf(x[i + 1]), 128)};
        const float decays[] = {quick_exp2(t[0] * -1.44269504F), quick_exp2(t[1] * -1.44269504F)};
        const float shared = quick_reciprocal(times(1 + decays[0], 1 + decays[1]));
#pragma unroll
        for (int e = 0; e < 2; e++)
            x[i + e] = fmaf(times(-t[e], decays[e]), times(1 + decays[1 - e], shared), positive_part(x[i + e]));
    }
}

template <bool IsInterleaved, int Count>
DEVICE void apply_gate(int activation, const float (&x)[2 * Count], float (&results)[Count]) {
    const auto place_of_gate = [](int i) { return IsInterleaved ? i / 4 * 8 + i % 2 * 4 + i / 2 % 2 * 2 : i; };
#pragma unroll
    for (int i = 0; i < Count; i++) results[i] = x[place_of_gate(i)];
    if (activation == TILEMM_ACTIVATION_SILU) {
        silu_in_pairs(results);
    } else if (activation) {
        activate_each(activation, results);
    }
#pragma unroll
    for (int i = 0; i < Count; i++) results[i] = times(results[i], x[place_of_gate(i) + (IsInterleaved ? 1 : Count)]);
#pragma unroll
    for (int i = 0; IsInterleaved && i < Count; i += 2) regroup_pair(results[i], results[i + 1]);
}

// Calls store(results, their place).
template <class S, class Acc, class Store>
DEVICE void with_any_gate(const tm_hopper_product &launch, Acc (&x)[S::acc_count], fragment_place at, Store store) {
    if constexpr (S::has_gate) {
        if (const int gate = gate_of<S>(launch)) {
            float results[S::acc_count / 2];
            const int activation = extended(launch).gate_activation;
            gate == TILEMM_GATE_HALVES ? apply_gate<false>(activation, x, results)
                                       : apply_gate<true>(activation, x, results);
            return store(results, {at.batch, at.row, at.col / 2});
        }
    }
    store(x, at);
}
