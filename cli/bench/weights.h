/* The packed weights of a race in which B alone is quantised. */
#ifndef CLI_BENCH_WEIGHTS_H
#define CLI_BENCH_WEIGHTS_H

#include "operands.h"

static inline tilemm_type bench_type_of_b(const bench_shape *shape) {
    return !shape->weights ? shape->type : shape->weights == BENCH_WEIGHTS_E4M3 ? TILEMM_E4M3 : TILEMM_I8;
}

/* Fills the device's weights, packs each set of them, and sets the operands' `packed`. */
tilemm_status bench_pack_weights(bench_operands *operands, bool on_host);

#endif
