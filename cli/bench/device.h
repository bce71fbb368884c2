/* What the benchmark keeps for one queue from race to race: memory for operands, and the clock. */
#ifndef CLI_BENCH_DEVICE_H
#define CLI_BENCH_DEVICE_H

#include "cuda.h"
#include "pool.h"
#include "race.h"

/* Memory that only grows. An input's arena holds its pool, repeated end to end. */
typedef struct {
    void *memory;
    size_t capacity_bytes, filled_bytes;
    bool on_host;
    bench_pool pool;
} bench_arena;

struct bench_device {
    tilemm_queue *queue;
    tilemm_device_info info;
    bool is_cpu;
    bench_cuda *cuda; /* NULL on other devices */
    bench_arena a, b, bias, d, workspace, scales, zeros, weights, packed, ends, host_ends, rows;
};

/* Records the text for bench_last_error, and returns `status`. */
tilemm_status bench_fail(tilemm_status status, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* Passes on a status from the library, recording its message if it is a failure. */
tilemm_status bench_check(tilemm_status status);

/* Makes room, losing the contents if the arena has to grow or move. */
tilemm_status bench_arena_reserve(bench_device *device, bench_arena *arena, size_t bytes, bool on_host);

/* Makes element i of the arena equal element i modulo the period of the pool that `recipe` describes. */
tilemm_status bench_arena_fill(bench_device *device, bench_arena *arena, const bench_recipe *recipe, int64_t elements,
                               bool on_host);

tilemm_status bench_arena_write(bench_device *device, bench_arena *arena, size_t offset, const void *from,
                                size_t bytes);
tilemm_status bench_arena_read(bench_device *device, const bench_arena *arena, size_t offset, void *to, size_t bytes);
void bench_arena_release(bench_device *device, bench_arena *arena);

double bench_median(const double *values, int count);

#endif
