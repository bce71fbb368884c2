// mma.sync and ldmatrix, from sm_80 on. Lane 4 g + t holds accumulators (g, 2 t), (g, 2 t + 1) and the same of row
// g + 8.
#pragma once

#include "cuda/kernels/ptx/basics.cuh"

// 16 x 8 x 4. The lane holds k = t of A's rows g and g + 8, and of B's column g.
DEVICE void mma_f64(double (&acc)[4], double a_upper, double a_lower, double b) {
#if __CUDA_ARCH__ >= 900
    asm volatile("mma.sync.aligned.m16n8k4.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                 : "+d"(acc[0]), "+d"(acc[1]), "+d"(acc[2]), "+d"(acc[3])
                 : "d"(a_upper), "d"(a_lower), "d"(b));
#else
    asm volatile("mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%0, %1}, {%4}, {%6}, {%0, %1};"
                 "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {%2, %3}, {%5}, {%6}, {%2, %3};"
                 : "+d"(acc[0]), "+d"(acc[1]), "+d"(acc[2]), "+d"(acc[3])
                 : "d"(a_upper), "d"(a_lower), "d"(b));
#endif
}

// 16 x 8 x 8: a and b hold k = t, then k = t + 4.
DEVICE void mma_f64(double (&acc)[4], double a0, double a1, double a2, double a3, double b0, double b1) {
#if __CUDA_ARCH__ >= 900
    asm volatile("mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9},"
                 " {%0, %1, %2, %3};"
                 : "+d"(acc[0]), "+d"(acc[1]), "+d"(acc[2]), "+d"(acc[3])
                 : "d"(a0), "d"(a1), "d"(a2), "d"(a3), "d"(b0), "d"(b1));
#else
    mma_f64(acc, a0, a1, b0);
    mma_f64(acc, a2, a3, b1);
#endif
}

// 16 x 8 x 16. Each word is a pair of k in an 8 x 8 matrix: A's upper and lower rows of the first k, then of the last.
template <bool Bfloat> DEVICE void mma_16_bit(float (&acc)[4], uint4 a, uint2 b) {
#define TM_MMA(type)                                                                                                   \
    asm("mma.sync.aligned.m16n8k16.row.col.f32." type "." type ".f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9},"    \
        " {%0, %1, %2, %3};"                                                                                           \
        : "+f"(acc[0]), "+f"(acc[1]), "+f"(acc[2]), "+f"(acc[3])                                                       \
        : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y))
    if constexpr (Bfloat) {
        TM_MMA("bf16");
    } else {
        TM_MMA("f16");
    }
#undef TM_MMA
}

// Four matrices of 8 rows of 16 bytes; lane i gives the address of row i % 8 of matrix i / 8.
template <bool Transposed> DEVICE void load_matrices(uint32_t (&to)[4], uint32_t address) {
    if constexpr (Transposed) {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                     : "r"(address)
                     : "memory");
    } else {
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                     : "r"(address)
                     : "memory");
    }
}

// accumulators (16 x 8) += a (16 rows) times b (8 rows), over 32 bytes of k.
#define TM_DEFINE_MMA(name, Acc, constraint, instruction)                                                              \
    DEVICE void name(Acc *acc, const uint32_t *a, const uint32_t *b) {                                                 \
        asm volatile("mma.sync.aligned." instruction                                                                   \
                     " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"                                \
                     : constraint(acc[0]), constraint(acc[1]), constraint(acc[2]), constraint(acc[3])                  \
                     : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));                              \
    }
TM_DEFINE_MMA(mma_bf16, float, "+f", "m16n8k16.row.col.f32.bf16.bf16.f32")
TM_DEFINE_MMA(mma_f16, float, "+f", "m16n8k16.row.col.f32.f16.f16.f32")
TM_DEFINE_MMA(mma_tf32, float, "+f", "m16n8k8.row.col.f32.tf32.tf32.f32")
TM_DEFINE_MMA(mma_i8_i8, uint32_t, "+r", "m16n8k32.row.col.s32.s8.s8.s32")
TM_DEFINE_MMA(mma_u8_i8, uint32_t, "+r", "m16n8k32.row.col.s32.u8.s8.s32")
TM_DEFINE_MMA(mma_i8_u8, uint32_t, "+r", "m16n8k32.row.col.s32.s8.u8.s32")
TM_DEFINE_MMA(mma_u8_u8, uint32_t, "+r", "m16n8k32.row.col.s32.u8.u8.s32")
#undef TM_DEFINE_MMA

// Tensor cores ignore the low 13 bits, so before sm_90, adding half of the last one that they keep rounds. Values that
// would round to infinity are then left to be truncated, and adding zero gives a NaN a high bit that survives.
DEVICE uint32_t rounded_to_tf32(uint32_t bits) {
    const float x = __uint_as_float(bits);
#if __CUDA_ARCH__ >= 900
    asm("cvt.rn.tf32.f32 %0, %1;" : "=r"(bits) : "f"(x));
    return bits;
#else
    return fabsf(x) < 0x1.ffep127F ? bits + 0x1000 : __float_as_uint(__fadd_rn(x, 0));
#endif
}

// Transposes an 8 x 8 matrix of 16-bit elements, of which lane 4 g + t holds (g, 2 t) and (g, 2 t + 1).
DEVICE uint32_t transpose_matrix(uint32_t pair) {
    asm volatile("movmatrix.sync.aligned.m8n8.trans.b16 %0, %0;" : "+r"(pair));
    return pair;
}
