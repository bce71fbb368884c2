// Loads and stores eight neighbours in a row of a matrix whose type is known only at run time, as floats.
#pragma once

#include <cuda_fp8.h>

#include "base/mxfp4.h"
#include "cuda/kernels/common/blocks.cuh"

using octet = float[TM_OCTET];

struct octet_place {
    uint32_t batch, row, col;
    int count; // of the eight that are inside the matrix

    DEVICE bool is_vector_of(const tm_view &view) const { return view.flags & TM_VECTORS && count >= TM_OCTET; }
};

// The elements that are outside are zeros.
template <class Stored> DEVICE vector<Stored, TM_OCTET> load_stored(const tm_view &view, octet_place at) {
    const Stored *first = (const Stored *)view.data + index_of(view, at.batch, at.row, at.col);
    if (at.is_vector_of(view)) return *(const vector<Stored, TM_OCTET> *)first;
    vector<Stored, TM_OCTET> stored;
#pragma unroll
    for (int i = 0; i < TM_OCTET; i++) stored.at[i] = i < at.count ? first[i * view.col_stride] : Stored();
    return stored;
}

template <class Stored> DEVICE void store_stored(const tm_view &view, octet_place at, vector<Stored, TM_OCTET> stored) {
    Stored *first = (Stored *)view.data + index_of(view, at.batch, at.row, at.col);
    if (at.is_vector_of(view)) return void(*(vector<Stored, TM_OCTET> *)first = stored);
#pragma unroll
    for (int i = 0; i < TM_OCTET; i++)
        if (i < at.count) first[i * view.col_stride] = stored.at[i];
}

// e5m2 is the top of an f16. So is e4m3, one bit lower and 256 times too small, but for its NaN.
DEVICE float value_of_byte(int32_t type, uint8_t bits) {
    if (type == TILEMM_I8) return int8_t(bits);
    if (type == TILEMM_U8) return bits;
    if (type == TILEMM_E2M1) return tm_e2m1_to_float(bits);
    if (type == TILEMM_E5M2) return from_bits<half>(bits << 8);
    return (bits & 0x7f) == 0x7f ? NAN : 256 * float(from_bits<half>((bits & 0x80) << 8 | (bits & 0x7f) << 7));
}

// The values are in the type's range, unless it is E2M1.
DEVICE vector<uint8_t, TM_OCTET> as_bytes(int32_t type, const octet &x) {
    vector<uint8_t, TM_OCTET> bytes;
    const auto as_fp8 = [&](__nv_fp8_interpretation_t format) {
#pragma unroll
        for (int i = 0; i < TM_OCTET; i += 2) {
            const uint16_t pair = __nv_cvt_float2_to_fp8x2({x[i], x[i + 1]}, __NV_SATFINITE, format);
            memcpy(&bytes.at[i], &pair, sizeof pair);
        }
    };
    if (type == TILEMM_E4M3) {
        as_fp8(__NV_E4M3);
    } else if (type == TILEMM_E5M2) {
        as_fp8(__NV_E5M2);
    } else if (type == TILEMM_E2M1) {
#pragma unroll
        for (int i = 0; i < TM_OCTET; i++) bytes.at[i] = tm_float_to_e2m1(x[i]);
    } else {
#pragma unroll
        for (int i = 0; i < TM_OCTET; i++) bytes.at[i] = uint8_t(bits_of(x[i] + 0x1.8p23F)); // leaves the nearest there
    }
    return bytes;
}

// Calls use(i, value) with what `read` finds for each element. Mostly, all eight lie in one block.
template <class Read, class Use> DEVICE void each_block(const tm_blocks &blocks, octet_place at, Read read, Use use) {
    const int64_t row = index_of_row(blocks, at.batch, at.row), first = step_to_col(blocks, at.col);
    const int last = min(at.count, TM_OCTET) - 1;
    const auto value = read(blocks, row + first);
    if (first == step_to_col(blocks, at.col + last)) {
#pragma unroll
        for (int i = 0; i < TM_OCTET; i++) use(i, value);
    } else {
#pragma unroll
        for (int i = 0; i < TM_OCTET; i++) use(i, read(blocks, row + step_to_col(blocks, at.col + min(i, last))));
    }
}

DEVICE octet_place octet_of(const tm_recode &p, uint32_t index, uint32_t rows_of_piece = 1) {
    const piece_place at(p.pieces, index);
    return {at.batch, at.down * rows_of_piece, at.across * TM_OCTET, int(p.cols - at.across * TM_OCTET)};
}

// Finds the octets of x and of the values, from a corner. With `AllVectors` there are no parts of octets, and each is
// one load or store: without that, the instructions take longer than the memory.
template <class Stored, bool AllVectors> struct octet_access {
    const tm_recode &p;
    octet_place corner;
    const Stored *from = (const Stored *)p.from.data + index_of(p.from, corner.batch, corner.row, corner.col);
    uint8_t *to = (uint8_t *)p.to.data + index_of(p.to, corner.batch, corner.row, corner.col);

    DEVICE octet_place place(bool exists, uint32_t down, uint32_t across) const {
        return {corner.batch, corner.row + down, corner.col + across, exists ? corner.count - int(across) : 0};
    }

    DEVICE vector<Stored, TM_OCTET> load(bool exists, uint32_t down, uint32_t across) const {
        vector<Stored, TM_OCTET> stored;
        if constexpr (!AllVectors) {
            stored = load_stored<Stored>(p.from, place(exists, down, across));
        } else {
            uint32_t words[sizeof stored / 4];
#pragma unroll
            for (int i = 0; i < sizeof stored / 16; i++)
                load_if<16>(exists && int(across) < corner.count, from + down * p.from.row_stride + across + 4 * i,
                            words + 4 * i);
            memcpy(&stored, words, sizeof stored);
        }
        return stored;
    }

    DEVICE void store(bool exists, uint32_t down, uint32_t across, vector<uint8_t, TM_OCTET> bytes) const {
        if (!AllVectors) return store_stored(p.to, place(exists, down, across), bytes);
        if (exists && int(across) < corner.count) *(decltype(bytes) *)(to + down * p.to.row_stride + across) = bytes;
    }
};

DEVICE bool has_only_vectors(const tm_recode &p) {
    return p.from.flags & p.to.flags & TM_VECTORS && p.cols % TM_OCTET == 0;
}
