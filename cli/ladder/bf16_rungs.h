/* The rungs in src/ladder/bf16/ launch themselves through the CUDA run-time, as a user's kernels do. So they are built
 * into a module of their own, which exports this table. */
#ifndef CLI_LADDER_BF16_RUNGS_H
#define CLI_LADDER_BF16_RUNGS_H

#include "tilemm.h"

typedef struct ladder_rung {
    const char *name; /* NULL after the last */
    /* Starts C = A B, with B stored by columns. A failure's reason goes to `*why`. */
    tilemm_status (*start)(const tilemm_problem *problem, void *stream, const char **why);
} ladder_rung;

#endif
