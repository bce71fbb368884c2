/* The ends of a case's groups, and the rows that it picks from A. The caller frees each array. */
#ifndef INDICES_H
#define INDICES_H

#include "case.h"

static inline bool has_groups_of_rows(const test_case *test) { return test->ends && !test->along_k; }
static inline bool is_extended(const test_case *test) { return test->ends || test->a_rows || test->gate; }

/* As the library gets them: `batch` ends, and m rows. */
int32_t *make_ends(const test_case *test);
int32_t *make_rows(const test_case *test);

/* What the ends mean: group g has from bounds[g] to bounds[g + 1]. */
int64_t *make_bounds(const test_case *test);

/* The row of A that an index means. */
static inline int64_t row_meant(const test_case *test, int32_t index) {
    return index < 0 || index >= test->a_rows ? test->a_rows - 1 : index;
}

#endif
