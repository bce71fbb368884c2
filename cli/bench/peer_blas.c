/* OpenBLAS and BLIS, through CBLAS. Each is steered to its best kernels for this processor, whatever the environment
 * says, since a slowed peer would flatter. */
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "device.h"
#include "loader.h"
#include "peer.h"

enum { ROW_MAJOR = 101, NOT_TRANSPOSED = 111, TRANSPOSED = 112 };

typedef void complex_gemm(int order, int transpose_a, int transpose_b, int m, int n, int k, const void *alpha,
                          const void *a, int lda, const void *b, int ldb, const void *beta, void *c, int ldc);

typedef struct {
    void (*sgemm)(int order, int transpose_a, int transpose_b, int m, int n, int k, float alpha, const void *a, int lda,
                  const void *b, int ldb, float beta, void *c, int ldc);
    void (*dgemm)(int order, int transpose_a, int transpose_b, int m, int n, int k, double alpha, const void *a,
                  int lda, const void *b, int ldb, double beta, void *c, int ldc);
    complex_gemm *cgemm, *zgemm;
} cblas;

static void multiply(const cblas *blas, const tilemm_problem *p) {
    const bench_blas_view a = bench_blas_view_of(&p->a, p->k), b = bench_blas_view_of(&p->b, p->n);
    void *d = bench_blas_view_of(&p->d, p->n).address;
    const int m = (int)p->m, n = (int)p->n, k = (int)p->k, lda = (int)a.leading, ldb = (int)b.leading;
    const int a_how = a.by_columns ? TRANSPOSED : NOT_TRANSPOSED, b_how = b.by_columns ? TRANSPOSED : NOT_TRANSPOSED;
    if (p->a.type == TILEMM_F32)
        blas->sgemm(ROW_MAJOR, a_how, b_how, m, n, k, 1, a.address, lda, b.address, ldb, 0, d, n);
    else if (p->a.type == TILEMM_F64)
        blas->dgemm(ROW_MAJOR, a_how, b_how, m, n, k, 1, a.address, lda, b.address, ldb, 0, d, n);
    else
        (p->a.type == TILEMM_C64 ? blas->cgemm : blas->zgemm)(ROW_MAJOR, a_how, b_how, m, n, k,
                                                              bench_one((tilemm_type)p->a.type), a.address, lda,
                                                              b.address, ldb, bench_zero(), d, n);
}

static tilemm_status run(bench_device *device, bench_contender *contender, const tilemm_problem *problem) {
    (void)device;
    const tilemm_type type = (tilemm_type)problem->a.type;
    if (type != TILEMM_F32 && type != TILEMM_F64 && !cli_is_complex(type))
        return bench_refuse(contender, "no %s", tilemm_type_name(type));
    if (problem->m > INT_MAX || problem->n > INT_MAX || problem->k > INT_MAX)
        return bench_refuse(contender, "a size needs more than 31 bits");
    tilemm_problem one = *problem;
    for (int64_t batch = 0; batch < problem->batch; batch++) {
        multiply(contender->state, &one);
        one.a.offset += one.a.batch_stride;
        one.b.offset += one.b.batch_stride;
        one.d.offset += one.d.batch_stride;
    }
    return TILEMM_OK;
}

/* SciPy's copy of OpenBLAS puts "scipy_" before each name. */
static bool find(void *library, const char *name, void *slot) {
    char prefixed[64];
    snprintf(prefixed, sizeof prefixed, "scipy_%s", name);
    if (bench_load_symbol(library, name, slot) || bench_load_symbol(library, prefixed, slot)) return true;
    bench_fail(TILEMM_ERROR_UNSUPPORTED, "the library lacks %s", name);
    return false;
}

static bool find_products(void *library, cblas *blas, bench_peer *peer) {
    peer->run = run;
    peer->state = blas;
    return find(library, "cblas_sgemm", &blas->sgemm) && find(library, "cblas_dgemm", &blas->dgemm) &&
           find(library, "cblas_cgemm", &blas->cgemm) && find(library, "cblas_zgemm", &blas->zgemm);
}

static bool is_amd(const bench_device *device) { return strstr(device->info.name, "AMD") != NULL; }

bool bench_open_openblas(bench_device *device, const char *variable, bench_peer *peer) {
    static const char *const names[] = {"libopenblas.so.0", "$CONDA_PREFIX/lib/libopenblas.so.0",
                                        "$VIRTUAL_ENV/lib/python3*/site-packages/scipy.libs/libscipy_openblas-*.so",
                                        NULL};
    static cblas blas;
    unsetenv("OPENBLAS_CORETYPE");
    unsetenv("OPENBLAS_L2_SIZE");
    if (bench_is_held_to_avx2(device)) {
        setenv("OPENBLAS_CORETYPE", is_amd(device) ? "Zen" : "Haswell", 1);
        /* With the cache of Zen 4 or 5, release 0.3.34 takes blocks that overrun these kernels' stack. */
        if (is_amd(device)) setenv("OPENBLAS_L2_SIZE", "512", 1);
    }
    setenv("OPENBLAS_THREAD_TIMEOUT", "22", 1); /* idle threads spin for 2^22 cycles, not into the next one's turn */
    void *library = bench_load_library(variable, names);
    void (*set_threads)(int) = NULL;
    const char *(*configuration)(void) = NULL, *(*core_name)(void) = NULL;
    if (!library || !find_products(library, &blas, peer) || !find(library, "openblas_set_num_threads", &set_threads) ||
        !find(library, "openblas_get_config", &configuration) || !find(library, "openblas_get_corename", &core_name))
        return false;
    set_threads(bench_threads(device));
    char version[32] = "";
    sscanf(configuration(), "OpenBLAS %31s", version);
    snprintf(peer->version, sizeof peer->version, "%s (%s)", version, core_name());
    return true;
}

typedef struct {
    void (*start)(void);
    int (*architecture)(void);
    const char *(*architecture_name)(int architecture);
    const char *(*version)(void);
    void (*set_threads)(int64_t count);
} blis;

static const bench_symbol blis_symbols[] = {
    {"bli_init", offsetof(blis, start)},
    {"bli_arch_query_id", offsetof(blis, architecture)},
    {"bli_arch_string", offsetof(blis, architecture_name)},
    {"bli_info_get_version_str", offsetof(blis, version)},
    {"bli_thread_set_num_threads", offsetof(blis, set_threads)},
    {NULL, 0},
};

/* Asked in a child process, because BLIS chooses its kernels once, and aborts if told to use some that it lacks. */
static bool blis_would_choose(const blis *library, const char *name, bool when_told) {
    const pid_t child = fork();
    if (child == 0) {
        close(STDERR_FILENO);
        signal(SIGABRT, _exit);
        if (when_told) setenv("BLIS_ARCH_TYPE", name, 1);
        library->start();
        _exit(strcmp(library->architecture_name(library->architecture()), name) != 0);
    }
    int status = -1;
    return child > 0 && waitpid(child, &status, 0) == child && status == 0;
}

bool bench_open_blis(bench_device *device, const char *variable, bench_peer *peer) {
    static const char *const names[] = {"libblis.so.4", "$CONDA_PREFIX/lib/libblis.so.4", NULL};
    static cblas blas;
    blis library;
    void *file = bench_load_library(variable, names);
    if (!file || !find_products(file, &blas, peer) || !bench_load_symbols(file, blis_symbols, &library)) return false;
    const char *narrow = is_amd(device) ? "zen3" : "haswell";
    if (bench_is_held_to_avx2(device)) {
        if (!blis_would_choose(&library, narrow, true)) {
            bench_fail(TILEMM_ERROR_UNSUPPORTED, "this BLIS cannot be held to AVX2");
            return false;
        }
        setenv("BLIS_ARCH_TYPE", narrow, 1);
    } else if (bench_has_avx512() && blis_would_choose(&library, "generic", false) &&
               blis_would_choose(&library, "skx", true)) {
        setenv("BLIS_ARCH_TYPE", "skx", 1); /* on a processor newer than itself, BLIS falls back to plain C */
    }
    library.start();
    library.set_threads(bench_threads(device));
    snprintf(peer->version, sizeof peer->version, "%s (%s)", library.version(),
             library.architecture_name(library.architecture()));
    return true;
}
