#include "device.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

enum { ARENA_GRANULE_BYTES = 32 << 20, PAGE_BYTES = 4096 };

static char last_error[2 * BENCH_NOTE_BYTES];

const char *bench_last_error(void) { return last_error; }

tilemm_status bench_fail(tilemm_status status, const char *format, ...) {
    char text[sizeof last_error]; /* an argument may be last_error itself */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(last_error, text, strlen(text) + 1);
    return status;
}

tilemm_status bench_check(tilemm_status status) {
    return status == TILEMM_OK ? status : bench_fail(status, "%s", tilemm_last_error());
}

bench_device *bench_open(tilemm_queue *queue) {
    bench_device *device = calloc(1, sizeof *device);
    if (!device) {
        bench_fail(TILEMM_ERROR_MEMORY, "out of memory");
        return NULL;
    }
    device->queue = queue;
    device->info.size = sizeof device->info;
    bool ready = bench_check(tilemm_get_queue(queue, &device->info)) == TILEMM_OK;
    device->is_cpu = strncmp(device->info.id, "cpu", 3) == 0;
    if (ready && strncmp(device->info.id, "cuda", 4) == 0) {
        device->cuda = bench_cuda_open(bench_cuda_ordinal(device->info.id), device->info.native);
        ready = device->cuda != NULL;
    }
    if (ready) return device;
    free(device);
    return NULL;
}

void bench_close(bench_device *device) {
    if (!device) return;
    bench_arena *arenas[] = {&device->a,         &device->b,      &device->bias,      &device->d,
                             &device->workspace, &device->scales, &device->zeros,     &device->weights,
                             &device->packed,    &device->ends,   &device->host_ends, &device->rows};
    for (size_t i = 0; i < sizeof arenas / sizeof arenas[0]; i++) {
        bench_arena_release(device, arenas[i]);
        bench_pool_free(&arenas[i]->pool);
    }
    bench_cuda_close(device->cuda);
    free(device);
}

tilemm_queue *bench_queue(const bench_device *device) { return device->queue; }

const tilemm_device_info *bench_info(const bench_device *device) { return &device->info; }

static size_t round_up(size_t value, size_t step) { return (value + step - 1) / step * step; }

void bench_arena_release(bench_device *device, bench_arena *arena) {
    if (arena->on_host) free(arena->memory);
    if (!arena->on_host && arena->memory) tilemm_free(device->queue, arena->memory);
    arena->memory = NULL;
    arena->capacity_bytes = arena->filled_bytes = 0;
}

tilemm_status bench_arena_reserve(bench_device *device, bench_arena *arena, size_t bytes, bool on_host) {
    if (arena->on_host == on_host && bytes <= arena->capacity_bytes) return TILEMM_OK;
    bench_arena_release(device, arena);
    bytes = round_up(bytes, ARENA_GRANULE_BYTES);
    arena->on_host = on_host;
    if (on_host) {
        arena->memory = aligned_alloc(PAGE_BYTES, bytes);
        if (!arena->memory) return bench_fail(TILEMM_ERROR_MEMORY, "cannot allocate %zu MiB on the host", bytes >> 20);
    } else {
        const tilemm_status status = bench_check(tilemm_alloc(device->queue, bytes, &arena->memory));
        if (status != TILEMM_OK) return status;
    }
    arena->capacity_bytes = bytes;
    return TILEMM_OK;
}

tilemm_status bench_arena_write(bench_device *device, bench_arena *arena, size_t offset, const void *from,
                                size_t bytes) {
    if (!arena->on_host)
        return bench_check(tilemm_copy(device->queue, TILEMM_TO_DEVICE, arena->memory, offset, from, 0, bytes));
    memcpy((char *)arena->memory + offset, from, bytes);
    return TILEMM_OK;
}

tilemm_status bench_arena_read(bench_device *device, const bench_arena *arena, size_t offset, void *to, size_t bytes) {
    if (!arena->on_host)
        return bench_check(tilemm_copy(device->queue, TILEMM_TO_HOST, to, 0, arena->memory, offset, bytes));
    memcpy(to, (const char *)arena->memory + offset, bytes);
    return TILEMM_OK;
}

/* Appends a copy of the arena's first `bytes` to its filled part. */
static tilemm_status repeat_start(bench_device *device, bench_arena *arena, size_t bytes) {
    if (arena->on_host) return bench_arena_write(device, arena, arena->filled_bytes, arena->memory, bytes);
    return bench_check(
        tilemm_copy(device->queue, TILEMM_WITHIN_DEVICE, arena->memory, arena->filled_bytes, arena->memory, 0, bytes));
}

tilemm_status bench_arena_fill(bench_device *device, bench_arena *arena, const bench_recipe *recipe, int64_t elements,
                               bool on_host) {
    if (!bench_pool_holds(&arena->pool, recipe)) {
        arena->filled_bytes = 0;
        if (!bench_pool_make(&arena->pool, recipe))
            return bench_fail(TILEMM_ERROR_MEMORY, "cannot allocate %lld random numbers", (long long)recipe->period);
    }
    const size_t element_bytes = tilemm_type_size(recipe->type), period_bytes = (size_t)recipe->period * element_bytes;
    const size_t bytes = round_up((size_t)elements * element_bytes, period_bytes);
    tilemm_status status = bench_arena_reserve(device, arena, bytes, on_host);
    while (status == TILEMM_OK && arena->filled_bytes < bytes) {
        const size_t filled = arena->filled_bytes, missing = bytes - filled;
        const size_t step = filled == 0 ? period_bytes : filled < missing ? filled : missing;
        status = filled == 0 ? bench_arena_write(device, arena, 0, arena->pool.elements, step)
                             : repeat_start(device, arena, step);
        if (status == TILEMM_OK) arena->filled_bytes += step;
    }
    return status;
}

static int ascending(const void *left, const void *right) {
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

double bench_median(const double *values, int count) {
    double sorted[BENCH_MAX_ROUNDS];
    memcpy(sorted, values, (size_t)count * sizeof *values);
    qsort(sorted, (size_t)count, sizeof *sorted, ascending);
    return (sorted[(count - 1) / 2] + sorted[count / 2]) / 2;
}
