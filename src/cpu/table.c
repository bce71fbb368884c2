#include "cpu/table.h"

#include "base/arithmetic.h"

#define ONLY(type) (1U << TILEMM_##type)
#define BYTES (ONLY(I8) | ONLY(U8))
#define INTEGERS (BYTES | ONLY(I32) | ONLY(I64))

/* The rows that every instruction set has. */
// clang-format off
#define ROWS(set, features)                                                                                            \
    {"cpu_" #set "_f32", &tm_##set##_routines, features, ONLY(F32), TM_CELL_F32},                                      \
    {"cpu_" #set "_f64", &tm_##set##_routines, features, ONLY(F64), TM_CELL_F64},                                      \
    {"cpu_" #set "_c64", &tm_##set##_routines, features, ONLY(C64), TM_CELL_C64},                                      \
    {"cpu_" #set "_c128", &tm_##set##_routines, features, ONLY(C128), TM_CELL_C128},                                   \
    {"cpu_" #set "_f16", &tm_##set##_routines, features, ONLY(F16), TM_CELL_F32},                                      \
    {"cpu_" #set "_bf16", &tm_##set##_routines, features, ONLY(BF16), TM_CELL_F32},                                    \
    {"cpu_" #set "_i32", &tm_##set##_routines, features, ONLY(I32), TM_CELL_I32},                                      \
    {"cpu_" #set "_i64", &tm_##set##_routines, features, ONLY(I64), TM_CELL_I64}
// clang-format on

const tm_cpu_kernel tm_cpu_kernels[] = {
#if defined(__x86_64__)
    {"cpu_avx512bf16_bf16", &tm_avx512_routines, TM_CPU_AVX512 | TM_CPU_AVX512_BF16, ONLY(BF16), TM_CELL_BF16_PAIR},
    {"cpu_avx512vnni_i8", &tm_avx512_routines, TM_CPU_AVX512 | TM_CPU_AVX512_VNNI, BYTES, TM_CELL_I8_QUAD},
    ROWS(avx512, TM_CPU_AVX512),
    ROWS(avx2, TM_CPU_AVX2),
    {"cpu_avx2_i8", &tm_avx2_routines, TM_CPU_AVX2, BYTES, TM_CELL_I16_PAIR},
#elif defined(__aarch64__)
    ROWS(neon, TM_CPU_NEON),
    {"cpu_neon_i8", &tm_neon_routines, TM_CPU_NEON, BYTES, TM_CELL_I32},
#endif
    ROWS(portable, 0),
    {"cpu_portable_i8", &tm_portable_routines, 0, BYTES, TM_CELL_I32},

#if defined(__x86_64__)
    {"cpu_avx512_limbs_i16", &tm_avx512_routines, TM_CPU_AVX512, INTEGERS, TM_CELL_I16_PAIR},
    {"cpu_avx512_limbs_f64", &tm_avx512_routines, TM_CPU_AVX512, INTEGERS, TM_CELL_F64},
    {"cpu_avx2_limbs_i16", &tm_avx2_routines, TM_CPU_AVX2, INTEGERS, TM_CELL_I16_PAIR},
    {"cpu_avx2_limbs_f64", &tm_avx2_routines, TM_CPU_AVX2, INTEGERS, TM_CELL_F64},
#elif defined(__aarch64__)
    {"cpu_neon_limbs_f64", &tm_neon_routines, TM_CPU_NEON, INTEGERS, TM_CELL_F64},
#endif
    {"cpu_portable_limbs_f64", &tm_portable_routines, 0, INTEGERS, TM_CELL_F64},
};

const int tm_cpu_kernel_count = TM_COUNT(tm_cpu_kernels);
