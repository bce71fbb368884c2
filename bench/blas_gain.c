/* Times a BLAS's own functions beside the drop-in's, in one process and taking turns. usage: blas_gain LIBRARY DROP_IN
 *
 * The first row is a call that does next to nothing, and so shows the cost of passing it on. Under `tilemm run` that
 * includes counting it. With TILEMM_DEVICE=cpu tilemm takes every call, which shows where the limits in
 * shims/blas/route.c belong. */
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROUNDS = 25, MOST_ELEMENTS = 1024 * 1024 };
static const double BURST_SECONDS = 2e-4;

typedef const void *any;
typedef void routine(any, any, any, any, any, any, any, any, any, any, any, any, any);
typedef enum { GEMM, SYRK, SYMM, TRMM, TRSM } kind;

static const char *const names[] = {"dgemm_", "dsyrk_", "dsymm_", "dtrmm_", "dtrsm_"};
static const struct {
    kind kind;
    int m, n, k;
} rows[] = {{GEMM, 1, 1, 1},      {GEMM, 8, 8, 8},      {GEMM, 13, 13, 13},    {GEMM, 1000, 2, 2},
            {GEMM, 2, 2, 1000},   {GEMM, 200, 200, 2},  {GEMM, 500, 500, 500}, {SYRK, 52, 52, 52},
            {SYRK, 16, 16, 1000}, {SYRK, 200, 200, 16}, {SYRK, 500, 500, 500}, {SYMM, 50, 50, 50},
            {SYMM, 200, 16, 200}, {SYMM, 16, 500, 16},  {TRMM, 52, 52, 52},    {TRMM, 32, 500, 32},
            {TRMM, 500, 32, 500}, {TRSM, 52, 52, 52},   {TRSM, 64, 64, 64},    {TRSM, 32, 500, 32},
            {TRSM, 64, 500, 64},  {TRSM, 500, 32, 500}, {TRSM, 500, 500, 500}};

static double a[MOST_ELEMENTS], b[MOST_ELEMENTS], c[MOST_ELEMENTS];

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* Seconds a call. The triangles are close to the identity, so that C stays in range. */
static double burst(routine *function, kind of, int m, int n, int k, int calls) {
    const double one = 1;
    const any length = (any)1;
    for (int at = 0; at < m * n; at++) c[at] = b[at];
    const double start = now();
    for (int at = 0; at < calls; at++) {
        if (of == GEMM) function("N", "N", &m, &n, &k, &one, a, &m, b, &k, &one, c, &m);
        if (of == SYRK) function("L", "N", &n, &k, &one, a, &n, &one, c, &n, length, length, NULL);
        if (of == SYMM) function("L", "L", &m, &n, &one, a, &m, b, &m, &one, c, &m, length);
        if (of >= TRMM) function("L", "L", "N", "U", &m, &n, &one, a, &m, c, &m, length, length);
    }
    return (now() - start) / calls;
}

int main(int argc, char **argv) {
    if (argc != 3) return fputs("usage: blas_gain LIBRARY DROP_IN\n", stderr), 2;
    void *libraries[] = {dlopen(argv[1], RTLD_NOW), NULL};
    if (!libraries[0] || !(libraries[1] = dlopen(argv[2], RTLD_NOW))) return fprintf(stderr, "%s\n", dlerror()), 1;
    for (int at = 0; at < MOST_ELEMENTS; at++) a[at] = 1e-6 * (drand48() - 0.5), b[at] = drand48();
    puts("| routine | sizes | alone, ns | through the drop-in, ns | speed |\n|---|--:|--:|--:|--:|");
    for (size_t at = 0; at < sizeof rows / sizeof *rows; at++) {
        const int m = rows[at].m, n = rows[at].n, k = rows[at].k;
        const kind of = rows[at].kind;
        double least[2] = {INFINITY, INFINITY};
        for (int round = 0, calls = 1; round < 2 * ROUNDS; round++) {
            const int side = round % 2;
            least[side] = fmin(least[side], burst(dlsym(libraries[side], names[of]), of, m, n, k, calls));
            calls = 1 + (int)(BURST_SECONDS / least[0]);
        }
        printf("| `%s` | %dx%dx%d | %.0f | %.0f | %.2fx |\n", names[of], m, n, k, 1e9 * least[0], 1e9 * least[1],
               least[0] / least[1]);
    }
}
