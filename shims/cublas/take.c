#include "cublas/take.h"

#include <stdio.h>
#include <stdlib.h>

#include "cublas/gain.h"

SHIM_THREAD_LOCAL bool cublas_is_passing_on;

int cublas_pass_on(const char *symbol, const shim_call *call, shim_outcome outcome, const char *reason) {
    shim_record(SHIM_CUBLAS, symbol, call, &(shim_verdict){outcome, .reason = reason});
    return CUBLAS_PASS_ON;
}

int cublas_report_missing(const char *symbol) {
    fprintf(stderr, "tilemm: %s was called, but the program has loaded no cuBLAS that has it\n", symbol);
    return CB_NOT_INITIALIZED;
}

tilemm_type cublas_type(int data_type) {
    static const tilemm_type types[] = {
        [CB_F32] = TILEMM_F32, [CB_F64] = TILEMM_F64,   [CB_F16] = TILEMM_F16, [CB_I8] = TILEMM_I8,
        [CB_C64] = TILEMM_C64, [CB_C128] = TILEMM_C128, [CB_I32] = TILEMM_I32, [CB_BF16] = TILEMM_BF16};
    return data_type >= 0 && data_type <= CB_BF16 ? types[data_type] : TILEMM_ABSENT;
}

tilemm_type cublas_scale_type(const tilemm_problem *problem, int compute_type) {
    static const struct {
        int compute_type;
        int32_t input, result, scale;
    } signatures[] = {
        {CB_COMPUTE_32F, TILEMM_F32, TILEMM_F32, TILEMM_F32},    {CB_COMPUTE_TF32, TILEMM_F32, TILEMM_F32, TILEMM_F32},
        {CB_COMPUTE_32F, TILEMM_BF16, TILEMM_BF16, TILEMM_F32},  {CB_COMPUTE_32F, TILEMM_BF16, TILEMM_F32, TILEMM_F32},
        {CB_COMPUTE_32F, TILEMM_F16, TILEMM_F16, TILEMM_F32},    {CB_COMPUTE_32F, TILEMM_F16, TILEMM_F32, TILEMM_F32},
        {CB_COMPUTE_16F, TILEMM_F16, TILEMM_F16, TILEMM_F16},    {CB_COMPUTE_64F, TILEMM_F64, TILEMM_F64, TILEMM_F64},
        {CB_COMPUTE_32F, TILEMM_C64, TILEMM_C64, TILEMM_C64},    {CB_COMPUTE_TF32, TILEMM_C64, TILEMM_C64, TILEMM_C64},
        {CB_COMPUTE_64F, TILEMM_C128, TILEMM_C128, TILEMM_C128}, {CB_COMPUTE_32I, TILEMM_I8, TILEMM_I32, TILEMM_I32}};
    if (problem->b.type != problem->a.type || (problem->c.type && problem->c.type != problem->d.type))
        return TILEMM_ABSENT;
    for (size_t at = 0; at < sizeof signatures / sizeof *signatures; at++)
        if (signatures[at].compute_type == compute_type && signatures[at].input == problem->a.type &&
            signatures[at].result == problem->d.type)
            return (tilemm_type)signatures[at].scale;
    return TILEMM_ABSENT;
}

static bool is_pedantic(int compute_type) {
    return compute_type == CB_COMPUTE_16F + 1 || compute_type == CB_COMPUTE_32F + 1 ||
           compute_type == CB_COMPUTE_64F + 1 || compute_type == CB_COMPUTE_32I + 1 ||
           shim_settings.accuracy == TILEMM_ACCURACY_STRICT;
}

/* NVIDIA's variable overrules the program, in either direction. */
static bool cublas_would_use_tf32(const cublas_request *request) {
    static atomic_int overruled; /* 0 until it is read */
    if (request->call->type != TILEMM_F32 && request->call->type != TILEMM_C64) return false;
    if (!overruled) {
        const char *value = getenv("NVIDIA_TF32_OVERRIDE");
        overruled = value && *value ? *value : ' ';
    }
    return overruled == '1' || (overruled != '0' && request->compute_type == CB_COMPUTE_TF32);
}

/* False if they are in a place or of a type that tilemm cannot read. Level 3 takes its scalars from the host only. */
static bool read_scalars(cublas_request *request, tilemm_type type) {
    const shim_call *call = request->call;
    if (request->pointer_mode == CB_SCALARS_ON_HOST) {
        shim_read_scalars(call, type, &request->problem);
        return true;
    }
    request->problem.alpha_pointer = call->alpha;
    request->problem.beta_pointer = call->beta;
    return request->pointer_mode == CB_SCALARS_ON_DEVICE && call->routine == SHIM_gemm && type != TILEMM_F16;
}

/* A machine's GPUs are taken to be alike, so only the first is asked its name. */
static bool is_on_measured_gpu(tilemm_queue *queue) {
    static atomic_int answer; /* 0 until it is known */
    if (!answer) {
        tilemm_device_info info = {.size = sizeof info};
        answer = tilemm_get_queue(queue, &info) == TILEMM_OK && cublas_is_measured_gpu(info.name) ? 1 : -1;
    }
    return answer > 0;
}

/* Every failure but the driver's leaves the result untouched, and so leaves the call to cuBLAS. */
static int run(cublas_request *request) {
    shim_verdict verdict = {SHIM_ON_GPU, "queued", "cuda", shim_settings.is_verbose ? shim_seconds() : 0};
    tilemm_queue *queue = NULL;
    if (tilemm_wrap("cuda", request->stream, &queue) != TILEMM_OK)
        return cublas_pass_on(request->symbol, request->call, SHIM_GPU_FAILED, tilemm_last_error());
    if (!cublas_is_forced() && !is_on_measured_gpu(queue)) {
        tilemm_close(queue);
        return cublas_pass_on(request->symbol, request->call, SHIM_OTHER_GPU, NULL);
    }
    request->problem.flags = TILEMM_ANY_BITS;
    const tilemm_status status = shim_run(queue, request->call, &request->problem);
    tilemm_close(queue);
    if (status == TILEMM_ERROR_DEVICE) {
        fprintf(stderr, "tilemm: %s failed: %s\n", request->symbol, tilemm_last_error());
        return CB_EXECUTION_FAILED;
    }
    if (status != TILEMM_OK) return cublas_pass_on(request->symbol, request->call, SHIM_REFUSED, tilemm_last_error());
    shim_record(SHIM_CUBLAS, request->symbol, request->call, &verdict);
    return CB_SUCCESS;
}

shim_outcome cublas_weigh(const cublas_request *request) {
    if (is_pedantic(request->compute_type)) return SHIM_PEDANTIC;
    if (!request->call->type) return SHIM_UNSUPPORTED;
    if (cublas_is_forced()) return SHIM_ON_GPU;
    return cublas_expect(request->call, &request->problem, cublas_would_use_tf32(request),
                         request->pointer_mode == CB_SCALARS_ON_DEVICE);
}

int cublas_take(cublas_request *request) {
    const shim_call *call = request->call;
    const tilemm_type scale_type = cublas_scale_type(&request->problem, request->compute_type);
    if (!call->alpha || (!call->beta && !shim_is_triangular(call->routine)))
        return cublas_pass_on(request->symbol, call, SHIM_BAD_ARGUMENT, NULL);
    if (!scale_type || !read_scalars(request, scale_type))
        return cublas_pass_on(request->symbol, call, SHIM_UNSUPPORTED, NULL);
    const bool uses_tf32 = cublas_would_use_tf32(request) && call->routine == SHIM_gemm; /* cuBLAS may not, in others */
    request->problem.accuracy = uses_tf32 ? TILEMM_ACCURACY_TF32 : shim_settings.accuracy;
    return run(request);
}
