/* What the parts of the cost model share. cost.c adds them up. */
#ifndef TM_CUDA_COST_H
#define TM_CUDA_COST_H

#include "cuda/plan/plan.h"

/* The whole job as the multiplying kernel sees it. */
typedef struct {
    double m, n, k, batch, a_batch, b_batch;
    double plane_bytes, out_bytes; /* of one element */
    double work_tiles;             /* tiles of all batches and split-K slices, clusters filled up */
    double rows, cols;             /* of a tile, as far as they exist */
    double cold;                   /* the chance that the operands are not in L2 yet, which grows with their size */
    int d_alignment;               /* of the rows that the kernel stores, if they are dense; up to 128 bytes */
} tm_sizes;

static inline double larger(double a, double b) { return a > b ? a : b; }
static inline double smaller(double a, double b) { return a < b ? a : b; }
static inline double whole(double x) { return x < 1e15 ? (double)(int64_t)(x + 0.999999) : x; } /* rounds up */

/* The multiplying kernel's traffic to memory alone. */
double tm_traffic_seconds(const tm_device_properties *properties, const tm_plan *plan, const tm_sizes *s);

/* The peak of the plan's unit, in one multiprocessor. Not for wgmma. */
double tm_multiply_adds_per_clock(const tm_device_properties *properties, const tm_plan *plan, const tm_sizes *s);

double tm_hopper_seconds(const tm_device_properties *properties, const tm_plan *plan, const tm_sizes *s);
double tm_mma_seconds(const tm_device_properties *properties, const tm_plan *plan, const tm_sizes *s);
double tm_direct_seconds(const tm_device_properties *properties, const tm_plan *plan, const tm_sizes *s);
double tm_tiled_seconds(const tm_device_properties *properties, const tm_plan *plan, const tm_sizes *s);

#endif
