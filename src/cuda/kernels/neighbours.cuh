// The epilogue of finish.cuh on a few neighbours in a row, stored as one vector where D allows.
#pragma once

#include "finish.cuh"
#include "record.cuh"

template <class Stored, class Sum, int Count>
DEVICE void store_vector(const tm_view &d, int64_t index, const Sum (&values)[Count]) {
    vector<Stored, Count> stored;
#pragma unroll
    for (int i = 0; i < Count; i++) stored.at[i] = Stored(values[i]);
    *(vector<Stored, Count> *)((Stored *)d.data + index) = stored;
}

template <class Sum, int Count> DEVICE void store_all(const tm_view &d, int64_t index, const Sum (&values)[Count]) {
    if constexpr (std::is_same_v<Sum, float>) {
        if (d.type == TILEMM_F16) return store_vector<half>(d, index, values);
        if (d.type == TILEMM_BF16) return store_vector<nv_bfloat16>(d, index, values);
    }
    store_vector<Sum>(d, index, values);
}

// With `spare`, unsplit elements are left to the general kernel.
template <class Sum, int Count>
DEVICE void finish_neighbours(const tm_epilogue &out, const tm_record &record, bool spare, int64_t batch, int64_t row,
                              int64_t col, int64_t n, Sum (&sums)[Count]) {
    if (out.bias.type || out.c.type || out.activation) {
#pragma unroll
        for (int i = 0; i < Count; i++) sums[i] = finished(out, batch, row, lesser(col + i, n - 1), sums[i]);
    } else {
#pragma unroll
        for (int i = 0; i < Count; i++) sums[i] = times(as_sum<Sum>(out.alpha), sums[i]);
    }
    const int64_t index = index_of(out.d, batch, row, col);
    if (!spare && out.d.flags & TM_VECTORS && col + Count <= n) return store_all(out.d, index, sums);
#pragma unroll
    for (int i = 0; i < Count; i++)
        if (col + i < n && !(spare && is_unsplit(record, batch, row, col + i)))
            store_element(out.d, index + i * out.d.col_stride, sums[i]);
}
