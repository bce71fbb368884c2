/* Operands that tilemm refuses, though programs get away with them: overlapping or misaligned ones. */
#ifndef BLAS_COPIES_H
#define BLAS_COPIES_H

#include "blas/route.h"

/* Runs the call on packed copies of its matrices. NULL once the result is in place, else why it is not. */
const char *blas_run_on_copies(const shim_call *call, tilemm_problem problem, blas_verdict *verdict);

static inline bool blas_reads_inputs(const tilemm_problem *problem) {
    return problem->k > 0 && (problem->alpha.real != 0 || problem->alpha.imag != 0);
}

#endif
