#include "cublas.h"

#include <limits.h>
#include <stdio.h>

#include "loader.h"

/* From cublas_api.h and library_types.h. */
enum { COMPUTE_32F = 68, COMPUTE_64F = 70, COMPUTE_32I = 72, COMPUTE_TF32 = 77 };
enum {
    R_32F = 0,
    R_64F = 1,
    R_16F = 2,
    R_8I = 3,
    C_32F = 4,
    C_64F = 5,
    R_32I = 10,
    R_16BF = 14,
    R_E4M3 = 28,
    R_E5M2 = 29
};
enum { ONE_SCALE = 0, OUTER_SCALES = 3, SCALES_OF_128 = 4, SCALES_OF_128X128 = 5 }; /* cublasLt.h */

static const struct {
    int data, compute; /* no compute type: not an input that cuBLAS takes */
} types[BENCH_MOST_TYPES] = {
    [TILEMM_F64] = {R_64F, COMPUTE_64F},   [TILEMM_F32] = {R_32F, COMPUTE_32F},  [TILEMM_F16] = {R_16F, COMPUTE_32F},
    [TILEMM_BF16] = {R_16BF, COMPUTE_32F}, [TILEMM_I8] = {R_8I, COMPUTE_32I},    [TILEMM_I32] = {R_32I, 0},
    [TILEMM_C64] = {C_32F, COMPUTE_32F},   [TILEMM_C128] = {C_64F, COMPUTE_64F}, [TILEMM_E4M3] = {R_E4M3, COMPUTE_32F},
    [TILEMM_E5M2] = {R_E5M2, COMPUTE_32F},
};

static const char *const library_names[] = {
    "libcublas.so.13",
    "libcublas.so.12",
    "libcublas.so.11",
    "$CUDA_HOME/lib64/libcublas.so.??",
    "$CUDA_PATH/lib64/libcublas.so.??",
    "/usr/local/cuda*/lib64/libcublas.so.??",
    "/opt/cuda/lib64/libcublas.so.??",
    "$CONDA_PREFIX/lib/libcublas.so.??",
    "$VIRTUAL_ENV/lib/python3*/site-packages/nvidia/*/lib/libcublas.so.??",
    "$HOME/.local/lib/python3*/site-packages/nvidia/*/lib/libcublas.so.??",
    "/usr/local/lib/python3*/*-packages/nvidia/*/lib/libcublas.so.??",
    "/opt/*/lib/python3*/site-packages/nvidia/*/lib/libcublas.so.??",
    "/opt/*/.venv/lib/python3*/site-packages/nvidia/*/lib/libcublas.so.??",
    NULL,
};

void *bench_load_cublas(const char *variable) { return bench_load_library(variable, library_names); }

void bench_print_cublas_version(bench_peer *peer, int version) {
    snprintf(peer->version, sizeof peer->version, "%d.%d.%d", version / 10000, version / 100 % 100, version % 100);
}

/* scales.c lays them out as cuBLASLt needs. */
static int scale_mode_of(const tilemm_scaling *scaling) {
    const int64_t area = scaling->block_rows * scaling->block_cols;
    if (area) return area > 128 ? SCALES_OF_128X128 : SCALES_OF_128;
    return scaling->block_rows + scaling->block_cols ? OUTER_SCALES : ONE_SCALE;
}

tilemm_status bench_cublas_call_of(bench_contender *contender, const tilemm_problem *p, bench_cublas_call *call,
                                   void *addresses[3]) {
    if (!types[p->a.type].compute) return bench_refuse(contender, "no %s", tilemm_type_name(p->a.type));
    if (p->m > INT_MAX || p->n > INT_MAX || p->k > INT_MAX || p->batch > INT_MAX)
        return bench_refuse(contender, "a size needs more than 31 bits");
    const bench_blas_view a = bench_blas_view_of(&p->a, p->k), b = bench_blas_view_of(&p->b, p->n);
    const bool tf32 = p->accuracy == TILEMM_ACCURACY_TF32 && (p->a.type == TILEMM_F32 || p->a.type == TILEMM_C64);
    const bool is_narrow = p->d.type == TILEMM_F16 || p->d.type == TILEMM_BF16;
    addresses[0] = b.address, addresses[1] = a.address;
    addresses[2] = bench_blas_view_of(&p->d, p->n).address;
    *call = (bench_cublas_call){.batch_strides = {p->b.batch_stride, p->a.batch_stride, p->d.batch_stride},
                                .m = (int)p->n,
                                .n = (int)p->m,
                                .k = (int)p->k,
                                .batch = (int)p->batch,
                                .transposes = {b.by_columns, a.by_columns},
                                .leading = {(int)b.leading, (int)a.leading},
                                .input_type = types[p->a.type].data,
                                .output_type = types[p->d.type].data,
                                .compute_type = tf32 ? COMPUTE_TF32 : types[p->a.type].compute,
                                .scale_type = is_narrow ? R_32F : types[p->d.type].data,
                                .has_narrow_output = is_narrow,
                                .scale_modes = {scale_mode_of(&p->b_scaling), scale_mode_of(&p->a_scaling)},
                                .has_scales = p->b_scaling.scale.type != TILEMM_ABSENT,
                                .sums_fast = p->accuracy == TILEMM_ACCURACY_FAST};
    return TILEMM_OK;
}
