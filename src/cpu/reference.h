/* The plain product, one element at a time: the CPU's general kernel. It takes any job and needs no memory. */
#ifndef TM_CPU_REFERENCE_H
#define TM_CPU_REFERENCE_H

#include "job/job.h"

void tm_cpu_reference(const tm_job *job);

#endif
