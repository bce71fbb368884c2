/* A panel's launches are: the pack stage; `list_tiles`; the kernel that multiplies; `splitk_reduce`; the fix-up kernel.
 * Most products need only the third. */
#include "cuda/runtime/launch.h"

#include "base/error.h"
#include "base/types.h"
#include "cuda/plan/operands.h"
#include "cuda/plan/prepacked.h"
#include "cuda/plan/residue_arguments.h"
#include "cuda/plan/weights.h"
#include "cuda/runtime/driver.h"
#include "cuda/runtime/tensor_maps.h"

/* Blocks that start early go wherever there is room, so a small grid would crowd onto the few multiprocessors that the
 * kernel before it leaves idle. Such kernels ask for shared memory that they do not use, to be spread out. */
static int spreading_bytes(const tm_device_properties *properties, const tm_kernel *kernel, int64_t blocks,
                           int cluster_blocks) {
    const int64_t fair_share = tm_busiest_share(properties, blocks, cluster_blocks);
    const int most = kernel->resident_blocks ? kernel->resident_blocks - 1 : 4;
    if (!(kernel->flags & TM_SPREADS) || properties->capability < 90 || fair_share > most) return 0;
    /* The driver adds 1024 bytes to each block. */
    return (int)tm_max((properties->shared_bytes + 1024) / (fair_share + 1) - 1024 + 128 - kernel->shared_bytes, 0);
}

/* From sm_90 on, a kernel may start while the one before it ends; see pdl_wait in kernels/ptx/basics.cuh. */
static tilemm_status launch(tm_target to, const tm_kernel *kernel, int64_t blocks, int cluster_blocks,
                            void *arguments) {
    cu_launch_attribute attributes[] = {{.id = CU_LAUNCH_PDL, .value.words = {1}},
                                        {.id = CU_LAUNCH_CLUSTER, .value.words = {(unsigned)cluster_blocks, 1, 1}}};
    const cu_launch_config config = {
        .grid = {(unsigned)blocks, 1, 1},
        .block = {(unsigned)kernel->threads, 1, 1},
        .shared_bytes =
            (unsigned)(kernel->shared_bytes + spreading_bytes(&to.context->properties, kernel, blocks, cluster_blocks)),
        .stream = to.stream,
        .attributes = attributes,
        .attribute_count = (to.context->properties.capability >= 90) + (cluster_blocks > 1)};
    void *entry = NULL;
    TM_TRY(tm_find_entry(to.context->device, kernel, &entry));
    if (TM_CU(LaunchKernelEx, &config, entry, &arguments, NULL) == TILEMM_OK) return TILEMM_OK;
    return tm_fail(TILEMM_ERROR_DEVICE, "launching %s: %s", kernel->name, tilemm_last_error());
}

tilemm_status tm_launch_support(tm_target to, tm_support kernel, int64_t blocks, void *arguments) {
    return launch(to, &tm_support_kernels[kernel], blocks, 1, arguments);
}

static tilemm_status clear(tm_target to, tm_pack *arguments) {
    return tm_launch_support(to, TM_SUPPORT_clear, tm_divide_up(arguments->meta_words, TM_SUPPORT_THREADS), arguments);
}

static tilemm_status classify_rows(tm_target to, tm_pack *arguments) {
    const tm_pack_operand *a = &arguments->operands[0], *b = &arguments->operands[1];
    const int64_t rows = tm_max(a->mn_size * a->batch, b->mn_size * b->batch);
    const int64_t scans = (int64_t)a->to_scan.blocks + b->to_scan.blocks;
    TM_TRY(clear(to, arguments));
    if (scans) TM_TRY(tm_launch_support(to, TM_SUPPORT_amax, scans, arguments));
    return tm_launch_support(to, TM_SUPPORT_classify, tm_divide_up(rows, TM_SUPPORT_THREADS), arguments);
}

tilemm_status tm_count_rows(tm_target to, const tm_panel *panel, bool of_a, bool of_b, bool is_first) {
    tm_pack arguments;
    tm_pack_arguments(panel, &arguments);
    if (!of_a) arguments.operands[0] = (tm_pack_operand){0};
    if (!of_b) arguments.operands[1] = (tm_pack_operand){0};
    if (is_first) arguments.first_word = offsetof(tm_summary, counts) / 4;
    arguments.counts_rows = true;
    return classify_rows(to, &arguments);
}

/* kernels/pack/pack.cu has the ways through this stage. */
static tilemm_status pack(tm_target to, const tm_panel *panel) {
    const tm_recipe *recipe = panel->plan->recipe;
    tm_pack arguments;
    tm_pack_arguments(panel, &arguments);
    const int64_t blocks = (int64_t)arguments.operands[0].to_pack.blocks + arguments.operands[1].to_pack.blocks;
    if (recipe->method == TM_METHOD_ROUNDED_SPLIT) TM_TRY(classify_rows(to, &arguments));
    if (recipe->method == TM_METHOD_SPLIT_IN_KERNEL || recipe->has_digits) TM_TRY(clear(to, &arguments));
    if (blocks) TM_TRY(tm_launch_support(to, recipe->pack, blocks, &arguments));
    if (recipe->method != TM_METHOD_SPLIT) return TILEMM_OK;
    const int64_t wave = (int64_t)panel->properties->multiprocessors * TM_REPACK_BLOCKS;
    return tm_launch_support(to, recipe->repack, tm_min(tm_divide_up(blocks, 16), wave), &arguments);
}

/* The summary is cleared whole, since a note that was there by chance would slow every product. */
tilemm_status tm_launch_prepacking(tm_target to, const tm_recoding *recoding) {
    const int64_t n = recoding->shape.rows, k = recoding->shape.cols;
    const tm_job job = {0, n, k, 1, .b = tilemm_transposed(recoding->to), .whole_n = n, .whole_batch = 1};
    const tm_plan plan = tm_prepacking_plan(job.b.type, k, n);
    const tm_scratch layout = tm_lay_out_prepacked(job.b.type, k, n);
    const tm_panel panel = {
        &job, &job, &(tm_query){.k = k}, &plan, &to.context->properties, (char *)job.b.data - layout.bytes, layout};
    TM_TRY(clear(to, &(tm_pack){.meta.summary = (tm_summary *)panel.memory, .meta_words = sizeof(tm_summary) / 4}));
    return pack(to, &panel);
}

static tilemm_status multiply_weights(tm_target to, const tm_panel *panel, const tm_product *product) {
    tm_weights_product arguments;
    tm_weights_arguments(panel, product, &arguments);
    TM_TRY(tm_encode_weights_maps(panel, &arguments));
    return launch(to, panel->plan->kernel, arguments.product.schedule.work_tiles, panel->plan->splits, &arguments);
}

static tilemm_status multiply_by_wgmma(tm_target to, const tm_panel *panel, const tm_planes_product *planes) {
    const tm_job *job = panel->job;
    const tm_plan *plan = panel->plan;
    tm_hopper_extended arguments = {.common = {.planes = *planes,
                                               .rasters_along_n = plan->rasters_along_n,
                                               .fold = tm_fold_of(panel->query, plan, tm_extent_of(job))},
                                    .rows = job->rows,
                                    .last_row = (uint32_t)(job->a_rows - 1),
                                    .gate = (int32_t)job->gate,
                                    .gate_activation = (int32_t)job->activation};
    TM_TRY(tm_encode_tensor_maps(panel, &arguments.common));
    if (plan->recipe->method == TM_METHOD_SPLIT_IN_KERNEL) tm_sample_operands(panel, arguments.common.samples);
    if (job->is_quantised) {
        arguments.a_scales = tm_blocks_of(&job->a_scaling, &job->a_scaling.scale);
        arguments.b_scales = tm_blocks_of(&job->b_scaling, &job->b_scaling.scale);
    }
    const int64_t work_tiles = planes->product.schedule.work_tiles;
    if (plan->reduces_in_cluster) return launch(to, plan->kernel, work_tiles, plan->splits, &arguments);
    const int blocks = plan->cluster_m * plan->cluster_n;
    return launch(to, plan->kernel, tm_persistent_clusters(panel, work_tiles) * blocks, blocks, &arguments);
}

tilemm_status tm_launch_multiply(tm_target to, const tm_panel *panel) {
    const tm_kernel *kernel = panel->plan->kernel;
    tm_planes_product planes;
    tm_multiply_arguments(panel, &planes);
    const int64_t work_tiles = planes.product.schedule.work_tiles;
    if (kernel->family == TM_FAMILY_weights) return multiply_weights(to, panel, &planes.product);
    if (kernel->family == TM_FAMILY_modular)
        return launch(to, kernel, work_tiles, 1, &(tm_modular_product){planes.product, tm_modulus_of(panel->job)});
    if (kernel->pipe == TM_PIPE_WGMMA) return multiply_by_wgmma(to, panel, &planes);
    return launch(to, kernel, tm_divide_up(work_tiles, tm_max(kernel->tiles_per_block, 1)),
                  panel->plan->reduces_in_cluster ? panel->plan->splits : 1, &planes);
}

static tilemm_status splitk_reduce(tm_target to, const tm_panel *panel) {
    tm_reduce arguments;
    tm_reduce_arguments(panel, &arguments);
    const int64_t vectors = arguments.batch * arguments.m * arguments.row_vectors.value;
    return tm_launch_support(to, panel->plan->recipe->splitk_reduce, tm_divide_up(vectors, TM_SUPPORT_THREADS),
                             &arguments);
}

static tilemm_status fix_up(tm_target to, const tm_panel *panel) {
    tm_product arguments;
    const int64_t blocks = tm_fix_up_arguments(panel, &arguments);
    return tm_launch_support(to, panel->plan->recipe->fix_up, blocks, &arguments);
}

static tilemm_status list_tiles(tm_target to, const tm_panel *panel) {
    tm_listing arguments;
    const int64_t blocks = tm_listing_arguments(panel, &arguments);
    return tm_launch_support(to, TM_SUPPORT_list_tiles, blocks, &arguments);
}

tilemm_status tm_launch_panel(tm_target to, const tm_panel *panel) {
    const tm_plan *plan = panel->plan;
    if (plan->a.packed || plan->b.packed || panel->scratch.meta_bytes) TM_TRY(pack(to, panel));
    if (panel->query->grouping) TM_TRY(list_tiles(to, panel));
    TM_TRY(tm_launch_multiply(to, panel));
    if (plan->writes_partials) TM_TRY(splitk_reduce(to, panel));
    return tm_splits_floats(plan->recipe) ? fix_up(to, panel) : TILEMM_OK;
}

tilemm_status tm_launch_combine(tm_target to, const tm_job *job) {
    static const tm_support kernels[TM_TYPE_END] = {
        [TILEMM_F64] = TM_SUPPORT_combine_f64, [TILEMM_F32] = TM_SUPPORT_combine_f32,
        [TILEMM_I32] = TM_SUPPORT_combine_i32, [TILEMM_I64] = TM_SUPPORT_combine_i64,
        [TILEMM_C64] = TM_SUPPORT_combine_c64, [TILEMM_C128] = TM_SUPPORT_combine_c128};
    const int64_t spread = tm_divide_up(job->n, TM_COMBINE_ELEMENTS);
    const int64_t blocks = tm_divide_up(job->m * spread, TM_SUPPORT_THREADS);
    if (job->n > INT32_MAX || blocks > INT32_MAX / job->batch)
        return tm_fail(TILEMM_ERROR_UNSUPPORTED, "the batch is too large to be reached through pointers");
    tm_combine arguments = tm_combine_of(job);
    arguments.matrix_blocks = tm_make_divisor((uint32_t)blocks);
    return tm_launch_support(to, kernels[tm_accumulator_of(job->d.type)], blocks * job->batch, &arguments);
}

static tm_view view_at_offset(const tilemm_matrix *matrix) {
    return (tm_view){(char *)matrix->data + matrix->offset * tm_element_bytes(matrix),
                     matrix->row_stride,
                     matrix->col_stride,
                     0,
                     matrix->type,
                     matrix->flags};
}

tilemm_status tm_launch_substitute(tm_target to, const tm_substitution *leaf) {
    static const tm_support kernels[TM_TYPE_END] = {[TILEMM_F64] = TM_SUPPORT_substitute_f64,
                                                    [TILEMM_F32] = TM_SUPPORT_substitute_f32,
                                                    [TILEMM_C64] = TM_SUPPORT_substitute_c64,
                                                    [TILEMM_C128] = TM_SUPPORT_substitute_c128};
    tm_substitute arguments = {
        view_at_offset(&leaf->triangle), view_at_offset(&leaf->x), leaf->cols, (int32_t)leaf->rows, leaf->solves,
        leaf->has_unit_diagonal};
    const int block_cols = TM_SUPPORT_THREADS / 32 * TM_SUBSTITUTE_WARP_COLS;
    return tm_launch_support(to, kernels[leaf->x.type], tm_divide_up(leaf->cols, block_cols), &arguments);
}
