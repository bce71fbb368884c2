/* Whatever the short cut accepts, the long way must accept too, and make the same job of. No data is read. */
#include "job/plain.h"

#include <math.h>

#include "check.h"
#include "job/canonical.h"
#include "job/overlap.h"
#include "job/validate.h"

static int64_t draw(int64_t count) { return lrand48() % count; }

/* The matrices lie so close that some touch, and some overlap. */
static tilemm_matrix any_matrix(tilemm_type type, int64_t rows, int64_t cols) {
    void *data = (void *)(uintptr_t)(4096 + 8 * draw(400));
    tilemm_matrix made =
        draw(2) ? tilemm_by_rows(data, type, cols + draw(2)) : tilemm_by_columns(data, type, rows + draw(2));
    made.flags = draw(2) ? TILEMM_HOST : 0;
    made.batch_stride = draw(2) * 100;
    return made;
}

static tilemm_problem any_problem(void) {
    const tilemm_type type = draw(2) ? TILEMM_F32 : TILEMM_F64;
    const int64_t m = 1 + draw(4), n = 1 + draw(4), k = 1 + draw(4);
    tilemm_problem problem =
        tilemm_product(m, n, k, any_matrix(type, m, k), any_matrix(type, k, n), any_matrix(type, m, n));
    if (draw(2)) problem.alpha = tilemm_real(draw(9) ? 0.5 : 0);
    if (draw(2)) problem.c = draw(2) ? problem.d : any_matrix(type, m, n);
    if (draw(2)) problem.beta = draw(2) ? tilemm_real((double)draw(3)) : tilemm_integer(draw(3));
    return problem;
}

/* Sets one bit, or one word to a value at some edge. */
static void damage(tilemm_problem *problem) {
    const int64_t integers[] = {0, 1, 2, 3, -1, INT64_MAX, INT64_MIN, 1 << 24, (1 << 24) + 1, UINT32_MAX, 1LL << 62};
    const double reals[] = {-0.0, NAN, INFINITY, 1e39, 1e-320};
    char *word = (char *)problem + 8 * draw(sizeof *problem / 8);
    if (draw(2))
        word[draw(8)] ^= (char)(1 << draw(8));
    else
        memcpy(word, draw(4) ? (const void *)&integers[draw(11)] : &reals[draw(5)], 8);
}

static bool go_the_long_way(const tilemm_problem *problem, tm_job *job) {
    if (tm_read_problem(problem, job) || !job->m || !job->n || !job->k || tm_check_data(job) ||
        tm_check_overlap(job, true))
        return false;
    tm_canonicalise(job, true);
    tm_clear_host_flags(job);
    return true;
}

int main(void) {
    int accepted = 0, accepted_with_damage = 0;
    for (int round = 0; round < 400000; round++) {
        tilemm_problem problem = any_problem();
        const int64_t damages = draw(3);
        for (int count = 0; count < damages; count++) damage(&problem);
        tm_job short_job, long_job;
        if (!tm_read_plain_problem(&problem, &short_job)) continue;
        memset(&long_job, 0, sizeof long_job);
        CHECK_THAT(go_the_long_way(&problem, &long_job), "round %d: %s", round, tilemm_last_error());
        /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): both were cleared first */
        CHECK_THAT(memcmp(&short_job, &long_job, sizeof long_job) == 0, "round %d: the jobs differ", round);
        accepted++;
        accepted_with_damage += damages > 0;
    }
    CHECK(accepted > 50000 && accepted_with_damage > 10000);
    CHECK(!tm_read_plain_problem(NULL, &(tm_job){0}));
    return check_summary();
}
