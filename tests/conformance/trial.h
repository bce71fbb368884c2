/* One kernel on one laid-out case: the call, the checks on what it wrote, and the case's second call. */
#ifndef TRIAL_H
#define TRIAL_H

#include "fixture.h"

typedef enum { TRIAL_PASSED, TRIAL_REFUSED, TRIAL_FAILED } verdict;

/* Runs tilemm_gemm and waits for it. */
typedef tilemm_status multiply_function(fixture *setup, const tilemm_problem *problem);

/* `setup->problem` names the kernel, and `plan` is its description. A failure's reason is in `setup->message`. */
verdict run_trial(fixture *setup, const tilemm_plan_info *plan, multiply_function *multiply);

#endif
