/* Hard triangles, special values, batches, refusals, transfers and failing devices. */
#include <fenv.h>

#include "check.h"
#include "core/mock.h"
#include "job/queue.h"
#include "level3/trial.h"

enum { IN_PLACE = 16, PLAIN_ALPHA = 32, WITH_BETA = 64 };

/* ---- Stability ---- */

/* Each has a condition number that grows exponentially with its order. */
static number without_heavy_diagonal(int64_t row, int64_t col) {
    return row == col ? 0.7L + 0.3L * drand48() : random_number();
}
static number after_kahan(int64_t row, int64_t col) { return powl(0.99L, row) * (row == col ? 1 : -0.3L); }
static number graded(int64_t row, int64_t col) { return powl(0.9L, row + col) * without_heavy_diagonal(row, col); }

/* A right-hand side of T times ones. Its solution is small, so a product with T's inverse would cancel badly. */
static number row_sums(int64_t row, int64_t col) {
    (void)col;
    return powl(0.99L, row) * (1 - 0.3L * row);
}

static void solves_are_backward_stable(tilemm_queue *queue) {
    number (*const triangles[])(int64_t, int64_t) = {without_heavy_diagonal, after_kahan, graded};
    const tilemm_type types[] = {TILEMM_F32, TILEMM_F64, TILEMM_C128};
    for (int t = 0; t < 3; t++) {
        trial solve = {queue, false, TILEMM_TRSM, .type = types[t], .order = 140, .other = 33, .variety = PLAIN_ALPHA};
        for (int i = 0; i < 6; i++) {
            solve.options = i % 2 ? TILEMM_UPPER : TILEMM_LOWER;
            solve.special = triangles[i / 2];
            solve.plain = i == 2 ? row_sums : NULL;
            CHECK_OK(run_trial(&solve));
        }
    }
}

static void an_inf_reaches_only_the_rows_that_depend_on_it(tilemm_queue *queue, tilemm_routine routine) {
    double a[5][5], x[5] = {1, 1, 1, INFINITY, 1};
    for (int i = 0; i < 25; i++) a[i / 5][i % 5] = i / 5 >= i % 5 ? 1 : NAN;
    const tilemm_matrix column = tilemm_on_host(tilemm_by_rows(x, TILEMM_F64, 1));
    const tilemm_problem problem =
        tilemm_product(5, 1, 5, tilemm_on_host(tilemm_by_rows(a, TILEMM_F64, 5)), column, column);
    feclearexcept(FE_ALL_EXCEPT);
    CHECK_OK(tilemm_level3(queue, routine, TILEMM_LOWER, &problem));
    CHECK(!fetestexcept(FE_INVALID));
    const double wanted[2][5] = {{1, 2, 3, INFINITY, INFINITY}, {1, 0, 0, INFINITY, -INFINITY}};
    for (int i = 0; i < 5; i++) CHECK_NEAR(x[i], wanted[routine == TILEMM_TRSM][i], 0);
}

static void a_singular_triangle_gives_inf(void) {
    float a[] = {2, 0, 1, 0}, x[] = {4, 3};
    const tilemm_matrix column = tilemm_by_rows(x, TILEMM_F32, 1);
    const tilemm_problem problem = tilemm_product(2, 1, 2, tilemm_by_rows(a, TILEMM_F32, 2), column, column);
    CHECK_OK(tilemm_level3(NULL, TILEMM_TRSM, TILEMM_LOWER, &problem));
    CHECK(x[0] == 2 && x[1] == INFINITY);
}

/* ---- Arguments ---- */

static void batches_and_zero_alpha(void) {
    double a[2][2] = {{1, 2}, {3, 4}}, d[2][4] = {{7, 7, 7, 7}, {7, 7, 7, 7}};
    tilemm_matrix column = tilemm_by_rows(a, TILEMM_F64, 1);
    column.batch_stride = 2;
    tilemm_problem problem =
        tilemm_product(2, 2, 1, column, tilemm_transposed(column), tilemm_by_rows(d, TILEMM_F64, 2));
    problem.batch = 2;
    problem.d.batch_stride = 4;
    CHECK_OK(tilemm_level3(NULL, TILEMM_SYRK, TILEMM_UPPER, &problem));
    problem.c = problem.d;
    problem.a.data = problem.b.data = NULL;
    problem.alpha = tilemm_real(0);
    problem.beta = tilemm_real(2);
    CHECK_OK(tilemm_level3(NULL, TILEMM_SYR2K, TILEMM_UPPER, &problem));
    const double wanted[2][4] = {{2, 4, 7, 8}, {18, 24, 7, 32}};
    for (int i = 0; i < 8; i++) CHECK_NEAR(d[i / 4][i % 4], wanted[i / 4][i % 4], 0);
}

#define CHECK_REFUSED(routine, options, change, words)                                                                 \
    do {                                                                                                               \
        tilemm_problem p = good;                                                                                       \
        change;                                                                                                        \
        CHECK_STATUS(tilemm_level3(NULL, routine, options, &p), TILEMM_ERROR_ARGUMENT, words);                         \
    } while (0)

static void mistakes_are_named(void) {
    double complex a[6] = {1}, b[6] = {1}, d[6] = {5};
    const tilemm_problem good = tilemm_product(2, 2, 2, tilemm_by_rows(a, TILEMM_C128, 2),
                                               tilemm_by_rows(b, TILEMM_C128, 2), tilemm_by_rows(d, TILEMM_C128, 2));
    CHECK_REFUSED((tilemm_routine)0, TILEMM_LOWER, , "not a tilemm_routine");
    CHECK_REFUSED(TILEMM_SYMM, 0, , "either TILEMM_LOWER or TILEMM_UPPER");
    CHECK_REFUSED(TILEMM_SYMM, TILEMM_LOWER | TILEMM_UPPER, , "either TILEMM_LOWER or TILEMM_UPPER");
    CHECK_REFUSED(TILEMM_SYMM, TILEMM_LOWER | TILEMM_UNIT_DIAGONAL, , "a bit that symm does not take");
    CHECK_REFUSED(TILEMM_GEMMT, TILEMM_LOWER | TILEMM_RIGHT, , "a bit that gemmt does not take");
    CHECK_REFUSED(TILEMM_GEMMT, TILEMM_LOWER, p.m = 3, "d is 3 x 2, but gemmt needs it square");
    CHECK_REFUSED(TILEMM_HEMM, TILEMM_LOWER, p.m = 3, "a is 3 x 2");
    CHECK_REFUSED(TILEMM_TRSM, TILEMM_LOWER | TILEMM_RIGHT, p.k = 1, "b is 1 x 2");
    CHECK_REFUSED(TILEMM_GEMMT, TILEMM_LOWER, p.a.type = p.b.type = p.d.type = TILEMM_I64, "a.type is i64");
    CHECK_REFUSED(TILEMM_GEMMT, TILEMM_LOWER, p.bias = p.a, "takes no bias");
    CHECK_REFUSED(TILEMM_SYRK, TILEMM_LOWER, , "needs b to be tilemm_transposed(a)");
    CHECK_REFUSED(TILEMM_HERK, TILEMM_LOWER, p.b = tilemm_transposed(p.a), "tilemm_conjugated");
    CHECK_REFUSED(TILEMM_HERK, TILEMM_LOWER, p.alpha = tilemm_complex(0, 1), "alpha has an imaginary part");
    CHECK_REFUSED(TILEMM_TRMM, TILEMM_LOWER, (p.c = p.d, p.beta = tilemm_real(1)), "trmm adds no C");
    CHECK_REFUSED(TILEMM_TRSM, TILEMM_LOWER, p.b.data = d + 1, "d overlaps b");
    CHECK_REFUSED(TILEMM_TRSM, TILEMM_LOWER, p.a = p.b = p.d, "d overlaps a");
    CHECK_REFUSED(TILEMM_SYMM, TILEMM_LOWER, p.b = p.d, "d overlaps b");
    CHECK_REFUSED(TILEMM_SYMM, TILEMM_LOWER, p.a.data = NULL, "a.data is NULL");
    CHECK(d[0] == 5 && d[2] == 0);
}

/* ---- Devices ---- */

static trial on_mock(tilemm_routine routine, mock_device settings, int64_t order, int64_t other) {
    mock = (mock_device){0};
    tilemm_queue *queue = mock_open(true);
    settings.open_queues = mock.open_queues;
    mock = settings;
    return (trial){queue,
                   false,
                   routine,
                   routine % 2 ? TILEMM_UPPER : TILEMM_LOWER,
                   .type = TILEMM_F32,
                   .order = order,
                   .other = other,
                   .variety = IN_PLACE | WITH_BETA};
}

static void close_mock(const trial *of) {
    tilemm_close(of->queue);
    CHECK(mock.device_bytes == 0 && mock.open_queues == 0);
}

/* A solve also sends its diagonal blocks whole, and their inverses. */
static void host_operands_cross_once(tilemm_routine routine) {
    const int64_t n = 512, k = 64, triangle = n * (n + 1) / 2, factor = n * k;
    const int64_t elements[] = {[TILEMM_GEMMT] = 2 * factor + triangle,
                                [TILEMM_SYRK] = factor + triangle,
                                [TILEMM_SYR2K] = 2 * factor,
                                [TILEMM_SYMM] = triangle + 2 * factor,
                                [TILEMM_TRSM] = triangle + factor + n * 128 * 3 / 2};
    const trial each = on_mock(routine, (mock_device){0}, n, k);
    CHECK_OK(run_trial(&each));
    CHECK_THAT(mock.bytes_sent > 0 && mock.bytes_sent <= elements[routine] * 4 * 9 / 8, "routine %d sent %lld bytes",
               routine, (long long)mock.bytes_sent);
    close_mock(&each);
}

static void works_in_little_device_memory(tilemm_routine routine) {
    const trial each = on_mock(routine, (mock_device){.device_capacity_bytes = 40000}, 270, 40);
    CHECK_OK(run_trial(&each));
    close_mock(&each);
}

/* The last failure is in the last call of all. */
static void the_cpu_finishes(tilemm_routine routine, int64_t order) {
    trial each = on_mock(routine, (mock_device){0}, order, 2);
    CHECK_OK(run_trial(&each));
    const int64_t calls = mock.calls;
    close_mock(&each);
    for (int part = 0; part <= 12; part++) {
        const mock_device failing = {
            .failing_call = 2 + part * (calls - 2) / 12, .failure = TILEMM_ERROR_DEVICE, .stays_failed = true};
        each = on_mock(routine, failing, order, 2);
        each.flags = TILEMM_FINISH_ON_CPU;
        CHECK_STATUS(run_trial(&each), TILEMM_FINISHED_ON_CPU, "the mock failed");
        close_mock(&each);
    }
}

static void capture_is_refused(void) {
    const trial each = on_mock(TILEMM_SYRK, (mock_device){.is_capturing = true}, 4, 4);
    CHECK_STATUS(run_trial(&each), TILEMM_ERROR_UNSUPPORTED, "graph capture");
    CHECK_EQUAL(mock.calls, 0);
    close_mock(&each);
}

static const tm_backend *mock_backend;
static int64_t scratch_taken;

static tilemm_status take_scratch(void *state, size_t bytes, void **memory) {
    scratch_taken++;
    return mock_backend->alloc(state, TM_MEMORY_DEVICE, bytes, memory);
}

static tilemm_status return_scratch(void *state, void *memory) {
    return mock_backend->release(state, TM_MEMORY_DEVICE, memory);
}

/* With a pool, the routines that have no triangular factor never wait, so a graph can capture them. */
static void device_operands_are_queued(tilemm_routine routine) {
    mock = (mock_device){0};
    tilemm_queue *queue = mock_open(true);
    tm_backend pooled = *(mock_backend = queue->backend);
    pooled.take_scratch = take_scratch;
    pooled.return_scratch = return_scratch;
    queue->backend = &pooled;
    float x[2][4] = {{1, 2, 2, 1}, {0, 7, 0, 0}};
    void *memory;
    REQUIRE(tilemm_alloc(queue, sizeof x, &memory) == TILEMM_OK);
    CHECK_OK(tilemm_copy(queue, TILEMM_TO_DEVICE, memory, 0, x, 0, sizeof x));
    const tilemm_matrix a = tilemm_by_rows(memory, TILEMM_F32, 2);
    tilemm_problem problem = tilemm_product(2, 2, 2, a, tilemm_transposed(a), a);
    problem.d.offset = 4;
    scratch_taken = 0;
    mock.device_capacity_bytes = sizeof x;
    if (routine != TILEMM_TRSM)
        CHECK_STATUS(tilemm_level3(queue, routine, TILEMM_LOWER, &problem), TILEMM_ERROR_MEMORY, "out of memory");
    mock.device_capacity_bytes = 0;
    mock.is_capturing = true;
    CHECK_STATUS(tilemm_level3(queue, routine, TILEMM_LOWER, &problem),
                 routine == TILEMM_TRSM ? TILEMM_ERROR_UNSUPPORTED : TILEMM_OK, "graph capture");
    mock.is_capturing = false;
    CHECK_OK(tilemm_copy(queue, TILEMM_TO_HOST, x, 0, memory, 0, sizeof x));
    CHECK_NEAR(x[1][2], routine == TILEMM_TRSM ? 0 : 4, 0);
    CHECK_NEAR(x[1][1], routine == TILEMM_SYMM ? 4 : 7, 0);
    CHECK_EQUAL(scratch_taken, routine == TILEMM_TRSM ? 0 : 2);
    CHECK_OK(tilemm_free(queue, memory));
    tilemm_close(queue);
    CHECK_EQUAL(mock.device_bytes, 0);
}

static void try_hard_triangles(tilemm_queue *queue) {
    solves_are_backward_stable(queue);
    an_inf_reaches_only_the_rows_that_depend_on_it(queue, TILEMM_TRMM);
    an_inf_reaches_only_the_rows_that_depend_on_it(queue, TILEMM_TRSM);
    tilemm_close(queue);
}

/* Given a device, it tries only the hard triangles, there. */
int main(int argc, char **argv) {
    tilemm_queue *queue = NULL;
    if (argc > 1 && tilemm_open(argv[1], &queue) != TILEMM_OK) return check_skip(tilemm_last_error());
    try_hard_triangles(queue);
    if (argc > 1) return check_summary();
    try_hard_triangles(mock_open(true));
    a_singular_triangle_gives_inf();
    batches_and_zero_alpha();
    mistakes_are_named();
    const tilemm_routine routines[] = {TILEMM_GEMMT, TILEMM_SYRK, TILEMM_SYR2K, TILEMM_SYMM, TILEMM_TRSM};
    for (int i = 0; i < 5; i++) {
        host_operands_cross_once(routines[i]);
        works_in_little_device_memory(routines[i]);
        the_cpu_finishes(routines[i], 270);
    }
    capture_is_refused();
    device_operands_are_queued(TILEMM_SYRK);
    device_operands_are_queued(TILEMM_SYMM);
    device_operands_are_queued(TILEMM_TRSM);
    return check_summary();
}
