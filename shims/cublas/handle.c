#include "cublas/handle.h"

#include <dlfcn.h>
#include <stdlib.h>

#include "cublas/gain.h"

/* Those of the library that made the handle. */
typedef struct {
    int (*get_stream)(void *handle, void **stream);
    int (*get_pointer_mode)(void *handle, int *mode);
    int (*get_math_mode)(void *handle, int *mode);
    int (*get_multiprocessors)(void *handle, int *count);
} getters;

static const getters *getters_of(shim_binding *own) {
    getters *found = atomic_load(&own->notes);
    if (found || !own->library || !(found = malloc(sizeof *found))) return found;
    *found = (getters){dlsym(own->library, "cublasGetStream_v2"), dlsym(own->library, "cublasGetPointerMode_v2"),
                       dlsym(own->library, "cublasGetMathMode"), dlsym(own->library, "cublasGetSmCountTarget")};
    atomic_store(&own->notes, found);
    return found;
}

/* False if the handle is bad, or keeps cuBLAS to a part of the GPU. */
static bool read_handle(const getters *get, void *handle, cublas_request *request, int *math_mode) {
    int multiprocessors = 0;
    return get && get->get_stream && get->get_pointer_mode && get->get_math_mode && get->get_multiprocessors &&
           get->get_stream(handle, &request->stream) == CB_SUCCESS &&
           get->get_pointer_mode(handle, &request->pointer_mode) == CB_SUCCESS &&
           get->get_math_mode(handle, math_mode) == CB_SUCCESS &&
           get->get_multiprocessors(handle, &multiprocessors) == CB_SUCCESS && multiprocessors == 0;
}

/* With the math mode worked in; 0 for a mode that tilemm does not have. */
static int compute_type_of(const cublas_call *call, int math_mode) {
    const bool is_single = call->a_type == CB_F32 || call->a_type == CB_C64;
    int type = call->compute_type;
    if (type == CUBLAS_BY_MATH_MODE)
        type = is_single ? CB_COMPUTE_32F : call->a_type == CB_F16 ? CB_COMPUTE_16F : CB_COMPUTE_64F;
    switch (math_mode & ~CB_MATH_FULL_REDUCTION) {
    case CB_MATH_DEFAULT: return type;
    case CB_MATH_TENSOR_OP: return is_single ? 0 : type; /* it lets cuBLAS round f32 to f16 */
    case CB_MATH_PEDANTIC: return CB_COMPUTE_32F + 1;
    case CB_MATH_TF32: return is_single && type == CB_COMPUTE_32F ? CB_COMPUTE_TF32 : type;
    default: return 0;
    }
}

static tilemm_matrix as_given(const cublas_call *call, tilemm_matrix matrix, int type, int64_t batch_stride) {
    matrix.type = cublas_type(type);
    matrix.batch_stride = batch_stride;
    return call->has_pointers ? tilemm_through_pointers(matrix) : matrix;
}

static tilemm_problem problem_of(const cublas_call *call) {
    tilemm_problem problem = shim_problem_of(&call->blas);
    if (call->blas.routine != SHIM_gemm) return problem;
    problem.a = as_given(call, problem.a, call->a_type, call->a_stride);
    problem.b = as_given(call, problem.b, call->b_type, call->b_stride);
    problem.c = problem.d = as_given(call, problem.d, call->c_type, call->c_stride);
    return problem;
}

/* cuBLAS refuses bytes that are not aligned in fours. */
static bool has_bad_argument(const cublas_call *call) {
    const shim_call *blas = &call->blas;
    const uint64_t places =
        (uintptr_t)blas->a | (uintptr_t)blas->b | (uint64_t)(blas->lda | blas->ldb | call->a_stride | call->b_stride);
    return !call->handle || blas->batch < 0 || shim_first_bad_argument(blas) || (call->a_type == CB_I8 && places % 4) ||
           (call->is_syrkx && blas->transa == SHIM_ADJOINT && shim_is_complex(blas->type)) ||
           (blas->routine == SHIM_trmm && !blas->c);
}

int cublas_take_call(shim_symbol *symbol, const void *caller, cublas_call *call, void **function) {
    shim_binding *own = shim_bind(symbol, caller);
    shim_call *blas = &call->blas;
    *function = own->function;
    if (!own->function) return cublas_report_missing(symbol->name);
    if (cublas_is_passing_on) return CUBLAS_PASS_ON;
    blas->type = cublas_type(call->a_type);
    shim_complete_sizes(blas);
    if (shim_multiply_adds(blas) < CUBLAS_LEAST_MULTIPLY_ADDS && !cublas_is_forced())
        return cublas_pass_on(symbol->name, blas, SHIM_SMALL, NULL);
    if (call->is_syrkx) blas->transb = blas->transa == SHIM_PLAIN ? SHIM_TRANSPOSE : SHIM_PLAIN;
    if (has_bad_argument(call)) return cublas_pass_on(symbol->name, blas, SHIM_BAD_ARGUMENT, NULL);

    cublas_request request = {symbol->name, blas, .problem = problem_of(call)};
    int math_mode = 0;
    if (!read_handle(getters_of(own), call->handle, &request, &math_mode) ||
        (call->algorithm != CB_ALGORITHM_DEFAULT && call->algorithm != CB_ALGORITHM_DEFAULT_TENSOR_OP))
        return cublas_pass_on(symbol->name, blas, SHIM_UNSUPPORTED, NULL);
    request.compute_type = compute_type_of(call, math_mode);
    const shim_outcome expected = cublas_weigh(&request);
    return expected == SHIM_ON_GPU ? cublas_take(&request) : cublas_pass_on(symbol->name, blas, expected, NULL);
}
