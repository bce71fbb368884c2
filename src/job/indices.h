/* A problem's two arrays of indices: the `ends` of its groups, and the `rows` that it picks from A. */
#ifndef TM_INDICES_H
#define TM_INDICES_H

#include "job/operand.h"

/* Sets them in a job that has the problem's sizes and matrices. */
tilemm_status tm_read_indices(const tilemm_problem *problem, tm_job *job);

/* For a job that has its scalings: what the groups share is one matrix. */
tilemm_status tm_check_shared_by_groups(const tm_job *job);

/* For a job that is not empty: they are aligned, and apart from D and the workspace. */
tilemm_status tm_check_index_places(const tm_job *job);

/* Where they are in host memory: the ends ascend and stay within the matrix, and so do the rows. */
tilemm_status tm_check_index_values(const tm_job *job);

#endif
