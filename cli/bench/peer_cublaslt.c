/* cuBLASLt, with a workspace and the first algorithm that its heuristic gives. A shape is described to it only once. */
#include <stdlib.h>

#include "common/report.h"
#include "cublas.h"
#include "device.h"
#include "loader.h"

/* From cublasLt.h. */
enum { LAYOUT_BATCH = 5, LAYOUT_BATCH_STRIDE = 6, MATMUL_TRANSA = 3, NOT_SUPPORTED = 15 };
enum { MATMUL_A_SCALES = 17, MATMUL_FAST_ACCUM = 25, MATMUL_A_SCALE_MODE = 31 };
enum { PREFER_WORKSPACE_BYTES = 1, PREFER_REDUCTIONS = 3, REDUCE_IN_COMPUTE_TYPE = 2, REDUCE_ANYHOW = 7 };

typedef struct {
    uint64_t algorithm[8];
    size_t workspace_bytes;
    int state, others[5];
} heuristic_result;

typedef struct {
    bench_cublas_call call;
    void *operation, *layouts[3];
    heuristic_result choice;
    int status;
} description;

typedef int setter(void *descriptor, int attribute, const void *value, size_t bytes);
typedef int destroyer(void *descriptor);

typedef struct {
    int (*create)(void **handle);
    size_t (*get_version)(void);
    const char *(*status_name)(int status);
    int (*create_operation)(void **operation, int compute_type, int scale_type);
    int (*create_layout)(void **layout, int type, uint64_t rows, uint64_t cols, int64_t leading);
    int (*create_preference)(void **preference);
    setter *set_operation, *set_layout, *set_preference;
    destroyer *destroy, *destroy_operation, *destroy_layout, *destroy_preference;
    int (*heuristic)(void *handle, void *operation, void *a, void *b, void *c, void *d, void *preference, int wanted,
                     heuristic_result *results, int *found);
    int (*matmul)(void *handle, void *operation, const void *alpha, const void *a, void *a_layout, const void *b,
                  void *b_layout, const void *beta, const void *c, void *c_layout, void *d, void *d_layout,
                  const void *algorithm, void *workspace, size_t workspace_bytes, void *stream);
    void *handle, *preference;
    bench_arena workspace;
    description last;
} cublaslt;

static const bench_symbol symbols[] = {
    {"cublasLtCreate", offsetof(cublaslt, create)},
    {"cublasLtGetVersion", offsetof(cublaslt, get_version)},
    {"cublasLtGetStatusName", offsetof(cublaslt, status_name)},
    {"cublasLtMatmulDescCreate", offsetof(cublaslt, create_operation)},
    {"cublasLtMatrixLayoutCreate", offsetof(cublaslt, create_layout)},
    {"cublasLtMatmulPreferenceCreate", offsetof(cublaslt, create_preference)},
    {"cublasLtMatmulDescSetAttribute", offsetof(cublaslt, set_operation)},
    {"cublasLtMatrixLayoutSetAttribute", offsetof(cublaslt, set_layout)},
    {"cublasLtMatmulPreferenceSetAttribute", offsetof(cublaslt, set_preference)},
    {"cublasLtDestroy", offsetof(cublaslt, destroy)},
    {"cublasLtMatmulDescDestroy", offsetof(cublaslt, destroy_operation)},
    {"cublasLtMatrixLayoutDestroy", offsetof(cublaslt, destroy_layout)},
    {"cublasLtMatmulPreferenceDestroy", offsetof(cublaslt, destroy_preference)},
    {"cublasLtMatmulAlgoGetHeuristic", offsetof(cublaslt, heuristic)},
    {"cublasLtMatmul", offsetof(cublaslt, matmul)},
    {NULL, 0},
};

static void forget(cublaslt *library) {
    if (library->last.operation) library->destroy_operation(library->last.operation);
    for (int i = 0; i < 3; i++)
        if (library->last.layouts[i]) library->destroy_layout(library->last.layouts[i]);
    library->last = (description){0};
}

static int describe_matrix(const cublaslt *library, description *made, int index) {
    const bench_cublas_call *x = &made->call;
    const int sides[2] = {index == 1 ? x->k : x->m, index == 0 ? x->k : x->n},
              turned = index < 2 && x->transposes[index];
    void **layout = &made->layouts[index];
    int status = library->create_layout(layout, index < 2 ? x->input_type : x->output_type, (uint64_t)sides[turned],
                                        (uint64_t)sides[!turned], index < 2 ? x->leading[index] : x->m);
    if (!status && index < 2)
        status = library->set_operation(made->operation, MATMUL_TRANSA + index, &x->transposes[index], sizeof(int));
    if (status || x->batch == 1) return status;
    status = library->set_layout(*layout, LAYOUT_BATCH, &x->batch, sizeof x->batch);
    return status ? status
                  : library->set_layout(*layout, LAYOUT_BATCH_STRIDE, &x->batch_strides[index], sizeof(int64_t));
}

/* Each set of operands has its own. */
static int point_at_scales(const cublaslt *library, const description *made, const tilemm_problem *problem) {
    const tilemm_matrix *both[] = {&problem->b_scaling.scale, &problem->a_scaling.scale};
    int status = 0;
    for (int i = 0; i < 2 && made->call.has_scales && !status; i++) {
        const float *scales = (const float *)both[i]->data + both[i]->offset;
        status = library->set_operation(made->operation, MATMUL_A_SCALES + i, &scales, sizeof scales);
    }
    return status;
}

static int describe_fp8(const cublaslt *library, const description *made, const tilemm_problem *problem) {
    const int8_t yes = 1;
    const int *modes = made->call.scale_modes;
    int status = point_at_scales(library, made, problem);
    if (!status && made->call.sums_fast) status = library->set_operation(made->operation, MATMUL_FAST_ACCUM, &yes, 1);
    for (int i = 0; i < 2 && !status; i++)
        if (modes[i]) status = library->set_operation(made->operation, MATMUL_A_SCALE_MODE + i, &modes[i], sizeof(int));
    return status;
}

static int describe(const cublaslt *library, description *made, const tilemm_problem *problem) {
    const uint32_t reductions = made->call.has_narrow_output ? REDUCE_IN_COMPUTE_TYPE : REDUCE_ANYHOW;
    void *const *layouts = made->layouts;
    int found = 0, status = library->create_operation(&made->operation, made->call.compute_type, made->call.scale_type);
    for (int i = 0; i < 3 && !status; i++) status = describe_matrix(library, made, i);
    if (!status) status = describe_fp8(library, made, problem);
    if (!status)
        status = library->set_preference(library->preference, PREFER_REDUCTIONS, &reductions, sizeof reductions);
    if (!status)
        status = library->heuristic(library->handle, made->operation, layouts[0], layouts[1], layouts[2], layouts[2],
                                    library->preference, 1, &made->choice, &found);
    return status || found ? status : NOT_SUPPORTED;
}

static tilemm_status run(bench_device *device, bench_contender *contender, const tilemm_problem *problem) {
    cublaslt *library = contender->state;
    description *last = &library->last;
    bench_cublas_call call;
    void *at[3];
    if (problem->a.flags & TILEMM_HOST) return bench_refuse(contender, "no host operands");
    const tilemm_status stated = bench_cublas_call_of(contender, problem, &call, at);
    if (stated != TILEMM_OK) return stated;
    if (memcmp(&call, &last->call, sizeof call) != 0) {
        forget(library);
        last->call = call;
        last->status = describe(library, last, problem);
    }
    int status = last->status ? last->status : point_at_scales(library, last, problem);
    if (!status)
        status = library->matmul(library->handle, last->operation, bench_one((tilemm_type)problem->a.type), at[0],
                                 last->layouts[0], at[1], last->layouts[1], bench_zero(), at[2], last->layouts[2],
                                 at[2], last->layouts[2], last->choice.algorithm, library->workspace.memory,
                                 BENCH_CUBLAS_WORKSPACE_BYTES, device->info.native);
    return status == 0 ? TILEMM_OK : bench_refuse(contender, "%s", library->status_name(status));
}

static void close_cublaslt(bench_device *device, void *state) {
    cublaslt *library = state;
    forget(library);
    if (library->preference) library->destroy_preference(library->preference);
    if (library->handle) library->destroy(library->handle);
    bench_arena_release(device, &library->workspace);
    free(library);
}

static bool start(bench_device *device, cublaslt *library, bench_peer *peer) {
    const uint64_t bytes = BENCH_CUBLAS_WORKSPACE_BYTES;
    if (bench_arena_reserve(device, &library->workspace, bytes, false) != TILEMM_OK) return false;
    const double began = cli_seconds();
    int status = library->create(&library->handle);
    if (!status) status = library->create_preference(&library->preference);
    if (!status) status = library->set_preference(library->preference, PREFER_WORKSPACE_BYTES, &bytes, sizeof bytes);
    peer->start_seconds = cli_seconds() - began;
    if (status) bench_fail(TILEMM_ERROR_DEVICE, "cuBLASLt did not start: %s", library->status_name(status));
    bench_print_cublas_version(peer, (int)library->get_version());
    return status == 0;
}

bool bench_open_cublaslt(bench_device *device, const char *variable, bench_peer *peer) {
    void *file = bench_load_cublas(variable);
    cublaslt *library = file ? calloc(1, sizeof *library) : NULL;
    if (!library) return false;
    if (!bench_load_symbols(file, symbols, library) || !start(device, library, peer)) {
        close_cublaslt(device, library);
        return false;
    }
    peer->has_tf32 = true;
    peer->run = run;
    peer->state = library;
    peer->close = close_cublaslt;
    return true;
}
