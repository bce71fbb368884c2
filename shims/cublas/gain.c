/* tilemm wins where it uses the tensor cores and cuBLAS uses them badly or not at all: f32 and c64, operands whose rows
 * are not aligned to 16 bytes, and bytes that do not run along k. It pays for that with passes over the operands and
 * with more launches. So a call must be large, and must use each element many times. bench/cublas_gain.c times both
 * sides of these limits. */
#include "cublas/gain.h"

#include "common/settings.h"

typedef struct {
    double multiply_adds; /* real ones */
    double reuse;
} limits;

static const limits LEAST_FOR_GEMM = {1e9, 56};
static const limits LEAST_FOR_NARROW_GEMM = {4e9, 56};   /* where cuBLAS has the tensor cores too */
static const limits LEAST_THROUGH_POINTERS = {8e9, 256}; /* which adds a pass over each matrix */
static const limits LEAST_FOR_UPDATE = {8e9, 400};
static const limits LEAST_FOR_SYMM = {2e9, 0};
static const limits LEAST_FOR_FAST_F64 = {2.8e10, 1000};
static const limits LEAST_FOR_FAST_C128 = {1.4e10, 450};

enum {
    LEAST_LONGER_SIDE = 256,  /* of D; a smaller one leaves much of its tiles empty */
    LEAST_COMPLEX_SIDE = 512, /* a complex product's planes are four times as large, which a thin one does not repay */
    LEAST_SYMM_SIDE = 1024,   /* a thinner one does not repay filling in the other triangle */
    LEAST_DEEP_SIDE = 64,
    LEAST_DEEP_K = 1024,
    LEAST_DEEP_COMPLEX_K = 4096,
    WAVE_COLS = 8192 /* right-hand sides with which a leaf of trsm or trmm fills the chip */
};

static bool is_aligned(const tilemm_matrix *matrix) {
    const int64_t leading = matrix->row_stride == 1 ? matrix->col_stride : matrix->row_stride;
    if (matrix->flags & TILEMM_POINTERS) return leading * (int64_t)tilemm_type_size(matrix->type) % 16 == 0;
    const uint64_t strides = (uint64_t)(leading | matrix->batch_stride) * tilemm_type_size(matrix->type);
    return ((uintptr_t)matrix->data | strides) % 16 == 0;
}

static bool has_faster_method(const shim_call *call, const tilemm_problem *problem, bool rival_uses_tf32) {
    if ((call->type == TILEMM_F32 || call->type == TILEMM_C64) && !rival_uses_tf32) return true;
    if (call->routine != SHIM_gemm) return false;
    switch (call->type) {
    case TILEMM_F32:
    case TILEMM_F16:
    case TILEMM_BF16: return !is_aligned(&problem->a) || !is_aligned(&problem->b);
    case TILEMM_I8: return problem->a.col_stride != 1 || problem->b.row_stride != 1;
    case TILEMM_F64:
    case TILEMM_C128: return shim_settings.accuracy == TILEMM_ACCURACY_FAST; /* by residues */
    default: return false;
    }
}

static limits limits_of(const shim_call *call, bool is_indirect, bool is_narrow) {
    if (shim_has_side(call->routine)) return LEAST_FOR_SYMM;
    if (shim_updates_triangle(call->routine)) return LEAST_FOR_UPDATE;
    if (call->type == TILEMM_F64) return LEAST_FOR_FAST_F64;
    if (call->type == TILEMM_C128) return LEAST_FOR_FAST_C128;
    return is_indirect ? LEAST_THROUGH_POINTERS : is_narrow ? LEAST_FOR_NARROW_GEMM : LEAST_FOR_GEMM;
}

/* The leaves run one after another, in a time that does not shrink with the right-hand sides. The products between them
 * must repay that, for each row of the triangle. cuBLAS's own leaves are slower still for a wide solve from the left.
 */
static bool repays_leaves(const shim_call *call) {
    const int64_t sides = call->side == SHIM_RIGHT ? call->m : call->n;
    const double area = (double)call->k * (double)(sides < WAVE_COLS ? sides : WAVE_COLS);
    if (call->routine == SHIM_trmm) return area >= 0x3p24;
    return area >= 0x1p25 || (call->side == SHIM_LEFT && sides >= WAVE_COLS && call->k >= LEAST_LONGER_SIDE);
}

/* For a triangular result, cuBLAS splits k too little to fill the chip, or not at all. */
static bool is_deep_update(const shim_call *call) {
    return shim_updates_triangle(call->routine) && call->n >= LEAST_DEEP_SIDE &&
           call->k >= (shim_is_complex(call->type) ? LEAST_DEEP_COMPLEX_K : LEAST_DEEP_K);
}

static bool is_large(const shim_call *call, limits least) {
    const bool is_complex = shim_is_complex(call->type);
    if (is_deep_update(call)) return true;
    if (shim_has_side(call->routine) && !shim_is_triangular(call->routine) &&
        (call->m < LEAST_SYMM_SIDE || call->n < LEAST_SYMM_SIDE))
        return false;
    if (is_complex && (call->m < LEAST_COMPLEX_SIDE || call->n < LEAST_COMPLEX_SIDE)) return false;
    if (call->m < LEAST_LONGER_SIDE && call->n < LEAST_LONGER_SIDE) return false;
    if (shim_is_triangular(call->routine)) return repays_leaves(call);
    return shim_multiply_adds(call) * (is_complex ? 4 : 1) >= least.multiply_adds && shim_reuse(call) >= least.reuse;
}

shim_outcome cublas_expect(const shim_call *call, const tilemm_problem *problem, bool rival_uses_tf32,
                           bool has_device_scalars) {
    if (!has_faster_method(call, problem, rival_uses_tf32)) return SHIM_AS_FAST;
    const bool is_indirect = has_device_scalars || problem->a.flags & TILEMM_POINTERS;
    const bool is_narrow = rival_uses_tf32 || tilemm_type_size(call->type) < 4;
    return is_large(call, limits_of(call, is_indirect, is_narrow)) ? SHIM_ON_GPU : SHIM_SMALL;
}

/* The H100 was measured, and the others are the same chip with the same ratio of tensor to plain arithmetic. */
bool cublas_is_measured_gpu(const char *name) {
    return strstr(name, "H100") || strstr(name, "H200") || strstr(name, "H800");
}
