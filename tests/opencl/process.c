/* OpenCL in a process that forks, or that loads and unloads the library. */
#include <dlfcn.h>
#include <malloc.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static float a[] = {1, 2, 3, 4}, d[4];

static tilemm_problem square(void) {
    const tilemm_matrix factor = tilemm_on_host(tilemm_by_rows(a, TILEMM_F32, 2));
    d[3] = 0;
    return tilemm_product(2, 2, 2, factor, factor, tilemm_on_host(tilemm_by_rows(d, TILEMM_F32, 2)));
}

static void use_in_child(tilemm_queue *inherited, void *memory) {
    tilemm_problem problem = square();
    tilemm_queue *queue;
    CHECK_STATUS(tilemm_gemm(inherited, &problem), TILEMM_ERROR_DEVICE, "forked");
    problem.flags = TILEMM_FINISH_ON_CPU;
    CHECK(tilemm_gemm(inherited, &problem) == TILEMM_FINISHED_ON_CPU && d[3] == 22);
    problem.flags = 0;
    problem.a = problem.b = problem.d = tilemm_by_rows(memory, TILEMM_F32, 2);
    problem.d.offset = 4;
    CHECK_STATUS(tilemm_gemm(inherited, &problem), TILEMM_ERROR_DEVICE, "forked");
    CHECK_STATUS(tilemm_copy(inherited, TILEMM_TO_HOST, d, 0, memory, 0, sizeof d), TILEMM_ERROR_DEVICE, "forked");
    CHECK_STATUS(tilemm_free(inherited, memory), TILEMM_ERROR_DEVICE, "forked");
    CHECK_STATUS(tilemm_alloc(inherited, 8, &memory), TILEMM_ERROR_DEVICE, "forked");
    CHECK_STATUS(tilemm_trim(inherited), TILEMM_ERROR_DEVICE, "forked");
    tilemm_close(inherited);
    CHECK_STATUS(tilemm_open("opencl", &queue), TILEMM_ERROR_NO_DEVICE, "forked");
}

static void a_forked_child_gets_errors(tilemm_queue *queue) {
    void *memory;
    tilemm_problem problem = square();
    REQUIRE(tilemm_alloc(queue, 2 * sizeof d, &memory) == TILEMM_OK && tilemm_gemm(queue, &problem) == TILEMM_OK);
    const pid_t child = fork();
    if (child == 0) {
        alarm(60);
        use_in_child(queue, memory);
        _exit(checks_failed > 0);
    }
    int status = -1;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    problem = square();
    CHECK(tilemm_gemm(queue, &problem) == TILEMM_OK && d[3] == 22);
    CHECK_OK(tilemm_free(queue, memory));
}

#define FROM(library, name) ((__typeof__(name) *)dlsym(library, #name))

static void load_multiply_and_unload(void) {
    const tilemm_problem problem = square();
    tilemm_queue *queue;
    void *library = dlopen(SHARED_LIBRARY, RTLD_NOW);
    REQUIRE(library && FROM(library, tilemm_open)("opencl", &queue) == TILEMM_OK);
    CHECK(FROM(library, tilemm_gemm)(queue, &problem) == TILEMM_OK && d[3] == 22);
    FROM(library, tilemm_close)(queue);
    dlclose(library);
}

static long long heap_bytes(void) {
    const struct mallinfo2 heap = mallinfo2();
    return (long long)heap.uordblks + (long long)heap.hblkhd;
}

static void unloading_loses_no_memory(void) {
    load_multiply_and_unload();
    const long long before = heap_bytes();
    for (int round = 0; round < 40; round++) load_multiply_and_unload();
    CHECK_THAT(heap_bytes() - before < 1 << 20, "%lld bytes were lost", heap_bytes() - before);
}

int main(void) {
    tilemm_queue *queue;
    if (tilemm_open("opencl", &queue) != TILEMM_OK) return check_skip(tilemm_last_error());
    a_forked_child_gets_errors(queue);
    tilemm_close(queue);
    unloading_loses_no_memory();
    return check_summary();
}
