/* Random calls of every entry, through NVIDIA's own prototypes, with tilemm forced to take them.
 *
 * On a GPU, cuBLAS gets each call too, and is held to the same reference. Over the double, tilemm's queue is the CPU's,
 * and each call is made again in pedantic mode to see it passed on unchanged. */
#include <dlfcn.h>

#include "counts.h"
#include "entries.h"
#include "reference.h"

#ifdef ON_GPU
#include <cuda_runtime_api.h>
#else
#include "double.h"
#endif

/* The header has these for C++ only. They differ from f32's in their pointers' types alone. */
extern __typeof__(cublasSgemm_v2) cublasHgemm;
extern __typeof__(cublasSgemm_v2_64) cublasHgemm_64;
extern __typeof__(cublasSgemmBatched) cublasHgemmBatched;
extern __typeof__(cublasSgemmBatched_64) cublasHgemmBatched_64;
extern __typeof__(cublasSgemmStridedBatched) cublasHgemmStridedBatched;
extern __typeof__(cublasSgemmStridedBatched_64) cublasHgemmStridedBatched_64;

typedef enum { SINGLE, STRIDES, POINTERS, LT } form;

typedef struct {
    const char *name;
    shim_routine routine;
    int type;
    form form;
    int (*invoke)(void *function, cublasHandle_t handle, const call *x);
    int argument_count;
} entry;

static cublasHandle_t handle;
static cudaStream_t stream;
static operands *memory, before;
static void *their_library;
static uint64_t seed = 1;

#define TWENTY_THIRD(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, wanted, ...) wanted
#define COUNT_OF(...)                                                                                                  \
    TWENTY_THIRD(__VA_ARGS__, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1)
#define INVOKER(name, routine, type, form, ...)                                                                        \
    static int invoke_##name(void *function, cublasHandle_t own, const call *x) {                                      \
        return ((__typeof__(name) *)function)(own, __VA_ARGS__);                                                       \
    }
#define ROW(name, routine, type, form, ...) {#name, routine, type, form, invoke_##name, COUNT_OF(__VA_ARGS__)},
ENTRIES(INVOKER)

static cublasLtMatrixLayout_t layout(const call *x, cudaDataType type, bool is_turned, int rows, int cols, int lead,
                                     int64_t stride) {
    const int32_t order = x->is_by_rows ? CUBLASLT_ORDER_ROW : CUBLASLT_ORDER_COL;
    cublasLtMatrixLayout_t made;
    REQUIRE(
        !cublasLtMatrixLayoutCreate(&made, type, is_turned ? cols : rows, is_turned ? rows : cols, lead) &&
        !cublasLtMatrixLayoutSetAttribute(made, CUBLASLT_MATRIX_LAYOUT_ORDER, &order, sizeof order) &&
        !cublasLtMatrixLayoutSetAttribute(made, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT, &x->batch, sizeof x->batch) &&
        !cublasLtMatrixLayoutSetAttribute(made, CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, &stride, sizeof stride));
    return made;
}

static int invoke_lt(void *function, cublasHandle_t own, const call *x) {
    cublasLtMatmulDesc_t operation;
    cublasPointerMode_t mode;
    REQUIRE(
        !cublasGetPointerMode(own, &mode) &&
        !cublasLtMatmulDescCreate(&operation, x->compute, scale_type_of(x) == TILEMM_F32 ? CUDA_R_32F : x->result) &&
        !cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_POINTER_MODE, &mode, sizeof mode) &&
        !cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSA, &x->transa, sizeof x->transa) &&
        !cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_TRANSB, &x->transb, sizeof x->transb) &&
        !cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_EPILOGUE, &x->epilogue, sizeof x->epilogue) &&
        !cublasLtMatmulDescSetAttribute(operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, &x->bias, sizeof x->bias));
    cublasLtMatrixLayout_t layouts[] = {layout(x, x->input, x->transa, x->m, x->k, x->lda, x->a_stride),
                                        layout(x, x->input, x->transb, x->k, x->n, x->ldb, x->b_stride),
                                        layout(x, x->result, false, x->m, x->n, x->ldc, x->c_stride)};
    const int status = ((__typeof__(cublasLtMatmul) *)function)((cublasLtHandle_t)own, operation, x->alpha, x->a,
                                                                layouts[0], x->b, layouts[1], x->beta, x->c, layouts[2],
                                                                x->c, layouts[2], NULL, NULL, 0, stream);
    for (int i = 0; i < 3; i++) cublasLtMatrixLayoutDestroy(layouts[i]);
    cublasLtMatmulDescDestroy(operation);
    return status;
}

static const entry entries[] = {ENTRIES(ROW){"cublasLtMatmul", SHIM_gemm, -1, LT, invoke_lt, 0}};

static call choose_types(const entry *of, int round) {
    static const cudaDataType pairs[][2] = {
        {CUDA_R_32F, CUDA_R_32F}, {CUDA_R_16BF, CUDA_R_16BF}, {CUDA_R_16F, CUDA_R_16F}, {CUDA_R_16F, CUDA_R_32F},
        {CUDA_R_64F, CUDA_R_64F}, {CUDA_C_32F, CUDA_C_32F},   {CUDA_C_64F, CUDA_C_64F}, {CUDA_R_8I, CUDA_R_32I}};
    static const cublasLtEpilogue_t epilogues[] = {CUBLASLT_EPILOGUE_DEFAULT, CUBLASLT_EPILOGUE_BIAS,
                                                   CUBLASLT_EPILOGUE_RELU,    CUBLASLT_EPILOGUE_RELU_BIAS,
                                                   CUBLASLT_EPILOGUE_GELU,    CUBLASLT_EPILOGUE_GELU_BIAS};
    const int pair = round % (COUNT(pairs) - (of->form == LT));
    call x = {of->routine, of->type < 0 ? pairs[pair][0] : (cudaDataType)of->type,
              of->type < 0 ? pairs[pair][1] : (cudaDataType)of->type, CUBLAS_COMPUTE_32F,
              .epilogue = CUBLASLT_EPILOGUE_DEFAULT};
    if (types[type_of(x.input)].precision > 24) x.compute = CUBLAS_COMPUTE_64F;
    if (x.input == CUDA_R_8I) x.compute = CUBLAS_COMPUTE_32I;
    if (of->type == CUDA_R_16F) x.compute = CUBLAS_COMPUTE_16F;
    x.batch = of->form == SINGLE ? 1 : (int)random_between(&seed, 1, MOST_BATCH);
    if (of->form == LT && pair < 3) x.epilogue = epilogues[random_between(&seed, 0, pair ? 3 : 5)];
    x.is_by_rows = of->form == LT && x.epilogue == CUBLASLT_EPILOGUE_DEFAULT && random_between(&seed, 0, 1);
    return x;
}

static void place(const entry *of, call *x, bool has_device_scalars) {
    char *const starts[] = {memory->a, memory->b, memory->c};
    void **const fields[] = {&x->a, &x->b, &x->c};
    const long long strides[] = {x->a_stride, x->b_stride, x->c_stride};
    for (int i = 0; i < 3; i++) {
        for (int b = 0; b < MOST_BATCH; b++)
            before.pointers[i][b] = starts[i] + b * strides[i] * types[type_of(i < 2 ? x->input : x->result)].bytes;
        *fields[i] = of->form == POINTERS ? (void *)memory->pointers[i] : starts[i];
    }
    x->bias = x->epilogue & CUBLASLT_EPILOGUE_BIAS ? memory->bias : NULL;
    x->alpha = has_device_scalars ? memory->alpha : before.alpha;
    x->beta = has_device_scalars ? memory->beta : before.beta;
    cublasSetPointerMode(handle, has_device_scalars ? CUBLAS_POINTER_MODE_DEVICE : CUBLAS_POINTER_MODE_HOST);
}

#ifdef ON_GPU
static void copy(void *to, const void *from, size_t bytes) {
    REQUIRE(!cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream) && !cudaStreamSynchronize(stream));
}

static bool start(void) {
    if (cudaMalloc((void **)&memory, sizeof *memory) != cudaSuccess) return false;
    REQUIRE(!cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking) && !cublasCreate(&handle) &&
            !cublasSetStream(handle, stream));
    return true;
}
#else
static void copy(void *to, const void *from, size_t bytes) { memcpy(to, from, bytes); }

static bool start(void) {
    static struct cublasContext context;
    static operands room;
    handle = &context;
    memory = &room;
    return true;
}

tilemm_status tilemm_wrap(const char *device, void *native, tilemm_queue **queue) {
    CHECK(strcmp(device, "cuda") == 0 && native == stream);
    return tilemm_open("cpu", queue);
}
#endif

static void run_and_check(const entry *of, const call *x, void *function, bool is_ours) {
    static operands after;
    copy(memory, &before, sizeof before);
    const int status = of->invoke(function, handle, x), outcome = last_outcome();
    copy(after.c, memory->c, sizeof after.c);
    if (!is_ours && status == CUBLAS_STATUS_NOT_SUPPORTED) return;
    const int wrong = count_wrong(x, &before, after.c, !is_ours && x->epilogue & CUBLASLT_EPILOGUE_GELU ? 1e-3 : 0);
    CHECK_THAT(!status && !wrong && (!is_ours || outcome == SHIM_ON_GPU),
               "%s's %s, %s %dx%dx%d: status %d, outcome %d, %d wrong", is_ours ? "tilemm" : "cuBLAS", of->name,
               types[type_of(x->input)].name, x->m, x->n, x->k, status, outcome, wrong);
}

static void compare_with_theirs(const entry *of, const call *x, void *ours, void *theirs) {
#ifdef ON_GPU
    (void)ours;
    run_and_check(of, x, theirs, false);
#else
    if (of->form == LT) return;
    struct cublasContext direct = {.math_mode = CUBLAS_PEDANTIC_MATH, .status = 99}, passed = direct;
    of->invoke(theirs, &direct, x);
    bool is_same = of->invoke(ours, &passed, x) == 99 && passed.calls == 1 && strcmp(passed.name, of->name) == 0;
    for (int i = 0; i < of->argument_count; i++)
        is_same &= (uint32_t)passed.arguments[i] == (uint32_t)direct.arguments[i];
    CHECK_THAT(is_same && last_outcome() == SHIM_PEDANTIC, "%s was not passed on as it came", of->name);
#endif
}

int main(void) {
    setenv("TILEMM_DEVICE", "cuda", 1);
    start_counting();
    if (!start()) return check_skip("no CUDA device");
    Dl_info found;
    REQUIRE(dladdr(cublasGetMathMode, &found) && (their_library = dlopen(found.dli_fname, RTLD_LAZY)));
    for (const entry *each = entries; each < entries + COUNT(entries); each++) {
        void *ours = dlsym(RTLD_DEFAULT, each->name), *theirs = dlsym(their_library, each->name);
        REQUIRE(ours && theirs && ours != theirs);
        for (int round = 0; round < (each->form == LT ? 140 : each->type < 0 ? 24 : 8); round++) {
            call x = choose_types(each, round);
            randomise(&x, &before, &seed);
            place(each, &x,
                  x.routine == SHIM_gemm && x.compute != CUBLAS_COMPUTE_16F && random_between(&seed, 0, 2) == 0);
            run_and_check(each, &x, ours, true);
            compare_with_theirs(each, &x, ours, theirs);
        }
    }
    return check_summary();
}
