/* The launches of one split-K slice:
 *
 *   clear, scan, decide
 *   floats only: pack, multiply and guard for each panel, which return at once if the rows are even enough; decide
 *   pack, multiply and recombine for each panel
 *   floats only: the native kernel, for the tiles that the guard has marked
 */
#include "cuda/runtime/residues.h"

#include "base/error.h"
#include "cuda/plan/residue_arguments.h"

/* On a multiprocessor: whole waves, however many of them it holds. */
enum { STREAMING_BLOCKS = 12 };

typedef struct {
    tm_target to;
    tm_panel slice;
    tm_residue_scratch scratch;
    tm_support scan, pack, recombine;
} sequence;

static tilemm_status stream(const sequence *s, tm_support kernel, int64_t pieces, tm_residue_pass *pass) {
    const int64_t most = (int64_t)s->slice.properties->multiprocessors * STREAMING_BLOCKS;
    return tm_launch_support(s->to, kernel, tm_min(pieces, most), pass);
}

/* `before` is the panel whose planes are still in scratch. */
static tilemm_status run_panel(const sequence *s, tm_extent first, tm_extent before, bool only_guards) {
    const tm_plan *plan = s->slice.plan;
    const tm_job job = tm_part_of(s->slice.job, first, plan->panel);
    tm_panel panel = s->slice;
    panel.job = &job;
    tm_residue_pass pass = tm_residue_arguments(&panel, &s->scratch, first);
    const bool is_same_batch = first.batch == before.batch;
    if (first.m == before.m && (is_same_batch || plan->a.is_shared)) pass.operands[0].to_pack.blocks = 0;
    if (first.n == before.n && (is_same_batch || plan->b.is_shared)) pass.operands[1].to_pack.blocks = 0;
    const int64_t to_pack = (int64_t)pass.operands[0].to_pack.blocks + pass.operands[1].to_pack.blocks;
    if (to_pack) TM_TRY(stream(s, s->pack, to_pack, &pass));
    tm_residue_product storage;
    const tm_panel planes = tm_planes_of_panel(&panel, only_guards ? 1 : plan->residue_planes, &storage);
    TM_TRY(tm_launch_multiply(s->to, &planes));
    return stream(s, only_guards ? TM_SUPPORT_residues_guard : s->recombine,
                  tm_divide_up(pass.to_recombine.blocks, TM_SUPPORT_THREADS / 32), &pass);
}

/* Rows of panels go left and right in turn, so that each starts with the last one's planes of B. */
static tilemm_status each_panel(const sequence *s, bool only_guards) {
    const tm_job *job = s->slice.job;
    const tm_extent panel = s->slice.plan->panel;
    const int64_t across = tm_divide_up(job->n, panel.n);
    tm_extent before = {-1, -1, -1};
    for (int64_t batch = 0; batch < job->batch; batch += panel.batch)
        for (int64_t row = 0; row < job->m; row += panel.m)
            for (int64_t i = 0; i < across; i++) {
                const tm_extent first = {row, (row / panel.m % 2 ? across - 1 - i : i) * panel.n, batch};
                TM_TRY(run_panel(s, first, before, only_guards));
                before = first;
            }
    return TILEMM_OK;
}

static tilemm_status run_slice(const sequence *s) {
    tm_residue_pass pass = tm_residue_arguments(&s->slice, &s->scratch, (tm_extent){0});
    tm_pack clearing = {.meta.summary = (tm_summary *)pass.summary, .meta_words = s->scratch.cleared_bytes / 4};
    TM_TRY(
        tm_launch_support(s->to, TM_SUPPORT_clear, tm_divide_up(clearing.meta_words, TM_SUPPORT_THREADS), &clearing));
    int64_t pieces = 0;
    for (const tm_residue_operand *x = pass.operands; x < pass.operands + 2; x++)
        pieces += tm_divide_up(x->mn_size, tm_scan_rows(x)) * x->batch;
    TM_TRY(stream(s, s->scan, pieces, &pass));
    TM_TRY(stream(s, TM_SUPPORT_residues_decide, 1, &pass));
    if (!pass.float_planes) return each_panel(s, false);

    TM_TRY(each_panel(s, true));
    pass.is_guarded = true;
    TM_TRY(stream(s, TM_SUPPORT_residues_decide, 1, &pass));
    TM_TRY(each_panel(s, false));
    tm_guarded_product native = tm_guarded_arguments(&s->slice, &pass);
    return tm_launch_support(s->to, tm_guarded_kernel(s->slice.job->a.type, s->slice.properties),
                             native.product.schedule.work_tiles, &native);
}

/* Loading can fail for want of memory, which must happen before anything is written. */
static tilemm_status load_kernels(const sequence *s, int32_t type) {
    tm_device *device = s->to.context->device;
    void *entry = NULL;
    if (tm_is_integer(type)) return TILEMM_OK; /* the last of theirs is the first to write */
    return tm_find_entry(device, &tm_support_kernels[tm_guarded_kernel(type, s->slice.properties)], &entry);
}

tilemm_status tm_launch_residues(tm_target to, const tm_job *job, const tm_query *query, const tm_plan *plan,
                                 char *memory) {
    const tm_residue_scratch scratch = tm_lay_out_residues(query, plan);
    tm_job slice = *job;
    sequence s = {to,
                  {&slice, &slice, query, plan, &to.context->properties, memory, scratch.panel},
                  scratch,
                  TM_SUPPORT_residues_scan_integers,
                  TM_SUPPORT_residues_pack_integers,
                  job->modulus ? TM_SUPPORT_recombine_modular : TM_SUPPORT_recombine_i64};
    if (job->a.type == TILEMM_F64)
        s.scan = TM_SUPPORT_residues_scan_f64, s.pack = TM_SUPPORT_residues_pack_f64,
        s.recombine = TM_SUPPORT_recombine_f64;
    if (job->a.type == TILEMM_C128)
        s.scan = TM_SUPPORT_residues_scan_c128, s.pack = TM_SUPPORT_residues_pack_c128,
        s.recombine = TM_SUPPORT_recombine_c128;
    TM_TRY(load_kernels(&s, job->a.type));
    for (int index = 0; index < plan->splits; index++) {
        slice = tm_slice_of(job, plan, index);
        TM_TRY(run_slice(&s));
    }
    return TILEMM_OK;
}
