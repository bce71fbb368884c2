/* Each panel is up to six launches:  clear, survey, prepare;  multiply;  combine, fix up.  Most need only `multiply`.
 */
#include "cuda/runtime/launch.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/types.h"
#include "cuda/runtime/driver.h"
#include "cuda/runtime/ladder.h"
#include "cuda/runtime/tensor_maps.h"

typedef struct {
    tm_device *device;
    void *stream;
} target;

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

/* From sm_90 on, a kernel may start while the one before it ends; see pdl_launch_dependents_and_wait in ptx.cuh. */
static tilemm_status launch(target to, const tm_kernel *kernel, int64_t blocks, int cluster_blocks, void *arguments) {
    cu_launch_attribute attributes[] = {{.id = CU_LAUNCH_PDL, .value.words = {1}},
                                        {.id = CU_LAUNCH_CLUSTER, .value.words = {(unsigned)cluster_blocks, 1, 1}}};
    const cu_launch_config config = {
        .grid = {(unsigned)blocks, 1, 1},
        .block = {(unsigned)kernel->threads, 1, 1},
        .shared_bytes =
            (unsigned)(kernel->shared_bytes + spreading_bytes(&to.device->properties, kernel, blocks, cluster_blocks)),
        .stream = to.stream,
        .attributes = attributes,
        .attribute_count = (to.device->properties.capability >= 90) + (cluster_blocks > 1)};
    void *entry = NULL;
    TM_TRY(tm_find_entry(to.device, kernel, &entry));
    if (TM_CU(LaunchKernelEx, &config, entry, &arguments, NULL) == TILEMM_OK) return TILEMM_OK;
    return tm_fail(TILEMM_ERROR_DEVICE, "launching %s: %s", kernel->name, tilemm_last_error());
}

static tilemm_status launch_on_operands(target to, tm_support kernel, tm_pack *arguments) {
    return launch(to, &tm_support_kernels[kernel],
                  (int64_t)arguments->operands[0].blocks + arguments->operands[1].blocks, 1, arguments);
}

static tilemm_status pack(target to, const tm_panel *panel) {
    const tm_recipe *recipe = panel->plan->recipe;
    tm_pack arguments, amax;
    tm_pack_arguments(panel, false, &arguments);
    if (recipe->meta != TM_META_NOTHING)
        TM_TRY(launch(to, &tm_support_kernels[TM_SUPPORT_clear], tm_divide_up(arguments.meta_words, TM_SUPPORT_THREADS),
                      1, &arguments));
    if (recipe->meta == TM_META_SCALES) {
        tm_pack_arguments(panel, true, &amax);
        TM_TRY(launch_on_operands(to, TM_SUPPORT_amax, &amax));
    }
    return panel->plan->a.packed || panel->plan->b.packed ? launch_on_operands(to, recipe->pack, &arguments)
                                                          : TILEMM_OK;
}

static tilemm_status multiply(target to, const tm_panel *panel) {
    const tm_kernel *kernel = panel->plan->kernel;
    tm_hopper_product arguments = {.rasters_along_n = panel->plan->rasters_along_n};
    tm_multiply_arguments(panel, &arguments.planes);
    const int64_t work_tiles = arguments.planes.product.schedule.work_tiles;
    const int cluster_splits = panel->plan->reduces_in_cluster ? panel->plan->splits : 1;
    if (kernel->pipe != TM_PIPE_WGMMA)
        return launch(to, kernel, tm_divide_up(work_tiles, tm_max(kernel->tiles_per_block, 1)), cluster_splits,
                      &arguments.planes);

    TM_TRY(tm_encode_tensor_maps(panel, &arguments));
    if (panel->plan->reduces_in_cluster) return launch(to, kernel, work_tiles, cluster_splits, &arguments);
    const int cluster_blocks = panel->plan->cluster_m * panel->plan->cluster_n;
    return launch(to, kernel, tm_persistent_clusters(panel, work_tiles) * cluster_blocks, cluster_blocks, &arguments);
}

static tilemm_status splitk_reduce(target to, const tm_panel *panel) {
    tm_reduce arguments;
    tm_reduce_arguments(panel, &arguments);
    const int64_t vectors = arguments.batch * arguments.m * arguments.row_vectors.value;
    return launch(to, &tm_support_kernels[panel->plan->recipe->splitk_reduce],
                  tm_divide_up(vectors, TM_SUPPORT_THREADS), 1, &arguments);
}

/* One wave of blocks, which on ordinary data read one word and leave. */
static tilemm_status fix_up(target to, const tm_panel *panel) {
    const tm_kernel *general = tm_general_kernel(panel->job->a.type);
    tm_product arguments;
    tm_fix_up_arguments(panel, general, &arguments);
    const int64_t wave = (int64_t)panel->properties->multiprocessors * general->resident_blocks;
    return launch(to, general, tm_min(arguments.schedule.work_tiles, wave), 1, &arguments);
}

static tilemm_status run_panel(target to, const tm_job *job, const tm_plan *plan, char *memory) {
    const tm_panel panel = {job, plan, &to.device->properties, memory,
                            tm_lay_out_scratch(job, plan, job->m, job->n, job->batch)};
    if (plan->a.packed || plan->b.packed || plan->recipe->meta != TM_META_NOTHING) TM_TRY(pack(to, &panel));
    TM_TRY(multiply(to, &panel));
    if (plan->writes_partials) TM_TRY(splitk_reduce(to, &panel));
    return plan->recipe->meta >= TM_META_RANGE ? fix_up(to, &panel) : TILEMM_OK;
}

static void advance(tilemm_matrix *matrix, int64_t batch, int64_t row, int64_t col) {
    const int64_t elements = batch * matrix->batch_stride + row * matrix->row_stride + col * matrix->col_stride;
    if (matrix->data) matrix->data = (char *)matrix->data + elements * tm_element_bytes(matrix);
}

static tm_job panel_at(const tm_job *job, const tm_plan *plan, int64_t batch, int64_t row, int64_t col) {
    tm_job panel = *job;
    panel.m = tm_min(plan->panel_m, job->m - row);
    panel.n = tm_min(plan->panel_n, job->n - col);
    panel.batch = tm_min(plan->panel_batch, job->batch - batch);
    advance(&panel.a, batch, row, 0);
    advance(&panel.b, batch, 0, col);
    advance(&panel.c, batch, row, col);
    advance(&panel.d, batch, row, col);
    advance(&panel.bias, batch, row, col);
    return panel;
}

static tilemm_status run_panels(target to, const tm_job *job, const tm_plan *plan, char *memory) {
    if (memory) memory += -(uintptr_t)memory % TM_SCRATCH_ALIGNMENT;
    for (int64_t batch = 0; batch < job->batch; batch += plan->panel_batch)
        for (int64_t row = 0; row < job->m; row += plan->panel_m)
            for (int64_t col = 0; col < job->n; col += plan->panel_n) {
                const tm_job panel = panel_at(job, plan, batch, row, col);
                TM_TRY(run_panel(to, &panel, plan, memory));
            }
    return TILEMM_OK;
}

static tilemm_status take_scratch(target to, const tm_job *job, tm_plan *plan, void **memory) {
    for (;;) {
        const size_t bytes = plan->scratch_bytes;
        const tilemm_status status = tm_pool_take(to.device, to.stream, bytes, memory);
        if (status != TILEMM_ERROR_MEMORY) return status;
        tm_fit_panels(job, bytes / 2, plan); /* failing, it leaves the smallest panel */
        if (plan->scratch_bytes == bytes)
            return tm_fail(status, "the device is out of memory: the smallest panel needs %zu bytes of scratch", bytes);
    }
}

/* Loading can fail for want of memory, which must happen before anything is written. */
static tilemm_status load_kernels(tm_device *device, const tm_job *job, const tm_plan *plan) {
    void *entry = NULL;
    if (plan->writes_partials) TM_TRY(tm_find_entry(device, &tm_support_kernels[plan->recipe->splitk_reduce], &entry));
    if (plan->recipe->meta >= TM_META_RANGE) TM_TRY(tm_find_entry(device, tm_general_kernel(job->a.type), &entry));
    return tm_find_entry(device, plan->kernel, &entry);
}

tilemm_status tm_launch_plan(tm_device *device, void *stream, const tm_job *job, tm_plan *plan) {
    const target to = {device, stream};
    void *memory = NULL;
    if (plan->kernel->flags & TM_IS_RUNG) return tm_launch_rung(device, stream, job, plan->kernel);
    TM_TRY(load_kernels(device, job, plan));
    if (job->workspace || !plan->scratch_bytes) return run_panels(to, job, plan, job->workspace);
    TM_TRY(take_scratch(to, job, plan, &memory));
    const tilemm_status status = run_panels(to, job, plan, memory);
    const tilemm_status returned = tm_pool_return(stream, memory);
    return status != TILEMM_OK ? status : returned;
}
