/* Chooses the kernel and the limbs that multiply integers of known size soonest. */
#include <math.h>

#include "base/types.h"
#include "cpu/model.h"

enum { LEAST_DEPTH = 32 }; /* whole units of depth for either kind of cell */

/* Cycles for each element: to find its size, to cut one limb from it, and to add one limb's sum to it. */
static const double SCAN_CYCLES = 0.6, CUT_CYCLES = 1, FOLD_CYCLES = 2.5, MODULAR_FOLD_CYCLES = 8;
static const double PAIR_CYCLES = 150, CHOOSING_CYCLES = 1500; /* for each pair of limbs of a product; for each call */

/* An integer multiply-add takes several instructions. */
static double multiply_cycles(const tm_job *job, const tm_cpu_kernel *kernel) {
    const double native_i64 = kernel->routines->vector_bytes == TM_MAX_VECTOR_BYTES ? 1.5 : 4;
    const double slowness = kernel->cell == TM_CELL_F64 ? 1 : kernel->cell == TM_CELL_I64 ? native_i64 : 1.25;
    return slowness * tm_multiply_cycles(kernel, (double)tm_min(job->m, job->n),
                                         tm_vectors_of(kernel, tm_max(job->m, job->n)),
                                         (double)tm_steps_of(kernel, job->k));
}

typedef struct {
    tm_limbs limbs;
    double largest; /* limb */
} cutting;

static cutting cut_into(int count, uint64_t bound, uint64_t modulus) {
    const bool reduces = modulus && bound > modulus / 2;
    if (reduces) bound = modulus / 2;
    const int all_bits = bound == 1 ? 1 : 65 - __builtin_clzll(bound - 1), bits = (all_bits + count - 1) / count;
    return (cutting){{count, bits, reduces}, count == 1 ? (double)bound : (double)(UINT64_C(1) << (bits - 1))};
}

/* The most terms that a kernel sums exactly, less one for the rounding here; 0 if a limb does not fit its cell. */
static int64_t exact_depth(tm_cell cell, cutting a, cutting b) {
    const double largest_limb = cell == TM_CELL_F64 ? 0x1p50 : INT16_MAX,
                 largest_sum = cell == TM_CELL_F64 ? 0x1p53 : 0x1p31;
    if (a.largest > largest_limb || b.largest > largest_limb) return 0;
    return (int64_t)(largest_sum / (a.largest * b.largest)) - 1;
}

static double limb_cycles(const tm_job *job, const tm_cpu_kernel *kernel, const tm_limb_plan *limbs) {
    const double m = (double)job->m, n = (double)job->n, k = (double)job->k;
    const int64_t depth = tm_min(limbs->exact_depth, (int64_t)TM_OUTER_STEPS * tm_cell_elements(kernel->cell));
    const double folding = m * n * (job->modulus ? MODULAR_FOLD_CYCLES : FOLD_CYCLES) + PAIR_CYCLES;
    return limbs->a.count * limbs->b.count *
               (multiply_cycles(job, kernel) + (double)tm_divide_up(job->k, depth) * folding) +
           (limbs->a.count * m + limbs->b.count * n) * k * CUT_CYCLES;
}

double tm_choose_limbs(const tm_job *job, tm_bounds bounds, const tm_cpu_kernel *kernel, tm_limb_plan *chosen) {
    double least = INFINITY;
    for (int a_count = 1; a_count <= TM_MOST_LIMBS; a_count++) {
        const cutting a = cut_into(a_count, bounds.a, job->modulus);
        for (int b_count = 1; b_count <= TM_MOST_LIMBS; b_count++) {
            const cutting b = cut_into(b_count, bounds.b, job->modulus);
            const tm_limb_plan tried = {a.limbs, b.limbs, exact_depth(kernel->cell, a, b)};
            if (tried.exact_depth < tm_min(job->k, LEAST_DEPTH)) continue;
            const double cycles = limb_cycles(job, kernel, &tried);
            if (cycles < least) *chosen = tried;
            least = fmin(least, cycles);
            if (tried.exact_depth >= job->k) break; /* more limbs would only cost more */
        }
        if (least < INFINITY && chosen->b.count == 1 && chosen->exact_depth >= job->k) break;
    }
    return least;
}

double tm_integer_cycles(const tm_job *job, const tm_cpu_kernel *kernel) {
    return job->modulus ? INFINITY : multiply_cycles(job, kernel);
}

bool tm_is_worth_scanning(const tm_job *job, const tm_cpu_kernel *integer_kernel, const tm_cpu_kernel *limb_kernel) {
    const double scanning = (double)(job->m + job->n) * (double)job->k * SCAN_CYCLES;
    const tm_limb_plan best = {{.count = 1}, {.count = 1}, INT64_MAX};
    const double usual = job->modulus ? 2 * limb_cycles(job, limb_kernel, &best) : multiply_cycles(job, integer_kernel);
    return (usual - limb_cycles(job, limb_kernel, &best) - scanning) * (double)job->batch > CHOOSING_CYCLES;
}
