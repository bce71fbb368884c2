// mma.sync in f64 over 4, 8 or 16 of k, from sm_80 on.
#pragma once

#include "cuda/kernels/ptx/mma_sync.cuh"

// `a` and `b` hold the 16 x 8 x 4 instruction's operands for each four k in turn.
template <int Fours> DEVICE void mma_f64(double (&acc)[4], const double (&a)[2 * Fours], const double (&b)[Fours]) {
    if constexpr (Fours == 1) {
        mma_f64(acc, a[0], a[1], b[0]);
    } else if constexpr (Fours == 4 && __CUDA_ARCH__ >= 900) {
        asm volatile("mma.sync.aligned.m16n8k16.row.col.f64.f64.f64.f64 {%0, %1, %2, %3},"
                     " {%4, %5, %6, %7, %8, %9, %10, %11}, {%12, %13, %14, %15}, {%0, %1, %2, %3};"
                     : "+d"(acc[0]), "+d"(acc[1]), "+d"(acc[2]), "+d"(acc[3])
                     : "d"(a[0]), "d"(a[1]), "d"(a[2]), "d"(a[3]), "d"(a[4]), "d"(a[5]), "d"(a[6]), "d"(a[7]),
                       "d"(b[0]), "d"(b[1]), "d"(b[2]), "d"(b[3]));
    } else {
#pragma unroll
        for (int i = 0; i < Fours; i += 2)
            mma_f64(acc, a[2 * i], a[2 * i + 1], a[2 * i + 2], a[2 * i + 3], b[i], b[i + 1]);
    }
}
