/* Where a job's operands lie. */
#ifndef TM_SPAN_H
#define TM_SPAN_H

#include "job/operand.h"

/* Far beyond any memory, and low enough that sums of a few such distances never overflow. */
#define TM_FARTHEST_BYTES (INT64_C(1) << 58)

/* From an operand's first byte to one past its last, in `buffer`, or in the address space if that is NULL. */
typedef struct {
    const void *buffer;
    uint64_t start, end;
} tm_span;

/* For a job that is not empty. Refuses an operand in use that is misaligned or leaves the address space. The span of
 * one without data is empty. */
tilemm_status tm_find_spans(const tm_job *job, bool takes_pointers, tm_span spans[TM_OPERANDS]);

/* The same for one array whose `data` is a pointer. */
tilemm_status tm_find_span(tm_array array, tm_span *span);

#endif
