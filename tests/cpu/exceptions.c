/* A product raises the floating-point exceptions of its own elements, and none from the lanes that pad its tiles. */
#include <fenv.h>
#include <float.h>

#include "check.h"

enum { MOST = 70, WATCHED = FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO };

static double a[2 * MOST * MOST], b[2 * MOST * MOST], d[2 * MOST * MOST];

/* Every real and imaginary part is `rest`, except the first. */
static void fill(void *data, tilemm_type type, double first, double rest) {
    for (int i = 0; i < 2 * MOST * MOST; i++)
        if (type == TILEMM_F32 || type == TILEMM_C64)
            ((float *)data)[i] = (float)(i ? rest : first);
        else
            ((double *)data)[i] = i ? rest : first;
}

static int raised_by(tilemm_type type, int side, const char *kernel) {
    tilemm_problem problem = tilemm_product(side, side, side, tilemm_by_rows(a, type, side),
                                            tilemm_by_columns(b, type, side), tilemm_by_rows(d, type, side));
    problem.kernel = kernel;
    feclearexcept(FE_ALL_EXCEPT);
    CHECK_OK(tilemm_gemm(NULL, &problem));
    return fetestexcept(WATCHED);
}

static void check_kernel(const char *kernel, tilemm_type type, int side) {
    fill(a, type, 1, 1);
    fill(b, type, INFINITY, 1);
    feenableexcept(WATCHED);
    CHECK_THAT(raised_by(type, side, kernel) == 0, "%s raised an exception at side %d", kernel, side);
    fedisableexcept(WATCHED);
    fill(a, type, NAN, 1);
    CHECK_EQUAL(raised_by(type, side, kernel), 0);
    fill(a, type, 0, 1);
    CHECK_EQUAL(raised_by(type, side, kernel), FE_INVALID);
    const double largest = type == TILEMM_F32 || type == TILEMM_C64 ? FLT_MAX : DBL_MAX;
    fill(a, type, largest, 0);
    fill(b, type, largest, 0);
    CHECK_EQUAL(raised_by(type, side, kernel), FE_OVERFLOW);
}

static void keeps_the_callers_flags(void) {
    const tilemm_matrix one = tilemm_by_rows(&(double){1}, TILEMM_F64, 1);
    const tilemm_problem problem = tilemm_product(1, 1, 1, one, one, tilemm_by_rows(d, TILEMM_F64, 1));
    feraiseexcept(WATCHED);
    CHECK_OK(tilemm_gemm(NULL, &problem));
    CHECK_EQUAL(fetestexcept(WATCHED), WATCHED);
}

int main(void) {
    const tilemm_type types[] = {TILEMM_F32, TILEMM_F64, TILEMM_C64, TILEMM_C128};
    tilemm_kernel_info kernel = {.size = sizeof kernel};
    CHECK_OK(tilemm_set_num_threads(1)); /* other threads' flags do not reach the caller */
    for (int index = 0; tilemm_get_kernel(NULL, index, &kernel) == TILEMM_OK; index++)
        for (int t = 0; t < 4; t++)
            for (int side = 1; side <= MOST && kernel.types >> types[t] & 1; side = 2 * side + 1) {
                feclearexcept(FE_ALL_EXCEPT);
                check_kernel(kernel.name, types[t], side);
            }
    keeps_the_callers_flags();
    return check_summary();
}
