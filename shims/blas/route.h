/* Where each product runs: on the GPU when that repays the transfers, else on the CPU. */
#ifndef BLAS_ROUTE_H
#define BLAS_ROUTE_H

#include "tilemm.h"

/* Runs a product of host operands. A GPU's failure is not an error, since the CPU then finishes. */
tilemm_status blas_route(const char *symbol, const tilemm_problem *problem);

#endif
