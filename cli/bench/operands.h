/* The operands of one race: several sets of A, B and D, end to end in the device's arenas. Calls take the sets in turn,
 * so that a GPU's cache does not flatter. */
#ifndef CLI_BENCH_OPERANDS_H
#define CLI_BENCH_OPERANDS_H

#include "device.h"

typedef struct {
    bench_device *device;
    bench_shape shape;
    int sets;
    int64_t a_set_stride, b_set_stride, d_set_stride; /* elements */
    tilemm_matrix packed;                             /* the first set's weights, if there are any */
    size_t packed_set_bytes;
} bench_operands;

tilemm_status bench_operands_prepare(bench_operands *operands, bench_device *device, const bench_shape *shape,
                                     bool with_bias);

/* The first set's B, before any packing. */
tilemm_matrix bench_stored_b(const bench_operands *operands);

/* The call that `contender` makes on one set. */
tilemm_problem bench_operands_problem(const bench_operands *operands, const bench_contender *contender, int set);

/* Starts it. A failure's reason goes to bench_last_error. */
tilemm_status bench_call(bench_device *device, bench_contender *contender, const tilemm_problem *problem);

#endif
