/* Where each call runs: on the GPU when that repays the transfers; else in the program's BLAS, unless tilemm's CPU back
 * end is clearly faster. */
#ifndef BLAS_ROUTE_H
#define BLAS_ROUTE_H

#include "blas/speed.h"

/* A CPU does this many multiply-adds before a GPU could answer at all, so no estimate is needed. */
#define BLAS_LEAST_FOR_GPU 1e6

enum { BLAS_REASON_BYTES = 640 };

typedef struct {
    shim_verdict record;
    bool is_lost; /* the result is neither there nor still to be had */
    char text[BLAS_REASON_BYTES], device[32];
} blas_verdict;

/* Runs the problem, unless the verdict is to pass it on. A GPU's failure is not an error, since the CPU then finishes.
 */
tilemm_status blas_route(const shim_call *call, const tilemm_problem *problem, blas_rival rival, blas_verdict *verdict);

#endif
