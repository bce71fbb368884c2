// Reduces whole numbers by a channel of abi/residues.h, in an instruction for each four bytes and two more.
#pragma once

#include "cuda/abi/residue_params.h"
#include "cuda/kernels/common/numbers.cuh"

struct alignas(16) channel {
    uint32_t byte_weights[4];  // the residue of each byte's weight: in a real part, and then in an imaginary one
    uint32_t offset;           // takes away the 2^63 that makes each part unsigned
    float reciprocal, negated; // of the modulus; the former is a little too large

    // Of a number below 2^21, whose bits are those of a subnormal float. The quotient and the remainder are others.
    DEVICE uint32_t remainder(uint32_t x) const {
        const float quotient = __fmul_rz(__uint_as_float(x), reciprocal);
        return __float_as_uint(fmaf(quotient, negated, __uint_as_float(x)));
    }
};

struct channel_table {
    channel at[TM_REAL_CHANNELS + TM_COMPLEX_CHANNELS] = {};

    constexpr channel_table() {
        for (int index = 0; index < TM_REAL_CHANNELS + TM_COMPLEX_CHANNELS; index++) {
            const uint32_t modulus = tm_channel_modulus(index), root = tm_channel_root(index);
            for (int byte = 0; byte < 16; byte++) {
                const uint64_t weight = (uint64_t(1) << byte % 8 * 8) % modulus * (byte < 8 ? 1 : root) % modulus;
                at[index].byte_weights[byte / 4] |= uint32_t(weight) << byte % 4 * 8;
            }
            at[index].offset = modulus - uint32_t((uint64_t(1) << 63) % modulus * (1 + root) % modulus);
            at[index].reciprocal = float((1 + 0x1p-22) / modulus);
            at[index].negated = -float(modulus);
        }
    }
};

__constant__ const channel_table channels;

DEVICE uint32_t low_bytes(uint32_t a, uint32_t b, uint32_t c, uint32_t d) {
    return __byte_perm(__byte_perm(a, b, 0x40), __byte_perm(c, d, 0x40), 0x5410);
}

// A kernel that multiplies residues finds their summary where the others find theirs.
DEVICE const tm_residue_summary &residue_summary(const tm_product &p) {
    return *(const tm_residue_summary *)p.meta.summary;
}

// The shuffle tells the compiler that all lanes agree.
DEVICE uint32_t residue_planes(const tm_product &p) { return __shfl_sync(~0U, residue_summary(p).planes, 0); }
