/* How the CPU will do a job: plain data, from a pure function of the job, the machine and the size of its
 * integers.
 *
 * Only `kernel`, `dot` and `depth` affect the result's bits. They follow from the whole job's sizes, and never from
 * the machine's caches, the thread count or the memory at hand. */
#ifndef TM_CPU_PLAN_H
#define TM_CPU_PLAN_H

#include "cpu/limbs.h"
#include "cpu/table.h"
#include "job/job.h"

/* How a kernel finds A or B. */
typedef enum {
    TM_IN_PLACE,
    TM_AS_LINES, /* packed: each row of A or column of B is a line along k */
    TM_AS_PANELS /* packed: for each tile, a line across it at each step of k */
} tm_packing;

/* For a kernel that multiplies limbs; else all zero. */
typedef struct {
    tm_limbs a, b;
    int64_t exact_depth; /* the most terms that the kernel sums exactly */
} tm_limb_plan;

typedef struct {
    const tm_cpu_kernel *kernel; /* NULL: the reference kernel, and nothing else here is set */
    bool dot;
    bool transposed; /* the rest describes the job after tm_transpose_job */
    tm_cell cell;
    tm_limb_plan limbs;
    tilemm_type sum_type; /* of the sums that gather along k */
    tm_packing a_packing, b_packing;
    tm_conversion a_conversion, b_conversion;
    bool sums_in_d;    /* else they gather in scratch, and are rounded or scattered at the end */
    bool streams_b;    /* B passes by once, a few whole rows at a time */
    bool streams_a;    /* A is stored by columns, and passes by unpacked, a few whole columns at a time */
    bool prefetches_a; /* in place of B */
    bool a_is_far, b_is_far, d_is_far; /* not in a near cache when a kernel comes to them, so worth prefetching */
    bool is_one_block;                 /* on one thread, with A and the sums in place, and nothing to convert */

    /* From the outside in: rows and columns that stay while k goes by; elements of k; columns whose part of B stays in
     * cache while the rows go by; rows that are packed and finished together. */
    int64_t span_rows, span_cols, depth, block_cols, group_rows;

    /* The work is batch_parts x row_parts x col_parts tasks, which threads take in turn. */
    int threads;
    int64_t batch_parts, row_parts, col_parts;

    /* One thread's scratch. Each is a multiple of TM_MAX_VECTOR_BYTES. */
    int64_t a_bytes, b_bytes, sums_bytes, excess_bytes, limb_sums_bytes, sums_row_bytes;
    bool keeps_a, keeps_sums; /* for the whole span, not one group at a time */
} tm_cpu_plan;

enum { TM_PANELS_AHEAD = 8 }; /* how far narrow tiles prefetch a streamed B, to cover the memory's delay */

#define TM_REFERENCE_KERNEL "cpu_reference"

/* Whether knowing the size of the job's integers may save more time than finding it takes. */
bool tm_cpu_wants_bounds(const tm_job *job, const tm_machine *machine);

/* `bounds` is NULL if they are not known. A frugal plan has the same arithmetic, in one thread and the least scratch.
 */
tilemm_status tm_cpu_make_plan(const tm_job *job, const tm_bounds *bounds, const tm_machine *machine, bool frugal,
                               tm_cpu_plan *plan);

/* The plan for this machine, without bounds and not frugal. It lasts until the thread's next call. */
tilemm_status tm_cpu_usual_plan(const tm_job *job, const tm_cpu_plan **plan);

/* The job for the transpose of D. */
tm_job tm_transpose_job(const tm_job *job);

static inline int64_t tm_scratch_per_thread(const tm_cpu_plan *plan) {
    return plan->a_bytes + plan->b_bytes + plan->sums_bytes + plan->excess_bytes + plan->limb_sums_bytes;
}

/* The distance between packed lines, or panels, that hold this much. An odd number of cache lines keeps neighbours out
 * of each other's cache sets; the spare vector is for a store that runs over. */
static inline int64_t tm_padded_bytes(int64_t bytes) {
    return ((bytes + 2 * TM_MAX_VECTOR_BYTES - 1) / TM_MAX_VECTOR_BYTES | 1) * TM_MAX_VECTOR_BYTES;
}

#endif
