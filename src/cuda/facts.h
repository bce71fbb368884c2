/* All that the planner knows of a device. */
#ifndef TM_CUDA_FACTS_H
#define TM_CUDA_FACTS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int capability; /* 90 for sm_90 */
    int multiprocessors;
    int shared_bytes; /* the most that one block may have */
    bool has_wgmma;
    double clock_hz, memory_bytes_per_second;
    int64_t l2_bytes;
} tm_facts;

#endif
