/* Host operands, on a mock device that shows missing waits and fails any call. */
#include "base/arithmetic.h"
#include "base/types.h"
#include "check.h"
#include "core/mock.h"
#include "core/sample.h"
#include "job/canonical.h"
#include "job/queue.h"
#include "staging/plan.h"

/* The bits of `kind` choose between pointers and handles, and what work runs late. */
static tilemm_queue *begin(int kind, int64_t limit_bytes) {
    mock = (mock_device){.copies_are_late = kind & 2, .products_are_late = kind & 4};
    tilemm_queue *queue = mock_open(kind & 1);
    CHECK_OK(tilemm_set_option(queue, TILEMM_OPTION_STAGING_LIMIT, limit_bytes));
    return queue;
}

static void end(tilemm_queue *queue) {
    tilemm_close(queue);
    CHECK(mock.open_queues == 0 && mock.device_bytes == 0 && mock.pinned_bytes == 0);
}

/* D = A B + 2 D in f32, on the host. */
static tilemm_problem make_dense(int64_t m, int64_t n, int64_t k) {
    float *a = malloc(sizeof(float) * (size_t)(m * k + k * n + m * n)), *b = a + m * k, *d = b + k * n;
    REQUIRE(a);
    for (int64_t at = 0; at < m * k; at++) a[at] = (float)(at / k % 7);
    for (int64_t at = 0; at < k * n; at++) b[at] = (float)(at % n % 5);
    for (int64_t at = 0; at < m * n; at++) d[at] = (float)(at % 11);
    tilemm_problem problem = tilemm_product(m, n, k, tilemm_by_rows(a, TILEMM_F32, k), tilemm_by_rows(b, TILEMM_F32, n),
                                            tilemm_by_rows(d, TILEMM_F32, n));
    problem.a.flags = problem.b.flags = problem.d.flags = TILEMM_HOST;
    problem.c = problem.d;
    problem.beta = tilemm_real(2);
    return problem;
}

/* Frees the problem too. */
static void check_dense(tilemm_problem *p, bool is_done) {
    int64_t wrong = 0;
    for (int64_t at = 0; at < p->m * p->n; at++) {
        const int64_t old = at % 11, product = at / p->n % 7 * (at % p->n % 5) * p->k;
        wrong += ((float *)p->d.data)[at] != (float)(is_done ? product + 2 * old : old);
    }
    CHECK_EQUAL(wrong, 0);
    free(p->a.data);
}

/* A few lines of each operand, and `spare_bytes`. */
static int64_t tight_limit(const tilemm_problem *p, int64_t spare_bytes) {
    return (p->a.type == TILEMM_C128 ? 128 : 64) * p->k + spare_bytes;
}

static void any_mix_layout_and_limit_is_right(void) {
    int in_panels = 0;
    for (int kind = 0; kind < 8; kind++) {
        tilemm_queue *queue = begin(kind, 0);
        for (int round = 0; round < 120; round++) {
            sample test = make_sample(24, 4);
            const int64_t limit_bytes = round % 5 ? tight_limit(&test.problem, random_between(400, 1000)) : 0;
            place_sample(&test, queue, round % 2 ? ALL_ON_HOST : (unsigned)random_between(1, ALL_ON_HOST));
            CHECK_OK(tilemm_set_option(queue, TILEMM_OPTION_STAGING_LIMIT, limit_bytes));
            const int64_t products = mock.products;
            CHECK_OK(tilemm_gemm(queue, &test.problem));
            if (!(test.problem.d.flags & TILEMM_HOST)) CHECK_OK(tilemm_wait(queue));
            CHECK_THAT(sample_holds(&test, queue, test.expected), "kind %d, round %d is wrong", kind, round);
            free_sample(&test, queue);
            if (mock.products < products + 2) continue;
            in_panels++;
            CHECK(mock.device_bytes <= limit_bytes);
            CHECK_EQUAL(mock.last_job.whole_m * mock.last_job.whole_n * mock.last_job.whole_batch,
                        test.problem.m * test.problem.n * test.problem.batch);
            CHECK_EQUAL(mock.last_job.k, test.problem.alpha.real ? test.problem.k : 0);
        }
        end(queue);
    }
    CHECK(in_panels > 200);
}

/* What a planner may see of an input's layout: which strides are 0, 1 or aligned, and where it starts in a vector. */
static int64_t layout_of(const tilemm_matrix *input) {
    const int64_t bytes = (int64_t)tilemm_type_size((tilemm_type)input->type);
    const int64_t strides[] = {input->row_stride, input->col_stride, input->batch_stride};
    uint64_t bits = (uint64_t)(input->offset * bytes);
    int64_t layout = 0;
    for (int axis = 0; axis < 3; axis++) {
        const bool is_unit = axis < 2 && strides[axis] == 1;
        layout = 3 * layout + (is_unit ? 1 : strides[axis] ? 2 : 0);
        bits |= is_unit ? 0 : (uint64_t)(strides[axis] * bytes);
    }
    return 2 * layout + (bits % 16 == 0);
}

/* Otherwise the limit would show in the choice of kernel, and so in the bits. */
static void panels_are_laid_out_like_the_whole(void) {
    tilemm_queue *queue = begin(0, 0); /* with handles, so that a panel's start shows in its offset */
    int in_panels = 0;
    for (int round = 0; round < 1000; round++) {
        sample test = make_sample(24, 4);
        place_sample(&test, queue, (unsigned)random_between(1, ALL_ON_HOST));
        CHECK_OK(tilemm_set_option(queue, TILEMM_OPTION_STAGING_LIMIT, 0));
        CHECK_OK(tilemm_gemm(queue, &test.problem));
        const tm_job whole = mock.last_job;
        const int64_t products = mock.products;
        CHECK_OK(tilemm_set_option(queue, TILEMM_OPTION_STAGING_LIMIT, tight_limit(&test.problem, 1600)));
        CHECK_OK(tilemm_gemm(queue, &test.problem));
        if (mock.products > products + 1 && !tm_is_integer(whole.a.type)) {
            CHECK_EQUAL(layout_of(&mock.last_job.a), layout_of(&whole.a));
            CHECK_EQUAL(layout_of(&mock.last_job.b), layout_of(&whole.b));
            in_panels++;
        }
        free_sample(&test, queue);
    }
    CHECK(in_panels > 200);
    end(queue);
}

static tilemm_status run_failing(sample *test, int kind, int64_t call, tilemm_status failure, bool stays_failed) {
    tilemm_queue *queue = begin(kind, tight_limit(&test->problem, 400));
    memcpy(test->host[TM_D], test->before, test->bytes[TM_D]);
    mock.calls = 0;
    mock.failing_call = call;
    mock.failure = failure;
    mock.stays_failed = stays_failed;
    const tilemm_status status = tilemm_gemm(queue, &test->problem);
    if (status != TILEMM_OK) CHECK(strstr(tilemm_last_error(), "the mock failed"));
    end(queue);
    return status;
}

static void check_failure_at(sample *test, int kind, int64_t call) {
    const tilemm_status failure = random_between(0, 1) ? TILEMM_ERROR_DEVICE : TILEMM_ERROR_MEMORY;
    const bool stays_failed = random_between(0, 1), may_recover = failure == TILEMM_ERROR_MEMORY && !stays_failed;

    test->problem.flags |= TILEMM_FINISH_ON_CPU;
    tilemm_status status = run_failing(test, kind, call, failure, stays_failed);
    CHECK(status == TILEMM_FINISHED_ON_CPU || (may_recover && status == TILEMM_OK));
    CHECK_THAT(sample_holds(test, NULL, test->expected), "wrong after call %lld failed", (long long)call);

    test->problem.flags &= ~(uint32_t)TILEMM_FINISH_ON_CPU;
    status = run_failing(test, kind, call, failure, stays_failed);
    if (status == TILEMM_OK) CHECK(may_recover && sample_holds(test, NULL, test->expected));
    if (status != TILEMM_OK && status != TILEMM_ERROR_DEVICE)
        CHECK(status == failure && sample_holds(test, NULL, test->before));
}

static void beta_is_applied_once_whichever_call_fails(void) {
    int64_t failures = 0;
    for (int round = 0; round < 32; round++) {
        sample test = make_sample(12, 2);
        CHECK_OK(run_failing(&test, round, 0, TILEMM_OK, false));
        const int64_t calls = mock.calls;
        for (int64_t call = 1; call <= calls; call++) check_failure_at(&test, round, call);
        failures += calls;
        free_sample(&test, NULL);
    }
    CHECK(failures > 1000);
}

static void panels_shrink_to_what_the_device_has(void) {
    const mock_device shortages[] = {{.device_capacity_bytes = 30000},
                                     {.device_capacity_bytes = 300000, .scratch_per_row_bytes = 4000},
                                     {.pinned_capacity_bytes = 16384}};
    for (int at = 0; at < TM_COUNT(shortages); at++) {
        tilemm_queue *queue = begin(7, 0);
        mock.device_capacity_bytes = shortages[at].device_capacity_bytes;
        mock.pinned_capacity_bytes = shortages[at].pinned_capacity_bytes;
        mock.scratch_per_row_bytes = shortages[at].scratch_per_row_bytes;
        tilemm_problem problem = make_dense(130, 110, 50);
        CHECK_OK(tilemm_gemm(queue, &problem));
        CHECK(mock.products > 1);
        check_dense(&problem, true);
        end(queue);
    }
}

static void refusals_write_nothing(void) {
    tilemm_queue *queue = begin(7, 100);
    tilemm_problem problem = make_dense(129, 8, 50);
    CHECK_STATUS(tilemm_gemm(queue, &problem), TILEMM_ERROR_MEMORY, "TILEMM_OPTION_STAGING_LIMIT is 100 bytes");

    CHECK_OK(tilemm_set_option(queue, TILEMM_OPTION_STAGING_LIMIT, 20000));
    problem.kernel = "even"; /* which every panel is but the last */
    CHECK_STATUS(tilemm_gemm(queue, &problem), TILEMM_ERROR_UNSUPPORTED, "even m");
    problem.kernel = NULL;

    mock.device_capacity_bytes = 100;
    CHECK_STATUS(tilemm_gemm(queue, &problem), TILEMM_ERROR_MEMORY, "out of memory");

    mock.is_capturing = true;
    problem.flags = TILEMM_FINISH_ON_CPU;
    CHECK_STATUS(tilemm_gemm(queue, &problem), TILEMM_ERROR_UNSUPPORTED, "capture");
    mock.is_capturing = false;

    problem.b.flags = 0;
    CHECK_STATUS(tilemm_gemm(queue, &problem), TILEMM_ERROR_ARGUMENT, "b.flags lacks TILEMM_HOST");
    CHECK_EQUAL(mock.products, 0);
    check_dense(&problem, false);
    end(queue);
}

static void a_large_job_overlaps_and_keeps_its_buffers(void) {
    tilemm_queue *queue = begin(7, 0);
    tilemm_problem problem = make_dense(4100, 701, 3);
    tilemm_plan_info plan = {.size = sizeof plan};
    CHECK_OK(tilemm_set_option(queue, TILEMM_OPTION_THREADS, 3));
    CHECK_OK(tilemm_describe(queue, &problem, &plan));
    CHECK(strcmp(plan.description, "a mock; host operands in 4 panels") == 0 && mock.allocations == 0);

    CHECK_OK(tilemm_gemm(queue, &problem));
    CHECK_EQUAL(mock.products, 4);
    CHECK(mock.last_job.b.row_stride == 704 && mock.last_job.d.row_stride == 704);
    CHECK(mock.bytes_sent <= 4 * (4100 * 3 + 3 * 704 + 4100 * 704)); /* nothing went twice */
    check_dense(&problem, true);

    const int64_t allocations = mock.allocations;
    problem = make_dense(30, 20, 10);
    problem.a = tilemm_by_columns(problem.a.data, TILEMM_F32, 30);
    problem.a.flags = TILEMM_HOST;
    CHECK_OK(tilemm_gemm(queue, &problem));
    CHECK(mock.last_job.a.row_stride == 1 && mock.last_job.a.col_stride == 32);
    CHECK_EQUAL(mock.allocations, allocations);
    free(problem.a.data);

    CHECK_OK(tilemm_trim(queue));
    CHECK(mock.open_queues == 1 && mock.device_bytes == 0 && mock.pinned_bytes == 0);
    end(queue);
}

static void a_terabyte_is_planned_within_the_limit(void) {
    const int64_t edge = 300000, limit_bytes = INT64_C(8) << 30;
    const tilemm_matrix square = {.row_stride = edge, .col_stride = 1, .type = TILEMM_F32, .flags = TILEMM_HOST};
    tm_job job = {.m = edge, .n = edge, .k = edge, .batch = 1, .a = square, .b = square, .d = square};
    tm_canonicalise(&job, true);
    tm_staging_plan plan;
    CHECK(tm_plan_staging(&job, limit_bytes, &plan));
    CHECK(plan.device_bytes <= limit_bytes && plan.device_bytes > limit_bytes / 4 && plan.chunk_bytes <= 16 << 20);
}

int main(void) {
    any_mix_layout_and_limit_is_right();
    panels_are_laid_out_like_the_whole();
    beta_is_applied_once_whichever_call_fails();
    panels_shrink_to_what_the_device_has();
    refusals_write_nothing();
    a_large_job_overlaps_and_keeps_its_buffers();
    a_terabyte_is_planned_within_the_limit();
    return check_summary();
}
