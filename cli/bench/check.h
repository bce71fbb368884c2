/* Checks a grid of elements in the first set's D against the contract's bound. The reference comes from the pools on
 * the host, once for a race; a check then copies back only the sampled rows. */
#ifndef CLI_BENCH_CHECK_H
#define CLI_BENCH_CHECK_H

#include "operands.h"

typedef struct bench_reference bench_reference;

/* NULL if memory runs out. `with_gates` lets it judge contenders that have one. */
bench_reference *bench_reference_make(const bench_operands *operands, int samples, bool with_gates);
void bench_reference_free(bench_reference *reference);

/* Sets every bit of the sampled rows, which is NaN in a float, so that an earlier result cannot pass for a new one.
 * Where the data makes NaN right, it clears them. */
tilemm_status bench_reference_spoil(bench_reference *reference, const bench_contender *contender);

tilemm_status bench_reference_compare(bench_reference *reference, const bench_contender *contender, bench_error *error);

#endif
