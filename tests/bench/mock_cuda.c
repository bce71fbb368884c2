/* Preloaded, this makes the CPU queue look like a CUDA device with cuBLAS. It is compiled against NVIDIA's headers, so
 * the benchmark's own declarations and constants are tested against the real ones.
 * Time is simulated: a product of tilemm's takes 10 us, cuBLAS's 25 us, and 15 us with TF32. cuBLASLt's take 20 us
 * for a batch of three, and else 30. */
#include <cublasLt.h>
#include <cublas_v2.h>
#include <cuda.h>
#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "tilemm.h"

enum { MAX_NODES = 256 };

struct CUevent_st {
    double ms;
};

struct CUgraph_st {
    int count;
    tilemm_problem problems[MAX_NODES];
    double ms[MAX_NODES];
};

static double clock_ms;
static CUgraph capturing;
static CUcontext current_context;
static char context_marker, stream_marker;
static struct { bool has_stream, has_workspace, sums_in_full; } blas;

static tilemm_status launch(const tilemm_problem *problem, double ms) {
    if (capturing) {
        if (capturing->count == MAX_NODES) abort();
        capturing->problems[capturing->count] = *problem;
        capturing->ms[capturing->count++] = ms;
        return TILEMM_OK;
    }
    tilemm_status (*real)(tilemm_queue *, const tilemm_problem *) = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "tilemm_gemm");
    clock_ms += ms;
    return real(NULL, problem);
}

tilemm_status tilemm_gemm(tilemm_queue *queue, const tilemm_problem *problem) {
    (void)queue;
    return launch(problem, 0.010);
}

tilemm_status tilemm_quantize(tilemm_queue *queue, const tilemm_quantization *quantization) {
    __typeof__(tilemm_quantize) *real = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "tilemm_quantize");
    if (capturing) return TILEMM_ERROR_UNSUPPORTED;
    clock_ms += 0.010;
    return real(queue, quantization);
}

tilemm_status tilemm_get_queue(tilemm_queue *queue, tilemm_device_info *info) {
    (void)queue;
    *info = (tilemm_device_info){sizeof *info, 1, "cuda:0", "Mock <GPU>", "", 1ULL << 32, 1, 0x7FE, &stream_marker};
    return TILEMM_OK;
}

static CUresult on_stream(CUstream stream) {
    return stream == (CUstream)&stream_marker && current_context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuInit(unsigned flags) { return flags ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS; }

CUresult cuGetErrorName(CUresult error, const char **name) {
    *name = error ? "MOCK_ERROR" : "CUDA_SUCCESS";
    return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *context, CUdevice device) {
    *context = (CUcontext)&context_marker;
    return device == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext *context) {
    return cuDevicePrimaryCtxRetain(context, stream != (CUstream)&stream_marker);
}

CUresult cuCtxSetCurrent(CUcontext context) {
    current_context = context;
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    *event = calloc(1, sizeof **event);
    return flags & CU_EVENT_DISABLE_TIMING || !current_context ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
    free(event);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    event->ms = clock_ms;
    return capturing ? CUDA_ERROR_CAPTURED_EVENT : on_stream(stream);
}

CUresult cuEventSynchronize(CUevent event) { return event ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE; }

CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent stop) {
    *ms = (float)(stop->ms - start->ms);
    return CUDA_SUCCESS;
}

/* The header maps the name above to its second version; drivers export the first as well. */
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *ms, CUevent start, CUevent stop) { return cuEventElapsedTime_v2(ms, start, stop); }

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void *argument) {
    function(argument);
    return on_stream(stream);
}

/* It moves a byte in a nanosecond, and like tilemm_quantize it cannot be captured. */
CUresult cuMemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t bytes, CUstream stream) {
    if (capturing) return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    memcpy((void *)(uintptr_t)to, (const void *)(uintptr_t)from, bytes); /* NOLINT(performance-no-int-to-ptr) */
    clock_ms += 1e-6 * (double)bytes;
    return on_stream(stream);
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
    if (capturing || mode != CU_STREAM_CAPTURE_MODE_RELAXED) return CUDA_ERROR_INVALID_VALUE;
    capturing = calloc(1, sizeof *capturing);
    return on_stream(stream);
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
    *graph = capturing;
    capturing = NULL;
    return on_stream(stream);
}

CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph, unsigned long long flags) {
    CUgraph copy = flags ? NULL : malloc(sizeof *copy);
    if (!copy) return CUDA_ERROR_INVALID_VALUE;
    *copy = *graph;
    *executable = (CUgraphExec)copy;
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph) {
    free(graph);
    return CUDA_SUCCESS;
}

CUresult cuGraphExecDestroy(CUgraphExec executable) { return cuGraphDestroy((CUgraph)executable); }

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream) {
    CUgraph graph = (CUgraph)executable;
    for (int i = 0; i < graph->count; i++)
        if (launch(&graph->problems[i], graph->ms[i]) != TILEMM_OK) return CUDA_ERROR_LAUNCH_FAILED;
    return on_stream(stream);
}

static cublasStatus_t with(cublasHandle_t handle) {
    return handle == (cublasHandle_t)&blas && current_context ? CUBLAS_STATUS_SUCCESS : CUBLAS_STATUS_NOT_INITIALIZED;
}

cublasStatus_t cublasCreate(cublasHandle_t *handle) {
    *handle = (cublasHandle_t)&blas;
    return with(*handle);
}

cublasStatus_t cublasDestroy(cublasHandle_t handle) { return with(handle); }

cublasStatus_t cublasGetVersion(cublasHandle_t handle, int *version) {
    *version = 130102;
    return with(handle);
}

cublasStatus_t cublasSetStream(cublasHandle_t handle, cudaStream_t stream) {
    blas.has_stream = on_stream(stream) == CUDA_SUCCESS;
    blas.has_workspace = false;
    return with(handle);
}

cublasStatus_t cublasSetWorkspace(cublasHandle_t handle, void *memory, size_t bytes) {
    blas.has_workspace = memory && bytes >= 32 << 20;
    return with(handle);
}

cublasStatus_t cublasSetMathMode(cublasHandle_t handle, cublasMath_t mode) {
    blas.sums_in_full = mode == (CUBLAS_DEFAULT_MATH | CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION);
    return with(handle);
}

const char *cublasGetStatusName(cublasStatus_t status) { return status ? "MOCK_REFUSAL" : "CUBLAS_STATUS_SUCCESS"; }

static tilemm_matrix view(const void *data, cudaDataType type, int leading, long long stride, cublasOperation_t how) {
    static const tilemm_type types[] = {
        [CUDA_R_64F] = TILEMM_F64,   [CUDA_R_32F] = TILEMM_F32,  [CUDA_R_16F] = TILEMM_F16,
        [CUDA_R_16BF] = TILEMM_BF16, [CUDA_R_8I] = TILEMM_I8,    [CUDA_R_32I] = TILEMM_I32,
        [CUDA_C_32F] = TILEMM_C64,   [CUDA_C_64F] = TILEMM_C128, [CUDA_R_8F_E4M3] = TILEMM_E4M3};
    tilemm_matrix matrix = tilemm_by_columns(data, types[type], leading);
    matrix.batch_stride = stride;
    return how == CUBLAS_OP_N ? matrix : tilemm_transposed(matrix);
}

static tilemm_scalar scalar(const void *value, cublasComputeType_t compute) {
    if (compute == CUBLAS_COMPUTE_32I) return tilemm_integer(*(const int *)value);
    return tilemm_real(compute == CUBLAS_COMPUTE_64F ? *(const double *)value : *(const float *)value);
}

static bool is_right_compute_type(cublasComputeType_t compute, cudaDataType input) {
    if (input == CUDA_R_64F || input == CUDA_C_64F) return compute == CUBLAS_COMPUTE_64F;
    if (input == CUDA_R_8I) return compute == CUBLAS_COMPUTE_32I;
    return compute == CUBLAS_COMPUTE_32F || compute == CUBLAS_COMPUTE_32F_FAST_TF32;
}

static bool is_narrow(cudaDataType type) { return type == CUDA_R_16F || type == CUDA_R_16BF; }

cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t handle, cublasOperation_t a_how, cublasOperation_t b_how,
                                          int m, int n, int k, const void *alpha, const void *a, cudaDataType a_type,
                                          int lda, long long a_stride, const void *b, cudaDataType b_type, int ldb,
                                          long long b_stride, const void *beta, void *c, cudaDataType c_type, int ldc,
                                          long long c_stride, int batch, cublasComputeType_t compute,
                                          cublasGemmAlgo_t algorithm) {
    const bool tf32 = compute == CUBLAS_COMPUTE_32F_FAST_TF32;
    if (!blas.has_stream || !blas.has_workspace || blas.sums_in_full != is_narrow(c_type) ||
        algorithm != CUBLAS_GEMM_DEFAULT || !is_right_compute_type(compute, a_type) ||
        lda < (a_how == CUBLAS_OP_N ? m : k) || ldb < (b_how == CUBLAS_OP_N ? k : n))
        return CUBLAS_STATUS_INVALID_VALUE;
    if (a_type == CUDA_R_8I && lda % 4) return CUBLAS_STATUS_NOT_SUPPORTED;
    tilemm_problem problem =
        tilemm_product(m, n, k, view(a, a_type, lda, a_stride, a_how), view(b, b_type, ldb, b_stride, b_how),
                       view(c, c_type, ldc, c_stride, CUBLAS_OP_N));
    problem.c = problem.d;
    problem.batch = batch;
    problem.alpha = scalar(alpha, compute);
    problem.beta = scalar(beta, compute);
    return launch(&problem, tf32 ? 0.015 : 0.025) == TILEMM_OK ? with(handle) : CUBLAS_STATUS_INVALID_VALUE;
}

cublasStatus_t cublasGemmEx(cublasHandle_t handle, cublasOperation_t a_how, cublasOperation_t b_how, int m, int n,
                            int k, const void *alpha, const void *a, cudaDataType a_type, int lda, const void *b,
                            cudaDataType b_type, int ldb, const void *beta, void *c, cudaDataType c_type, int ldc,
                            cublasComputeType_t compute, cublasGemmAlgo_t algorithm) {
    return cublasGemmStridedBatchedEx(handle, a_how, b_how, m, n, k, alpha, a, a_type, lda, 0, b, b_type, ldb, 0, beta,
                                      c, c_type, ldc, 0, 1, compute, algorithm);
}

/* ---- cuBLASLt: each descriptor is its attributes' values, by number ---- */

enum { LT_ATTRIBUTES = 64 };

static cublasStatus_t lt_create(void *descriptor, const int64_t first[5]) {
    int64_t *values = calloc(LT_ATTRIBUTES, sizeof *values);
    if (!values) abort();
    memcpy(values, first, 5 * sizeof *first);
    memcpy(descriptor, &values, sizeof values);
    return CUBLAS_STATUS_SUCCESS;
}

static int64_t lt_get(const void *descriptor, int attribute) { return ((const int64_t *)descriptor)[attribute]; }

#define LT_DESCRIPTOR(kind, attributes)                                                                                \
    cublasStatus_t cublasLt##kind##SetAttribute(cublasLt##kind##_t of, attributes which, const void *value,            \
                                                size_t bytes) {                                                        \
        memcpy((int64_t *)of + which, value, bytes);                                                                   \
        return CUBLAS_STATUS_SUCCESS;                                                                                  \
    }                                                                                                                  \
    cublasStatus_t cublasLt##kind##Destroy(cublasLt##kind##_t of) {                                                    \
        free(of);                                                                                                      \
        return CUBLAS_STATUS_SUCCESS;                                                                                  \
    }
LT_DESCRIPTOR(MatmulDesc, cublasLtMatmulDescAttributes_t)
LT_DESCRIPTOR(MatrixLayout, cublasLtMatrixLayoutAttribute_t)
LT_DESCRIPTOR(MatmulPreference, cublasLtMatmulPreferenceAttributes_t)

cublasStatus_t cublasLtCreate(cublasLtHandle_t *handle) { return cublasCreate((cublasHandle_t *)handle); }
cublasStatus_t cublasLtDestroy(cublasLtHandle_t handle) { return with((cublasHandle_t)handle); }
size_t cublasLtGetVersion(void) { return 130102; }
const char *cublasLtGetStatusName(cublasStatus_t status) { return cublasGetStatusName(status); }
cublasStatus_t cublasLtMatmulPreferenceCreate(cublasLtMatmulPreference_t *made) {
    return lt_create(made, (int64_t[5]){0});
}

cublasStatus_t cublasLtMatmulDescCreate(cublasLtMatmulDesc_t *made, cublasComputeType_t compute, cudaDataType_t scale) {
    return lt_create(made, (int64_t[5]){compute, scale});
}

cublasStatus_t cublasLtMatrixLayoutCreate(cublasLtMatrixLayout_t *made, cudaDataType type, uint64_t rows, uint64_t cols,
                                          int64_t leading) {
    return lt_create(made, (int64_t[5]){type, CUBLASLT_ORDER_COL, (int64_t)rows, (int64_t)cols, leading});
}

cublasStatus_t cublasLtMatmulAlgoGetHeuristic(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation,
                                              cublasLtMatrixLayout_t a, cublasLtMatrixLayout_t b,
                                              cublasLtMatrixLayout_t c, cublasLtMatrixLayout_t d,
                                              cublasLtMatmulPreference_t preference, int wanted,
                                              cublasLtMatmulHeuristicResult_t results[], int *found) {
    const cudaDataType input = (cudaDataType)lt_get(a, CUBLASLT_MATRIX_LAYOUT_TYPE),
                       output = (cudaDataType)lt_get(d, CUBLASLT_MATRIX_LAYOUT_TYPE);
    const int64_t reductions = lt_get(preference, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK);
    if (c != d || wanted != 1 || input != lt_get(b, CUBLASLT_MATRIX_LAYOUT_TYPE) ||
        !lt_get(preference, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES) ||
        !is_right_compute_type((cublasComputeType_t)lt_get(operation, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE), input) ||
        lt_get(operation, CUBLASLT_MATMUL_DESC_SCALE_TYPE) != (is_narrow(output) ? CUDA_R_32F : output) ||
        reductions != (is_narrow(output) ? CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE : CUBLASLT_REDUCTION_SCHEME_MASK))
        return CUBLAS_STATUS_INVALID_VALUE;
    results[0] = (cublasLtMatmulHeuristicResult_t){.algo.data[7] = 1};
    *found = input != CUDA_R_8I || lt_get(a, CUBLASLT_MATRIX_LAYOUT_LD) % 4 == 0;
    return with((cublasHandle_t)handle);
}

static tilemm_matrix lt_view(const void *data, cublasLtMatrixLayout_t layout, int64_t how) {
    return view(data, (cudaDataType)lt_get(layout, CUBLASLT_MATRIX_LAYOUT_TYPE),
                (int)lt_get(layout, CUBLASLT_MATRIX_LAYOUT_LD),
                lt_get(layout, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET), (cublasOperation_t)how);
}

/* Of a matrix with k as its columns. Square blocks lie along k, padded to four, and the others across it. */
static tilemm_scaling lt_scaling(cublasLtMatmulDesc_t operation, int pointer, int mode, int64_t rows, int64_t k) {
    const float *scales = ((const float *const *)operation)[pointer];
    if (!scales) return (tilemm_scaling){0};
    switch (lt_get(operation, mode)) {
    case CUBLASLT_MATMUL_MATRIX_SCALE_OUTER_VEC_32F: return tilemm_scales(tilemm_by_rows(scales, TILEMM_F32, 1), 1, 0);
    case CUBLASLT_MATMUL_MATRIX_SCALE_VEC128_32F:
        return tilemm_scales(tilemm_by_columns(scales, TILEMM_F32, rows), 1, 128);
    case CUBLASLT_MATMUL_MATRIX_SCALE_BLK128x128_32F:
        return tilemm_scales(tilemm_by_rows(scales, TILEMM_F32, (k + 511) / 512 * 4), 128, 128);
    default: return tilemm_scales(tilemm_by_rows(scales, TILEMM_F32, 0), 0, 0);
    }
}

cublasStatus_t cublasLtMatmul(cublasLtHandle_t handle, cublasLtMatmulDesc_t operation, const void *alpha, const void *a,
                              cublasLtMatrixLayout_t a_layout, const void *b, cublasLtMatrixLayout_t b_layout,
                              const void *beta, const void *c, cublasLtMatrixLayout_t c_layout, void *d,
                              cublasLtMatrixLayout_t d_layout, const cublasLtMatmulAlgo_t *algorithm, void *workspace,
                              size_t workspace_bytes, cudaStream_t stream) {
    const int64_t a_how = lt_get(operation, CUBLASLT_MATMUL_DESC_TRANSA),
                  b_how = lt_get(operation, CUBLASLT_MATMUL_DESC_TRANSB);
    const int rows = CUBLASLT_MATRIX_LAYOUT_ROWS, cols = CUBLASLT_MATRIX_LAYOUT_COLS;
    const cublasComputeType_t compute = (cublasComputeType_t)lt_get(operation, CUBLASLT_MATMUL_DESC_COMPUTE_TYPE);
    tilemm_problem problem =
        tilemm_product(lt_get(a_layout, a_how ? cols : rows), lt_get(b_layout, b_how ? rows : cols),
                       lt_get(a_layout, a_how ? rows : cols), lt_view(a, a_layout, a_how), lt_view(b, b_layout, b_how),
                       lt_view(d, d_layout, CUBLAS_OP_N));
    problem.c = lt_view(c, c_layout, CUBLAS_OP_N);
    problem.a_scaling = lt_scaling(operation, CUBLASLT_MATMUL_DESC_A_SCALE_POINTER, CUBLASLT_MATMUL_DESC_A_SCALE_MODE,
                                   problem.m, problem.k);
    const tilemm_scaling turned = lt_scaling(operation, CUBLASLT_MATMUL_DESC_B_SCALE_POINTER,
                                             CUBLASLT_MATMUL_DESC_B_SCALE_MODE, problem.n, problem.k);
    problem.b_scaling = tilemm_scales(tilemm_transposed(turned.scale), turned.block_cols, turned.block_rows);
    problem.batch =
        lt_get(d_layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) ? lt_get(d_layout, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT) : 1;
    problem.alpha = scalar(alpha, compute);
    problem.beta = scalar(beta, compute);
    if (algorithm->data[7] != 1 || !workspace || !workspace_bytes || on_stream(stream) != CUDA_SUCCESS ||
        problem.m != lt_get(d_layout, rows) || problem.n != lt_get(d_layout, cols) ||
        problem.k != lt_get(b_layout, b_how ? cols : rows))
        return CUBLAS_STATUS_INVALID_VALUE;
    return launch(&problem, problem.batch == 3 ? 0.02 : 0.03) == TILEMM_OK ? with((cublasHandle_t)handle)
                                                                           : CUBLAS_STATUS_INVALID_VALUE;
}
