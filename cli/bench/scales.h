/* The scales and zero points of a race's quantised operands. Each set of operands has its own. */
#ifndef CLI_BENCH_SCALES_H
#define CLI_BENCH_SCALES_H

#include "operands.h"

/* The blocks of A or of B, and the type of their scales, with no memory. */
tilemm_scaling bench_scaling_of(const bench_shape *shape, bool is_b);

tilemm_status bench_fill_scales(const bench_operands *operands, bool on_host);
void bench_add_scales(const bench_operands *operands, int set, tilemm_problem *problem);

/* What the value at this place of the first set's A, or B, stands for. */
double bench_dequantised(const bench_device *device, const tilemm_scaling *scaling, double value, int64_t batch,
                         int64_t row, int64_t column);

#endif
