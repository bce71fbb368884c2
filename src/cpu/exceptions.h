/* The kernels compute whole vectors and tiles, so a lane outside the matrix may multiply Inf by zero, or overflow. A
 * product therefore runs with traps off, and afterwards raises only the exceptions that its result shows. */
#ifndef TM_CPU_EXCEPTIONS_H
#define TM_CPU_EXCEPTIONS_H

#include <fenv.h>

#include "job/job.h"

#if defined(__x86_64__)
typedef unsigned tm_float_state; /* MXCSR alone: saving the x87 unit too takes as long as a small product */
#else
typedef fenv_t tm_float_state;
#endif

void tm_hold_exceptions(tm_float_state *before);

/* Puts the caller's flags and traps back, and raises what `finished` deserves. That is NULL if D was not written. */
void tm_release_exceptions(const tm_float_state *before, const tm_job *finished);

#endif
