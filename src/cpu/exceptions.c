#include "cpu/exceptions.h"

#include "cpu/reference.h"

#if defined(__x86_64__)
#include <xmmintrin.h>

/* MXCSR's flags have the values of fenv.h. Writing it is slow, and seldom needed. */
void tm_hold_exceptions(tm_float_state *before) {
    *before = _mm_getcsr();
    const tm_float_state held = (*before | _MM_MASK_MASK) & ~(unsigned)(FE_INVALID | FE_OVERFLOW);
    if (held != *before) _mm_setcsr(held);
}

static int raised_exceptions(void) { return (int)_mm_getcsr() & FE_ALL_EXCEPT; }
static void restore(const tm_float_state *before) {
    if (_mm_getcsr() != *before) _mm_setcsr(*before);
}
#else
void tm_hold_exceptions(tm_float_state *before) { feholdexcept(before); }
static int raised_exceptions(void) { return fetestexcept(FE_ALL_EXCEPT); }
static void restore(const tm_float_state *before) { fesetenv(before); }
#endif

/* A NaN that came in explains one that goes out, and raises nothing. */
static int true_exceptions(const tm_job *job, int raised) {
    const tm_specials in_d = tm_find_specials(&job->d, job->batch, job->m, job->n);
    const bool made_nan = raised & FE_INVALID && in_d.has_nan &&
                          !tm_find_specials(&job->a, job->batch, job->m, job->k).has_nan &&
                          !tm_find_specials(&job->b, job->batch, job->k, job->n).has_nan;
    return (made_nan ? FE_INVALID : 0) | (in_d.has_inf || in_d.has_nan ? raised & FE_OVERFLOW : 0);
}

void tm_release_exceptions(const tm_float_state *before, const tm_job *finished) {
    int raised = raised_exceptions() & (FE_INVALID | FE_OVERFLOW);
    if (raised) raised = finished ? true_exceptions(finished, raised) : 0;
    restore(before);
    if (raised) feraiseexcept(raised);
}
