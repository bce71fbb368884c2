/* A pass over memory that multiplies no matrices. It is cut into pieces, which threads take in turn. */
#ifndef TM_CPU_PASS_H
#define TM_CPU_PASS_H

#include <stdatomic.h>

#include "cpu/finish.h"
#include "job/backend.h"

typedef struct pass pass;
typedef void piece_function(const pass *work, const tm_area *piece);

struct pass {
    const tm_routines *routines;
    const tm_recoding *recoding;
    const tm_gather *gather;
    const tilemm_gathering *gathering;
    const tm_job *job, *store; /* the second has nothing but D, for a pass that has done the epilogue itself */
    const tm_raw_sums *sums;
    _Atomic int32_t *stray;

    piece_function *each;
    tm_shape shape;
    int64_t piece_rows, piece_cols;
    _Atomic int64_t next;
};

/* Sets `routines` and runs the pass. It never fails. */
tilemm_status tm_run_pass(pass *work, int threads);

/* The area's first row, of F32, F16 or BF16. */
void tm_read_floats(const pass *work, const tilemm_matrix *from, const tm_area *at, float *line);

#endif
