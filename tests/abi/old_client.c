/* Passes every struct that can grow at the very end of a page, so that a library that touches one byte more faults. */
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <tilemm.h>
#include <unistd.h>

static void *before_a_guard(uint32_t size) {
    const size_t page = (size_t)sysconf(_SC_PAGESIZE);
    char *pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_NONE) != 0) abort();
    return memcpy(pages + page - size, &size, sizeof size);
}

int main(void) {
    const float a[] = {1, 2, 3}, b[] = {4, 5, 6};
    float d = 0;
    tilemm_problem *problem = before_a_guard(sizeof *problem);
    tilemm_device_info *device = before_a_guard(sizeof *device), *opened = before_a_guard(sizeof *opened);
    tilemm_kernel_info *kernel = before_a_guard(sizeof *kernel);
    tilemm_plan_info *plan = before_a_guard(sizeof *plan);
    tilemm_estimate_info *estimate = before_a_guard(sizeof *estimate);
    tilemm_queue *queue = NULL;
    *problem = tilemm_product(1, 1, 3, tilemm_by_rows(a, TILEMM_F32, 3), tilemm_by_rows(b, TILEMM_F32, 1),
                              tilemm_by_rows(&d, TILEMM_F32, 1));
    if (tilemm_get_device(0, device) || tilemm_open("cpu", &queue) || tilemm_get_queue(queue, opened) ||
        tilemm_get_kernel(queue, 0, kernel) || tilemm_describe(queue, problem, plan) ||
        tilemm_estimate(problem, estimate) || tilemm_gemm(queue, problem)) {
        puts(tilemm_last_error());
        return 1;
    }
    tilemm_close(queue);
    printf("%g %s %s %s %s %g\n", d, device->id, opened->id, kernel->name, plan->kernel, estimate->cpu_seconds);
    return 0;
}
