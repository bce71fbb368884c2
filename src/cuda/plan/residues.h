/* Plans for products by residues (abi/residues.h), and for all products with a modulus.
 *
 * Such a plan's split-K slices run one after another, each a product of its own that adds to D. A slice is cut into
 * panels, and an operand's planes are kept for as long as the next panel has the same rows. */
#ifndef TM_CUDA_PLAN_RESIDUES_H
#define TM_CUDA_PLAN_RESIDUES_H

#include "cuda/abi/residue_params.h"
#include "cuda/plan/rules.h"
#include "cuda/plan/scratch.h"

static inline bool tm_is_by_residues(const tm_plan *plan) { return plan->residue_planes; }

/* The summary lies at offset 0, and the map of tiles follows it. Those and the profiles are of the whole job. */
typedef struct {
    int64_t cleared_bytes, profiles_offset_bytes;
    tm_scratch panel;
} tm_residue_scratch;

tm_residue_scratch tm_lay_out_residues(const tm_query *query, const tm_plan *plan);

/* Replaces `plan`, which is the best without residues, if they are allowed and cheaper. */
void tm_consider_residues(const tm_query *query, const tm_device_properties *properties, tm_plan *plan);

/* For a forced kernel with TM_MULTIPLIES_RESIDUES, likewise. tm_fit_residues must follow either. */
void tm_force_residues(const tm_query *query, const tm_device_properties *properties, const tm_forcing *forced,
                       tm_plan *plan);

/* As tm_fit_panels. */
bool tm_fit_residues(const tm_query *query, const tm_device_properties *properties, int64_t limit_bytes, tm_plan *plan);

tm_plan tm_modular_plan(const tm_query *query, const tm_device_properties *properties);

/* ---- In cost_residues.c ---- */

/* Of one slice in such panels, without the products of planes themselves. */
double tm_residue_overhead_seconds(const tm_query *query, const tm_device_properties *properties, const tm_plan *plan);

/* Sets the plan's cluster, if it is not forced, and its seconds. */
void tm_price_residues(const tm_query *query, const tm_device_properties *properties, const tm_forcing *forced,
                       tm_plan *plan);

double tm_least_residue_seconds(void);
double tm_modular_seconds(const tm_query *query, const tm_device_properties *properties);

#endif
