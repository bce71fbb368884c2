/* The CPU's passes over quantised data. The products between them are plain ones. */
#ifndef TM_CPU_QUANTISED_H
#define TM_CPU_QUANTISED_H

#include "job/quantised.h"

extern const tm_quantised_steps tm_cpu_quantised_steps;

#endif
