#include "cuda/plan/prepacked.h"

#include "base/error.h"
#include "cuda/plan/operands.h"

/* With less, the split is nothing beside the stores; and with this, no two n give the same number of bytes. */
static const int64_t least_k = 64;

/* One launch of the pack stage takes them all, and counts its threads in 31 bits. */
static const int64_t most_elements = INT64_C(1) << 32;

const tm_recipe *tm_prepacked_recipe(int32_t type, int64_t k, int64_t n) {
    const tm_recipe *recipe = tm_recipe_of(tm_is_integer(type) ? TM_SCHEME_int8 : TM_SCHEME_bf16x3, type);
    return tm_can_be_prepacked(recipe) && k >= least_k && n > 1 && tm_capped_product(k, n) <= most_elements ? recipe
                                                                                                            : NULL;
}

tm_plan tm_prepacking_plan(int32_t type, int64_t k, int64_t n) {
    return (tm_plan){.recipe = tm_prepacked_recipe(type, k, n),
                     .b = {.packed = true, .k_major = true, .is_shared = true},
                     .panel = {0, n, 1}};
}

tm_scratch tm_lay_out_prepacked(int32_t type, int64_t k, int64_t n) {
    const tm_plan plan = tm_prepacking_plan(type, k, n);
    return plan.recipe ? tm_lay_out_scratch(&(tm_query){.k = k}, &plan, plan.panel) : (tm_scratch){0};
}

static tm_scratch layout_of(const tm_job *job) {
    return tm_lay_out_prepacked(job->a.type, job->packed.k, job->packed.n);
}

tilemm_status tm_check_prepacked(const tm_job *job) {
    const tm_packed *packed = &job->packed;
    if (!packed->values || !packed->offset_bytes || packed->offset_bytes == layout_of(job).bytes) return TILEMM_OK;
    return tm_fail(TILEMM_ERROR_ARGUMENT,
                   "b has TILEMM_PACKED, but it is not as tilemm_pack made it for a k of %lld and an n of %lld",
                   (long long)packed->k, (long long)packed->n);
}

static uint64_t bytes_into_values(const tm_job *job, const tm_operand *x) {
    return (uintptr_t)x->data - (uintptr_t)job->packed.values;
}

/* A product that is turned has it as A, whose planes differ from B's if they are complex. */
bool tm_is_prepacked(const tm_job *job, const tm_operand *x, bool is_b) {
    const tm_packed *packed = &job->packed;
    if (!packed->values || is_b == job->is_turned || !tm_prepacked_recipe(x->type, packed->k, packed->n)) return false;
    const uint64_t column_bytes = (uint64_t)packed->col_stride * (uint64_t)tm_types[x->type].bytes;
    const uint64_t bytes = bytes_into_values(job, x), mn_size = (uint64_t)(is_b ? job->n : job->m);
    const bool has_its_strides = x->mn_stride == packed->col_stride && x->k_stride == 1 && !x->batch_stride;
    const bool has_its_sums = job->k == packed->k && !(job->groups.ends && job->groups.along_k);
    return has_its_strides && has_its_sums && column_bytes && bytes % column_bytes == 0 &&
           bytes / column_bytes + mn_size <= (uint64_t)packed->n && !(x->flags & TILEMM_CONJUGATE) &&
           (is_b || !tm_is_complex(x->type));
}

tm_prepacked tm_find_prepacked(const tm_job *job, bool is_b) {
    const tm_operand x = is_b ? tm_operand_b(job) : tm_operand_a(job);
    const tm_recipe *recipe = tm_prepacked_recipe(x.type, job->packed.k, job->packed.n);
    const tm_scratch layout = layout_of(job);
    const int64_t first = (int64_t)bytes_into_values(job, &x) / (x.mn_stride * tm_types[x.type].bytes);
    const int64_t skipped = first * recipe->parts * layout.b.outer_stride * tm_types[recipe->plane_type].bytes;
    char *memory = job->packed.values - layout.bytes;
    tm_summary *summary = (tm_summary *)memory;
    return (tm_prepacked){summary, (tm_row_range *)(summary + 1) + first, memory + layout.b.offset_bytes + skipped,
                          layout.b};
}

tm_pack_operand tm_prepacked_operand(const tm_job *job, bool is_b) {
    return (tm_pack_operand){.from = {.data = tm_find_prepacked(job, is_b).summary, .flags = TILEMM_PACKED},
                             .mn_size = is_b ? job->n : job->m,
                             .batch = 1};
}
