/* `tilemm bench --overhead`: what a first product and a warm call cost the host, beside the peer's. */
#ifndef CLI_BENCH_OVERHEAD_H
#define CLI_BENCH_OVERHEAD_H

#include "results.h"

/* Creates the context of a device named "cuda" or "cuda:N", so that opening a queue can be timed without it. */
void bench_create_context(const char *device);

/* Only the first case is the process's first product. Returns a CLI status. */
int bench_overhead(bench_device *device, const bench_cases *cases, const bench_results *all, double open_seconds,
                   bool json);

#endif
