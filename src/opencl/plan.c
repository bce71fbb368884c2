#include "opencl/plan.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/types.h"

enum { SCRATCH_ALIGNMENT = 128 };

/* These keep every index of a launch within 32 bits. */
static const int64_t most_panel_rows = 1 << 28, most_tiles = 1 << 20, most_scratch_bytes = (int64_t)1 << 32;

static int64_t scratch_budget(const tm_cl_properties *properties, const tm_job *job) {
    const size_t offered = job->workspace ? job->workspace_bytes : job->scratch_limit_bytes;
    const int64_t most = tm_min(properties->buffer_bytes, most_scratch_bytes);
    return offered < (size_t)most ? (int64_t)offered : most;
}

/* An input that the whole batch shares is packed once. */
static double packed_bytes(const tm_cl_plan *plan, const tilemm_matrix *input, int64_t rows, int64_t batch) {
    if (plan->variant->method == TM_CL_DIRECT) return 0;
    const double matrices = input->batch_stride ? (double)batch : 1;
    const double bytes = (double)rows * (double)plan->padded_k * matrices * tm_cl_sum_bytes(input->type);
    return ceil(bytes / SCRATCH_ALIGNMENT) * SCRATCH_ALIGNMENT;
}

static int64_t half_of(int64_t size, int64_t step) { return tm_round_up(tm_divide_up(size, 2), step); }

/* Halves the batch, then the longer side, until one launch and its scratch fit. False if one tile does not, and then
 * scratch_bytes says what that would take. */
static bool cut_panels(const tm_job *job, int64_t budget_bytes, tm_cl_plan *plan) {
    const int64_t tile_m = plan->shape.tile_m, tile_n = plan->shape.tile_n;
    plan->padded_k = tm_round_up(job->k, plan->shape.tile_k);
    plan->panel_m = tm_round_up(tm_min(job->m, most_panel_rows), tile_m);
    plan->panel_n = tm_round_up(tm_min(job->n, most_panel_rows), tile_n);
    plan->panel_batch = tm_min(job->batch, most_tiles);
    for (;;) {
        const double a_bytes = packed_bytes(plan, &job->a, plan->panel_m, plan->panel_batch);
        const double bytes = a_bytes + packed_bytes(plan, &job->b, plan->panel_n, plan->panel_batch);
        const int64_t tiles = plan->panel_m / tile_m * (plan->panel_n / tile_n);
        plan->packed_a_bytes = (int64_t)fmin(a_bytes, 0x1p62);
        plan->scratch_bytes = (int64_t)fmin(bytes, 0x1p62);
        if (plan->scratch_bytes <= budget_bytes && tiles <= most_tiles / plan->panel_batch) return true;
        if (plan->panel_batch > 1)
            plan->panel_batch = half_of(plan->panel_batch, 1);
        else if (plan->panel_m > tile_m && (plan->panel_m >= plan->panel_n || plan->panel_n == tile_n))
            plan->panel_m = half_of(plan->panel_m, tile_m);
        else if (plan->panel_n > tile_n)
            plan->panel_n = half_of(plan->panel_n, tile_n);
        else
            return false;
    }
}

/* Clock cycles on a typical GPU. Only the order of the results matters, and it never changes a bit of D. */
static double estimate_cycles(const tm_cl_properties *properties, const tm_job *job, const tm_cl_plan *plan) {
    const double lanes = 128, launch_cycles = 6000, bytes_per_cycle = 10.0 * properties->compute_units,
                 load_cycles = 800;
    const tm_cl_shape *shape = &plan->shape;
    const bool is_packed = plan->variant->method == TM_CL_PACKED;
    const int64_t m = tm_min(job->m, plan->panel_m), n = tm_min(job->n, plan->panel_n);
    const int64_t groups = tm_divide_up(m, shape->tile_m) * tm_divide_up(n, shape->tile_n) * plan->panel_batch;
    const double panels = ceil((double)job->m / (double)m) * ceil((double)job->n / (double)n) *
                          ceil((double)job->batch / (double)plan->panel_batch);

    /* Issue slots of one group for one k: multiply-adds, reads of local memory, and filling it. */
    const double words = tm_cl_sum_bytes(job->a.type) / 4.0, area = shape->tile_m * shape->tile_n;
    const double slots = words * (area * (tm_is_complex(job->a.type) ? 2 : 1) +
                                  1.5 * plan->group_items * (shape->item_m + shape->item_n)) +
                         (is_packed ? 3 * words : 16) * (shape->tile_m + shape->tile_n);
    const double rounds = (double)tm_divide_up(groups, properties->compute_units);
    const double step_cycles = fmax(rounds * slots * shape->tile_k / lanes, load_cycles);
    const double multiply = step_cycles * ((double)plan->padded_k / shape->tile_k + 2) + launch_cycles;
    const double pack = is_packed ? 2.0 * (double)plan->scratch_bytes / bytes_per_cycle + 2 * launch_cycles : 0;
    return panels * (multiply + pack);
}

static tilemm_status choose(const tm_cl_properties *properties, const tm_job *job, tm_cl_plan *plan) {
    double least_cycles = INFINITY;
    const tm_cl_variant *variant;
    tm_cl_plan tried;
    for (int i = 0; (variant = tm_cl_get_variant(i)); i++) {
        if (variant->method == TM_CL_OWN || !tm_cl_fit(variant, properties, job->a.type, &tried) ||
            !cut_panels(job, scratch_budget(properties, job), &tried))
            continue;
        /* The vector kernel is the first choice without true local memory, and the last with it. */
        const double cycles = variant->method != TM_CL_VECTOR ? estimate_cycles(properties, job, &tried)
                              : properties->has_local_memory  ? 0x1p1000
                                                              : 0;
        if (cycles < least_cycles) *plan = tried;
        least_cycles = fmin(least_cycles, cycles);
    }
    if (least_cycles < INFINITY) return TILEMM_OK;
    return tm_fail(TILEMM_ERROR_MEMORY,
                   "k is %" PRId64 ", and this device needs more than %" PRId64 " bytes of scratch for that", job->k,
                   scratch_budget(properties, job));
}

/* Reads `label` and then `count` numbers joined by x. NULL if the text is otherwise. */
static const char *read_sizes(const char *text, const char *label, int *const *sizes, int count) {
    if (!text || strncmp(text, label, strlen(label)) != 0) return NULL;
    text += strlen(label);
    for (int i = 0; i < count; i++) {
        if (i > 0 && *text++ != 'x') return NULL;
        const size_t digits = strspn(text, "0123456789");
        if (digits == 0 || digits > 4) return NULL;
        *sizes[i] = (int)strtol(text, NULL, 10);
        text += digits;
    }
    return text;
}

static tilemm_status fit_forced(const tm_cl_properties *properties, const tm_job *job, tm_cl_plan *plan) {
    const size_t length = strcspn(job->kernel, "/");
    const tm_cl_variant *variant;
    for (int i = 0; (variant = tm_cl_get_variant(i)); i++)
        if (strlen(variant->name) == length && strncmp(variant->name, job->kernel, length) == 0) break;
    if (!variant) return tm_fail(TILEMM_ERROR_ARGUMENT, "kernel is \"%.64s\", which is no OpenCL kernel", job->kernel);

    tm_cl_shape shape = {0};
    const char *suffix = job->kernel + length, *rest = suffix;
    if (*suffix) {
        rest = read_sizes(rest, "/tile=", (int *const[]){&shape.tile_m, &shape.tile_n, &shape.tile_k}, 3);
        rest = read_sizes(rest, "/item=", (int *const[]){&shape.item_m, &shape.item_n}, 2);
    }
    if (!rest || *rest)
        return tm_fail(TILEMM_ERROR_ARGUMENT, "kernel is \"%.64s\"; the only suffix is /tile=MxNxK/item=MxN",
                       job->kernel);
    if ((variant->types && !(variant->types >> job->a.type & 1)) ||
        !(*suffix ? tm_cl_fit_exactly(variant, shape, properties, job->a.type, plan)
                  : tm_cl_fit(variant, properties, job->a.type, plan)))
        return tm_fail(TILEMM_ERROR_UNSUPPORTED, "kernel is \"%.64s\", which cannot multiply %s on this device",
                       job->kernel, tm_types[job->a.type].name);
    return TILEMM_OK;
}

tilemm_status tm_cl_make_plan(const tm_cl_properties *properties, const tm_job *job, tm_cl_plan *plan) {
    if (!(tm_cl_device_types(properties) >> job->a.type & 1))
        return tm_fail(TILEMM_ERROR_UNSUPPORTED, "a.type is %s, but this device has no double precision (cl_khr_fp64)",
                       tm_types[job->a.type].name);
    if (job->modulus) return tm_fail(TILEMM_ERROR_UNSUPPORTED, "modulus is set, but OpenCL takes none; use the CPU");
    if (!job->kernel) return choose(properties, job, plan);
    TM_TRY(fit_forced(properties, job, plan));
    if (plan->variant->method == TM_CL_OWN) return plan->variant->accepts(plan->variant, properties, job);
    if (cut_panels(job, scratch_budget(properties, job), plan)) return TILEMM_OK;
    return tm_fail(TILEMM_ERROR_MEMORY, "kernel %s needs %" PRId64 " bytes of scratch, but the %s allows %" PRId64,
                   plan->variant->name, plan->scratch_bytes, job->workspace ? "workspace" : "scratch limit",
                   scratch_budget(properties, job));
}
