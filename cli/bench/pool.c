#include "pool.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_FILL_THREADS = 16 };

/* SplitMix64's mixing function. */
uint64_t bench_hash(uint64_t value) {
    value = (value + 1) * 0x9E3779B97F4A7C15U;
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9U;
    value = (value ^ value >> 27) * 0x94D049BB133111EBU;
    return value ^ value >> 31;
}

static double uniform(uint64_t bits) { return ((double)(bits >> 12) + 0.5) * 0x1p-52; }

static double normal(uint64_t bits) { return sqrt(-2 * log(uniform(bits))) * cos(M_PI * uniform(bench_hash(bits))); }

static int small_number(uint64_t bits) { return (int)(bits % 513) - 256; }

static double random_real(const bench_recipe *recipe, uint64_t bits) {
    const int reach =
        recipe->type == TILEMM_F16 || cli_is_fp8(recipe->type) ? 3 : 20; /* f16 products must stay below 65504 */
    switch (recipe->data) {
    case BENCH_DATA_NORMAL: return normal(bits);
    case BENCH_DATA_WIDE: return ldexp(normal(bits), (int)((bits & 0xFFF) % (uint64_t)(2 * reach + 1)) - reach);
    case BENCH_DATA_SMALL: return small_number(bits);
    default: return uniform(bits);
    }
}

static double coordinate(uint64_t point, int axis) { return 4 * normal(bench_hash(3 * point + (uint64_t)axis)); }

static double gaussian_kernel(int64_t row, int64_t k) {
    double squares = 0;
    for (int axis = 0; axis < 3; axis++)
        squares += pow(coordinate((uint64_t)row, axis) - coordinate((uint64_t)k, axis), 2);
    return exp(-squares / 2);
}

/* The softmax is divided by its rows' expected sum. */
static double placed_real(const bench_recipe *recipe, int64_t row, int64_t k, uint64_t bits) {
    const double x = normal(bits), extreme = k == row % recipe->k ? 1e30 : k == (row + 1) % recipe->k ? 1e-40 : x;
    switch (recipe->data) {
    case BENCH_DATA_CANCELLING: return k >= recipe->k / 2 ? -uniform(bits) : uniform(bits);
    case BENCH_DATA_KERNEL: return gaussian_kernel(row, k);
    case BENCH_DATA_DECAY: return pow(0.9, fabs((double)(row - k)));
    case BENCH_DATA_SOFTMAX: return exp(3 * x - 4.5) / (double)recipe->k;
    case BENCH_DATA_GATED: return 3 * x / (1 + exp(-3 * x)) * normal(bench_hash(bits + 1));
    case BENCH_DATA_HILBERT: return 1 / (double)(row + k + 1);
    case BENCH_DATA_GRADED: return x * pow(1e-30, (double)k / (double)recipe->k);
    case BENCH_DATA_HUGE: return x * 1e20;
    case BENCH_DATA_ROWS: return x * pow(10, (double)(bench_hash((uint64_t)row) % 61) - 30);
    case BENCH_DATA_NAN: return k == recipe->k / 3 ? NAN : x;
    case BENCH_DATA_INF: return k == recipe->k / 3 ? INFINITY : x;
    case BENCH_DATA_ONE_ROW: return row == recipe->rows - 1 ? extreme : x;
    case BENCH_DATA_QUARTER: return row % 4 == 3 ? extreme : x;
    case BENCH_DATA_WORST: return extreme;
    default: return random_real(recipe, bits);
    }
}

static double real_at(const bench_recipe *recipe, int64_t index, uint64_t bits) {
    if (recipe->k == 0) return random_real(recipe, bits);
    if (recipe->k_major) return placed_real(recipe, index / recipe->k % recipe->rows, index % recipe->k, bits);
    return placed_real(recipe, index % recipe->rows, index / recipe->rows % recipe->k, bits);
}

typedef struct {
    const bench_pool *pool;
    int64_t first, end;
    pthread_t thread;
    bool started;
} fill_share;

static void *fill(void *argument) {
    const fill_share *share = argument;
    const bench_recipe *recipe = &share->pool->recipe;
    const uint64_t origin = bench_hash(recipe->seed);
    for (int64_t i = share->first; i < share->end; i++) {
        const uint64_t bits = bench_hash(origin + (uint64_t)i);
        if (recipe->type == TILEMM_E2M1 || recipe->type == TILEMM_E8M0) { /* every value; scales from 2^-7 to 1 */
            ((uint8_t *)share->pool->elements)[i] = (uint8_t)(recipe->type == TILEMM_E2M1 ? bits % 16 : 120 + bits % 8);
            continue;
        }
        if (cli_is_integer(recipe->type)) {
            const int64_t value = recipe->data == BENCH_DATA_FOUR_BITS ? (int64_t)(bits % 16) - 8
                                  : recipe->data == BENCH_DATA_SMALL
                                      ? small_number(bits)
                                      : (int64_t)(recipe->modulus ? bits % recipe->modulus : bits);
            cli_store_integer(share->pool->elements, recipe->type, i, value);
            continue;
        }
        const double imag = cli_is_complex(recipe->type) ? real_at(recipe, i, bench_hash(~bits)) : 0;
        cli_store(share->pool->elements, recipe->type, i, real_at(recipe, i, bits), imag);
    }
    return NULL;
}

bool bench_pool_holds(const bench_pool *pool, const bench_recipe *recipe) {
    const bench_recipe *held = &pool->recipe;
    return pool->elements && held->type == recipe->type && held->data == recipe->data && held->seed == recipe->seed &&
           held->period == recipe->period && held->k == recipe->k && held->rows == recipe->rows &&
           held->k_major == recipe->k_major && held->modulus == recipe->modulus;
}

bool bench_pool_make(bench_pool *pool, const bench_recipe *recipe) {
    bench_pool_free(pool);
    pool->recipe = *recipe;
    pool->elements = malloc((size_t)recipe->period * tilemm_type_size(recipe->type));
    if (!pool->elements) return false;
    const long cores = sysconf(_SC_NPROCESSORS_ONLN);
    const int count = cores < 1 ? 1 : cores < MAX_FILL_THREADS ? (int)cores : MAX_FILL_THREADS;
    fill_share shares[MAX_FILL_THREADS];
    for (int i = 0; i < count; i++) {
        fill_share *share = &shares[i];
        *share =
            (fill_share){.pool = pool, .first = recipe->period * i / count, .end = recipe->period * (i + 1) / count};
        share->started = pthread_create(&share->thread, NULL, fill, share) == 0;
        if (!share->started) fill(share);
    }
    for (int i = 0; i < count; i++)
        if (shares[i].started) pthread_join(shares[i].thread, NULL);
    return true;
}

void bench_pool_free(bench_pool *pool) {
    free(pool->elements);
    pool->elements = NULL;
}
