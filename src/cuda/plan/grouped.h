/* Plans for products with groups, rows by index or a gate. */
#ifndef TM_CUDA_GROUPED_H
#define TM_CUDA_GROUPED_H

#include "cuda/plan/rules.h"

static inline bool tm_is_grouped_or_fused(const tm_query *query) {
    return query->grouping || query->picks_rows || query->gate;
}

/* Why the kernel cannot take the query's groups, rows or gate, or NULL. */
const char *tm_objection_to_groups(const tm_query *query, const tm_kernel *kernel);

bool tm_has_grouped_kernel(const tm_query *query, const tm_device_properties *properties);

/* Whether the planner takes the job with its rows and its gate. */
bool tm_fuses(const tm_job *job, const tm_device_properties *properties);

/* Among all kernels, or for the forced one. The plan has no kernel if none takes the query. */
tm_plan tm_search_grouped(const tm_query *query, const tm_device_properties *properties, const tm_forcing *forced);

/* The groups that have rows, if each row chose its own at random. */
double tm_live_groups(tm_extent all);

/* The rows that tiles of this height cover in a group whose size is spread from a half to three halves of the mean. */
double tm_covered_rows(double mean, int height);

/* The entries that the list of a panel needs, whatever its ends are. */
int64_t tm_listed_tiles(const tm_plan *plan, tm_extent panel);

#endif
