/* Exact integer products on the kernels of a narrower type, F64 or pairs of I16.
 *
 * Packing cuts each element into signed limbs, x = x0 + 2^w x1 + ..., so narrow that a stretch of k sums their products
 * exactly. The sums of each pair of limbs are then multiplied by the pair's weight and added to D, modulo the job's
 * modulus or else 2^64. With a modulus, x is first replaced by its residue nearest to zero. Small values take one limb,
 * and that is quicker than the integer kernels. */
#ifndef TM_CPU_LIMBS_H
#define TM_CPU_LIMBS_H

#include "cpu/routines.h"
#include "job/job.h"

enum { TM_MOST_LIMBS = 4 };

/* No element of A, or of B, is further from zero than this. */
typedef struct {
    uint64_t a, b;
} tm_bounds;

/* What the types alone say. */
tm_bounds tm_bounds_of_types(const tm_job *job);

/* Reads A and B, or as much of each as shows that its values are large. */
tm_bounds tm_scan_bounds(const tm_job *job);

/* How one operand is cut. */
typedef struct {
    int count, bits;
    bool reduces; /* some elements may not be the residues nearest to zero */
} tm_limbs;

tm_limb tm_nth_limb(const tm_job *job, tilemm_type type, tm_limbs limbs, tm_cell cell, int index);

/* alpha 2^shift. */
tm_multiplier tm_limb_weight(const tm_job *job, int shift);

/* Adds multiples of whole numbers to I32 or I64 sums. */
typedef struct {
    tm_multiplier weight;
    tilemm_type value_type, sum_type; /* the values are F64, I32 or I64 */
    bool overwrites;                  /* the sums count as zero, and may be the values */
} tm_folding;

void tm_fold(const tm_folding *how, char *sums, int64_t sums_stride_bytes, const tm_lines *values);

#endif
