// Integers of a type that is known only at run time, by their true values.
#pragma once

#include "cuda/kernels/common/numbers.cuh"

// Calls use(the matrix's data, as a pointer to its type).
template <class Matrix, class Use> DEVICE auto with_integers(const Matrix &matrix, Use use) {
    if (matrix.type == TILEMM_I64) return use((const int64_t *)matrix.data);
    if (matrix.type == TILEMM_I32) return use((const int32_t *)matrix.data);
    return matrix.type == TILEMM_I8 ? use((const int8_t *)matrix.data) : use((const uint8_t *)matrix.data);
}

template <class Matrix> DEVICE int64_t load_integer(const Matrix &matrix, int64_t index) {
    return with_integers(matrix, [&](const auto *data) { return int64_t(data[index]); });
}
