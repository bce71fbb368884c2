/* Two strided arrays share a byte when a sum of their strides, each taken a bounded number of times, equals the
 * distance between them. A search, largest stride first, decides that exactly. Blocks of one larger array leave it two
 * or three choices at each stride; where odd strides leave it too many, it gives up and reports an overlap. */
#include "core/overlap.h"

#include <inttypes.h>

#include "core/arithmetic.h"
#include "core/error.h"
#include "core/operand.h"
#include "core/types.h"

enum { MOST_TERMS = 6, MOST_TRIES = 1 << 16 };

/* `stride`, taken from 0 to `steps` times. */
typedef struct {
    int64_t stride, steps;
} term;

/* Positive strides, largest first. `reach` is the largest value of the sum. */
typedef struct {
    int count;
    term terms[MOST_TERMS];
    int64_t reach;
} sum;

/* The bytes from `start` to `start + reach + element_bytes` of `buffer`, which is NULL for the address space. */
typedef struct {
    const void *buffer;
    uint64_t start;
    int64_t reach, element_bytes;
    term axes[3];
} region;

static void add_term(sum *to, term added) {
    if (added.stride == 0 || added.steps == 0) return;
    int at = to->count++;
    for (; at > 0 && to->terms[at - 1].stride < added.stride; at--) to->terms[at] = to->terms[at - 1];
    to->terms[at] = added;
    to->reach += added.stride * added.steps;
}

/* Joins a term to the next smaller one where together they leave no gap, as equal strides do. */
static void join_terms(sum *of) {
    for (int at = of->count - 2; at >= 0; at--) {
        const term large = of->terms[at], small = of->terms[at + 1];
        if (large.stride > small.stride * (small.steps + 1) || large.stride % small.stride) continue;
        of->terms[at] = (term){small.stride, small.steps + large.stride / small.stride * large.steps};
        of->count--;
        for (int next = at + 1; next < of->count; next++) of->terms[next] = of->terms[next + 1];
    }
}

static int64_t common_divisor(const term *terms, int count) {
    int64_t divisor = terms[0].stride;
    for (int at = 1; at < count; at++) {
        int64_t other = terms[at].stride;
        for (int64_t remainder; (remainder = other % divisor) != 0; divisor = remainder) other = divisor;
    }
    return divisor;
}

/* Whether the terms, whose sum is at most `reach`, can add up to something from `low` to `high`. */
static bool search(const term *terms, int count, int64_t reach, int64_t low, int64_t high, int *tries_left) {
    if (high < 0 || low > reach) return false;
    if (low <= 0 || --*tries_left < 0) return true;
    if (high - high % common_divisor(terms, count) < low) return false;

    const int64_t stride = terms->stride, rest = reach - stride * terms->steps;
    const int64_t last = tm_min(terms->steps, high / stride);
    for (int64_t steps = tm_divide_up(tm_max(low - rest, 0), stride); steps <= last; steps++)
        if (search(terms + 1, count - 1, rest, low - steps * stride, high - steps * stride, tries_left)) return true;
    return false;
}

static bool may_fall_between(sum *of, int64_t low, int64_t high) {
    int tries_left = MOST_TRIES;
    join_terms(of);
    return search(of->terms, of->count, of->reach, low, high, &tries_left);
}

static region region_of(const tm_job *job, tm_operand operand, bool takes_pointers) {
    const tilemm_matrix *matrix = tm_matrix_of(job, operand);
    const tm_shape shape = tm_shape_of(job, operand);
    const int64_t bytes = tm_element_bytes(matrix);
    const bool is_pointer = tm_is_pointer(matrix, takes_pointers);
    region result = {is_pointer ? NULL : matrix->data,
                     (is_pointer ? (uintptr_t)matrix->data : 0) + (uint64_t)(matrix->offset * bytes),
                     0,
                     bytes,
                     {{matrix->row_stride, shape.rows - 1},
                      {matrix->col_stride, shape.cols - 1},
                      {matrix->batch_stride, shape.batch - 1}}};
    for (term *axis = result.axes; axis < result.axes + 3; axis++) {
        const int64_t stride = axis->steps ? axis->stride * bytes : 0;
        result.start += (uint64_t)tm_min(stride * axis->steps, 0);
        axis->stride = tm_abs(stride);
        result.reach += axis->stride * axis->steps;
    }
    return result;
}

static bool ends_before(const region *first, const region *second) {
    return first->start <= second->start &&
           second->start - first->start >= (uint64_t)first->reach + first->element_bytes;
}

/* Counts up from the start of `x` and down from the end of `y`, so that every stride adds. */
static bool regions_overlap(const region *x, const region *y) {
    if (x->buffer != y->buffer || ends_before(x, y) || ends_before(y, x)) return false;
    sum both = {0};
    for (int axis = 0; axis < 3; axis++) {
        add_term(&both, x->axes[axis]);
        add_term(&both, y->axes[axis]);
    }
    const int64_t distance = (int64_t)(y->start - x->start) + y->reach;
    return may_fall_between(&both, distance - x->element_bytes + 1, distance + y->element_bytes - 1);
}

/* Two elements coincide when some steps along one axis are undone by steps, either way, along the smaller ones. */
static bool overlaps_itself(const region *of) {
    sum axes = {0};
    for (int axis = 0; axis < 3; axis++) {
        if (of->axes[axis].stride == 0 && of->axes[axis].steps > 0) return true;
        add_term(&axes, of->axes[axis]);
    }
    int64_t smaller_reach = axes.reach;
    for (int lead = 0; lead < axes.count; lead++) {
        const term leading = axes.terms[lead];
        smaller_reach -= leading.stride * leading.steps;
        if (leading.stride > smaller_reach) continue;
        sum steps = {0};
        add_term(&steps, (term){leading.stride, leading.steps - 1});
        for (int at = lead + 1; at < axes.count; at++)
            add_term(&steps, (term){axes.terms[at].stride, 2 * axes.terms[at].steps});
        if (may_fall_between(&steps, smaller_reach - leading.stride, smaller_reach - leading.stride)) return true;
    }
    return false;
}

static bool start_together(const tilemm_matrix *x, const tilemm_matrix *y, bool takes_pointers) {
    if (!tm_is_pointer(x, takes_pointers)) return x->data == y->data && x->offset == y->offset;
    return (uintptr_t)x->data - (uintptr_t)y->data == (uintptr_t)((y->offset - x->offset) * tm_element_bytes(x));
}

bool tm_updates_in_place(const tm_job *job, bool takes_pointers) {
    const tilemm_matrix *c = &job->c, *d = &job->d;
    return c->type == d->type && tm_is_pointer(c, takes_pointers) == tm_is_pointer(d, takes_pointers) &&
           start_together(c, d, takes_pointers) && (job->m == 1 || c->row_stride == d->row_stride) &&
           (job->n == 1 || c->col_stride == d->col_stride) && (job->batch == 1 || c->batch_stride == d->batch_stride);
}

static tilemm_status check_workspace(const tm_job *job, const region *used, tm_operand operand, bool takes_pointers) {
    if (!job->workspace_bytes) return TILEMM_OK;
    const int64_t bytes = job->workspace_bytes > INT64_MAX / 8 ? INT64_MAX / 8 : (int64_t)job->workspace_bytes;
    const region workspace = {.buffer = takes_pointers ? NULL : job->workspace,
                              .start = takes_pointers ? (uintptr_t)job->workspace : 0,
                              .element_bytes = bytes};
    if (!regions_overlap(&workspace, used)) return TILEMM_OK;
    return tm_fail(TILEMM_ERROR_ARGUMENT, "workspace (%zu bytes at %p) overlaps %s", job->workspace_bytes,
                   job->workspace, tm_operand_name(operand));
}

tilemm_status tm_check_overlap(const tm_job *job, bool takes_pointers) {
    const region d = region_of(job, TM_D, takes_pointers);
    if (overlaps_itself(&d))
        return tm_fail(TILEMM_ERROR_ARGUMENT,
                       "d overlaps itself: d.row_stride is %" PRId64 ", d.col_stride is %" PRId64
                       " and d.batch_stride is %" PRId64 ", with m = %" PRId64 ", n = %" PRId64 " and batch = %" PRId64,
                       job->d.row_stride, job->d.col_stride, job->d.batch_stride, job->m, job->n, job->batch);
    for (tm_operand operand = TM_A; operand < TM_D; operand++) {
        const tilemm_matrix *matrix = tm_matrix_of(job, operand);
        if (!matrix->data || (operand == TM_C && tm_updates_in_place(job, takes_pointers))) continue;
        const region input = region_of(job, operand, takes_pointers);
        if (job->d.data && regions_overlap(&d, &input))
            return tm_fail(TILEMM_ERROR_ARGUMENT, "d overlaps %s (d.data is %p, %s.data is %p); %s",
                           tm_operand_name(operand), job->d.data, tm_operand_name(operand), matrix->data,
                           operand == TM_C ? "c may be exactly d, or apart from it" : "d needs memory of its own");
        TM_TRY(check_workspace(job, &input, operand, takes_pointers));
    }
    return job->d.data ? check_workspace(job, &d, TM_D, takes_pointers) : TILEMM_OK;
}
