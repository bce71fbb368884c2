/* Runs a list of cases: one race for each set of operands, among its variants and the device's peers. */
#ifndef CLI_BENCH_SWEEP_H
#define CLI_BENCH_SWEEP_H

#include "results.h"

/* Prints each result as it comes, and keeps it in all->results, which the caller frees. Returns CLI_FAILED if a result
 * was wrong, a call failed or nothing could be timed; a refusal alone is no failure. */
int bench_sweep(bench_device *device, const bench_cases *cases, const bench_printer *printer, bench_results *all);

#endif
