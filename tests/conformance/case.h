/* A test case: one product as plain data, with the layouts to run it in. */
#ifndef CASE_H
#define CASE_H

#include "numbers.h"

enum { A, B, C, BIAS, D, OPERANDS };
enum { BATCHES = 1, ROWS = 2, COLUMNS = 4 }; /* dimensions, as bits */

/* What an operand holds. Integer types take all their bits from the kinds that they have no use for. */
typedef enum {
    DATA_SMALL,       /* whole numbers from -3 to 3, or from 0 to 3 if unsigned */
    DATA_WHOLE,       /* whole numbers from 0 to `value` */
    DATA_RESIDUES,    /* from 0 to the modulus, less 1; the type keeps the bits that it has room for */
    DATA_CONSTANT,    /* `value` */
    DATA_COUNTING,    /* 0, 1, 2 ... down the columns */
    DATA_NORMAL,      /* about normal */
    DATA_POSITIVE,    /* from 0 to 1 */
    DATA_WIDE,        /* each element has its own scale, over 2^80 */
    DATA_SCALED,      /* each row of A, or column of B, has its own scale */
    DATA_ANY_FINITE,  /* every exponent of the type */
    DATA_PERMUTATION, /* a single 1 in each row of A, or column of B */
    DATA_ONE_VALUE,   /* small, but for one element that is `value` */
    DATA_OUTLIERS,    /* normal, but for a few elements 2^30 times larger or smaller */
    DATA_NON_FINITE,  /* normal, with zeros and a few Inf and NaN */
    DATA_SUBNORMAL,   /* normal, but for some rows of A, or columns of B, that are subnormal */
    DATA_LARGEST,     /* normal, but for a few of the type's largest numbers */
    DATA_HUGE,        /* brings subnormals into the normal range */
    DATA_TINY,        /* keeps the largest numbers from overflowing */
    DATA_DECAYING,    /* falls from about `value` through the subnormals to zero, from some place in each row of A */
    DATA_TIMES,       /* normal, times `value` */
    DATA_SPANNING,    /* normal, but in one of `value` rows of A, or columns of B, one is 2^100 and one subnormal */
    DATA_STRIPED,     /* normal, but `value` at one k; and zero at some others */
    DATA_HOLED,       /* normal times `value`, but zero at that k */
    DATA_GRADED,      /* normal, times a factor that goes from 1 to `value` along k */
    DATA_HILBERT,     /* 1 / (i + j + 1) */
    DATA_GAUSSIAN,    /* exp(-d^2), between points spread over a line of length 12 */
    DATA_ANY_BITS,    /* of FP8: every code, NaN and Inf included */
    DATA_POISON       /* NaN, which must not be read */
} data_kind;

typedef struct {
    tilemm_type type;
    data_kind data;
    number value;
    unsigned broadcast; /* the dimensions whose stride is 0 */
    uint32_t flags;     /* TILEMM_CONJUGATE, TILEMM_HOST */
} operand_case;

/* Of A or B. A line is a row of A or a column of B, and a side of 0 is all of them. */
typedef struct {
    bool has_scale, has_zero;
    int block_lines, block_k;
    unsigned broadcast;            /* BATCHES, or 0 */
    bool has_four_bits, is_packed; /* of B's values */
} scaling_case;

/* A second call that follows a right result. All but the last must give the same bits. */
typedef enum {
    THEN_NOTHING,
    THEN_REPEAT,
    THEN_THREADS,
    THEN_WORKSPACE,
    THEN_SCRATCH_LIMIT,
    THEN_STAGING_LIMIT,
    THEN_FEWER_ROWS, /* both calls are batch-invariant */
    THEN_OVERLAP     /* D on top of A must be refused */
} follow_up;

/* How a batch of groups cuts the rows, or k. */
typedef enum {
    NO_GROUPS,
    ENDS_UNEVEN, /* with empty groups, and groups of one */
    ENDS_SHORT,  /* the same, and the last third is in no group */
    ENDS_BAD,    /* some are negative, decrease or lie beyond; only for a GPU */
    ENDS_ALL_EMPTY,
    ENDS_ALL_IN_ONE,
    ENDS_ONE_EACH
} ends_kind;

typedef struct {
    int m, n, k;
} tile_shape;

typedef struct {
    const char *name;
    uint64_t seed;
    int64_t m, n, k, batch;
    operand_case operands[OPERANDS];
    scaling_case scalings[2];
    number alpha, beta;
    uint64_t modulus;
    bool in_place; /* C is exactly D */
    tilemm_activation activation;
    tilemm_accuracy accuracy;

    ends_kind ends;
    bool along_k;
    int64_t a_rows;          /* if not 0, m of these are picked at random */
    bool has_bad_rows;       /* only for a GPU */
    bool poisons_neighbours; /* NaN fills every other group, what is in no group, and the rows that are not picked */
    tilemm_gate gate;        /* n counts D's columns */

    double error_factor; /* if not 0, a tighter one than the contract's */
    bool exact;          /* the result must be the true one, rounded once */
    bool every_value;    /* false: rows and columns repeat with prime periods, which keeps the reference cheap */
    bool tight; /* no guard bands: host operands end at an unmapped page, and device ones with their allocation */
    follow_up then;

    /* Words of four letters, for A, B, C and bias, and D:
     *   r, c  by rows or columns, padded, with strides and a start that are multiples of 16 bytes
     *   R, C  by rows or columns, with odd strides and a start 1 to 3 elements off
     *   d, e  by rows or columns, dense
     *   u     like r, with the rows and batches in reverse
     *   n     like C, with every stride negative
     *   s     with no stride of 1 */
    char layouts[80];
    bool one_layout; /* each kernel runs only the first that it takes */

    tile_shape tile;    /* if set, only the kernels with this tile run */
    const char *suffix; /* if set, added to the names of the kernels that take it */
    bool forced_only;
    int pick; /* if above 0, one kernel runs beside the unforced choice: this one of those that suit, cyclically */
} test_case;

#endif
