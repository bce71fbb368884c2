/* Which calls the drop-in takes, and what it asks of tilemm. This program's own functions stand in for tilemm's, so the
 * matrices need not exist. The drop-in reads its variables once, so each case runs in a child. */
#include <cublasLt.h>
#include <cublas_v2.h>
#include <dlfcn.h>
#include <sys/wait.h>

#include "counts.h"
#include "double.h"

enum { LARGE = 4096, PASSED = 99 };

static struct cublasContext context = {.status = PASSED};
static const char *gpu_name = "NVIDIA H100 80GB HBM3";
static tilemm_status answer;
static tilemm_problem asked;
static void *asked_stream, *const somewhere = (void *)0x1000;
static const float one = 1;

tilemm_status tilemm_wrap(const char *device, void *native, tilemm_queue **queue) {
    (void)device;
    asked_stream = native;
    *queue = NULL;
    return TILEMM_OK;
}

tilemm_status tilemm_get_queue(tilemm_queue *queue, tilemm_device_info *info) {
    (void)queue;
    snprintf(info->name, sizeof info->name, "%s", gpu_name);
    return TILEMM_OK;
}

tilemm_status tilemm_gemm(tilemm_queue *queue, const tilemm_problem *problem) {
    (void)queue;
    asked = *problem;
    return answer;
}

tilemm_status tilemm_level3(tilemm_queue *queue, tilemm_routine routine, uint32_t options,
                            const tilemm_problem *problem) {
    (void)routine, (void)options;
    return tilemm_gemm(queue, problem);
}

/* Exactly one of the two libraries must have had the call. */
#define CHECK_OUTCOME(call, outcome)                                                                                   \
    do {                                                                                                               \
        context.calls = 0;                                                                                             \
        CHECK_EQUAL(call, (outcome) == SHIM_ON_GPU ? 0 : PASSED);                                                      \
        CHECK_EQUAL(last_outcome(), outcome);                                                                          \
        CHECK_EQUAL(context.calls, (outcome) != SHIM_ON_GPU);                                                          \
    } while (0)

static int sgemm(int m, int n, int k, int lda) {
    return cublasSgemm(&context, CUBLAS_OP_N, CUBLAS_OP_N, m, n, k, &one, somewhere, lda, somewhere, k, &one, somewhere,
                       m);
}

static int large(void) { return sgemm(LARGE, LARGE, LARGE, LARGE); }

static int gemm_ex(cudaDataType type, int lead, cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
    static const double scalar[2] = {1, 0};
    return cublasGemmEx(&context, CUBLAS_OP_N, CUBLAS_OP_N, LARGE, LARGE, LARGE, scalar, somewhere, type, lead,
                        somewhere, type, lead, scalar, somewhere, type, lead, compute, algorithm);
}

static void only_gains_are_taken(void) {
    context.stream = &context;
    CHECK_OUTCOME(large(), SHIM_ON_GPU);
    CHECK(asked_stream == &context && asked.accuracy == TILEMM_ACCURACY_DEFAULT && !asked.alpha_pointer);
    CHECK_OUTCOME(sgemm(64, 64, 64, 64), SHIM_SMALL);
    CHECK_OUTCOME(sgemm(16384, 16384, 8, 16384), SHIM_SMALL);
    CHECK_OUTCOME(sgemm(LARGE, LARGE, LARGE, LARGE - 1), SHIM_BAD_ARGUMENT);
    CHECK_OUTCOME(gemm_ex(CUDA_R_16BF, LARGE, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT), SHIM_AS_FAST);
    CHECK_OUTCOME(gemm_ex(CUDA_R_16BF, LARGE + 1, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT_TENSOR_OP), SHIM_ON_GPU);
    CHECK_OUTCOME(gemm_ex(CUDA_R_64F, LARGE, CUBLAS_COMPUTE_64F, CUBLAS_GEMM_DEFAULT), SHIM_AS_FAST);
    CHECK_OUTCOME(gemm_ex(CUDA_R_32F, LARGE, CUBLAS_COMPUTE_32F_PEDANTIC, CUBLAS_GEMM_DEFAULT), SHIM_PEDANTIC);
    CHECK_OUTCOME(gemm_ex(CUDA_R_32F, LARGE, CUBLAS_COMPUTE_32F_FAST_16BF, CUBLAS_GEMM_DEFAULT), SHIM_UNSUPPORTED);
    CHECK_OUTCOME(gemm_ex(CUDA_R_32F, LARGE, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_ALGO3), SHIM_UNSUPPORTED);
    CHECK_OUTCOME(gemm_ex(CUDA_R_8F_E4M3, LARGE, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT), SHIM_UNSUPPORTED);
    for (int n = 128; n <= 8192; n *= 64)
        CHECK_OUTCOME(cublasStrsm(&context, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, CUBLAS_DIAG_UNIT, n,
                                  8192, &one, somewhere, n, somewhere, n),
                      n == 128 ? SHIM_SMALL : SHIM_ON_GPU);
}

static void the_handles_modes_are_kept(void) {
    context.math_mode = CUBLAS_TF32_TENSOR_OP_MATH;
    CHECK_OUTCOME(large(), SHIM_AS_FAST);
    CHECK_OUTCOME(sgemm(LARGE, LARGE, LARGE, LARGE + 1), SHIM_ON_GPU);
    CHECK_EQUAL(asked.accuracy, TILEMM_ACCURACY_TF32);
    context.math_mode = 64; /* of some later release */
    CHECK_OUTCOME(large(), SHIM_UNSUPPORTED);
    context.math_mode = CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION;
    context.pointer_mode = CUBLAS_POINTER_MODE_DEVICE;
    CHECK_OUTCOME(large(), SHIM_ON_GPU);
    CHECK(asked.alpha_pointer == &one && asked.beta_pointer == &one && asked.accuracy == TILEMM_ACCURACY_DEFAULT);
    CHECK_OUTCOME(cublasSsyrk(&context, CUBLAS_FILL_MODE_LOWER, CUBLAS_OP_N, LARGE, LARGE, somewhere, somewhere, LARGE,
                              somewhere, somewhere, LARGE),
                  SHIM_UNSUPPORTED);
    context.multiprocessors = 32;
    CHECK_OUTCOME(large(), SHIM_UNSUPPORTED);
}

static void the_option_lowers_precision(void) {
    setenv("TILEMM_ACCURACY", "fast", 1);
    CHECK_OUTCOME(large(), SHIM_ON_GPU);
    CHECK_EQUAL(asked.accuracy, TILEMM_ACCURACY_FAST);
    CHECK_OUTCOME(gemm_ex(CUDA_R_64F, LARGE, CUBLAS_COMPUTE_64F, CUBLAS_GEMM_DEFAULT), SHIM_ON_GPU);
    CHECK(asked.a.type == TILEMM_F64 && asked.accuracy == TILEMM_ACCURACY_FAST);
    CHECK_OUTCOME(gemm_ex(CUDA_C_64F, LARGE, CUBLAS_COMPUTE_64F, CUBLAS_GEMM_DEFAULT), SHIM_ON_GPU);
    CHECK_OUTCOME(gemm_ex(CUDA_R_64F, LARGE, CUBLAS_COMPUTE_64F_PEDANTIC, CUBLAS_GEMM_DEFAULT), SHIM_PEDANTIC);
    const double scalar = 1;
    CHECK_OUTCOME(cublasDgemm(&context, CUBLAS_OP_N, CUBLAS_OP_N, 16384, 16384, 512, &scalar, somewhere, 16384,
                              somewhere, 512, &scalar, somewhere, 16384),
                  SHIM_SMALL);
}

static void strict_is_left_to_cublas(void) {
    setenv("TILEMM_ACCURACY", "strict", 1);
    CHECK_OUTCOME(large(), SHIM_PEDANTIC);
}

static void nvidias_variable_forbids_tf32(void) {
    setenv("NVIDIA_TF32_OVERRIDE", "0", 1);
    context.math_mode = CUBLAS_TF32_TENSOR_OP_MATH;
    CHECK_OUTCOME(large(), SHIM_ON_GPU);
    CHECK_EQUAL(asked.accuracy, TILEMM_ACCURACY_DEFAULT);
}

static void other_gpus_are_left_alone(void) {
    gpu_name = "NVIDIA H20";
    CHECK_OUTCOME(large(), SHIM_OTHER_GPU);
}

static void failures_reach_cublas_if_nothing_was_written(void) {
    answer = TILEMM_ERROR_MEMORY;
    CHECK_OUTCOME(large(), SHIM_REFUSED);
    answer = TILEMM_OK;
    CHECK_OUTCOME(large(), SHIM_ON_GPU);
    answer = TILEMM_ERROR_DEVICE;
    CHECK(large() == CUBLAS_STATUS_EXECUTION_FAILED && context.calls == 0);
}

static int lt_matmul(cublasLtMatmulDesc_t operation, cublasLtMatrixLayout_t of_b, cublasLtMatrixLayout_t of_others) {
    return cublasLtMatmul((cublasLtHandle_t)&context, operation, &one, somewhere, of_others, somewhere, of_b, &one,
                          somewhere, of_others, somewhere, of_others, NULL, NULL, 0, (cudaStream_t)somewhere);
}

/* Every attribute that this cuBLASLt has is changed in turn. Only those that mean nothing without a bias may be
 * ignored. */
static void lt_passes_on_what_it_does_not_know(void) {
    cublasLtMatmulDescOpaque_t operation;
    cublasLtMatrixLayoutOpaque_t square, other;
    REQUIRE(!cublasLtMatrixLayoutInit(&square, CUDA_R_32F, LARGE, LARGE, LARGE) &&
            !cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
    CHECK_OUTCOME(lt_matmul(&operation, &square, &square), SHIM_ON_GPU);
    CHECK(asked_stream == somewhere);
    REQUIRE(!cublasLtMatrixLayoutInit(&other, CUDA_R_32F, LARGE, LARGE - 1, LARGE));
    CHECK_OUTCOME(lt_matmul(&operation, &other, &square), SHIM_BAD_ARGUMENT);
    CHECK(context.arguments[5] == (uintptr_t)&other && context.arguments[14] == (uintptr_t)somewhere);
    CHECK_OUTCOME(lt_matmul(&operation, NULL, &square), SHIM_BAD_ARGUMENT);
    other = square;
    REQUIRE(!cublasLtMatrixLayoutSetAttribute(&other, CUBLASLT_MATRIX_LAYOUT_PLANE_OFFSET, &(int64_t){64},
                                              sizeof(int64_t)));
    CHECK_OUTCOME(lt_matmul(&operation, &other, &square), SHIM_UNSUPPORTED);
    int changed = 0;
    for (int attribute = CUBLASLT_MATMUL_DESC_TRANSC; attribute < 100; attribute++) {
        const int64_t value = attribute == CUBLASLT_MATMUL_DESC_EPILOGUE ? CUBLASLT_EPILOGUE_GELU_AUX : 1;
        size_t bytes = 0;
        REQUIRE(!cublasLtMatmulDescInit(&operation, CUBLAS_COMPUTE_32F, CUDA_R_32F));
        if (attribute == CUBLASLT_MATMUL_DESC_BIAS_BATCH_STRIDE || attribute == CUBLASLT_MATMUL_DESC_BIAS_DATA_TYPE ||
            cublasLtMatmulDescGetAttribute(&operation, attribute, NULL, 0, &bytes) || bytes > sizeof value ||
            cublasLtMatmulDescSetAttribute(&operation, attribute, &value, bytes))
            continue;
        CHECK_OUTCOME(lt_matmul(&operation, &square, &square), SHIM_UNSUPPORTED);
        changed++;
    }
    CHECK(changed >= 12);
}

/* The plug-in was linked with cuBLAS 12, and this program with 13. */
static void each_caller_keeps_its_release(void) {
    void *plug_in = dlopen(PLUG_IN, RTLD_NOW);
    REQUIRE(plug_in);
    for (int round = 0; round < 2; round++) {
        CHECK_OUTCOME(((int (*)(void *))dlsym(plug_in, "multiply"))(&context), SHIM_SMALL);
        CHECK_EQUAL(context.release, 12);
        CHECK_OUTCOME(sgemm(1, 1, 1, 1), SHIM_SMALL);
        CHECK_EQUAL(context.release, 13);
    }
}

int main(void) {
    void (*const cases[])(void) = {only_gains_are_taken,
                                   the_handles_modes_are_kept,
                                   the_option_lowers_precision,
                                   strict_is_left_to_cublas,
                                   nvidias_variable_forbids_tf32,
                                   other_gpus_are_left_alone,
                                   failures_reach_cublas_if_nothing_was_written,
                                   lt_passes_on_what_it_does_not_know,
                                   each_caller_keeps_its_release};
    unsetenv("TILEMM_DEVICE");
    unsetenv("NVIDIA_TF32_OVERRIDE");
    for (size_t at = 0; at < sizeof cases / sizeof *cases; at++) {
        int status = -1;
        if (fork() == 0) {
            checks_failed = 0;
            start_counting();
            cases[at]();
            _exit(checks_failed > 0);
        }
        CHECK_THAT(wait(&status) > 0 && status == 0, "case %zu failed", at);
    }
    return check_summary();
}
