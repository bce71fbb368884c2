/* tilemm_set_parallel_for: products on the program's threads give the bits that the library's pool gives. */
#include <fenv.h>
#include <pthread.h>

#include "check.h"

enum { SIDE = 384, ELEMENTS = SIDE * SIDE, THREADS = 4 };

static float a[ELEMENTS], expected[ELEMENTS], result[ELEMENTS];
static atomic_int loops;

typedef struct {
    tilemm_task *task;
    void *context;
    int64_t index;
} piece;

static void *run_piece(void *argument) {
    const piece *own = argument;
    fesetround(FE_UPWARD);
    own->task(own->index, own->index + 1, own->context);
    CHECK_EQUAL(fegetround(), FE_UPWARD);
    return NULL;
}

static void on_new_threads(int64_t count, tilemm_task *task, void *context) {
    REQUIRE(count > 1 && count <= THREADS);
    loops++;
    pthread_t threads[THREADS];
    piece pieces[THREADS];
    for (int64_t index = count; index-- > 0;) {
        pieces[index] = (piece){task, context, index};
        REQUIRE(pthread_create(&threads[index], NULL, run_piece, &pieces[index]) == 0);
    }
    for (int64_t index = 0; index < count; index++) pthread_join(threads[index], NULL);
}

static void as_one_range(int64_t count, tilemm_task *task, void *context) {
    loops++;
    task(0, count, context);
}

static void *square(void *into) {
    memset(into, 0xff, sizeof result);
    const tilemm_matrix factor = tilemm_by_rows(a, TILEMM_F32, SIDE);
    const tilemm_problem p = tilemm_product(SIDE, SIDE, SIDE, factor, factor, tilemm_by_rows(into, TILEMM_F32, SIDE));
    CHECK_OK(tilemm_gemm(NULL, &p));
    return NULL;
}

/* Also checks the last result, and starts the count again. */
static bool used_programs_pool(void) {
    int different = 0;
    for (int i = 0; i < ELEMENTS; i++) different += result[i] != expected[i];
    CHECK_EQUAL(different, 0);
    return atomic_exchange(&loops, 0) > 0;
}

int main(void) {
    for (int i = 0; i < ELEMENTS; i++) a[i] = 1.0F / (float)(1 + i % 97);
    CHECK_OK(tilemm_set_num_threads(THREADS));
    square(expected);

    tilemm_parallel_for *const pools[] = {on_new_threads, NULL, as_one_range};
    for (int i = 0; i < 3; i++) {
        tilemm_set_parallel_for(pools[i]);
        square(result);
        CHECK_EQUAL(used_programs_pool(), pools[i] != NULL);
    }

    pthread_t other;
    REQUIRE(pthread_create(&other, NULL, square, result) == 0);
    pthread_join(other, NULL);
    CHECK(!used_programs_pool());

    CHECK_OK(tilemm_set_num_threads(1));
    square(result);
    CHECK(!used_programs_pool());
    return check_summary();
}
