/* A pool is a few megabytes of seeded random elements. Operands repeat it, so that filling gigabytes on a device takes
 * one small upload, and the host knows every input element without a copy back. */
#ifndef CLI_BENCH_POOL_H
#define CLI_BENCH_POOL_H

#include "common/element.h"
#include "race.h"

/* A prime, so that no two rows of an operand are alike until it has a million of them. */
enum { BENCH_POOL_PERIOD = 1048573 };

typedef struct {
    tilemm_type type;
    bench_data data;
    uint64_t seed;
    int64_t period; /* elements in the pool */
    /* Where values depend on their place, the pool is a whole operand; else these are 0. */
    int64_t rows, k;
    bool k_major;
    uint64_t modulus; /* if not 0, integers are its residues */
} bench_recipe;

typedef struct {
    bench_recipe recipe;
    void *elements;
} bench_pool;

bool bench_pool_holds(const bench_pool *pool, const bench_recipe *recipe);
bool bench_pool_make(bench_pool *pool, const bench_recipe *recipe);
void bench_pool_free(bench_pool *pool);

uint64_t bench_hash(uint64_t value);

#endif
