/* For tests that drive a fixture themselves. */
#ifndef DIRECT_H
#define DIRECT_H

#include "cases.h"
#include "check.h"
#include "fixture.h"

/* Checks a fixture function's result, and shows the problem and the reason if it is false. */
#define CHECK_FIXTURE(setup, call) ((call) ? CHECK(true) : show_failure(setup, __FILE__, __LINE__))

static inline bool show_failure(const fixture *setup, const char *file, int line) {
    char problem[400];
    describe_problem(setup, problem, sizeof problem);
    tilemm_plan_info plan = {.size = sizeof plan};
    tilemm_describe(setup->queue, &setup->problem, &plan);
    if (checks_failed < 6)
        check_fail(file, line, "%s [%s: %s]: %s", problem, plan.kernel, plan.description, setup->message);
    else
        checks_failed++;
    return false;
}

/* Puts the case's operands in memory, in its first layout. */
static inline void set_up(fixture *setup, const test_case *test) {
    begin_case(setup, test);
    if (!CHECK_FIXTURE(setup, choose_layout(setup, test->layouts) && prepare_operands(setup))) exit(1);
}

static inline bool multiply_on(tilemm_queue *queue, fixture *setup) {
    return succeeded(setup, tilemm_gemm(queue, &setup->problem), "tilemm_gemm") &&
           succeeded(setup, tilemm_wait(queue), "tilemm_wait");
}

/* Forces the device's next kernel that takes the problem. Start `index` at 0. After the last, it leaves the choice to
 * the library once, and then gives false. */
static inline bool force_next_kernel(fixture *setup, int *index, tilemm_kernel_info *kernel) {
    if (*index < 0) return false;
    tilemm_plan_info plan = {.size = sizeof plan};
    kernel->size = sizeof *kernel;
    setup->problem.kernel = kernel->name;
    while (tilemm_get_kernel(setup->queue, (*index)++, kernel) == TILEMM_OK)
        if (kernel_serves(kernel, setup->test->operands[A].type, setup->test->accuracy) &&
            tilemm_describe(setup->queue, &setup->problem, &plan) != TILEMM_ERROR_UNSUPPORTED)
            return true;
    setup->problem.kernel = NULL;
    *index = -1;
    return true;
}

#endif
