/* Whether a job would write where it also reads or writes. */
#ifndef TM_OVERLAP_H
#define TM_OVERLAP_H

#include "job/operand.h"

/* Whether C and D are the same elements in the same places. */
bool tm_updates_in_place(const tm_job *job, bool takes_pointers);

/* Refuses what tm_find_spans does, a D that overlaps itself or another operand, and a workspace that overlaps any. */
tilemm_status tm_check_overlap(const tm_job *job, bool takes_pointers);

/* For other arrays, whose `data` are pointers. The second takes one that the first has passed. */
tilemm_status tm_check_apart(tm_array written, tm_array other);
tilemm_status tm_check_distinct(tm_array written);

/* Refuses a further input of the job, such as its scales, that overlaps D or the workspace. */
tilemm_status tm_check_never_written(const tm_job *job, tm_array input);

#endif
