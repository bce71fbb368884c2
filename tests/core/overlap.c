/* The overlap test against brute force. tilemm_describe touches no operand, so the addresses need not be real. */
#include "check.h"
#include "core/mock.h"
#include "core/sample.h"

enum { MIDDLE = 2048 };

static _Alignas(16) char memory[2 * MIDDLE];

static bool is_refused(tilemm_queue *queue, const tilemm_problem *problem) {
    tilemm_plan_info plan = {.size = sizeof plan};
    const tilemm_status status = tilemm_describe(queue, problem, &plan);
    CHECK(status == TILEMM_OK || (status == TILEMM_ERROR_ARGUMENT && strstr(tilemm_last_error(), "overlaps")));
    return status != TILEMM_OK;
}

/* Whether any byte of the matrix was marked already. Marks them if asked. */
static bool visit(char *marks, const tilemm_matrix *of, tm_shape shape, bool should_mark) {
    const int64_t bytes = (int64_t)tilemm_type_size(of->type);
    bool was_marked = false;
    for (int64_t at = 0; at < shape.batch * shape.rows * shape.cols; at++) {
        char *element =
            marks + bytes * (of->offset + at / shape.cols / shape.rows * of->batch_stride +
                             at / shape.cols % shape.rows * of->row_stride + at % shape.cols * of->col_stride);
        was_marked |= memchr(element, 1, (size_t)bytes) != NULL;
        if (should_mark) memset(element, 1, (size_t)bytes);
    }
    return was_marked;
}

static tilemm_matrix random_matrix(tilemm_type type) {
    tilemm_matrix matrix = {.data = memory, .type = (int32_t)type};
    matrix.offset = MIDDLE / (int64_t)tilemm_type_size(type) + random_between(-40, 40);
    matrix.row_stride = random_between(-24, 24);
    matrix.col_stride = random_between(-24, 24);
    matrix.batch_stride = random_between(-24, 24);
    return matrix;
}

static void any_strides_agree_with_brute_force(tilemm_queue *queue) {
    static int8_t elsewhere[1];
    int with_itself = 0, with_a = 0, apart = 0;
    for (int round = 0; round < 40000; round++) {
        const int64_t m = random_between(1, 5), n = random_between(1, 5), k = random_between(1, 5);
        tilemm_problem problem =
            tilemm_product(m, n, k, random_matrix(TILEMM_I8), (tilemm_matrix){.data = elsewhere, .type = TILEMM_I8},
                           random_matrix(TILEMM_I32));
        problem.batch = random_between(1, 4);
        char marks[sizeof memory] = {0};
        const bool hits_itself = visit(marks, &problem.d, (tm_shape){m, n, problem.batch}, true);
        const bool hits_a = visit(marks, &problem.a, (tm_shape){m, k, problem.batch}, false);
        CHECK_THAT(is_refused(queue, &problem) == (hits_itself || hits_a), "round %d disagrees", round);
        ++*(hits_itself ? &with_itself : hits_a ? &with_a : &apart);
    }
    CHECK(with_itself > 4000 && with_a > 4000 && apart > 4000);
}

static bool ranges_meet(int64_t x, int64_t x_count, int64_t y, int64_t y_count) {
    return x < y + y_count && y < x + x_count;
}

/* A and D are blocks of each matrix of one batch. They touch, or miss, or share one row or column. */
static void blocks_of_a_huge_matrix_are_judged_exactly(tilemm_queue *queue) {
    for (int round = 0; round < 20000; round++) {
        const int64_t m = random_between(1, 90000), n = random_between(1, 90000), k = random_between(1, 90000);
        const int64_t pitch = 300000 + random_between(0, 9), row = 100000, col = 100000;
        const int64_t a_row = row + random_between(-1, 1) * m + random_between(-1, 1);
        const int64_t a_col = (round % 2 ? col + n : col - k) + random_between(-1, 1);
        const tilemm_matrix whole = {memory, 0, 1, pitch, pitch * 300001, TILEMM_F64, 0};
        tilemm_problem problem = tilemm_product(m, n, k, whole, tilemm_by_rows(NULL, TILEMM_F64, n), whole);
        problem.batch = round % 3 ? 1 : 1000;
        problem.d.offset = row + col * pitch;
        problem.a.offset = a_row + a_col * pitch;
        const bool meet = ranges_meet(row, m, a_row, m) && ranges_meet(col, n, a_col, k);
        CHECK_THAT(is_refused(queue, &problem) == meet, "round %d disagrees", round);
    }
}

static void c_may_be_exactly_d(tilemm_queue *queue) {
    const tilemm_matrix unknown = tilemm_by_rows(NULL, TILEMM_F16, 4), d = tilemm_by_rows(memory, TILEMM_F32, 4);
    tilemm_problem problem = tilemm_product(4, 4, 4, unknown, unknown, d);
    problem.beta = tilemm_real(1);
    problem.c = d;
    problem.c.batch_stride = 99; /* never stepped */
    CHECK(!is_refused(queue, &problem));
    problem.c.offset = 1;
    CHECK(is_refused(queue, &problem));
    problem.c = tilemm_transposed(d);
    CHECK(is_refused(queue, &problem));
    problem.c = tilemm_by_rows(memory, TILEMM_F16, 4);
    CHECK(is_refused(queue, &problem));
    problem.beta = tilemm_real(0);
    CHECK(!is_refused(queue, &problem));
    problem.bias = d;
    CHECK(is_refused(queue, &problem));
}

static void a_workspace_overlaps_nothing(tilemm_queue *queue) {
    tilemm_matrix a = tilemm_by_rows(memory, TILEMM_F32, 4);
    a.offset = 64;
    tilemm_problem problem = tilemm_product(4, 4, 4, a, a, tilemm_by_rows(memory + MIDDLE, TILEMM_F32, 4));
    problem.workspace = memory;
    problem.workspace_bytes = 256;
    CHECK(!is_refused(queue, &problem));
    problem.workspace_bytes = 257;
    CHECK(is_refused(queue, &problem) && strstr(tilemm_last_error(), "workspace"));
    problem.workspace = memory + MIDDLE;
    problem.workspace_bytes = SIZE_MAX;
    CHECK(is_refused(queue, &problem) && strstr(tilemm_last_error(), "overlaps d"));
}

/* Neighbouring handles say nothing of their buffers, but neighbouring pointers do. */
static void handles_are_not_addresses(tilemm_queue *queue, bool takes_pointers) {
    const tilemm_matrix a = tilemm_by_rows(memory, TILEMM_F32, 4);
    tilemm_problem problem = tilemm_product(4, 4, 4, a, a, tilemm_by_rows(memory + 16, TILEMM_F32, 4));
    CHECK_EQUAL(is_refused(queue, &problem), takes_pointers);
    problem.a.flags = problem.d.flags = TILEMM_HOST;
    CHECK(is_refused(queue, &problem));
}

int main(void) {
    for (int takes_pointers = 0; takes_pointers < 2; takes_pointers++) {
        tilemm_queue *queue = mock_open(takes_pointers);
        any_strides_agree_with_brute_force(queue);
        blocks_of_a_huge_matrix_are_judged_exactly(queue);
        c_may_be_exactly_d(queue);
        a_workspace_overlaps_nothing(queue);
        handles_are_not_addresses(queue, takes_pointers);
        tilemm_close(queue);
    }
    return check_summary();
}
