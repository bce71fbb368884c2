/* Seeded problems in every kind of layout. They hold small whole numbers, so that the right answer is exact. */
#ifndef TEST_SAMPLE_H
#define TEST_SAMPLE_H

#include "job/operand.h"

typedef struct {
    tilemm_problem problem;
    char *host[TM_OPERANDS]; /* each operand's memory, with gaps and guard bands; NULL for a C that is D */
    void *device[TM_OPERANDS];
    size_t bytes[TM_OPERANDS];
    char *before, *expected; /* all of D's memory */
} sample;

enum { ALL_ON_DEVICE = 0, ALL_ON_HOST = (1 << TM_OPERANDS) - 1 };

/* From `low` to `high`, both included. */
int64_t random_between(int64_t low, int64_t high);

/* Every operand is on the host. */
sample make_sample(int64_t most_edge, int64_t most_batch);

/* Moves the operands that are not among the bits of `on_host` to a mock queue. A C that is D goes with it. */
void place_sample(sample *of, tilemm_queue *queue, unsigned on_host);

/* Whether all of D's memory, wherever it is, holds these values. */
bool sample_holds(const sample *of, tilemm_queue *queue, const char *wanted);

void free_sample(sample *of, tilemm_queue *queue);

#endif
