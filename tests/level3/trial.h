/* One call of tilemm_level3, checked element by element against sums in long double. */
#ifndef TEST_LEVEL3_TRIAL_H
#define TEST_LEVEL3_TRIAL_H

#include <complex.h>
#include <stdbool.h>

#include "tilemm.h"

typedef long double complex number;

typedef struct {
    tilemm_queue *queue;
    bool is_on_device; /* else the operands are on the host */
    tilemm_routine routine;
    uint32_t options, flags;
    tilemm_type type;
    int64_t order, other; /* the square matrix's rows, and the remaining size */
    unsigned variety;     /* its bits choose layouts, conjugation, scalars, and whether D is in place */

    bool is_sampled; /* only one value in 17 is checked, and those beside the diagonal */

    /* If set, these give the elements of the symmetric or triangular factor, and of the other factor. */
    number (*special)(int64_t row, int64_t col);
    number (*plain)(int64_t row, int64_t col);
} trial;

/* A number in (-1, 1) in each part. */
number random_number(void);

/* Checks D if the status says that it is right: every element is within its bound, and nothing else was written.
 * For trsm the bound is on the residual of each element, so it asks for backward stability. */
tilemm_status run_trial(const trial *given);

#endif
