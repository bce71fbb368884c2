/* The parts of the planner, and the model that they share. Its costs are in cycles of a core that does two vector
 * multiply-adds in each. */
#ifndef TM_CPU_MODEL_H
#define TM_CPU_MODEL_H

#include "base/arithmetic.h"
#include "cpu/plan.h"

/* choose.c sets `kernel`, `limbs`, `dot` and `transposed`. */
tilemm_status tm_choose_kernel(const tm_job *job, const tm_bounds *bounds, const tm_machine *machine,
                               tm_cpu_plan *plan);

/* choose_limbs.c gives the cycles of one product, or infinity if the kernel cannot do it. */
double tm_choose_limbs(const tm_job *job, tm_bounds bounds, const tm_cpu_kernel *kernel, tm_limb_plan *chosen);
double tm_integer_cycles(const tm_job *job, const tm_cpu_kernel *kernel);
bool tm_is_worth_scanning(const tm_job *job, const tm_cpu_kernel *integer_kernel, const tm_cpu_kernel *limb_kernel);

/* access.c sets `cell`, the conversions, what streams and `depth`; and later, the packing. */
void tm_choose_depth(const tm_job *job, tm_cpu_plan *plan);
void tm_choose_packing(const tm_job *job, const tm_machine *machine, int64_t task_rows, tm_cpu_plan *plan);

/* share.c sets `threads` and the parts. */
void tm_share_work(const tm_job *job, int threads, tm_cpu_plan *plan);

enum {
    TM_GROUP_ROWS = 48,  /* a whole number of tiles and of cache lines */
    TM_OUTER_STEPS = 640 /* long enough to hide the update of D, short enough for a wide block of B */
};

/* The least multiple of `unit` that covers `size` in as few blocks as `limit` allows. */
static inline int64_t tm_even_block(int64_t size, int64_t limit, int64_t unit) {
    if (size <= limit) return size;
    limit = tm_max(1, limit / unit) * unit;
    return tm_round_up(tm_divide_up(size, tm_divide_up(size, limit)), unit);
}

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
