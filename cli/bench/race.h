/* The measuring core: several ways to compute one product take turns on the same operands, and each result is checked.
 * docs/bench.md gives the method. `tilemm bench` and `tilemm ladder` are its users. */
#ifndef CLI_BENCH_RACE_H
#define CLI_BENCH_RACE_H

#include <stdbool.h>

#include "tilemm.h"

enum { BENCH_MAX_ROUNDS = 101, BENCH_NOTE_BYTES = 320 };

typedef enum {
    BENCH_DATA_NORMAL,     /* normal floats, full-range integers */
    BENCH_DATA_POSITIVE,   /* uniform in (0, 1) */
    BENCH_DATA_WIDE,       /* normal, scaled by random powers of two */
    BENCH_DATA_CANCELLING, /* positive, with A negated in the second half of k */
    BENCH_DATA_SMALL,      /* whole numbers from -256 to 256 */

    /* These give one operand a structure, and leave the other normal. A row is one of A, or a column of B. */
    BENCH_DATA_KERNEL,  /* exp(-d^2 / 2), between points drawn from 4 N(0, 1) in three dimensions */
    BENCH_DATA_DECAY,   /* 0.9^abs(i - j) */
    BENCH_DATA_SOFTMAX, /* of 3 N(0, 1) along each row */
    BENCH_DATA_GATED,   /* silu(3 x) y, for normal x and y */
    BENCH_DATA_HILBERT, /* 1 / (i + j + 1) */
    BENCH_DATA_HUGE,    /* normal, times 1e20 */
    BENCH_DATA_ROWS,    /* normal, with each row times its own power of ten from -30 to 30 */
    BENCH_DATA_GRADED,  /* normal, times a factor that falls from 1 to 1e-30 along k */
    BENCH_DATA_NAN,     /* normal, but NaN at one k */
    BENCH_DATA_INF,     /* normal, but Inf at one k */
    BENCH_DATA_ONE_ROW, /* normal, but one row has 1e30 and 1e-40, which no planes hold together */
    BENCH_DATA_QUARTER, /* every fourth row has, which is the most that is fixed up */
    BENCH_DATA_WORST,   /* every row has */

    BENCH_DATA_FOUR_BITS /* of weights alone: whole numbers from -8 to 7 */
} bench_data;

typedef enum {
    BENCH_SCALES_NONE,
    BENCH_SCALES_TENSOR, /* one for each operand */
    BENCH_SCALES_ROWS,   /* for each row of A and each column of B */
    BENCH_SCALES_ZEROS,  /* the same, and a zero point for each row of A */
    BENCH_SCALES_BLOCKS, /* for each 1 x 128 of A and 128 x 128 of B */
    BENCH_SCALES_GROUPS  /* for each 1 x 128 of A and 128 x 1 of B */
} bench_scales;

/* B alone is quantised, with a scale for each 128 x 1, and packed. Peers multiply by a B of A's type. */
typedef enum {
    BENCH_WEIGHTS_NONE,
    BENCH_WEIGHTS_INT4,
    BENCH_WEIGHTS_INT8,
    BENCH_WEIGHTS_E4M3,
    BENCH_WEIGHTS_MXFP4
} bench_weights;

/* What the batch cuts, into groups of log-normal sizes. */
typedef enum { BENCH_NO_GROUPS, BENCH_GROUPS_OF_ROWS, BENCH_GROUPS_ALONG_K } bench_grouping;

/* What the contenders of a race share. Operands are dense, and D is stored by rows. */
typedef struct {
    int64_t m, n, k, batch;
    bool a_by_columns, b_by_columns;
    bool host; /* the operands lie in pageable host memory, though the queue is a GPU's */
    tilemm_type type, out_type;
    bench_data data;
    bool data_is_in_b; /* which operand has the structure */
    uint64_t modulus;  /* 0: none */
    bench_scales scales;
    bench_weights weights;
    bench_grouping grouping;
    int64_t a_rows; /* if not 0, the m rows are picked at random from this many. Peers take them in order */
} bench_shape;

static inline int64_t bench_rows_in_a(const bench_shape *shape) { return shape->a_rows ? shape->a_rows : shape->m; }

/* How many matrices A, B and D are. */
static inline int64_t bench_batch_of_a(const bench_shape *shape) { return shape->grouping ? 1 : shape->batch; }
static inline int64_t bench_batch_of_b(const bench_shape *shape) {
    return shape->grouping == BENCH_GROUPS_ALONG_K ? 1 : shape->batch;
}
static inline int64_t bench_batch_of_d(const bench_shape *shape) {
    return shape->grouping == BENCH_GROUPS_OF_ROWS ? 1 : shape->batch;
}

static inline bool bench_has_structure(bench_data data) { return data >= BENCH_DATA_KERNEL; }

typedef struct {
    int rounds;
    double burst_seconds, pause_seconds;
    int samples; /* elements of D that are checked */
    bool graphs; /* replay short CUDA calls from a graph */
} bench_method;

typedef enum {
    BENCH_PASSED,
    BENCH_WRONG,   /* timed, but outside the contract's bound */
    BENCH_REFUSED, /* TILEMM_ERROR_UNSUPPORTED */
    BENCH_FAILED   /* any other error */
} bench_outcome;

/* Errors are relative to the element of abs(A) abs(B) + abs(bias). For integers: the share of wrong samples. */
typedef struct {
    double largest, rms;
    double bound_used; /* the largest error over its bound; a pass needs 1 or less */
} bench_error;

typedef struct bench_device bench_device;
typedef struct bench_contender bench_contender;

/* Starts one product on the device's queue. On failure it puts the reason in contender->note. */
typedef tilemm_status bench_run(bench_device *device, bench_contender *contender, const tilemm_problem *problem);

/* Zero one, then fill in the first group. */
struct bench_contender {
    bench_run *run; /* NULL: tilemm_gemm */
    void *state;    /* for `run` */
    const char *kernel;
    tilemm_accuracy accuracy; /* also selects the bound that the result must keep */
    tilemm_activation activation;
    tilemm_gate gate; /* D then has half of the shape's n columns */
    bool bias, batch_invariant, packed;

    bench_outcome outcome;
    char note[BENCH_NOTE_BYTES];
    tilemm_plan_info plan; /* when `run` is NULL */
    double seconds;        /* of one call: the median over the rounds */
    double round_seconds[BENCH_MAX_ROUNDS];
    bench_error error;
    bool from_graph;
};

/* These return NULL or false on failure, and bench_last_error says why. The queue stays the caller's. */
bench_device *bench_open(tilemm_queue *queue);
void bench_close(bench_device *device);
const char *bench_last_error(void);

tilemm_queue *bench_queue(const bench_device *device);
const tilemm_device_info *bench_info(const bench_device *device);

bench_method bench_burst_method(void);
bench_method bench_quick_method(void);
bench_method bench_sustained_method(void);

/* A contender that refuses or fails does not stop the others. Returns TILEMM_ERROR_MEMORY if the operands do not fit,
 * and TILEMM_ERROR_DEVICE after a fault, which leaves the device unusable. */
tilemm_status bench_race(bench_device *device, const bench_shape *shape, const bench_method *method,
                         bench_contender *contenders, int count);

static inline bool bench_was_timed(const bench_contender *contender) {
    return contender->outcome == BENCH_PASSED || contender->outcome == BENCH_WRONG;
}

/* Whether all accuracy modes apply. */
static inline bool bench_has_modes(tilemm_type type) { return type == TILEMM_F32 || type == TILEMM_C64; }

/* How many times as fast `ours` is as `peer`: the median of the rounds' ratios. */
double bench_ratio(const bench_contender *ours, const bench_contender *peer, int rounds);

/* 2 m n k for each batch, or for all groups together; four times that for complex types. */
double bench_operations(const bench_shape *shape);

#endif
