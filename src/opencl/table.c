/* The kernels, and how each one's shape follows from the type and the device's limits. */
#include <assert.h>

#include "base/arithmetic.h"
#include "base/types.h"
#include "opencl/kernels/arguments.h"
#include "opencl/plan.h"

enum { TILED_VECTOR_BYTES = 16, LEAST_TILE_K = 8, LEAST_GROUP_ITEMS = TM_CL_PACK_BLOCK };

/* Shapes are for sums of 4 bytes. */
static const tm_cl_variant products[] = {
    {.name = "packed_large", .method = TM_CL_PACKED, .shape = {128, 64, 16, 8, 8}},
    {.name = "packed_medium", .method = TM_CL_PACKED, .shape = {64, 64, 16, 8, 4}},
    {.name = "direct_medium", .method = TM_CL_DIRECT, .shape = {64, 64, 16, 4, 4}},
    {.name = "direct_small", .method = TM_CL_DIRECT, .shape = {32, 32, 16, 4, 4}},
    {.name = "vector", .method = TM_CL_VECTOR, .shape = {8, 32, 1, 8, 32}},
    {.name = NULL},
};

extern const tm_cl_variant tm_cl_ladder[];
static const tm_cl_variant *const tables[] = {products, tm_cl_ladder, NULL};

const tm_cl_variant *tm_cl_get_variant(int index) {
    for (int table = 0; tables[table]; table++)
        for (const tm_cl_variant *variant = tables[table]; variant->name; variant++)
            if (index-- == 0) return variant;
    return NULL;
}

static_assert(TM_PLAIN_TYPES == (2 << TILEMM_C128) - 2, "a new type needs its cases in kernels/values.cl");

uint32_t tm_cl_device_types(const tm_cl_properties *properties) {
    return properties->has_f64 ? TM_PLAIN_TYPES : TM_PLAIN_TYPES & ~(1U << TILEMM_F64 | 1U << TILEMM_C128);
}

int tm_cl_sum_bytes(tilemm_type type) { return (int)tm_max(4, tm_types[type].bytes); }

int64_t tm_cl_local_bytes(const tm_cl_plan *plan, tilemm_type type) {
    const tm_cl_shape *shape = &plan->shape;
    const int64_t bytes = tm_cl_sum_bytes(type), line_bytes = (shape->tile_m + shape->tile_n) * bytes;
    if (plan->variant->method == TM_CL_DIRECT) return 2 * shape->tile_k * (line_bytes + 2 * TILED_VECTOR_BYTES);
    return tm_max(2 * shape->tile_k * line_bytes, TM_CL_PACK_BLOCK * (TM_CL_PACK_BLOCK + 1) * bytes);
}

static int items_of(tm_cl_shape shape) { return shape.tile_m / shape.item_m * (shape.tile_n / shape.item_n); }

static bool is_power_of_two(int x) { return x > 0 && x <= 1024 && (x & (x - 1)) == 0; }

/* What tiled.cl and pack.cl assume. */
static bool suits_tiled(tm_cl_shape shape, tm_cl_method method, int lanes) {
    if (!is_power_of_two(shape.tile_m) || !is_power_of_two(shape.tile_n) || !is_power_of_two(shape.tile_k) ||
        !is_power_of_two(shape.item_m) || !is_power_of_two(shape.item_n))
        return false;
    const int items = items_of(shape);
    if (tm_min(shape.item_m, shape.item_n) < lanes || shape.item_m * shape.item_n > 256 ||
        shape.tile_m < 2 * shape.item_m || shape.tile_k < LEAST_TILE_K || items < LEAST_GROUP_ITEMS ||
        items > TM_CL_PACK_BLOCK * TM_CL_PACK_BLOCK)
        return false;
    return method == TM_CL_PACKED || (items >= 4 * shape.tile_k && items >= tm_max(shape.tile_m, shape.tile_n) &&
                                      items <= shape.tile_k * tm_min(shape.tile_m, shape.tile_n));
}

bool tm_cl_fit_exactly(const tm_cl_variant *variant, tm_cl_shape shape, const tm_cl_properties *properties,
                       tilemm_type type, tm_cl_plan *plan) {
    if (variant->method != TM_CL_DIRECT && variant->method != TM_CL_PACKED) return false;
    if (!suits_tiled(shape, variant->method, TILED_VECTOR_BYTES / tm_cl_sum_bytes(type))) return false;
    *plan = (tm_cl_plan){
        .variant = variant, .shape = shape, .vector_bytes = TILED_VECTOR_BYTES, .group_items = items_of(shape)};
    return plan->group_items <= properties->group_items && tm_cl_local_bytes(plan, type) <= properties->local_bytes;
}

/* OpenCL does not tell how many registers a work-item has. Discrete GPUs give about 256 and the others about 128. */
static tm_cl_shape fit_registers(tm_cl_shape shape, const tm_cl_properties *properties, int sum_bytes) {
    const int most_sum_bytes = properties->is_integrated ? 128 : 256;
    while (shape.item_m * shape.item_n * sum_bytes > most_sum_bytes) {
        *(shape.item_m > shape.item_n ? &shape.item_m : &shape.item_n) /= 2;
        *(shape.tile_m > shape.tile_n ? &shape.tile_m : &shape.tile_n) /= 2;
    }
    shape.tile_k = (int)tm_max(LEAST_TILE_K, shape.tile_k * 4 / sum_bytes);
    return shape;
}

/* Gives up depth first, and then the size of the group. */
static bool fit_tiled(const tm_cl_variant *variant, const tm_cl_properties *properties, tilemm_type type,
                      tm_cl_plan *plan) {
    tm_cl_shape shape = fit_registers(variant->shape, properties, tm_cl_sum_bytes(type));
    while (items_of(shape) >= LEAST_GROUP_ITEMS) {
        for (tm_cl_shape tried = shape; tried.tile_k >= LEAST_TILE_K; tried.tile_k /= 2)
            if (tm_cl_fit_exactly(variant, tried, properties, type, plan)) return true;
        *(shape.tile_m > shape.tile_n ? &shape.tile_m : &shape.tile_n) /= 2;
    }
    return false;
}

/* Two SIMD registers of columns, by as many rows as fill about half of the register file: 32 registers come with
 * 64-byte vectors, and 16 can be counted on otherwise. */
static bool fit_vector(const tm_cl_variant *variant, const tm_cl_properties *properties, tilemm_type type,
                       tm_cl_plan *plan) {
    const int vector_bytes = properties->vector_bytes >= 64 ? 64 : properties->vector_bytes >= 32 ? 32 : 16;
    const int rows = vector_bytes == 64 ? variant->shape.item_m : properties->is_gpu || tm_is_complex(type) ? 4 : 6;
    const int columns = 2 * vector_bytes / tm_cl_sum_bytes(type);
    *plan = (tm_cl_plan){.variant = variant,
                         .shape = {rows, columns, 1, rows, columns},
                         .vector_bytes = vector_bytes,
                         .group_items = properties->is_gpu ? (int)tm_min(32, properties->group_items) : 1};
    return true;
}

bool tm_cl_fit(const tm_cl_variant *variant, const tm_cl_properties *properties, tilemm_type type, tm_cl_plan *plan) {
    if (variant->method == TM_CL_VECTOR) return fit_vector(variant, properties, type, plan);
    if (variant->method != TM_CL_OWN) return fit_tiled(variant, properties, type, plan);
    *plan = (tm_cl_plan){.variant = variant, .shape = variant->shape, .group_items = items_of(variant->shape)};
    return plan->group_items <= properties->group_items;
}
