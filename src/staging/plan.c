#include "staging/plan.h"

#include "base/arithmetic.h"
#include "base/types.h"
#include "job/canonical.h"
#include "job/scaling.h"
#include "job/span.h"

enum {
    LINE_ALIGNMENT_BYTES = 16, /* what vector loads and TMA need */
    WIDE_LINE_BYTES = 1024,
    WIDE_LINE_ALIGNMENT_BYTES = 128,

    /* Where memory is ample, panels exist so that transfers overlap products. */
    WANTED_PANELS = 8,
    LEAST_PANEL_BYTES = 8 << 20,
    MOST_PANEL_BYTES = 256 << 20,
    LEAST_PANEL_EDGE = 512, /* narrower panels would leave much of a large GPU idle */

    /* Pinning memory costs as much as copying it 25 times, so chunks grow with the job, and not far. */
    WANTED_CHUNKS = 32,
    LEAST_CHUNK_BYTES = 256 << 10,
    MOST_CHUNK_BYTES = 8 << 20
};

/* ---- Boxes ---- */

static int64_t boxes_along(const tm_grid *grid, int axis) { return tm_divide_up(grid->size[axis], grid->step[axis]); }

int64_t tm_count_boxes(const tm_grid *grid) {
    return boxes_along(grid, 0) * boxes_along(grid, 1) * boxes_along(grid, 2);
}

tm_box tm_nth_box(const tm_grid *grid, int64_t index) {
    tm_box box;
    for (int axis = TM_AXES - 1; axis >= 0; axis--) {
        box.start[axis] = index % boxes_along(grid, axis) * grid->step[axis];
        box.count[axis] = tm_min(grid->step[axis], grid->size[axis] - box.start[axis]);
        index /= boxes_along(grid, axis);
    }
    return box;
}

static int64_t stride_along(const tm_job *job, tm_role operand, int axis) {
    const tilemm_matrix *matrix = tm_matrix_of(job, operand);
    if (axis == TM_ALONG_M) return operand == TM_B || (operand == TM_A && job->rows) ? 0 : matrix->row_stride;
    if (axis == TM_ALONG_N) return operand == TM_A ? 0 : matrix->col_stride;
    return matrix->batch_stride;
}

tm_job tm_cut_job(const tm_job *job, tm_box box, bool takes_pointers) {
    tm_job part = *job;
    part.m = box.count[TM_ALONG_M];
    part.n = box.count[TM_ALONG_N];
    part.batch = box.count[TM_ALONG_BATCH];
    part.groups.first_group += box.start[TM_ALONG_BATCH];
    part.groups.first_row += box.start[TM_ALONG_M];
    if (part.is_quantised)
        tm_move_scalings(&part, box.start[TM_ALONG_BATCH], box.start[TM_ALONG_M], box.start[TM_ALONG_N]);
    if (part.rows) part.rows += box.start[TM_ALONG_M];
    for (tm_role operand = TM_A; operand < TM_OPERANDS; operand++)
        for (int axis = 0; axis < TM_AXES; axis++)
            tm_editable_matrix_of(&part, operand)->offset += box.start[axis] * stride_along(job, operand, axis);
    tm_tidy_operands(&part, takes_pointers);
    return part;
}

/* ---- Mirrors ---- */

/* An input whose rows overlap can have more elements than memory has bytes. */
static int64_t capped_product(int64_t x, int64_t y) { return x > TM_FARTHEST_BYTES / y ? TM_FARTHEST_BYTES : x * y; }

static tm_shape distinct_shape(const tm_job *job, tm_role operand) {
    const tilemm_matrix *matrix = tm_matrix_of(job, operand);
    const tm_shape shape = tm_shape_of(job, operand);
    return (tm_shape){matrix->row_stride ? shape.rows : 1, matrix->col_stride ? shape.cols : 1,
                      matrix->batch_stride ? shape.batch : 1};
}

/* Lines too short for a vector load stay as they are: padding would multiply what crosses the bus. A line that is cut
 * to one element keeps the room of two, or the operand would seem to run the other way. */
static int64_t line_pitch(int64_t width, int64_t whole_width, int64_t element_bytes) {
    const int64_t line_bytes = tm_max(width, tm_min(whole_width, 2)) * element_bytes;
    if (whole_width * element_bytes < LINE_ALIGNMENT_BYTES) return whole_width * element_bytes;
    return tm_round_up(line_bytes, line_bytes < WIDE_LINE_BYTES ? LINE_ALIGNMENT_BYTES : WIDE_LINE_ALIGNMENT_BYTES);
}

tm_mirror tm_mirror_of(const tm_job *whole, const tm_job *panel, tm_role operand) {
    const tilemm_matrix *matrix = tm_matrix_of(whole, operand);
    const tm_shape all = distinct_shape(whole, operand), part = distinct_shape(panel, operand);
    const bool by_columns = all.rows > 1 && (all.cols == 1 || tm_abs(matrix->row_stride) < tm_abs(matrix->col_stride));
    const tilemm_matrix lines = by_columns ? tilemm_transposed(*matrix) : *matrix;
    const int64_t line_count = by_columns ? part.cols : part.rows, width = by_columns ? part.rows : part.cols;
    const int64_t bytes = tm_element_bytes(matrix);
    const int64_t pitch = line_pitch(width, by_columns ? all.rows : all.cols, bytes);
    const int64_t matrix_bytes = capped_product(line_count, pitch);
    return (tm_mirror){.host = tm_matrix_of(panel, operand)->data,
                       .count = {part.batch, line_count, width},
                       .host_stride = {lines.batch_stride * bytes, lines.row_stride * bytes, lines.col_stride * bytes},
                       .device_stride = {matrix_bytes, pitch, bytes},
                       .bytes = capped_product(part.batch, matrix_bytes),
                       .by_columns = by_columns};
}

void tm_point_at_mirror(tilemm_matrix *matrix, const tm_mirror *mirror, void *device) {
    int64_t strides[TM_AXES];
    for (int axis = 0; axis < TM_AXES; axis++)
        strides[axis] =
            mirror->host_stride[axis] ? mirror->device_stride[axis] / mirror->device_stride[TM_ELEMENTS] : 0;
    matrix->data = device;
    matrix->flags &= ~(uint32_t)TILEMM_HOST;
    matrix->batch_stride = strides[TM_MATRICES];
    matrix->row_stride = strides[mirror->by_columns ? TM_ELEMENTS : TM_LINES];
    matrix->col_stride = strides[mirror->by_columns ? TM_LINES : TM_ELEMENTS];
}

tm_grid tm_chunks_of(const tm_mirror *mirror, int64_t chunk_bytes) {
    tm_grid chunks;
    for (int axis = 0; axis < TM_AXES; axis++) {
        chunks.size[axis] = mirror->count[axis];
        chunks.step[axis] = tm_max(1, chunk_bytes / mirror->device_stride[axis]);
    }
    return chunks;
}

tm_box tm_chunk_in_job(const tm_mirror *d, tm_box chunk) {
    const int m = d->by_columns ? TM_ELEMENTS : TM_LINES, n = d->by_columns ? TM_LINES : TM_ELEMENTS;
    return (tm_box){{chunk.start[TM_MATRICES], chunk.start[n], chunk.start[m]},
                    {chunk.count[TM_MATRICES], chunk.count[n], chunk.count[m]}};
}

/* ---- Panels ---- */

static bool is_cut(const tm_grid *panels, int axis) { return panels->step[axis] < panels->size[axis]; }

/* Sizes the buffers for the plan's panels, of which the first is the largest. */
static void size_slots(const tm_job *job, tm_staging_plan *plan) {
    const tm_job first = tm_cut_job(job, tm_nth_box(&plan->panels, 0), false);
    plan->device_bytes = 0;
    for (tm_role operand = TM_A; operand < TM_OPERANDS; operand++) {
        if (!tm_is_on_host(tm_matrix_of(job, operand))) continue;
        int64_t *slots = plan->slot_bytes[operand];
        slots[0] = tm_mirror_of(job, &first, operand).bytes;
        for (int axis = 0; axis < TM_AXES; axis++)
            if (is_cut(&plan->panels, axis) && stride_along(job, operand, axis)) slots[1] = slots[0];
        plan->device_bytes += slots[0] + slots[1];
    }
}

/* The bytes of a panel that change when it moves along `axis`. */
static int64_t bytes_along(const tm_job *job, const tm_staging_plan *plan, int axis) {
    int64_t bytes = 0;
    for (tm_role operand = TM_A; operand < TM_OPERANDS; operand++)
        if (stride_along(job, operand, axis)) bytes += plan->slot_bytes[operand][0];
    return bytes;
}

/* An input on the device is read where it lies, so its panels must start as aligned as the whole does, or another
 * kernel may round them otherwise. */
static int64_t least_step(const tm_job *job, int axis) {
    const tm_role operand = axis == TM_ALONG_M ? TM_A : TM_B;
    const tilemm_matrix *input = tm_matrix_of(job, operand);
    if (axis == TM_ALONG_BATCH || tm_is_on_host(input) || tm_is_integer(input->type)) return 1;
    return stride_along(job, operand, axis) == 1 ? LINE_ALIGNMENT_BYTES / tm_element_bytes(input) : 1;
}

/* Halves the panels along the allowed axis that moves most bytes, if that is more than `enough_bytes`. */
static bool halve_panels(const tm_job *job, const bool allowed[TM_AXES], int64_t enough_bytes, tm_staging_plan *plan) {
    static const int preferred[TM_AXES] = {TM_ALONG_BATCH, TM_ALONG_M, TM_ALONG_N};
    int64_t *step = NULL, least = 1, most_bytes = enough_bytes;
    for (const int *axis = preferred; axis < preferred + TM_AXES; axis++) {
        const int64_t bytes = bytes_along(job, plan, *axis);
        if (!allowed[*axis] || plan->panels.step[*axis] <= least_step(job, *axis) || bytes <= most_bytes) continue;
        step = &plan->panels.step[*axis];
        least = least_step(job, *axis);
        most_bytes = bytes;
    }
    if (!step) return false;
    const int64_t whole_tiles = *step > 512 ? 256 : *step > 32 ? 16 : least;
    *step = tm_round_up(tm_divide_up(*step, 2), whole_tiles);
    size_slots(job, plan);
    return true;
}

/* Cutting both m and n would send A more than once, so only a lack of memory does that. */
static bool halve_for_overlap(const tm_job *job, int64_t panel_bytes, tm_staging_plan *plan) {
    const tm_grid *panels = &plan->panels;
    const bool allowed[TM_AXES] = {
        [TM_ALONG_BATCH] = true,
        [TM_ALONG_N] = panels->step[TM_ALONG_N] >= 2 * (int64_t)LEAST_PANEL_EDGE && !is_cut(panels, TM_ALONG_M),
        [TM_ALONG_M] = panels->step[TM_ALONG_M] >= 2 * (int64_t)LEAST_PANEL_EDGE && !is_cut(panels, TM_ALONG_N)};
    return halve_panels(job, allowed, panel_bytes, plan);
}

static int64_t choose_chunk_bytes(int64_t job_bytes, int64_t limit_bytes) {
    int64_t bytes = MOST_CHUNK_BYTES;
    while (bytes > LEAST_CHUNK_BYTES && bytes > job_bytes / WANTED_CHUNKS) bytes /= 2;
    while (bytes > LINE_ALIGNMENT_BYTES && bytes > limit_bytes / WANTED_CHUNKS) bytes /= 2;
    return bytes;
}

bool tm_plan_staging(const tm_job *job, int64_t limit_bytes, tm_staging_plan *plan) {
    static const bool any_axis[TM_AXES] = {true, true, true};
    *plan = (tm_staging_plan){.panels = {{job->batch, job->n, job->m}, {job->batch, job->n, job->m}}};
    size_slots(job, plan);
    plan->chunk_bytes = choose_chunk_bytes(plan->device_bytes, limit_bytes);

    const int64_t panel_bytes = tm_max(LEAST_PANEL_BYTES, tm_min(plan->device_bytes / WANTED_PANELS, MOST_PANEL_BYTES));
    while (halve_for_overlap(job, panel_bytes, plan)) continue;
    while (plan->device_bytes > limit_bytes)
        if (!halve_panels(job, any_axis, 0, plan)) return false;
    return true;
}
