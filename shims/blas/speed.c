/* A library's name says little: libblas.so.3 may be any BLAS, and a tuned one may not know the processor. So it is
 * timed beside tilemm, on a product small enough for one thread. The two kinds are far apart, so noise does not decide.
 */
#include "blas/speed.h"

#include <dlfcn.h>
#include <math.h>
#include <stdlib.h>

enum { EDGE = 48, AREA = EDGE * EDGE, ROUNDS = 12 };
static const double SLOW_RATIO = 3;

const char blas_slow_note, blas_fast_note;

/* 64-bit sizes suit either width: a little-endian callee finds the low half where it looks. */
static void call_dgemm(void *dgemm, bool is_cblas, const double *a, double *c) {
    typedef const void *any;
    typedef void by_value(int, int, int, int64_t, int64_t, int64_t, double, any, int64_t, any, int64_t, double, any,
                          int64_t);
    typedef void by_address(any, any, any, any, any, any, any, any, any, any, any, any, any, size_t, size_t);
    const int64_t n = EDGE;
    const double one = 1, zero = 0;
    if (is_cblas) {
        blas_passed_result = c;
        ((by_value *)dgemm)(SHIM_COLUMN_MAJOR, SHIM_PLAIN, SHIM_PLAIN, n, n, n, 1, a, n, a, n, 0, c, n);
        blas_passed_result = NULL;
    } else {
        ((by_address *)dgemm)("N", "N", &n, &n, &n, &one, a, &n, a, &n, &zero, c, &n, 1, 1);
    }
}

static bool is_slow(void *dgemm, bool is_cblas, double *a, double *c) {
    const tilemm_matrix factor = tilemm_by_columns(a, TILEMM_F64, EDGE);
    const tilemm_problem problem =
        tilemm_product(EDGE, EDGE, EDGE, factor, factor, tilemm_by_columns(c, TILEMM_F64, EDGE));
    double theirs = INFINITY, ours = INFINITY;
    for (int at = 0; at < AREA; at++) a[at] = 1;
    for (int round = 0; round < ROUNDS; round++) {
        const double start = shim_seconds();
        call_dgemm(dgemm, is_cblas, a, c);
        const double middle = shim_seconds();
        if (tilemm_gemm(NULL, &problem) != TILEMM_OK) return false;
        ours = fmin(ours, shim_seconds() - middle);
        theirs = fmin(theirs, middle - start);
    }
    return theirs > SLOW_RATIO * ours;
}

/* A dgemm that wraps another exported name comes back here while it is timed, and must then be passed on. */
blas_rival blas_speed_of(const blas_entry *entry, shim_binding *own) {
    static SHIM_THREAD_LOCAL bool is_timing;
    if (!atomic_load(&own->notes) && !is_timing) {
        void *dgemm = own->library ? dlsym(own->library, entry->dgemm) : NULL;
        double *room = malloc(sizeof(double) * 2 * AREA);
        is_timing = true;
        const bool slow = dgemm && room && is_slow(dgemm, entry->is_cblas, room, room + AREA);
        is_timing = false;
        free(room);
        atomic_store(&own->notes, (void *)(slow ? &blas_slow_note : &blas_fast_note));
    }
    return atomic_load(&own->notes) == &blas_slow_note && !is_timing ? BLAS_SLOW_RIVAL : BLAS_FAST_RIVAL;
}
