#include "lowering/unfused.h"

#include "base/error.h"
#include "job/scaling.h"
#include "lowering/route.h"

/* ---- Rows by index ---- */

enum { VALUES, SCALES, ZEROS, PARTS_OF_A };

static tilemm_matrix *part_of(tm_job *job, int part) {
    return part == VALUES ? &job->a : part == SCALES ? &job->a_scaling.scale : &job->a_scaling.zero;
}

static int64_t cols_of(tm_job *job, int part) {
    if (part == VALUES) return job->k;
    return part_of(job, part)->col_stride ? tm_divide_up(job->k, job->a_scaling.block_cols) : 1;
}

/* What is the same for all rows needs no copy. Scales that are the same along k are a vector, without padding. */
static void lay_out_copies(tm_lowering *run) {
    tm_job job = *run->job;
    for (int part = VALUES; part < PARTS_OF_A; part++) {
        const tilemm_matrix *from = part_of(&job, part);
        if (part != VALUES && !from->row_stride) continue;
        const int64_t rows = run->panels.step[TM_ALONG_M], cols = cols_of(&job, part);
        const int64_t batch = from->batch_stride ? run->panels.step[TM_ALONG_BATCH] : 0;
        tilemm_matrix *copy = &run->regions[part];
        if (part != VALUES && cols == 1) {
            *copy = tilemm_transposed(tm_reserve(run, from->type, (tm_shape){1, rows, batch}));
            copy->col_stride = 0;
        } else {
            *copy = tm_reserve(run, from->type, (tm_shape){rows, cols, batch});
        }
        copy->flags = from->flags;
    }
}

static tm_job with_copies(const tm_lowering *run, tm_job panel) {
    for (int part = VALUES; part < PARTS_OF_A; part++)
        if (run->regions[part].type) *part_of(&panel, part) = tm_region_of(run, part);
    panel.a_scaling.block_rows = 1;
    if (panel.whole_m == 1) panel.a_scaling.scale.row_stride = panel.a_scaling.zero.row_stride = 0;
    panel.rows = NULL;
    panel.a_rows = 0;
    tm_nest_job(run, &panel);
    return panel;
}

static tilemm_status gather_panel(const tm_lowering *run, tm_box box) {
    tm_job panel = tm_cut_job(run->job, box, true);
    for (int part = VALUES; part < PARTS_OF_A; part++) {
        const tilemm_matrix to = tm_region_of(run, part);
        if (!to.type) continue;
        const tm_gather gather = {{panel.m, cols_of(&panel, part), to.batch_stride ? panel.batch : 1},
                                  *part_of(&panel, part),
                                  to,
                                  panel.rows,
                                  panel.a_rows,
                                  part == VALUES ? 1 : panel.a_scaling.block_rows,
                                  panel.threads};
        TM_TRY(run->queue->backend->gather(run->queue->state, &gather));
    }
    const tm_job product = with_copies(run, panel);
    return tm_route_gemm(run->queue, &product);
}

static tilemm_status describe_gathered(const tm_lowering *run, const tm_job *panel, tilemm_plan_info *info) {
    const tm_job product = with_copies(run, *panel);
    TM_TRY(tm_route_describe(run->queue, &product, info));
    tm_add_to_description(info, "; after a gather");
    return TILEMM_OK;
}

const tm_lowering_method tm_gathering = {lay_out_copies, gather_panel, describe_gathered, .cuts_columns = false};

/* ---- The gate ---- */

enum { BOTH_PARTS };

static void lay_out_parts(tm_lowering *run) {
    const tm_shape shape = {run->panels.step[TM_ALONG_M], run->job->n, tm_results_of_panel(run)};
    run->regions[BOTH_PARTS] = tm_reserve(run, tm_accumulator_of(run->job->d.type), shape);
}

static tm_job without_gate(const tm_lowering *run, tm_job panel) {
    panel.d = tm_region_of(run, BOTH_PARTS);
    panel.gate = TILEMM_GATE_NONE;
    panel.activation = TILEMM_ACTIVATION_NONE;
    tm_nest_job(run, &panel);
    return panel;
}

static tilemm_status gate_panel(const tm_lowering *run, tm_box box) {
    const tm_job panel = tm_cut_job(run->job, box, true), product = without_gate(run, panel);
    TM_TRY(tm_route_gemm(run->queue, &product));
    return run->queue->backend->apply_gate(run->queue->state, &panel, &product.d);
}

static tilemm_status describe_gated(const tm_lowering *run, const tm_job *panel, tilemm_plan_info *info) {
    const tm_job product = without_gate(run, *panel);
    TM_TRY(tm_route_describe(run->queue, &product, info));
    tm_add_to_description(info, "; then the gate");
    return TILEMM_OK;
}

const tm_lowering_method tm_gating = {lay_out_parts, gate_panel, describe_gated, .cuts_columns = false};
