#include "cpu/unfused.h"

#include "cpu/pack.h"
#include "cpu/pass.h"

enum { PIECE = 1024 };

static void gather_piece(const pass *work, const tm_area *piece) {
    const tm_gather *gather = work->gather;
    const tilemm_matrix *from = &gather->from, *to = &gather->to;
    const int64_t bytes = tm_element_bytes(from), source = gather->rows[piece->row] / gather->block_rows;
    tm_read_run(&(tm_converter){work->routines, TM_KEEP, NULL}, tm_address(to, piece->batch, piece->row, piece->col),
                bytes, (tm_run){tm_address(from, piece->batch, source, piece->col), from->col_stride * bytes, bytes},
                piece->cols);
}

tilemm_status tm_cpu_gather(void *state, const tm_gather *gather) {
    (void)state;
    pass work = {.gather = gather, .each = gather_piece, gather->shape, 1, 4 * (int64_t)PIECE};
    return tm_run_pass(&work, gather->threads);
}

static void gate_piece(const pass *work, const tm_area *piece) {
    const tm_job *job = work->job;
    const tilemm_matrix *parts = &work->sums->products;
    const tilemm_type type = (tilemm_type)parts->type;
    const int64_t count = piece->cols, step = job->gate == TILEMM_GATE_INTERLEAVED ? 2 : 1;
    const void *gates = tm_address(parts, piece->batch, piece->row, step * piece->col);
    const void *others = (const char *)gates + (step == 2 ? 1 : job->n / 2) * tm_element_bytes(parts);
    _Alignas(TM_MAX_VECTOR_BYTES) union {
        float f32[PIECE];
        double f64[PIECE];
    } line;
    for (int64_t i = 0; i < count && type == TILEMM_F32; i++) line.f32[i] = ((const float *)gates)[i * step];
    for (int64_t i = 0; i < count && type == TILEMM_F64; i++) line.f64[i] = ((const double *)gates)[i * step];
    if (job->activation) work->routines->activate(type, job->activation, &line, count);
    for (int64_t i = 0; i < count && type == TILEMM_F32; i++) line.f32[i] *= ((const float *)others)[i * step];
    for (int64_t i = 0; i < count && type == TILEMM_F64; i++) line.f64[i] *= ((const double *)others)[i * step];
    tm_finish(work->routines, work->store, piece, &(tm_sums){(char *)&line, 0, type});
}

tilemm_status tm_cpu_apply_gate(void *state, const tm_job *job, const tilemm_matrix *parts) {
    (void)state;
    const tm_job store = {.d = job->d, .batch_invariant = job->batch_invariant};
    pass work = {.job = job,
                 .store = &store,
                 .sums = &(tm_raw_sums){.products = *parts},
                 .each = gate_piece,
                 tm_shape_of(job, TM_D),
                 1,
                 PIECE};
    return tm_run_pass(&work, job->threads);
}
