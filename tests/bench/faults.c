/* Preloaded, this spoils tilemm's results in the way that BENCH_FAULT names, to show that the benchmark notices. */
#include <dlfcn.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>

#include "tilemm.h"

static bool fault_is(const char *name) {
    const char *fault = getenv("BENCH_FAULT");
    return fault && strcmp(fault, name) == 0;
}

tilemm_status tilemm_wait(tilemm_queue *queue) {
    (void)queue;
    return fault_is("device") ? TILEMM_ERROR_DEVICE : TILEMM_OK;
}

tilemm_status tilemm_gemm(tilemm_queue *queue, const tilemm_problem *problem) {
    static int calls;
    tilemm_status (*real)(tilemm_queue *, const tilemm_problem *) = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "tilemm_gemm");
    tilemm_problem changed = *problem;
    if (fault_is("device")) return TILEMM_ERROR_DEVICE;
    if (fault_is("refuse") && problem->accuracy == TILEMM_ACCURACY_STRICT) return TILEMM_ERROR_UNSUPPORTED;
    if (fault_is("only-once") && calls++ > 0) return TILEMM_OK;
    if (fault_is("short-k")) changed.k--;
    if (fault_is("last-batch")) changed.batch--;
    if (fault_is("no-bias")) changed.bias = (tilemm_matrix){0};
    if (fault_is("no-activation")) changed.activation = TILEMM_ACTIVATION_NONE;
    if (fault_is("one-b")) changed.b.batch_stride = 0;
    if (fault_is("first-rows")) changed.rows = NULL, changed.a_rows = 0;
    if (fault_is("other-gate")) changed.gate = TILEMM_GATE_HALVES + TILEMM_GATE_INTERLEAVED - changed.gate;
    if (fault_is("eleven-bits")) changed.alpha = tilemm_real(1 + 0x1p-11);
    const tilemm_status status = real(queue, &changed);
    if (fault_is("nan")) ((float *)problem->d.data)[problem->m * problem->n - 1] = NAN;
    return status;
}

tilemm_status tilemm_quantize(tilemm_queue *queue, const tilemm_quantization *quantization) {
    static int calls;
    __typeof__(tilemm_quantize) *real = NULL;
    *(void **)&real = dlsym(RTLD_NEXT, "tilemm_quantize");
    tilemm_quantization changed = *quantization;
    if (fault_is("only-once") && calls++ > 0) return TILEMM_OK;
    if (fault_is("short-k")) changed.cols--;
    if (fault_is("four-bits")) changed.values.flags = TILEMM_FOUR_BITS;
    return real(queue, &changed);
}
