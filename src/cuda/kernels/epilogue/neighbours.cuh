// The epilogue of epilogue.cuh on a few neighbours in a row, stored as one vector where D allows.
#pragma once

#include "cuda/kernels/common/meta.cuh"
#include "cuda/kernels/epilogue/epilogue.cuh"

template <class Stored, class Acc, int Count>
DEVICE void store_vector(const tm_view &d, int64_t index, const Acc (&values)[Count]) {
    vector<Stored, Count> stored;
#pragma unroll
    for (int i = 0; i < Count; i++) stored.at[i] = Stored(values[i]);
    *(vector<Stored, Count> *)((Stored *)d.data + index) = stored;
}

template <class Acc, int Count> DEVICE void store_all(const tm_view &d, int64_t index, const Acc (&values)[Count]) {
    if constexpr (std::is_same_v<Acc, float>) {
        if (d.type == TILEMM_F16) return store_vector<half>(d, index, values);
        if (d.type == TILEMM_BF16) return store_vector<nv_bfloat16>(d, index, values);
    }
    store_vector<Acc>(d, index, values);
}

// With `spare`, the fix-up kernel's elements are not stored.
template <class Acc, int Count>
DEVICE void neighbours_epilogue(const tm_epilogue &out, const tm_meta &meta, bool spare, int64_t batch, int64_t row,
                                int64_t col, int64_t n, Acc (&acc)[Count]) {
    apply_epilogue(out, acc, line_places<Acc, Count>{batch, row, col, 0, 1, int(lesser<int64_t>(n - col, Count))});
    const int64_t index = index_of(out.d, batch, row, col);
    if (!spare && out.d.flags & TM_VECTORS && col + Count <= n) return store_all(out.d, index, acc);
#pragma unroll
    for (int i = 0; i < Count; i++)
        if (col + i < n && !(spare && needs_fix_up(meta, batch, row, col + i)))
            store_element(out.d, index + i * out.d.col_stride, acc[i]);
}
