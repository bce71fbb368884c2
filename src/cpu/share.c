/* Cuts D into tasks for the threads. k is never cut among them, so that their number does not show in the result. */
#include <math.h>

#include "cpu/model.h"

enum {
    THREAD_CYCLES = 16000,    /* the least work that repays handing it to a thread */
    TASK_CYCLES = 100000,     /* the least work that repays a further task */
    SHARED_LINE_CYCLES = 200, /* a cache line of D that two threads write, and that goes back and forth between them */
    MOST_TASKS_EACH = 16
};

static double job_cycles(const tm_job *job, const tm_cpu_plan *plan) {
    const double bytes_per_cycle = 32, m = (double)job->m, n = (double)job->n;
    const double steps = (double)tm_steps_of(plan->kernel, job->k);
    const double multiplying = plan->dot
                                   ? tm_multiply_cycles(plan->kernel, m, n, steps / tm_lanes(plan->kernel))
                                   : tm_multiply_cycles(plan->kernel, m, tm_vectors_of(plan->kernel, job->n), steps);
    const int limb_pairs = plan->limbs.a.count ? plan->limbs.a.count * plan->limbs.b.count : 1;
    return (double)job->batch * limb_pairs *
           (multiplying + ((m + n) * steps + m * n) * tm_cell_bytes(plan->cell) / bytes_per_cycle);
}

typedef struct {
    int64_t batch_parts, row_parts, col_parts;
    double task_cost; /* of the largest task, in elements of D */
} cut;

/* Cuts the job into about `tasks` tasks, so that the largest has the least to multiply, to read and to wait for. */
static cut cut_job(const tm_job *job, const tm_cpu_plan *plan, double cycles, int64_t tasks) {
    const int64_t tile_rows = tm_tile_rows(plan->cell), tile_cols = tm_tile_cols(plan->kernel, plan->dot);
    const int64_t row_tiles = tm_divide_up(job->m, tile_rows), col_tiles = tm_divide_up(job->n, tile_cols);
    const int64_t batch_parts = tm_min(job->batch, tasks), parts = tm_divide_up(tasks, batch_parts);
    const double products = (double)tm_divide_up(job->batch, batch_parts);
    /* Reading a row of A takes as long as this many elements of D; packing a column of B likewise. */
    const double row_cost = plan->a_conversion == TM_KEEP && job->a.col_stride == 1 ? 4 : 16, col_cost = 24;
    /* A streamed B is read quickest in long rows: each start of one wastes what was prefetched past the last. */
    const double wasted_cols =
        plan->streams_b && tm_has_narrow_tiles(plan->kernel) ? (double)(TM_PANELS_AHEAD * tile_cols) : 0;
    const double line_cost = SHARED_LINE_CYCLES * (double)job->batch * (double)job->m * (double)job->n / cycles;
    cut best = {.task_cost = INFINITY};
    for (int64_t col_parts = 1; col_parts <= tm_min(parts, col_tiles); col_parts++) {
        const int64_t row_parts = tm_min(row_tiles, parts / col_parts);
        col_parts = tm_min(col_tiles, parts / row_parts);
        const double rows = (double)(tm_divide_up(row_tiles, row_parts) * tile_rows);
        const double cols = (double)(tm_divide_up(col_tiles, col_parts) * tile_cols) + wasted_cols;
        const double shared_lines = job->d.col_stride == 1 ? (col_parts > 1) * rows : (row_parts > 1) * cols;
        const double cost = products * (rows * cols + row_cost * rows + col_cost * cols + line_cost * shared_lines);
        if (cost < best.task_cost) best = (cut){batch_parts, row_parts, col_parts, cost};
    }
    return best;
}

/* More tasks mean more packing, but less waiting at the end for a thread that was slow or late. */
void tm_share_work(const tm_job *job, int threads, tm_cpu_plan *plan) {
    plan->threads = 1;
    plan->batch_parts = plan->row_parts = plan->col_parts = 1;
    if (threads == 1) return;
    const double cycles = job_cycles(job, plan), waiting_share = 0.2;
    if (cycles < (double)threads * THREAD_CYCLES) threads = (int)(cycles / THREAD_CYCLES);
    if (threads <= 1) return;
    double least = INFINITY;
    for (int64_t each = 1; each <= MOST_TASKS_EACH; each *= 2) {
        if (each > 1 && cycles < (double)(each * threads) * TASK_CYCLES) break;
        const cut tried = cut_job(job, plan, cycles, each * threads);
        const int64_t tasks = tried.batch_parts * tried.row_parts * tried.col_parts;
        const double cost = tried.task_cost * ((double)tm_divide_up(tasks, threads) + waiting_share);
        if (cost >= least) continue;
        least = cost;
        plan->threads = (int)tm_min(threads, tasks);
        plan->batch_parts = tried.batch_parts;
        plan->row_parts = tried.row_parts;
        plan->col_parts = tried.col_parts;
    }
}
