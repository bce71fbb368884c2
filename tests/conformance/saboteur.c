/* Linked around tilemm_gemm, this spoils forced calls in the way that $SABOTAGE names, so that test_conformance.py can
 * see the conformance program notice. It expects f32 on the CPU. */
#include <math.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

#include "tilemm.h"

tilemm_status __real_tilemm_gemm(tilemm_queue *queue, const tilemm_problem *problem);

static bool wants(const char *fault) {
    const char *sabotage = getenv("SABOTAGE");
    return sabotage && strcmp(sabotage, fault) == 0;
}

static float *element(const tilemm_matrix *matrix, int64_t row, int64_t column) {
    return (float *)matrix->data + matrix->offset + row * matrix->row_stride + column * matrix->col_stride;
}

static void spoil_result(const tilemm_problem *problem) {
    float *last = element(&problem->d, problem->m - 1, problem->n - 1);
    if (wants("last_element")) *last += 1;
    if (wants("nan")) *last = NAN;
    if (wants("inf_to_nan") && isinf(*last)) *last = NAN;
    if (wants("lost_bits")) *last *= 1 + 0x1p-17f;
    if (wants("bits_follow_m") && problem->m == 1) *last = nextafterf(*last, 0);
    if (wants("write_past_d")) last[1] = 0;
    if (wants("write_to_a")) *element(&problem->a, 0, 0) += 1;
    if (wants("read_c") && problem->c.data) *last += 0 * *element(&problem->c, 0, 0);
    if (wants("read_past_a")) *last += 0 * *element(&problem->a, problem->m - 1, problem->k);
}

tilemm_status __wrap_tilemm_gemm(tilemm_queue *queue, const tilemm_problem *problem) {
    if (!problem->kernel) return __real_tilemm_gemm(queue, problem);
    if (wants("refuse")) return TILEMM_ERROR_UNSUPPORTED;
    if (wants("do_nothing")) return TILEMM_OK;
    if (wants("device_fault")) return TILEMM_ERROR_DEVICE;
    if (wants("crash")) raise(SIGKILL);
    if (wants("hang")) pause();
    const tilemm_status status = __real_tilemm_gemm(queue, problem);
    if (status == TILEMM_OK && problem->m > 0 && problem->n > 0) spoil_result(problem);
    return status;
}
