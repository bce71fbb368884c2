/* Every style of name, called by a program that has the drop-in and no other BLAS. */
#include <complex.h>
#include <dlfcn.h>

#include "check.h"

enum { ROW_MAJOR = 101, COLUMN_MAJOR = 102, PLAIN = 111, TRANSPOSE = 112, ADJOINT = 113, CONJUGATE = 114 };
enum { UPPER = 121 };

void dgemm_(const char *transa, const char *transb, const int *m, const int *n, const int *k, const double *alpha,
            const void *a, const int *lda, const void *b, const int *ldb, const double *beta, void *c, const int *ldc);
void cblas_dgemm(int layout, int transa, int transb, int m, int n, int k, double alpha, const void *a, int lda,
                 const void *b, int ldb, double beta, void *c, int ldc);
void cblas_dgemm64_(int layout, int transa, int transb, int64_t m, int64_t n, int64_t k, double alpha, const void *a,
                    int64_t lda, const void *b, int64_t ldb, double beta, void *c, int64_t ldc);
void cblas_zgemm(int layout, int transa, int transb, int m, int n, int k, const void *alpha, const void *a, int lda,
                 const void *b, int ldb, const void *beta, void *c, int ldc);
void cblas_dgemmt(int layout, int uplo, int transa, int transb, int n, int k, double alpha, const void *a, int lda,
                  const void *b, int ldb, double beta, void *c, int ldc);
void dgemmtr_(const char *uplo, const char *transa, const char *transb, const int *n, const int *k, const double *alpha,
              const void *a, const int *lda, const void *b, const int *ldb, const double *beta, void *c,
              const int *ldc);
void cblas_dsyrk(int layout, int uplo, int trans, int n, int k, double alpha, const void *a, int lda, double beta,
                 void *c, int ldc);
void dtrsm_(const char *side, const char *uplo, const char *transa, const char *diag, const int *m, const int *n,
            const double *alpha, const void *a, const int *lda, void *b, const int *ldb);

static char reported[64];

TILEMM_API void xerbla_(const char *name, const int *position, size_t length) {
    snprintf(reported, sizeof reported, "%.*s%d", (int)length, name, *position);
}

TILEMM_API void xerbla_64_(const char *name, const int64_t *position, size_t length) {
    snprintf(reported, sizeof reported, "wide %.*s%lld", (int)length, name, (long long)*position);
}

TILEMM_API void cblas_xerbla(int position, const char *name, const char *format, ...) {
    snprintf(reported, sizeof reported, "%s %d%s", name, position, format);
}

static bool was_reported(const char *expected) {
    const bool held = CHECK_THAT(strcmp(reported, expected) == 0, "xerbla got \"%s\", not \"%s\"", reported, expected);
    reported[0] = '\0';
    return held;
}

/* ---- All names ---- */

typedef union {
    float s[6];
    double d[6];
    float complex c[6];
    double complex z[6];
} numbers;

static numbers in_type(char type, const double values[6]) {
    numbers result;
    memset(&result, 0, sizeof result);
    for (int at = 0; at < 6; at++) {
        if (type == 's') result.s[at] = (float)values[at];
        if (type == 'd') result.d[at] = values[at];
        if (type == 'c') result.c[at] = (float)values[at];
        if (type == 'z') result.z[at] = values[at];
    }
    return result;
}

#define CALL_CBLAS(integer, scalar, alpha, beta)                                                                       \
    ((void (*)(int, int, int, integer, integer, integer, scalar, void *, integer, void *, integer, scalar, void *,     \
               integer))function)(COLUMN_MAJOR, PLAIN, PLAIN, 2, 1, 3, alpha, &a, 2, &b, 3, beta, c, (integer)ldc)

#define CALL_CBLAS_OF_TYPE(integer)                                                                                    \
    (type == 's'   ? CALL_CBLAS(integer, float, 2, 3)                                                                  \
     : type == 'd' ? CALL_CBLAS(integer, double, 2, 3)                                                                 \
                   : CALL_CBLAS(integer, void *, &alpha, &beta))

/* C = 2 A B + 3 C, with m = 2, n = 1 and k = 3. */
static void call_by_name(const char *name, char type, int64_t ldc, numbers *c) {
    numbers a = in_type(type, (double[]){1, 2, 3, 4, 5, 6}), b = in_type(type, (double[6]){1, 10, 100});
    numbers alpha = in_type(type, (double[6]){2}), beta = in_type(type, (double[6]){3});
    void *function = dlsym(RTLD_DEFAULT, name);
    REQUIRE(function);
    const bool is_wide = strstr(name, "64");
    if (strstr(name, "cblas")) {
        is_wide ? CALL_CBLAS_OF_TYPE(int64_t) : CALL_CBLAS_OF_TYPE(int32_t);
        return;
    }
    const int32_t narrow[] = {2, 1, 3, (int32_t)ldc, -1}; /* side by side, so that a 64-bit read goes wrong */
    const int64_t wide[] = {2, 1, 3, ldc};
    const void *sizes[4];
    for (int at = 0; at < 4; at++) sizes[at] = is_wide ? (const void *)&wide[at] : (const void *)&narrow[at];
    typedef const void *any;
    ((void (*)(any, any, any, any, any, any, any, any, any, any, any, any, any))function)(
        "n", "N", sizes[0], sizes[1], sizes[2], &alpha, &a, sizes[0], &b, sizes[2], &beta, c, sizes[3]);
}

static void check_name(const char *prefix, char type, const char *suffix) {
    char name[64], report[64];
    snprintf(name, sizeof name, "%s%cgemm%s", prefix, type, suffix);
    const bool is_wide = strstr(name, "64");
    const numbers expected = in_type(type, (double[]){1065, 1287, 1, 1, 1, 1});
    numbers c = in_type(type, (double[]){1, 1, 1, 1, 1, 1});
    call_by_name(name, type, 2, &c);
    was_reported("");

    call_by_name(name, type, is_wide ? 2 - (INT64_C(1) << 32) : 1, &c); /* whose low half would do */
    if (strstr(name, "cblas"))
        snprintf(report, sizeof report, "cblas_%cgemm 14", type);
    else
        snprintf(report, sizeof report, "%s%cGEMM 13", is_wide ? "wide " : "", type - 'a' + 'A');
    was_reported(report);
    CHECK_THAT(memcmp((char *)&c, (const char *)&expected, sizeof c) == 0, "%s is wrong", name);
}

static void every_name_multiplies_and_reports(void) {
    static const char *const affixes[][2] = {
        {"", "_"},      {"", "_64_"},      {"", "_64"},       {"scipy_", "_"},      {"scipy_", "_64_"},
        {"cblas_", ""}, {"cblas_", "64_"}, {"cblas_", "_64"}, {"scipy_cblas_", ""}, {"scipy_cblas_", "64_"}};
    for (const char *type = "sdcz"; *type; type++)
        for (size_t at = 0; at < sizeof affixes / sizeof *affixes; at++)
            check_name(affixes[at][0], *type, affixes[at][1]);
}

/* ---- What Netlib's testers leave out ---- */

static bool holds(const void *data, const double *expected, size_t count) {
    return memcmp(data, (const void *)expected, count * sizeof *expected) == 0;
}

static void zero_scalars_hide_nans(void) {
    double a[] = {2}, c[] = {NAN};
    cblas_dgemm(ROW_MAJOR, PLAIN, PLAIN, 1, 1, 1, 1, a, 1, a, 1, 0, c, 1);
    CHECK(c[0] == 4);
    a[0] = NAN;
    cblas_dgemm(ROW_MAJOR, PLAIN, PLAIN, 1, 1, 1, 0, a, 1, NULL, 1, 2, c, 1);
    CHECK(c[0] == 8);
    cblas_dgemm(ROW_MAJOR, PLAIN, PLAIN, 0, 1, 1, 1, NULL, 1, NULL, 1, 2, NULL, 1);
    was_reported("");
}

static void quick_returns_look_at_no_matrix(void) {
    cblas_dgemm(COLUMN_MAJOR, PLAIN, PLAIN, 2, 2, 2, 0, NULL, 2, NULL, 2, 1, NULL, 2);
    cblas_dgemm(COLUMN_MAJOR, PLAIN, PLAIN, 2, 2, 0, NAN, NULL, 2, NULL, 1, 1, NULL, 2);
    was_reported("");
    cblas_dgemm(COLUMN_MAJOR, PLAIN, PLAIN, 2, 2, 0, 1, NULL, 2, NULL, 1, 2, NULL, 2);
    was_reported("cblas_dgemm 13");
    cblas_dgemm(COLUMN_MAJOR, PLAIN, PLAIN, 0, 2, 0, 0, NULL, 1, NULL, 0, 1, NULL, 1);
    was_reported("cblas_dgemm 11");
}

static void overlapping_matrices_are_copied(void) {
    for (int layout = ROW_MAJOR; layout <= COLUMN_MAJOR; layout++) {
        double x[] = {1, 2, -1, 3, 4, -1}, line[] = {1, 2, 3}, two[] = {2};
        cblas_dgemm(layout, PLAIN, PLAIN, 2, 2, 2, 1, x, 3, x, 3, 1, x, 3);
        CHECK(holds(x, (double[]){8, 12, -1, 18, 26, -1}, 6));
        const int leading = layout == ROW_MAJOR ? 1 : 2;
        cblas_dgemm(layout, PLAIN, PLAIN, 2, 1, 1, 1, line, leading, two, 1, 0, line + 1, leading);
        CHECK(holds(line, (double[]){1, 2, 4}, 3));
    }
    was_reported("");
}

static void misaligned_matrices_are_copied(void) {
    _Alignas(8) char packed[4 + 4 * sizeof(double)];
    memcpy(packed + 4, (double[]){1, 2, 5, 7}, 4 * sizeof(double));
    const int one = 1, two = 2;
    dgemm_("N", "T", &two, &one, &one, &(double){1}, packed + 4, &two, &(double){10}, &one, &(double){1}, packed + 20,
           &two);
    CHECK(holds(packed + 4, (double[]){1, 2, 15, 27}, 4));
}

static void conjugation_alone_is_accepted(void) {
    const double complex a[] = {I, 2}, b[] = {1, I}, one = 1, zero = 0;
    double complex c;
    cblas_zgemm(ROW_MAJOR, CONJUGATE, ADJOINT, 1, 1, 2, &one, a, 2, b, 2, &zero, &c, 1);
    CHECK(c == -3 * I);
}

static void impossible_matrices_are_reported(void) {
    double x[] = {1, 1}, c[] = {5};
    cblas_dgemm(COLUMN_MAJOR, PLAIN, PLAIN, 1, 1, 1, 1, x, 1, NULL, 1, 0, c, 1);
    was_reported("cblas_dgemm 10");
    cblas_dgemm64_(COLUMN_MAJOR, PLAIN, PLAIN, 1, 1, 2, 1, x, INT64_MAX / 2, x, 2, 0, c, 1);
    was_reported("cblas_dgemm 13");
    cblas_dgemm(ROW_MAJOR, PLAIN, TRANSPOSE, -1, -1, 1, 1, x, 1, x, 1, 0, c, 1);
    was_reported("cblas_dgemm 5");
    CHECK(c[0] == 5);
}

/* Netlib 3.11 has no gemmt. */
static void gemmt_writes_one_triangle(void) {
    const double a[] = {1, 2}, b[] = {10, 100};
    double c[] = {1, 1, 1, 1};
    cblas_dgemmt(ROW_MAJOR, UPPER, PLAIN, TRANSPOSE, 2, 1, 1, a, 1, b, 1, 2, c, 2);
    CHECK(holds(c, (double[]){12, 102, 1, 202}, 4));
    dgemmtr_("u", "T", "N", &(int){2}, &(int){1}, &(double){1}, a, &(int){1}, b, &(int){1}, &(double){0}, c, &(int){2});
    CHECK(holds(c, (double[]){10, 102, 100, 200}, 4));
    cblas_dgemmt(ROW_MAJOR, 0, PLAIN, PLAIN, 2, 1, 1, a, 1, b, 2, 2, c, 2);
    was_reported("cblas_dgemmt 2");
}

/* With no BLAS behind the drop-in, these are its own findings. */
static void other_routines_copy_and_report(void) {
    double x[] = {2, 1, 0, 4};
    cblas_dsyrk(COLUMN_MAJOR, UPPER, PLAIN, 2, 2, 1, x, 2, 0, x, 2);
    CHECK(holds(x, (double[]){4, 1, 2, 17}, 4));
    cblas_dsyrk(COLUMN_MAJOR, UPPER, PLAIN, -1, 2, 1, x, 2, 0, x, 2);
    was_reported("cblas_dsyrk 4");
    cblas_dsyrk(COLUMN_MAJOR, UPPER, TRANSPOSE, 1, 2, 1, x, 1, 0, x, 2);
    was_reported("cblas_dsyrk 8");
    const int one = 1, two = 2;
    dtrsm_("R", "U", "N", "N", &one, &two, x, x, &one, x, &one);
    was_reported("DTRSM 9");
    dtrsm_("L", "U", "N", "?", &one, &two, x, x, &one, x, &one);
    was_reported("DTRSM 4");
    dtrsm_("L", "U", "N", "N", &one, &two, x, x, &one, NULL, &one);
    was_reported("DTRSM 10");
    dtrsm_("L", "U", "N", "N", &one, &two, &(double){2}, x, &one, x, &one);
    CHECK(holds(x, (double[]){2, 0.5, 2, 17}, 4));
}

int main(void) {
    gemmt_writes_one_triangle();
    other_routines_copy_and_report();
    every_name_multiplies_and_reports();
    zero_scalars_hide_nans();
    quick_returns_look_at_no_matrix();
    overlapping_matrices_are_copied();
    misaligned_matrices_are_copied();
    conjugation_alone_is_accepted();
    impossible_matrices_are_reported();
    return check_summary();
}
