/* cublasLtMatmul. Its algorithm and workspace say how cuBLASLt would go about the product, and are not needed. */
#include "cublas/attributes.h"
#include "cublas/gain.h"
#include "cublas/take.h"

typedef struct {
    const void *data, *layout;
} lt_matrix;

typedef struct {
    const lt_library *library;
    const void *operation;
    lt_matrix a, b, c, d;
    shim_outcome obstacle; /* the first reason to pass the call on; SHIM_ON_GPU while there is none */
} lt_call;

static const char SYMBOL[] = "cublasLtMatmul";

static void insist(lt_call *lt, bool condition, shim_outcome otherwise) {
    if (!condition && lt->obstacle == SHIM_ON_GPU) lt->obstacle = otherwise;
}

static int32_t narrow(lt_call *lt, const lt_kind *kind, const void *descriptor, int attribute) {
    int32_t value = 0;
    size_t written;
    insist(lt, kind->get(descriptor, attribute, &value, sizeof value, &written) == CB_SUCCESS, SHIM_BAD_ARGUMENT);
    return value;
}

static int64_t wide(lt_call *lt, const lt_kind *kind, const void *descriptor, int attribute) {
    int64_t value = 0;
    size_t written;
    insist(lt, kind->get(descriptor, attribute, &value, sizeof value, &written) == CB_SUCCESS, SHIM_BAD_ARGUMENT);
    return value;
}

static int32_t setting(lt_call *lt, int attribute) {
    return narrow(lt, &lt->library->operation, lt->operation, attribute);
}

/* The least that tells a small call from a large one. */
static void read_sizes(lt_call *lt, shim_call *call) {
    const lt_kind *layout = &lt->library->layout;
    call->transa = cublas_transposition(setting(lt, LT_TRANSA));
    call->type = cublas_type(narrow(lt, layout, lt->a.layout, LT_TYPE));
    call->m = wide(lt, layout, lt->d.layout, LT_ROWS);
    call->n = wide(lt, layout, lt->d.layout, LT_COLS);
    call->k = wide(lt, layout, lt->a.layout, call->transa == SHIM_PLAIN ? LT_COLS : LT_ROWS);
    call->batch = narrow(lt, layout, lt->d.layout, LT_BATCH);
}

/* The matrix as it is multiplied, which must have these sizes. */
static tilemm_matrix view_of(lt_call *lt, lt_matrix matrix, int transposition, int64_t rows, int64_t cols,
                             int64_t batch) {
    const lt_kind *kind = &lt->library->layout;
    const bool turned = transposition != SHIM_PLAIN;
    const int64_t stored_rows = turned ? cols : rows, stored_cols = turned ? rows : cols;
    const int64_t leading = wide(lt, kind, matrix.layout, LT_LEADING);
    const int order = narrow(lt, kind, matrix.layout, LT_ORDER);
    const tilemm_type type = cublas_type(narrow(lt, kind, matrix.layout, LT_TYPE));
    insist(lt, (order == LT_BY_COLUMNS || order == LT_BY_ROWS) && type && type != TILEMM_I8, SHIM_UNSUPPORTED);
    insist(lt,
           transposition && wide(lt, kind, matrix.layout, LT_ROWS) == stored_rows &&
               wide(lt, kind, matrix.layout, LT_COLS) == stored_cols &&
               narrow(lt, kind, matrix.layout, LT_BATCH) == batch &&
               leading >= (order == LT_BY_ROWS ? stored_cols : stored_rows),
           SHIM_BAD_ARGUMENT);
    tilemm_matrix view =
        ((order == LT_BY_ROWS) != turned ? tilemm_by_rows : tilemm_by_columns)(matrix.data, type, leading);
    view.batch_stride = batch > 1 ? wide(lt, kind, matrix.layout, LT_BATCH_STRIDE) : 0;
    return transposition == SHIM_ADJOINT ? tilemm_conjugated(view) : view;
}

/* The bias has one number for each row of D. cuBLASLt's GELU is the form with tanh. */
static void read_epilogue(lt_call *lt, tilemm_problem *problem) {
    const lt_kind *kind = &lt->library->operation;
    const int epilogue = setting(lt, LT_EPILOGUE), activation = epilogue & ~LT_EPILOGUE_BIAS;
    const int64_t address = wide(lt, kind, lt->operation, LT_BIAS);
    insist(lt, !address == !(epilogue & LT_EPILOGUE_BIAS), SHIM_UNSUPPORTED);
    if (epilogue == LT_EPILOGUE_NONE) return;
    insist(lt, epilogue == LT_EPILOGUE_BIAS || activation == LT_EPILOGUE_RELU || activation == LT_EPILOGUE_GELU,
           SHIM_UNSUPPORTED);
    insist(lt, problem->d.row_stride == 1 && !shim_is_complex(problem->d.type), SHIM_UNSUPPORTED);
    if (activation)
        problem->activation = activation == LT_EPILOGUE_RELU ? TILEMM_ACTIVATION_RELU : TILEMM_ACTIVATION_GELU_TANH;
    if (!(epilogue & LT_EPILOGUE_BIAS)) return;
    const int bias_type = setting(lt, LT_BIAS_TYPE);
    problem->bias = tilemm_by_columns(NULL, problem->d.type, 0);
    memcpy(&problem->bias.data, &address, sizeof problem->bias.data);
    problem->bias.batch_stride = wide(lt, kind, lt->operation, LT_BIAS_BATCH_STRIDE);
    insist(lt, bias_type == -1 || (int32_t)cublas_type(bias_type) == problem->d.type, SHIM_UNSUPPORTED);
}

static void read_the_rest(lt_call *lt, cublas_request *request) {
    tilemm_problem *problem = &request->problem;
    const void *const layouts[] = {lt->a.layout, lt->b.layout, lt->c.layout, lt->d.layout};
    problem->batch = request->call->batch;
    problem->c = view_of(lt, lt->c, SHIM_PLAIN, problem->m, problem->n, problem->batch);
    problem->d = view_of(lt, lt->d, SHIM_PLAIN, problem->m, problem->n, problem->batch);
    read_epilogue(lt, problem);
    insist(lt, cublas_scale_type(problem, request->compute_type) == cublas_type(setting(lt, LT_SCALE_TYPE)),
           SHIM_UNSUPPORTED);
    insist(lt, lt_has_nothing_else(&lt->library->operation, lt->operation), SHIM_UNSUPPORTED);
    for (int at = 0; at < 4; at++) insist(lt, lt_has_nothing_else(&lt->library->layout, layouts[at]), SHIM_UNSUPPORTED);
}

/* Each attribute takes a call to read, so only as many are read as it takes to see that the product is not for tilemm.
 */
static int take(lt_call *lt, shim_call *call, void *stream) {
    if (!lt->library) return cublas_pass_on(SYMBOL, call, SHIM_UNSUPPORTED, NULL);
    if (!lt->operation || !lt->a.layout || !lt->b.layout || !lt->c.layout || !lt->d.layout)
        return cublas_pass_on(SYMBOL, call, SHIM_BAD_ARGUMENT, NULL);
    read_sizes(lt, call);
    insist(lt, shim_multiply_adds(call) >= CUBLAS_LEAST_MULTIPLY_ADDS || cublas_is_forced(), SHIM_SMALL);
    if (lt->obstacle != SHIM_ON_GPU) return cublas_pass_on(SYMBOL, call, lt->obstacle, NULL);

    const int64_t m = call->m, n = call->n, k = call->k, batch = call->batch;
    const tilemm_matrix a = view_of(lt, lt->a, call->transa, m, k, batch);
    const tilemm_matrix b = view_of(lt, lt->b, cublas_transposition(setting(lt, LT_TRANSB)), k, n, batch);
    cublas_request request = {SYMBOL,
                              call,
                              tilemm_product(m, n, k, a, b, (tilemm_matrix){0}),
                              setting(lt, LT_COMPUTE_TYPE),
                              setting(lt, LT_POINTER_MODE),
                              stream};
    if (lt->obstacle == SHIM_ON_GPU) lt->obstacle = cublas_weigh(&request);
    if (lt->obstacle == SHIM_ON_GPU) read_the_rest(lt, &request);
    return lt->obstacle == SHIM_ON_GPU ? cublas_take(&request) : cublas_pass_on(SYMBOL, call, lt->obstacle, NULL);
}

TILEMM_API int cublasLtMatmul(void *handle, const void *operation, const void *alpha, const void *a,
                              const void *a_layout, const void *b, const void *b_layout, const void *beta,
                              const void *c, const void *c_layout, void *d, const void *d_layout, const void *algorithm,
                              void *workspace, size_t workspace_bytes, void *stream) {
    static shim_symbol symbol = {SYMBOL, true, NULL};
    shim_binding *own = shim_bind(&symbol, __builtin_return_address(0));
    if (!own->function) return cublas_report_missing(SYMBOL);
    if (!cublas_is_passing_on && handle) {
        lt_call lt = {lt_library_of(own), operation,     {a, a_layout}, {b, b_layout},
                      {c, c_layout},      {d, d_layout}, SHIM_ON_GPU};
        const int status = take(&lt, &(shim_call){SHIM_gemm, .alpha = alpha, .beta = beta}, stream);
        if (status != CUBLAS_PASS_ON) return status;
    }
    return ((__typeof__(cublasLtMatmul) *)own->function)(handle, operation, alpha, a, a_layout, b, b_layout, beta, c,
                                                         c_layout, d, d_layout, algorithm, workspace, workspace_bytes,
                                                         stream);
}
