/* `tilemm bench --quantize`: times tilemm_quantize as it makes each case's quantised operands, beside a copy. */
#ifndef CLI_BENCH_QUANTIZE_H
#define CLI_BENCH_QUANTIZE_H

#include "results.h"

/* Returns a CLI status. */
int bench_quantize(bench_device *device, const bench_cases *cases, const bench_results *all, bool json);

#endif
