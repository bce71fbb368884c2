/* The ends of a race's groups, and the rows that it picks from A. Every set of operands has the same. */
#ifndef CLI_BENCH_INDICES_H
#define CLI_BENCH_INDICES_H

#include "operands.h"

tilemm_status bench_fill_indices(const bench_operands *operands, bool on_host);

/* Puts them in a batched problem, and makes one matrix of what the groups share. */
void bench_add_indices(const bench_operands *operands, tilemm_problem *problem);

/* The row of A from which a row of D is made. */
int64_t bench_row_of_a(const bench_shape *shape, int64_t row);

/* Where a group starts, in the rows or along k. The group after the last starts at their end. */
int64_t bench_group_start(const bench_device *device, int64_t group);

/* Runs a peer on a grouped problem as a program would that knew the ends: with a call for each group. */
tilemm_status bench_loop_over_groups(bench_device *device, bench_contender *peer, const tilemm_problem *problem);

#endif
