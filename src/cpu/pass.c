#include "cpu/pass.h"

#include "base/threads.h"
#include "cpu/exceptions.h"
#include "cpu/pack.h"
#include "cpu/table.h"

enum { TASK_ELEMENTS = 16384, THREAD_ELEMENTS = 65536 };

static void take_pieces(void *context, int thread, int threads) {
    (void)thread, (void)threads;
    pass *work = context;
    const int64_t down = tm_divide_up(work->shape.rows, work->piece_rows);
    const int64_t across = tm_divide_up(work->shape.cols, work->piece_cols), all = work->shape.batch * down * across;
    const int64_t together = tm_divide_up(TASK_ELEMENTS, work->piece_rows * tm_min(work->piece_cols, work->shape.cols));
    for (int64_t first; (first = atomic_fetch_add(&work->next, together)) < all;)
        for (int64_t index = first; index < tm_min(first + together, all); index++) {
            const int64_t row = index / across % down * work->piece_rows, col = index % across * work->piece_cols;
            work->each(work,
                       &(tm_area){index / across / down, row, col, tm_min(work->piece_rows, work->shape.rows - row),
                                  tm_min(work->piece_cols, work->shape.cols - col)});
        }
}

tilemm_status tm_run_pass(pass *work, int threads) {
    const tm_cpu_kernel *kernel = tm_cpu_kernels;
    while (!tm_machine_runs(tm_this_machine(), kernel)) kernel++;
    work->routines = kernel->routines;
    const double useful =
        (double)work->shape.batch * (double)work->shape.rows * (double)work->shape.cols / THREAD_ELEMENTS;
    tm_float_state before;
    tm_hold_exceptions(&before);
    tm_share(useful < threads ? (int)useful + 1 : threads, take_pieces, work);
    tm_release_exceptions(&before, NULL);
    return TILEMM_OK;
}

void tm_read_floats(const pass *work, const tilemm_matrix *from, const tm_area *at, float *line) {
    const tm_conversion widening = from->type == TILEMM_F32   ? TM_KEEP
                                   : from->type == TILEMM_F16 ? TM_F16_TO_F32
                                                              : TM_BF16_TO_F32;
    const int64_t bytes = tm_element_bytes(from);
    const tm_run run = {tm_address(from, at->batch, at->row, at->col), from->col_stride * bytes, bytes};
    tm_read_run(&(tm_converter){work->routines, widening, NULL}, (char *)line, sizeof *line, run, at->cols);
}
