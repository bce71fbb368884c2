/* The drop-in's choices, on a mock machine with two CUDA GPUs that OpenCL lists too. The drop-in keeps its state for
 * the life of a process, so each case runs in a child. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/error.h"
#include "check.h"
#include "core/mock.h"

enum { EDGE = 104, THREADS = 4 }; /* just over a million multiply-adds */

void cblas_sgemm(int layout, int transa, int transb, int m, int n, int k, float alpha, const void *a, int lda,
                 const void *b, int ldb, float beta, void *c, int ldc);

static char opened[32];
static int failing_opens;
static double gpu_seconds = 1, start_seconds;
static FILE *log_file;

tilemm_status __wrap_tilemm_open(const char *device, tilemm_queue **queue) {
    snprintf(opened, sizeof opened, "%s", device);
    *queue = NULL;
    if (strcmp(device, "cuda:7") == 0) return tm_fail(TILEMM_ERROR_NO_DEVICE, "there is no cuda:7");
    if (mock.stays_failed && mock.calls >= mock.failing_call) return tm_fail(mock.failure, "the mock is still down");
    if (failing_opens-- > 0) return tm_fail(TILEMM_ERROR_MEMORY, "no memory for a context");
    *queue = mock_open(true);
    return tilemm_set_option(*queue, TILEMM_OPTION_STAGING_LIMIT, 100000);
}

tilemm_status __wrap_tilemm_get_device(int index, tilemm_device_info *info) {
    static const tilemm_device_info devices[] = {{.id = "cpu"},
                                                 {.id = "cuda:0", .is_gpu = 1},
                                                 {.id = "cuda:1", .is_gpu = 1},
                                                 {.id = "opencl:0", .is_gpu = 1},
                                                 {.id = "opencl:1", .is_gpu = 1},
                                                 {.id = "opencl:2"}};
    if (index > 5) return TILEMM_ERROR_NO_DEVICE;
    *info = devices[index];
    info->size = sizeof *info;
    return TILEMM_OK;
}

tilemm_status __wrap_tilemm_estimate(const tilemm_problem *problem, tilemm_estimate_info *info) {
    (void)problem;
    *info = (tilemm_estimate_info){.cpu_seconds = 2, .gpu_seconds = gpu_seconds, .gpu_start_seconds = start_seconds};
    return TILEMM_OK;
}

/* C = A A + 2 C, which is wrong if beta is applied twice or never. */
static void *multiply(void *edge_or_null) {
    const int edge = edge_or_null ? *(int *)edge_or_null : EDGE;
    float a[EDGE * EDGE] = {0}, c[EDGE * EDGE];
    for (int at = 0; at < edge * edge; at++) {
        a[at] = 1;
        c[at] = (float)(at + 1);
    }
    cblas_sgemm(101, 111, 111, edge, edge, edge, 1, a, edge, a, edge, 2, c, edge);
    int wrong = 0;
    for (int at = 0; at < edge * edge; at++) wrong += c[at] != (float)(edge + 2 * (at + 1));
    CHECK_EQUAL(wrong, 0);
    return NULL;
}

static bool runs_on_gpu(int edge) {
    const int64_t before = mock.products;
    multiply(&edge);
    return mock.products > before;
}

static bool has_logged(const char *words) {
    char text[4096] = "";
    return pread(fileno(log_file), text, sizeof text - 1, 0) > 0 && strstr(text, words);
}

/* The child's standard error goes to `log_file`, and is shown if it fails. */
static void in_child(void (*test)(int), int argument) {
    REQUIRE((log_file = tmpfile()));
    const pid_t child = fork();
    if (child == 0) {
        checks_failed = 0;
        dup2(fileno(log_file), STDERR_FILENO);
        test(argument);
        _exit(checks_failed > 0);
    }
    int status = -1;
    char text[4096] = "";
    waitpid(child, &status, 0);
    CHECK(pread(fileno(log_file), text, sizeof text - 1, 0) >= 0);
    CHECK_THAT(status == 0, "case %d failed:\n%s", argument, text);
    fclose(log_file);
}

static void the_gpu_starts_once_it_would_have_paid(int is_verbose) {
    setenv("TILEMM_VERBOSE", is_verbose ? "1" : "False", 1);
    start_seconds = 2.5;
    CHECK(!runs_on_gpu(EDGE) && !runs_on_gpu(EDGE) && !opened[0]);
    CHECK(runs_on_gpu(EDGE) && runs_on_gpu(EDGE) && !runs_on_gpu(8));
    gpu_seconds = 3;
    CHECK(!runs_on_gpu(EDGE));
    CHECK_EQUAL(has_logged("tilemm: "), is_verbose);
    if (is_verbose)
        CHECK(has_logged("would not repay starting") && has_logged("cblas_sgemm m=104 n=104 k=104 on mock:0") &&
              has_logged("too small") && has_logged("estimated 3e+03 ms on the GPU"));
}

static void the_named_device_overrides(int is_gpu) {
    setenv("TILEMM_DEVICE", is_gpu ? "cuda:1" : "cpu", 1);
    CHECK(runs_on_gpu(8) == is_gpu && runs_on_gpu(EDGE) == is_gpu);
    CHECK(strcmp(opened, is_gpu ? "cuda:1" : "") == 0);
}

static void a_missing_device_is_reported(int unused) {
    (void)unused;
    setenv("TILEMM_DEVICE", "cuda:7", 1);
    CHECK(!runs_on_gpu(EDGE) && has_logged("there is no cuda:7"));
}

static void ranks_take_gpus_in_turn(int index) {
    static const char *const cases[][4] = {{"auto", "OMPI_COMM_WORLD_LOCAL_RANK", "1", "cuda:1"},
                                           {"auto", "MPI_LOCALRANKID", "2", "cuda:0"},
                                           {"auto", "LOCAL_RANK", "3", "cuda:1"},
                                           {"cuda", "SLURM_LOCALID", "5", "cuda:1"},
                                           {"opencl", "SLURM_LOCALID", "2", "opencl:0"},
                                           {"cuda:0", "SLURM_LOCALID", "1", "cuda:0"}};
    setenv("TILEMM_DEVICE", cases[index][0], 1);
    setenv(cases[index][1], cases[index][2], 1);
    CHECK(runs_on_gpu(EDGE));
    CHECK_THAT(strcmp(opened, cases[index][3]) == 0, "opened %s", opened);
}

static void the_cpu_finishes(int failing_call) {
    setenv("TILEMM_VERBOSE", "1", 1);
    mock = (mock_device){.copies_are_late = true, .products_are_late = true, .stays_failed = true};
    mock.failing_call = failing_call;
    mock.failure = TILEMM_ERROR_DEVICE;
    multiply(NULL);
    CHECK(has_logged("on cpu") && has_logged("the GPU failed: the mock failed"));
    CHECK(!runs_on_gpu(EDGE) && mock.open_queues == 0);
}

static void a_shortage_of_memory_passes(int is_at_start) {
    if (is_at_start) {
        failing_opens = 2;
    } else {
        CHECK(runs_on_gpu(EDGE));
        mock.device_capacity_bytes = 1;
        mock.scratch_per_row_bytes = 1;
    }
    CHECK(!runs_on_gpu(EDGE) && !runs_on_gpu(EDGE));
    mock.device_capacity_bytes = 0;
    CHECK(!runs_on_gpu(EDGE) && runs_on_gpu(EDGE) && runs_on_gpu(EDGE));
}

static void stays_on_the_cpu(int unused) {
    (void)unused;
    CHECK(!runs_on_gpu(EDGE) && has_logged("the process has forked"));
}

static void a_forked_child_leaves_the_gpu_alone(int unused) {
    setenv("TILEMM_VERBOSE", "1", 1);
    CHECK(runs_on_gpu(EDGE));
    in_child(stays_on_the_cpu, unused);
    CHECK(runs_on_gpu(EDGE));
}

static void threads_share_the_gpu(int unused) {
    (void)unused;
    pthread_t threads[THREADS];
    for (int at = 0; at < THREADS; at++) REQUIRE(pthread_create(&threads[at], NULL, multiply, NULL) == 0);
    for (int at = 0; at < THREADS; at++) pthread_join(threads[at], NULL);
    CHECK(mock.products >= THREADS);
}

int main(void) {
    unsetenv("TILEMM_DEVICE");
    for (int flag = 0; flag < 2; flag++) {
        in_child(the_gpu_starts_once_it_would_have_paid, flag);
        in_child(the_named_device_overrides, flag);
        in_child(a_shortage_of_memory_passes, flag);
    }
    in_child(a_missing_device_is_reported, 0);
    for (int index = 0; index < 6; index++) in_child(ranks_take_gpus_in_turn, index);
    for (int call = 2; call < 200; call += 3) in_child(the_cpu_finishes, call);
    in_child(a_forked_child_leaves_the_gpu_alone, 0);
    in_child(threads_share_the_gpu, 0);
    return check_summary();
}
