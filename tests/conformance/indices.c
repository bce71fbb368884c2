#include "indices.h"

#include <math.h>
#include <stdlib.h>

static int64_t size_of(const test_case *test) { return test->along_k ? test->k : test->m; }

/* Of seven groups in a row, two neighbours are empty, and one has a single row. */
static void fill_unevenly(const test_case *test, int64_t last_end, int32_t *ends) {
    uint64_t random = test->seed;
    int64_t end = 0;
    for (int64_t group = 0; group < test->batch; group++) {
        const uint64_t turn = (test->seed + (uint64_t)group) % 7;
        const double mean = 1.75 * (double)(last_end - end) / (double)(test->batch - group + 1);
        const int64_t size = (int64_t)ceil(mean * (0.2 + 1.6 * random_fraction(&random)));
        end = least(last_end, end + (turn < 2 ? 0 : turn == 4 ? 1 : turn == 5 ? round_up(end + size, 64) - end : size));
        ends[group] = (int32_t)(group == test->batch - 1 ? last_end : end);
    }
}

static void spoil(const test_case *test, int32_t *ends) {
    const int32_t beyond[] = {(int32_t)size_of(test) + 1, INT32_MAX, (int32_t)size_of(test) / 5};
    const int64_t last = test->batch - 1;
    ends[0] = test->seed % 2 ? -1 : INT32_MIN;
    ends[last / 2] /= 3;
    ends[most(last - 1, 0)] = beyond[test->seed % 3];
    ends[last] = test->seed % 2 ? INT32_MIN : ends[last] / 2;
}

int32_t *make_ends(const test_case *test) {
    const int64_t size = size_of(test);
    int32_t *ends = allocate((size_t)test->batch * sizeof *ends);
    if (test->ends == ENDS_UNEVEN || test->ends == ENDS_BAD) fill_unevenly(test, size, ends);
    if (test->ends == ENDS_SHORT) fill_unevenly(test, size * 2 / 3, ends);
    if (test->ends == ENDS_BAD) spoil(test, ends);
    for (int64_t group = 0; group < test->batch; group++) {
        if (test->ends == ENDS_ALL_IN_ONE) ends[group] = group < test->batch / 2 ? 0 : (int32_t)size;
        if (test->ends == ENDS_ONE_EACH) ends[group] = (int32_t)least(group + 1, size);
    }
    return ends;
}

int64_t *make_bounds(const test_case *test) {
    int32_t *ends = make_ends(test);
    int64_t *bounds = allocate((size_t)(test->batch + 1) * sizeof *bounds);
    for (int64_t group = 0; group < test->batch; group++)
        bounds[group + 1] = most(bounds[group], least(ends[group], size_of(test)));
    free(ends);
    return bounds;
}

int32_t *make_rows(const test_case *test) {
    const int32_t bad[] = {-1, (int32_t)test->a_rows, INT32_MAX, INT32_MIN, (int32_t)test->a_rows + 1000};
    int32_t *rows = allocate((size_t)test->m * sizeof *rows);
    uint64_t random = ~test->seed;
    for (int64_t row = 0; row < test->m && test->a_rows; row++) {
        rows[row] = (int32_t)(row == 1 ? test->a_rows - 1 : random_between(&random, 0, test->a_rows - 1));
        if (test->poisons_neighbours) rows[row] &= ~1;
        if (test->has_bad_rows && row % 9 == 0) rows[row] = bad[row / 9 % COUNT(bad)];
    }
    return rows;
}
