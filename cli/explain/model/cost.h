/* What one warp-wide request costs: 32-byte sectors in global memory, wavefronts in shared memory. */
#ifndef EXPLAIN_COST_H
#define EXPLAIN_COST_H

#include "explain/model/trace.h"

enum { EXPLAIN_SECTOR_BYTES = 32, EXPLAIN_BANK_BYTES = 4 };

typedef struct {
    int transactions;
    int ideal; /* for the same bytes packed together, or for the same groups of lanes free of conflicts */
} explain_cost;

typedef struct {
    int space, bytes, banks;
    bool is_store;
    explain_instruction instruction;
    bool bypasses_l1;
    const int64_t *partners; /* of cp.async: each lane's offset at the other end of its copy. Else NULL */
} explain_request;

/* `offsets` has each lane's byte offset from a 128-byte boundary, or EXPLAIN_IDLE. */
explain_cost explain_count(explain_request request, const int64_t *offsets);

/* How many consecutive lanes shared memory serves together. */
int explain_group_lanes(explain_request request, const int64_t *offsets);

#endif
