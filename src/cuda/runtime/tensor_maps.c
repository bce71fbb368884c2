#include "cuda/runtime/tensor_maps.h"

#include "base/arithmetic.h"
#include "base/error.h"
#include "base/nibbles.h"
#include "base/types.h"
#include "cuda/runtime/driver.h"

/* A stack of matrices. Boxes are 128 bytes wide, the span of the swizzle. */
typedef struct {
    const void *data;
    int64_t bytes, inner, outer, layers, outer_stride, layer_stride;
    int box_rows;
    bool rounds_to_tf32;
    bool is_unswizzled; /* its boxes are 64 bytes wide */
    bool is_narrow;     /* its boxes and its swizzle are half as wide */
} tensor;

static tilemm_status encode(tm_tensor_map *map, tensor t, int promotion) {
    const int type = t.rounds_to_tf32 ? CU_MAP_TFLOAT32
                     : t.bytes == 4   ? CU_MAP_UINT32
                     : t.bytes == 2   ? CU_MAP_UINT16
                                      : CU_MAP_UINT8;
    const int64_t row_bytes = t.outer > 1 ? t.outer_stride * t.bytes : tm_round_up(t.inner * t.bytes, 16);
    const uint64_t sizes[] = {(uint64_t)t.inner, (uint64_t)t.outer, (uint64_t)t.layers};
    const uint64_t strides[] = {(uint64_t)row_bytes, (uint64_t)(t.layers > 1 ? t.layer_stride * t.bytes : row_bytes)};
    const uint32_t box[] = {t.is_unswizzled ? 64 : (uint32_t)((t.is_narrow ? 64 : 128) / t.bytes), (uint32_t)t.box_rows,
                            1},
                   steps[] = {1, 1, 1};
    return TM_CU(TensorMapEncodeTiled, map, type, 3, t.data, sizes, strides, box, steps, 0,
                 t.is_unswizzled ? CU_MAP_NO_SWIZZLE
                 : t.is_narrow   ? CU_MAP_SWIZZLE_64
                                 : CU_MAP_SWIZZLE_128,
                 promotion, 0);
}

/* The same rows, for boxes that hold only some. TMA leaves out what is outside a dimension, so the second has only one
 * box, and the third has a row's stride too. A box at y, z starts at row y + z, and lacks its last y rows or, if y is
 * negative, its first -y. */
static tensor ragged(tensor t, int64_t rows) {
    t.outer = t.box_rows;
    t.layers = rows + 1;
    t.outer_stride = t.layer_stride = t.outer_stride ? t.outer_stride : tm_round_up(t.inner, 16);
    return t;
}

static int k_to_fetch(const tm_plan *plan, int64_t k) {
    const int tile_k = plan->kernel->tile_k;
    return tm_skips_k_steps(plan) ? (int)tm_min(tm_round_up(k, tile_k / 4), tile_k) : tile_k;
}

/* A K-major tile is one box for each block that shares it. An MN-major one is boxes as wide as a stage is deep. */
static tilemm_status encode_operand(const tm_panel *panel, tm_hopper_product *launch, bool is_b) {
    const tm_plan *plan = panel->plan;
    const tm_product *product = &launch->planes.product;
    const tm_operand *operand = is_b ? &product->b : &product->a;
    const bool k_major = operand->flags & TM_K_MAJOR;
    const int tile_mn = is_b ? plan->kernel->tile_n : plan->kernel->tile_m, planes = plan->recipe->room;
    const int multicast_width = is_b ? plan->cluster_m : plan->cluster_n;
    const bool is_grouped = plan->kernel->flags & TM_IS_GROUPED_TWIN, is_gathered = !is_b && panel->job->rows;
    const int piece_mn = k_major ? tile_mn / (is_grouped ? 2 : multicast_width) : plan->kernel->tile_k;
    const int64_t mn_size = is_b ? product->n << (panel->job->gate != TILEMM_GATE_NONE) : product->m;
    const int64_t plane_stride = is_b ? launch->planes.b_plane_stride : launch->planes.a_plane_stride;
    tm_fetch *fetch = is_b ? &launch->b_fetch : &launch->a_fetch;
    *fetch = (tm_fetch){piece_mn, k_to_fetch(plan, product->k), multicast_width, 0, operand->batch_stride ? planes : 0};
    if (is_grouped && k_major) fetch->piece_k = (int32_t)tm_min(piece_mn, mn_size);
    if (panel->query->grouping == TM_GROUPS_ALONG_K) fetch->piece_k = plan->kernel->tile_k;
    for (int i = 0; i < multicast_width; i++) fetch->first_receivers |= 1U << i * (is_b ? 1 : plan->cluster_m);
    if (!(operand->flags & TM_VECTORS) || is_gathered) return TILEMM_OK; /* the producers copy it themselves */
    tm_tensor_map *maps = is_b ? launch->b_maps : launch->a_maps;
    tensor stack = {.data = operand->data,
                    .bytes = tm_types[operand->type].bytes,
                    .inner = k_major ? product->k : mn_size,
                    .outer = k_major ? mn_size : product->k,
                    .layers = planes * (operand->batch_stride ? panel->job->batch : 1),
                    .outer_stride = k_major ? operand->mn_stride : operand->k_stride,
                    .layer_stride = planes > 1 ? plane_stride : operand->batch_stride,
                    .box_rows = k_major && !is_grouped ? piece_mn : fetch->piece_k,
                    .rounds_to_tf32 = plan->kernel->scheme == TM_SCHEME_tf32};
    if (panel->query->grouping == TM_GROUPS_ALONG_K) stack = ragged(stack, planes * product->k);
    TM_TRY(encode(&maps[0], stack, CU_MAP_PROMOTE_128));
    maps[1] = maps[0];
    if (is_grouped) return TILEMM_OK;
    const int64_t last_start = is_b ? (tm_tiles_across(plan, mn_size) - 1) * (tile_mn - plan->overlap_cols) : 0;
    stack.box_rows = k_major ? (int)((mn_size - last_start) % piece_mn) : 0;
    return stack.box_rows ? encode(&maps[1], stack, CU_MAP_PROMOTE_128) : TILEMM_OK;
}

/* From three steps on, a deferred store is the faster. Digits take several passes. */
static int quick_tiles_of(const tm_plan *plan, const tm_product *product) {
    const tm_epilogue *out = &product->out;
    if (product->groups.list || out->c.type || out->bias.row_stride || out->activation) return TM_QUICK_NO_TILE;
    const bool is_short = !plan->recipe->has_digits && plan->slice_k <= 2 * (int64_t)plan->kernel->tile_k;
    return is_short ? TM_QUICK_EVERY_TILE : TM_QUICK_LAST_TILE;
}

tilemm_status tm_encode_tensor_maps(const tm_panel *panel, tm_hopper_product *launch) {
    const tm_product *product = &launch->planes.product;
    const tm_view *d = &product->out.d;
    TM_TRY(encode_operand(panel, launch, false));
    TM_TRY(encode_operand(panel, launch, true));
    launch->overlap_cols = panel->plan->overlap_cols;
    const bool by_columns = tm_stores_by_columns(panel->query, panel->plan);
    if (panel->plan->reduces_in_cluster || launch->overlap_cols || !(d->flags & TM_VECTORS || by_columns))
        return TILEMM_OK;
    const int64_t bytes = tm_types[d->type].bytes;
    /* TMA stores 16 bytes at a time, even past the end of a row, so a ragged last chunk is not left to it. */
    const bool is_ragged = !by_columns && product->n * bytes % 16;
    launch->quick_tiles = is_ragged || by_columns ? TM_QUICK_NO_TILE : quick_tiles_of(panel->plan, product);
    launch->d_map_cols = (int32_t)(is_ragged ? tm_max(product->n - 128 / bytes + 1, 0) : product->n);
    const int64_t layers = product->groups.list ? 1 : product->schedule.work_tiles / product->schedule.tiles.value;
    launch->d_streams =
        (double)(product->m * product->n) * (double)(layers * bytes) > 0.5 * (double)panel->properties->l2_bytes;
    if (by_columns)
        return encode(&launch->d_map,
                      (tensor){d->data, bytes, product->m, product->n, layers, d->col_stride, d->batch_stride,
                               .box_rows = 32, .is_narrow = true},
                      0);
    const tensor stack = {d->data, bytes,         product->n,      product->m,
                          layers,  d->row_stride, d->batch_stride, .box_rows = 16};
    return encode(&launch->d_map, product->groups.list ? ragged(stack, product->m) : stack, 0);
}

tilemm_status tm_encode_weights_maps(const tm_panel *panel, tm_weights_product *launch) {
    const tm_product *product = &launch->product;
    const int bits = TM_HAS_NIBBLES(product->b.flags) ? 4 : 8;
    const int step_k = TM_WEIGHTS_STEP_K(panel->plan->kernel->tile_m, bits);
    launch->step_bytes = 0;
    for (int is_b = launch->rows != NULL; is_b < 2; is_b++) {
        const int boxes = is_b && launch->gate == TILEMM_GATE_HALVES ? 2 : 1;
        const tm_operand *operand = is_b ? &product->b : &product->a;
        const bool has_nibbles = TM_HAS_NIBBLES(operand->flags);
        const int64_t rows = is_b ? product->n : product->m;
        const tensor stack = {
            .data = operand->data,
            .bytes = tm_types[operand->type].bytes,
            .inner = has_nibbles ? TM_NIBBLE_ROW_BYTES(product->k) : product->k,
            .outer = rows,
            .layers = operand->batch_stride ? panel->job->batch : 1,
            .outer_stride = operand->mn_stride,
            .layer_stride = operand->batch_stride,
            .box_rows = (int)tm_min(rows, is_b ? panel->plan->kernel->tile_n / boxes : panel->plan->kernel->tile_m),
            .is_unswizzled = has_nibbles,
            .is_narrow = is_b && step_k == 64};
        TM_TRY(encode(is_b ? &launch->b_map : &launch->a_map, stack, CU_MAP_PROMOTE_128));
        launch->step_bytes += boxes * stack.box_rows * step_k * (is_b ? bits : 16) / 8;
    }
    return TILEMM_OK;
}
