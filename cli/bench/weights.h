/* The packed B of a race: quantised weights, or a plain B for the contenders that ask for it. */
#ifndef CLI_BENCH_WEIGHTS_H
#define CLI_BENCH_WEIGHTS_H

#include "operands.h"

static inline tilemm_type bench_type_of_b(const bench_shape *shape) {
    if (shape->weights == BENCH_WEIGHTS_MXFP4) return TILEMM_E2M1;
    return !shape->weights ? shape->type : shape->weights == BENCH_WEIGHTS_E4M3 ? TILEMM_E4M3 : TILEMM_I8;
}

/* Packs each set of the stored B, and sets the operands' `packed`. */
tilemm_status bench_pack_b(bench_operands *operands, bool on_host);

/* Fills the device's weights, and packs them. */
tilemm_status bench_pack_weights(bench_operands *operands, bool on_host);

#endif
