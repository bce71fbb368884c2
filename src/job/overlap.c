/* Two strided arrays share a byte when a sum of their strides, each taken a bounded number of times, equals the
 * distance between them. A search, largest stride first, decides that exactly. Blocks of one larger array leave it two
 * or three choices at each stride; where odd strides leave it too many, it gives up and reports an overlap. */
#include "job/overlap.h"

#include <inttypes.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/types.h"
#include "job/span.h"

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
    if (low <= 0 || count == 0 || --*tries_left < 0) return true;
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

/* An operand's axes, with the strides made positive and counted in bytes. */
static void add_axes(sum *to, tm_array array) {
    const tilemm_matrix *matrix = array.matrix;
    const tm_shape shape = array.shape;
    const int64_t bytes = tm_element_bytes(matrix);
    if (shape.batch > 1) add_term(to, (term){tm_abs(matrix->batch_stride) * bytes, shape.batch - 1});
    if (shape.rows > 1) add_term(to, (term){tm_abs(matrix->row_stride) * bytes, shape.rows - 1});
    if (shape.cols > 1) add_term(to, (term){tm_abs(matrix->col_stride) * bytes, shape.cols - 1});
}

static bool spans_meet(const tm_span *x, const tm_span *y) {
    return x->buffer == y->buffer && x->start < y->end && y->start < x->end;
}

/* Counts up from the first element of x and down from the last of y, so that every stride adds. */
static bool overlap(tm_array x, const tm_span *x_span, tm_array y, const tm_span *y_span) {
    const int64_t x_bytes = tm_element_bytes(x.matrix), y_bytes = tm_element_bytes(y.matrix);
    const int64_t distance = (int64_t)(y_span->end - x_span->start) - y_bytes;
    sum both = {0};
    add_axes(&both, x);
    add_axes(&both, y);
    return may_fall_between(&both, distance - x_bytes + 1, distance + y_bytes - 1);
}

static bool workspace_overlaps(const tm_job *job, const tm_span *workspace, const tm_span *span, tm_role operand) {
    const uint64_t start = workspace->start > span->start ? workspace->start : span->start;
    const uint64_t end = workspace->end < span->end ? workspace->end : span->end;
    sum axes = {0};
    add_axes(&axes, tm_array_of(job, operand));
    return may_fall_between(&axes, (int64_t)(start - span->start) - tm_element_bytes(tm_matrix_of(job, operand)) + 1,
                            (int64_t)(end - span->start) - 1);
}

/* Nearly every D, recognised in a few instructions. */
static bool d_is_plain(const tm_job *job) {
    return job->batch == 1 && ((job->d.col_stride == 1 && job->d.row_stride >= job->n) ||
                               (job->d.row_stride == 1 && job->d.col_stride >= job->m));
}

/* Two elements coincide when some steps along one axis are undone by steps, either way, along the smaller ones. */
static bool overlaps_itself(tm_array array) {
    const tm_shape shape = array.shape;
    sum axes = {0};
    add_axes(&axes, array);
    if (axes.count < (shape.rows > 1) + (shape.cols > 1) + (shape.batch > 1)) return true; /* a stride is 0 */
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
    return !job->gate && c->type == d->type && tm_is_pointer(c, takes_pointers) == tm_is_pointer(d, takes_pointers) &&
           start_together(c, d, takes_pointers) && (job->m == 1 || c->row_stride == d->row_stride) &&
           (job->n == 1 || c->col_stride == d->col_stride) && (job->batch == 1 || c->batch_stride == d->batch_stride);
}

static tilemm_status check_workspace(const tm_job *job, const tm_span spans[TM_OPERANDS], bool takes_pointers) {
    tm_span workspace = {takes_pointers ? NULL : job->workspace, takes_pointers ? (uintptr_t)job->workspace : 0, 0};
    if (__builtin_add_overflow(workspace.start, job->workspace_bytes, &workspace.end)) workspace.end = UINT64_MAX;
    for (tm_role operand = TM_A; operand < TM_OPERANDS; operand++)
        if (spans_meet(&workspace, &spans[operand]) && workspace_overlaps(job, &workspace, &spans[operand], operand))
            return tm_fail(TILEMM_ERROR_ARGUMENT, "workspace (%zu bytes at %p) overlaps %s", job->workspace_bytes,
                           job->workspace, tm_operand_name(operand));
    return TILEMM_OK;
}

tilemm_status tm_check_overlap(const tm_job *job, bool takes_pointers) {
    tm_span spans[TM_OPERANDS];
    TM_TRY(tm_find_spans(job, takes_pointers, spans));
    if (!d_is_plain(job) && overlaps_itself(tm_array_of(job, TM_D)))
        return tm_fail(TILEMM_ERROR_ARGUMENT,
                       "d overlaps itself: d.row_stride is %" PRId64 ", d.col_stride is %" PRId64
                       " and d.batch_stride is %" PRId64 ", with m = %" PRId64 ", n = %" PRId64 " and batch = %" PRId64,
                       job->d.row_stride, job->d.col_stride, job->d.batch_stride, job->m, tm_shape_of(job, TM_D).cols,
                       job->batch);
    for (tm_role input = TM_A; input < TM_D; input++) {
        if (!spans_meet(&spans[TM_D], &spans[input])) continue;
        if (input == TM_C && tm_updates_in_place(job, takes_pointers)) continue;
        if (overlap(tm_array_of(job, TM_D), &spans[TM_D], tm_array_of(job, input), &spans[input]))
            return tm_fail(TILEMM_ERROR_ARGUMENT, "d overlaps %s (d.data is %p, %s.data is %p); %s",
                           tm_operand_name(input), job->d.data, tm_operand_name(input), tm_matrix_of(job, input)->data,
                           input == TM_C && !job->gate ? "c may be exactly d, or apart from it"
                                                       : "d needs memory of its own");
    }
    return job->workspace_bytes ? check_workspace(job, spans, takes_pointers) : TILEMM_OK;
}

tilemm_status tm_check_apart(tm_array written, tm_array other) {
    tm_span written_span, other_span;
    TM_TRY(tm_find_span(written, &written_span));
    TM_TRY(tm_find_span(other, &other_span));
    if (!spans_meet(&written_span, &other_span) || !overlap(written, &written_span, other, &other_span))
        return TILEMM_OK;
    return tm_fail(TILEMM_ERROR_ARGUMENT, "%s (at %p) overlaps %s (at %p)", written.name, written.matrix->data,
                   other.name, other.matrix->data);
}

tilemm_status tm_check_never_written(const tm_job *job, tm_array input) {
    const tilemm_matrix workspace = tilemm_by_rows(job->workspace, TILEMM_U8, 0);
    TM_TRY(tm_check_apart(tm_array_of(job, TM_D), input));
    if (!job->workspace_bytes) return TILEMM_OK;
    return tm_check_apart((tm_array){"workspace", &workspace, {1, (int64_t)job->workspace_bytes, 1}}, input);
}

tilemm_status tm_check_distinct(tm_array written) {
    if (!overlaps_itself(written)) return TILEMM_OK;
    return tm_fail(TILEMM_ERROR_ARGUMENT,
                   "%s overlaps itself: it is %" PRId64 " x %" PRId64 " x %" PRId64 ", with a batch_stride of %" PRId64
                   ", a row_stride of %" PRId64 " and a col_stride of %" PRId64,
                   written.name, written.shape.batch, written.shape.rows, written.shape.cols,
                   written.matrix->batch_stride, written.matrix->row_stride, written.matrix->col_stride);
}
