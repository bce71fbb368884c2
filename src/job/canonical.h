/* Many ways of writing one product become the one way that job.h promises to the back ends. */
#ifndef TM_CANONICAL_H
#define TM_CANONICAL_H

#include "job/operand.h"

/* For a valid job that is not empty. TILEMM_HOST stays where it is. */
void tm_canonicalise(tm_job *job, bool takes_pointers);

/* The part of it that a panel needs again once it is cut from a canonical job: offsets, flags and unused strides. */
void tm_tidy_operands(tm_job *job, bool takes_pointers);

/* Makes the job its own transpose: D' = B' A'. */
void tm_turn(tm_job *job);

/* As tm_tidy_operands, for one matrix. */
void tm_tidy_matrix(tilemm_matrix *matrix, tm_shape shape, bool takes_pointers);

#endif
