/* Canonicalisation keeps a product's value, and gives what job.h promises. The mock checks most promises itself. */
#include "base/arithmetic.h"
#include "check.h"
#include "core/mock.h"
#include "core/sample.h"

static bool continues(const tilemm_matrix *matrix, int64_t m) {
    return m == 1 || matrix->batch_stride == m * matrix->row_stride;
}

static void check_promises(const tm_job *job) {
    if (!job->batch_invariant)
        CHECK(job->m == 1 || (job->n > 1 && tm_abs(job->d.row_stride) > tm_abs(job->d.col_stride)));
    CHECK(job->batch == 1 || job->b.batch_stride != 0 || !continues(&job->a, job->m) || !continues(&job->c, job->m) ||
          !continues(&job->bias, job->m) || !continues(&job->d, job->m));
    CHECK(job->whole_m == job->m && job->whole_n == job->n && job->whole_batch == job->batch);
}

static void random_layouts_keep_their_value(tilemm_queue *queue) {
    int folded = 0, turned = 0;
    for (int round = 0; round < 4000; round++) {
        sample test = make_sample(5, 3);
        place_sample(&test, queue, ALL_ON_DEVICE);
        const mock_device before = mock;
        CHECK_OK(tilemm_gemm(queue, &test.problem));
        CHECK_THAT(sample_holds(&test, queue, test.expected), "round %d is wrong", round);
        CHECK_EQUAL(mock.waits, before.waits);
        CHECK_EQUAL(mock.allocations, before.allocations);
        if (mock.products > before.products) {
            check_promises(&mock.last_job);
            if (mock.last_job.batch_invariant) CHECK_EQUAL(mock.last_job.n, test.problem.n);
            folded += mock.last_job.batch < test.problem.batch;
            if (mock.last_job.k) CHECK(mock.last_job.is_turned || mock.last_job.b.type == test.problem.b.type);
            turned += mock.last_job.is_turned;
        }
        free_sample(&test, queue);
    }
    CHECK(folded > 100 && turned > 100);
}

static void the_cpu_ignores_host_flags(void) {
    for (int round = 0; round < 300; round++) {
        sample test = make_sample(9, 3);
        CHECK_OK(tilemm_gemm(NULL, &test.problem));
        CHECK_THAT(sample_holds(&test, NULL, test.expected), "round %d is wrong", round);
        free_sample(&test, NULL);
    }
}

int main(void) {
    for (int takes_pointers = 0; takes_pointers < 2; takes_pointers++) {
        tilemm_queue *queue = mock_open(takes_pointers);
        random_layouts_keep_their_value(queue);
        tilemm_close(queue);
    }
    the_cpu_ignores_host_flags();
    return check_summary();
}
