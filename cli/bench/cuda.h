/* The little of the CUDA driver that timing needs: two events and graphs, on one stream. */
#ifndef CLI_BENCH_CUDA_H
#define CLI_BENCH_CUDA_H

#include "tilemm.h"

typedef struct bench_cuda bench_cuda;

/* The N of "cuda:N", or 0. */
int bench_cuda_ordinal(const char *device_id);

/* Makes the stream's context current on this thread; for the NULL stream, the device's primary context. */
bench_cuda *bench_cuda_open(int ordinal, void *stream);
void bench_cuda_close(bench_cuda *cuda);

/* Keeps the stream from starting its next work for about half a millisecond. */
tilemm_status bench_cuda_hold(bench_cuda *cuda);

tilemm_status bench_cuda_copy(bench_cuda *cuda, void *to, const void *from, size_t bytes); /* does not wait */

tilemm_status bench_cuda_start_clock(bench_cuda *cuda);
tilemm_status bench_cuda_stop_clock(bench_cuda *cuda, double *seconds); /* waits */

tilemm_status bench_cuda_begin_capture(bench_cuda *cuda);
void *bench_cuda_end_capture(bench_cuda *cuda); /* an executable graph, or NULL if the capture failed */
tilemm_status bench_cuda_replay(bench_cuda *cuda, void *graph);
void bench_cuda_free_graph(bench_cuda *cuda, void *graph);

#endif
