/* A small product is one block, and the loops of blocks.c would take longer than its arithmetic. This makes the same
 * calls of the kernel without them. */
#include "cpu/one_block.h"

#include "cpu/strip.h"

/* The strip has its B, and its first row of A, C and D. */
static inline void run_rows(const tm_cpu_plan *plan, tm_kernel *kernel, tm_strip *strip, int64_t rows) {
    strip->ahead = tm_later_lines(strip);
    strip->accumulates = tm_accumulates(strip);
    for (rows = tm_run_column(plan, strip, rows, TM_TILE_ROWS * strip->a_row_bytes); rows > 0;) {
        strip->rows = tm_next_rows(plan, rows);
        kernel(strip);
        if ((rows -= strip->rows) > 0) tm_move_down(strip, strip->rows, strip->rows * strip->a_row_bytes);
    }
}

void tm_run_one_block(const tm_job *job, const tm_cpu_plan *plan, char *scratch) {
    const tm_routines *routines = plan->kernel->routines;
    tm_kernel *const kernel = plan->dot ? routines->dot[plan->cell] : routines->outer[plan->cell];
    const int64_t bytes = tm_element_bytes(&job->d);
    const int64_t b_col_bytes = job->b.col_stride * bytes, b_row_bytes = job->b.row_stride * bytes;
    tm_strip strip;
    tm_start_strip(&strip, job, plan);
    strip.beta.is_one = false;
    if (job->c.data) tm_set_factor(&strip.beta, &job->beta, plan->sum_type);
    strip.steps = job->k;
    strip.a_row_bytes = job->a.row_stride * bytes;
    strip.a_step_bytes = job->a.col_stride * bytes;
    strip.c_row_bytes = job->c.row_stride * bytes;
    strip.d_row_bytes = job->d.row_stride * bytes;
    for (int64_t batch = 0; batch < job->batch; batch++) {
        const char *b = (const char *)job->b.data + batch * job->b.batch_stride * bytes;
        strip.a = (const char *)job->a.data + batch * job->a.batch_stride * bytes;
        strip.c = job->c.data ? (const char *)job->c.data + batch * job->c.batch_stride * bytes : NULL;
        strip.d = (char *)job->d.data + batch * job->d.batch_stride * bytes;
        if (plan->b_packing == TM_IN_PLACE) {
            tm_read_b_in_place(&strip, plan, b, job->n, plan->dot ? b_col_bytes : b_row_bytes);
        } else {
            const tm_block block = {
                {routines, TM_KEEP, NULL}, b, job->n, job->k, b_col_bytes, b_row_bytes, bytes, plan->cell};
            tm_pack_b(&strip, plan, &block, scratch);
        }
        run_rows(plan, kernel, &strip, job->m);
    }
}
