/* The planner's model of time. A launch costs a latency, plus about the longest of its arithmetic, its traffic through
 * L2 and its traffic to memory. cost.c adds up a plan's launches; the other cost files price the multiplying kernel. */
#ifndef TM_CUDA_COST_H
#define TM_CUDA_COST_H

#include <math.h>

#include "cuda/plan/model.h"
#include "cuda/plan/plan.h"

/* A job as the multiplying kernel sees it. Each group of fields is worked out only when its cause changes. */
typedef struct {
    const tm_query *query;
    const tm_device_properties *properties;
    const tm_model *model;
    tm_extent extent;
    double batch, a_batch, b_batch;
    double cold; /* the chance that the operands are not in L2 yet, which grows with their size */
    double seconds_per_byte, seconds_per_clock, per_multiprocessor;
    double roomy_bytes; /* of scratch, that surely need no panels */

    /* From the recipe and the routes. */
    const tm_recipe *recipe;
    tm_route a, b;
    double m, n, k, plane_bytes;
    double in_place_bytes, packed_bytes; /* of both operands, as the kernel reads them */
    double pack_seconds;                 /* all support kernels but `splitk_reduce` */

    /* From the kernel. */
    const tm_kernel_terms *factors;
    double rows, cols;   /* of a tile, as far as they exist */
    double down, across; /* tiles */
    double prefetched;   /* the share of the operands' bytes */

    /* From the rest of the plan. */
    double work_tiles; /* of all batches and split-K slices, with clusters filled up */
    double out_bytes;  /* of an element that the kernel stores */
    int d_alignment;   /* of the rows that it stores, if they are dense; up to 128 bytes */
    double traffic_seconds;
} tm_sizes;

void tm_size_up_job(tm_sizes *s, const tm_query *query, const tm_device_properties *properties, tm_extent extent);
void tm_size_up_kernel(tm_sizes *s, const tm_plan *plan);

/* The tiles of all batches, with clusters filled up. */
double tm_tiles_of(const tm_sizes *s, const tm_plan *plan);

/* The time of a plan with that kernel and those routes, in the panels that it would run in; DBL_MAX if none fits. */
double tm_price(tm_sizes *s, tm_plan *plan);

/* The same under a given limit. Sets the plan's panels. */
double tm_seconds_in_panels(const tm_query *query, const tm_device_properties *properties, tm_plan *plan,
                            tm_extent extent, int64_t limit_bytes);

/* The least time of one of the kernel's tiles, with all of k. It takes only the job's sizes. */
double tm_tile_clocks(const tm_sizes *s, const tm_kernel *kernel);

/* What no plan of the kernel is likely to beat. It takes only the job's sizes. */
double tm_least_seconds(const tm_sizes *s, const tm_kernel *kernel);

/* ---- For the cost files ---- */

static inline double larger(double a, double b) { return a > b ? a : b; }
static inline double smaller(double a, double b) { return a < b ? a : b; }

/* Rounds up. A sum that large has no fraction; ceil() is a call on plain x86-64. */
static inline double whole(double x) { return x + 0.499999 + 0x1.8p52 - 0x1.8p52; }

/* The share of a grid for which the same grid before it leaves no room to start early. */
static inline double late_share(const tm_sizes *s, const tm_plan *plan, double grid) {
    const int blocks = plan->reduces_in_cluster ? plan->splits : plan->cluster_m * plan->cluster_n;
    const double places = tm_clusters_held(s->properties, blocks, 1) * blocks * plan->kernel->resident_blocks;
    return smaller(larger(2 - places / grid, 0), 1);
}

static inline double rounded_up(double count, int power_of_two) {
    return (double)(((int64_t)count + power_of_two - 1) & -power_of_two);
}

/* Times that overlap, but not perfectly: loosely, and closely. */
static inline double overlapped(double a, double b) { return sqrt(a * a + b * b); }
static inline double fourth(double x) { return x * x * (x * x); }
static inline double closely_overlapped(double a, double b) { return sqrt(sqrt(fourth(a) + fourth(b))); }

/* Of an operand's rows in memory, which are taken to be dense. A piece's rows are aligned as the whole job's are. */
static inline int64_t tm_row_bytes(const tm_sizes *s, bool is_b) {
    const tm_route route = is_b ? s->b : s->a;
    const int others = route.packed ? 0 : is_b ? s->query->other_n : s->query->other_m;
    return (int64_t)((route.k_major ? s->k : (is_b ? s->n : s->m) + others) * s->plane_bytes);
}

/* The strip kernel walks along D, and stops at its edge. The others multiply whole tiles. */
static inline double tm_multiplied_cols(const tm_kernel *kernel, double n) {
    return kernel->family == TM_FAMILY_strip && n < kernel->tile_n ? rounded_up(n, TM_STRIP_STAGE_COLS)
                                                                   : kernel->tile_n;
}

/* The peak of a kernel's pipe for the recipe's type, in one multiprocessor. */
double tm_multiply_adds_per_clock(const tm_device_properties *properties, const tm_kernel *kernel,
                                  const tm_recipe *recipe);

double tm_hopper_seconds(const tm_sizes *s, const tm_plan *plan);
double tm_mma_seconds(const tm_sizes *s, const tm_plan *plan);
double tm_direct_seconds(const tm_sizes *s, const tm_plan *plan);

#endif
