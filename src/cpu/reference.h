/* The plain product, one element at a time: the CPU's general kernel. It takes any job and needs no memory. */
#ifndef TM_CPU_REFERENCE_H
#define TM_CPU_REFERENCE_H

#include "job/job.h"

void tm_cpu_reference(const tm_job *job);

typedef struct {
    bool has_inf, has_nan;
} tm_specials;

/* Reads every element. An integer matrix has neither. */
tm_specials tm_find_specials(const tilemm_matrix *matrix, int64_t batch, int64_t rows, int64_t cols);

#endif
