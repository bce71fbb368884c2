/* The parts of the planner, and the model that they share. Its costs are in cycles of a core that does two vector
 * multiply-adds in each. */
#ifndef TM_CPU_MODEL_H
#define TM_CPU_MODEL_H

#include "base/arithmetic.h"
#include "cpu/plan.h"

/* choose.c sets `kernel`, `dot` and `transposed`. */
tilemm_status tm_choose_kernel(const tm_job *job, const tm_machine *machine, tm_cpu_plan *plan);

/* share.c sets `threads` and the parts. */
void tm_share_work(const tm_job *job, int threads, tm_cpu_plan *plan);

enum { TM_GROUP_ROWS = 48 }; /* a whole number of tiles and of cache lines */

static inline int64_t tm_steps_of(const tm_cpu_kernel *kernel, int64_t depth) {
    const int elements = tm_cell_elements(kernel->cell);
    return (depth + elements - 1) >> __builtin_ctz((unsigned)elements);
}

static inline double tm_vectors_of(const tm_cpu_kernel *kernel, int64_t cells) {
    const int lanes = tm_lanes(kernel);
    return (double)((cells + lanes - 1) >> __builtin_ctz((unsigned)lanes));
}

static inline double tm_multiply_cycles(const tm_cpu_kernel *kernel, double rows, double vectors, double steps) {
    const double one_vector_wide = 0.7; /* such a tile loads more than it multiplies */
    return rows * steps * (vectors == 1 ? one_vector_wide : 0.5 * vectors) * (tm_cell_is_complex(kernel->cell) ? 2 : 1);
}

#endif
