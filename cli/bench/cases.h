/* The list of things to time, from options and a suite file. Both give columns of text; each cell is a comma list, and
 * a row stands for every combination of its cells' items. Failures are printed, and return a CLI status. */
#ifndef CLI_BENCH_CASES_H
#define CLI_BENCH_CASES_H

#include "common/element.h"
#include "race.h"

/* In the order of expansion: the first column changes slowest. */
typedef enum {
    BENCH_TYPE,
    BENCH_OUT_TYPE,
    BENCH_DATA,
    BENCH_MODULUS,
    BENCH_SCALES,
    BENCH_WEIGHTS,
    BENCH_HOST,
    BENCH_CLASS,
    BENCH_NAME,
    BENCH_SHAPE,
    BENCH_M,
    BENCH_N,
    BENCH_K,
    BENCH_BATCH,
    BENCH_GROUPS,
    BENCH_GROUPS_ALONG,
    BENCH_A_ROWS,
    BENCH_LAYOUT,
    BENCH_ACCURACY,
    BENCH_KERNEL,
    BENCH_BIAS,
    BENCH_ACTIVATION,
    BENCH_GATE,
    BENCH_BATCH_INVARIANT,
    BENCH_PACKED,
    BENCH_COLUMNS
} bench_column;

enum { BENCH_WORD_BYTES = 96 };

typedef struct {
    char class_name[BENCH_WORD_BYTES], name[BENCH_WORD_BYTES];
    bench_shape shape;
    char kernel[BENCH_WORD_BYTES]; /* "auto", a name or a pattern */
    tilemm_accuracy accuracy;
    tilemm_activation activation;
    tilemm_gate gate;
    bool bias, batch_invariant, packed;
} bench_case;

typedef struct {
    bench_case *items;
    int count, capacity;
} bench_cases;

typedef struct {
    const char *suite;                /* a path, "-" for standard input, or NULL for one row of `cells` alone */
    const char *cells[BENCH_COLUMNS]; /* those that are not NULL replace the suite's */
    const char *classes, *names;      /* comma lists of patterns that rows must match, or NULL */
} bench_request;

/* Cases that share their operands come out next to each other. The caller frees cases->items. */
int bench_read_cases(const bench_request *request, bench_cases *cases);

int bench_add_case(bench_cases *cases, const bench_case *item);
bool bench_same_operands(const bench_case *a, const bench_case *b);
bool bench_same_options(const bench_case *a, const bench_case *b); /* all but the name and the sizes and layout */

static inline tilemm_type bench_usual_out_type(const bench_shape *shape) {
    return shape->scales || cli_is_fp8(shape->type) ? TILEMM_BF16 : cli_product_type(shape->type);
}

const char *bench_data_name(const bench_shape *shape);
const char *bench_scales_name(bench_scales scales);
const char *bench_weights_name(bench_weights weights);
const char *bench_activation_name(tilemm_activation activation);
const char *bench_gate_name(tilemm_gate gate);

#endif
