/* The modelled time of the direct kernels. A block's work occupies its multiprocessor; its waits for memory overlap the
 * work of the blocks beside it. model.h explains the terms. */
#include "cuda/plan/cost.h"

static const tm_family_terms *terms_of(const tm_sizes *s, const tm_plan *plan) {
    return &s->model->families[plan->kernel->family];
}

static bool loads_vectors(const tm_sizes *s, const tm_plan *plan, bool is_b) {
    const bool a = s->query->a.has_vectors || plan->a.packed, b = s->query->b.has_vectors || plan->b.packed;
    if (plan->kernel->family == TM_FAMILY_gemv_k) return a && b && plan->a.k_major && plan->b.k_major;
    return (is_b ? b : a) && !(plan->kernel->family == TM_FAMILY_fma && (is_b ? plan->b : plan->a).k_major);
}

/* How far apart the elements are that neighbouring lanes read, if they are in different rows or matrices. */
static double lane_gap_bytes(const tm_sizes *s, const tm_plan *plan, bool is_b) {
    const tm_family family = plan->kernel->family;
    const bool k_major = (is_b ? plan->b : plan->a).k_major;
    const double row_bytes = (double)tm_row_bytes(s, is_b);
    if (family == TM_FAMILY_gemv_k) return k_major ? 0 : row_bytes;
    if (family == TM_FAMILY_outer) return k_major && is_b ? row_bytes : 0;
    if (family != TM_FAMILY_small_batched) return 0;
    return k_major || s->down * s->across == 1 ? s->k * s->plane_bytes : 0;
}

/* The clocks to load one operand's tile over `k`, in so many steps. */
static double load_clocks(const tm_sizes *s, const tm_plan *plan, bool is_b, double k, double steps) {
    const tm_family_terms *terms = terms_of(s, plan);
    const bool k_major = (is_b ? plan->b : plan->a).k_major;
    const double mn_size = is_b ? s->cols : s->rows, alone = k_major ? terms->k_major_clocks : terms->mn_major_clocks;
    const double each = loads_vectors(s, plan, is_b) ? terms->vector_byte_clocks * s->plane_bytes : alone;
    const double lines = smaller(lane_gap_bytes(s, plan, is_b) / 128, 1);
    return mn_size * k * (each + terms->scattered_clocks * lines) +
           (k_major ? mn_size * steps : k) * terms->stretch_clocks;
}

/* The k that one warp takes at a time. Warps that share out k skip what lies past its end. */
static int warp_k(const tm_kernel *kernel) {
    if (kernel->family == TM_FAMILY_unaligned_mma) return TM_UNALIGNED_SIDE;
    if (kernel->family == TM_FAMILY_strip) return 16;
    const bool is_gemv = kernel->family == TM_FAMILY_gemv_k || kernel->family == TM_FAMILY_gemv_mn;
    return is_gemv ? kernel->tile_k * 32 / kernel->threads : kernel->tile_k;
}

static double tiles_of_block(const tm_kernel *kernel) { return larger(kernel->tiles_per_block, 1); }

/* Warps whose tiles lie outside D have less to do. */
static double busy_warps(const tm_sizes *s, const tm_kernel *kernel) {
    if (kernel->family != TM_FAMILY_unaligned_mma_tiled) return kernel->threads / 32.0;
    const double idle = 1 - s->rows * s->cols / (kernel->tile_m * kernel->tile_n);
    return kernel->threads / 32.0 * (1 - smaller(s->model->direct.idle_warp_saving, 1) * idle);
}

static double work_seconds(const tm_sizes *s, const tm_plan *plan) {
    const tm_kernel *kernel = plan->kernel;
    const tm_family_terms *terms = terms_of(s, plan);
    const double k = smaller((double)plan->slice_k, s->k), step = warp_k(kernel), steps = whole(k / step);
    const double cols = tm_multiplied_cols(kernel, s->cols);
    const double at_peak =
        steps * step * kernel->tile_m * cols / tm_multiply_adds_per_clock(s->properties, kernel, plan->recipe);
    const double loads =
        load_clocks(s, plan, false, k, steps) + load_clocks(s, plan, true, k, steps) +
        (steps * step > k ? (terms->ragged_row_clocks + terms->ragged_k_clocks * step) * (s->rows + s->cols) : 0);
    const double stores =
        s->rows * s->cols *
            (s->out_bytes * terms->byte_store_clocks + (s->d_alignment < 16 ? terms->lone_store_clocks : 0)) +
        (s->across > 1 ? s->rows * terms->piece_store_clocks : 0);
    /* Arithmetic that hides behind loads on an H100 is the limit on a chip with less of it. There a kernel gets no
     * nearer to mma.sync's peak than the one that is tuned for that. */
    const double least = at_peak * (kernel->pipe == TM_PIPE_MMA ? s->model->mma.slowness : 1);
    const double arithmetic = s->factors->arithmetic * terms->slowness * at_peak,
                 moving = s->factors->moving * (loads + stores);
    /* Some of the strip kernel's warps store while the others multiply. */
    const double per_tile =
        larger(kernel->family == TM_FAMILY_strip ? overlapped(arithmetic, moving) : arithmetic + moving, least);
    const double per_block = s->factors->moving * (terms->block_clocks + busy_warps(s, kernel) * terms->warp_clocks);
    return (tiles_of_block(kernel) * per_tile + per_block) * s->seconds_per_clock;
}

/* Copies to shared memory run ahead, behind the block's own work. */
static bool copies_ahead(const tm_kernel *kernel) {
    return kernel->family == TM_FAMILY_fma || kernel->family == TM_FAMILY_dmma ||
           kernel->family == TM_FAMILY_unaligned_tf32 || kernel->family == TM_FAMILY_unaligned_mma_tiled;
}

/* What a block's time exceeds its work by, if it is alone on its multiprocessor. */
static double wait_seconds(const tm_sizes *s, const tm_plan *plan, double work) {
    const tm_kernel *kernel = plan->kernel;
    const tm_family_terms *terms = terms_of(s, plan);
    const tm_direct_terms *all = &s->model->direct;
    const double stored_bytes = tiles_of_block(kernel) * s->rows * s->cols * s->out_bytes;
    const double gaps = kernel->threads < 128 ? work * all->idle_scheduler * (128.0 / kernel->threads - 1) : 0;
    const double reduction_us =
        plan->reduces_in_cluster ? terms->cluster_reduction_us + all->reduction_block_us * plan->splits : 0;
    const double rounds = kernel->family == TM_FAMILY_strip ? whole(s->cols / TM_STRIP_STAGE_COLS)
                                                            : (double)plan->slice_k / kernel->tile_k;
    const double cold = s->cold * (1 - smaller(all->prefetch_saving, 1) * s->prefetched);
    const double loading = rounds * 1e-6 * terms->round_us * s->factors->waiting * (1 + all->cold_round * cold);
    const double row_us =
        kernel->family == TM_FAMILY_outer ? s->rows * (all->outer_row_us + all->outer_term_us * s->k) : 0;
    return gaps + stored_bytes * terms->drain_byte_clocks * s->seconds_per_clock +
           1e-6 * (terms->wave_us + reduction_us + row_us) +
           (copies_ahead(kernel) ? overlapped(work, loading) - work : loading);
}

/* The time of the busiest multiprocessor. It has only eight places for blocks of clusters. */
static double busy_seconds(const tm_sizes *s, const tm_plan *plan, double grid) {
    const int cluster = plan->reduces_in_cluster ? plan->splits : 1;
    const int resident = (int)tm_min(plan->kernel->resident_blocks, plan->reduces_in_cluster ? 8 : 32);
    const double waves = whole(grid / (larger(tm_clusters_held(s->properties, cluster, resident), 1) * cluster));
    const double share = cluster > 1 ? (double)tm_busiest_share(s->properties, (int64_t)smaller(grid, 1e15), cluster)
                                     : whole(grid * s->per_multiprocessor);
    const double blocks = larger(share, smaller(1 + terms_of(s, plan)->crowding * grid, resident));
    const double work = work_seconds(s, plan), alone = smaller(waves, blocks);
    const double reduced_bytes = plan->reduces_in_cluster ? blocks * s->rows * s->cols * s->out_bytes : 0;
    const double per_round = 128.0 / plan->kernel->threads; /* blocks that give each of four schedulers a warp */
    const double idle = per_round > 1 && share > per_round ? whole(share / per_round) * per_round - share : 0;
    return (alone + s->model->direct.uneven_schedulers * idle) * work +
           reduced_bytes * s->model->direct.reduction_byte_clocks * s->seconds_per_clock +
           overlapped((blocks - alone) * work, waves * wait_seconds(s, plan, work));
}

/* What one operand's tile costs L2, for each k. */
static double l2_clocks(const tm_sizes *s, const tm_plan *plan, bool is_b) {
    const tm_family_terms *terms = terms_of(s, plan);
    const bool k_major = (is_b ? plan->b : plan->a).k_major, is_cut = (is_b ? s->across : s->down) > 1;
    const double mn_size = is_b ? s->cols : s->rows;
    const int64_t row_bytes = tm_row_bytes(s, is_b);
    const double pieces =
        k_major ? mn_size / plan->kernel->tile_k * terms->l2_row_clocks : is_cut * terms->l2_piece_clocks;
    const double waste =
        (row_bytes % 128 ? terms->straddling_loads : 0) + (row_bytes % 32 == 16 ? terms->half_sector_loads : 0);
    return mn_size * s->plane_bytes * terms->l2_byte_clocks * (1 + (k_major || is_cut ? waste : 0)) + pieces;
}

/* Of the tile that most blocks read, if it comes in vectors: those bypass L1. */
static double shared_vector_bytes(const tm_sizes *s, const tm_plan *plan) {
    const bool is_b = s->down > s->across;
    if (!copies_ahead(plan->kernel) || !loads_vectors(s, plan, is_b)) return 0;
    return (is_b ? s->cols : s->rows) * s->k * s->plane_bytes;
}

/* L2 serves the readers of one line in turn. */
static double hot_line_seconds(const tm_sizes *s, const tm_plan *plan) {
    const tm_direct_terms *all = &s->model->direct;
    const double bytes = shared_vector_bytes(s, plan);
    return 1e-6 * all->hot_reader_us * larger(s->down, s->across) * bytes / (bytes + all->hot_reader_bytes);
}

static double traffic_seconds(const tm_sizes *s, const tm_plan *plan) {
    const tm_kernel *kernel = plan->kernel;
    const tm_family_terms *terms = terms_of(s, plan);
    const double clocks_per_k = l2_clocks(s, plan, false) + l2_clocks(s, plan, true);
    const double from_l2 = s->work_tiles * s->per_multiprocessor * smaller((double)plan->slice_k, s->k) * clocks_per_k *
                           s->seconds_per_clock;
    const bool has_vectors = (s->m > s->n ? s->query->a : s->query->b).has_vectors;
    const double streaming = terms->streaming + (has_vectors ? 0 : terms->unaligned_streaming);
    const double width = larger(kernel->tile_m, kernel->tile_n);
    const bool is_narrow =
        kernel->family == TM_FAMILY_gemv_mn && width * s->plane_bytes < 64 && larger(s->m, s->n) > width;
    const double waste =
        (is_narrow ? s->model->direct.narrow_waste : 1) * (plan->splits > 1 ? 1 + s->model->direct.split_waste : 1);
    const double further = s->d_alignment < TM_SECTOR_BYTES ? terms->half_sector_stores
                           : s->d_alignment < 128           ? terms->straddling_stores
                                                            : 0;
    const double stores =
        s->n * s->out_bytes > 128 ? further * s->m * s->n * s->batch * s->out_bytes * s->seconds_per_byte : 0;
    const double early = smaller(terms->prefetch_hiding, 1) * s->prefetched * s->in_place_bytes * s->seconds_per_byte;
    const double from_memory = waste * streaming * (s->traffic_seconds - early) + stores;
    return s->factors->traffic * closely_overlapped(overlapped(from_l2, hot_line_seconds(s, plan)), from_memory);
}

/* The blocks of the first wave that ask for the same rows are served in turn. */
static double queueing_us(const tm_sizes *s, const tm_plan *plan) {
    const tm_direct_terms *all = &s->model->direct;
    const double readers = larger(s->down, s->across) * s->per_multiprocessor;
    const double bytes = shared_vector_bytes(s, plan);
    return s->cold * all->cold_reader_us * smaller(readers, all->most_cold_readers) +
           all->vector_reader_us * smaller(readers, plan->kernel->resident_blocks) * bytes /
               (bytes + all->vector_reader_bytes);
}

double tm_direct_seconds(const tm_sizes *s, const tm_plan *plan) {
    const tm_family_terms *terms = terms_of(s, plan);
    const tm_direct_terms *all = &s->model->direct;
    const double grid = whole(s->work_tiles / tiles_of_block(plan->kernel));
    const double start_us = s->factors->start * terms->start_us + s->cold * terms->cold_start_us +
                            queueing_us(s, plan) + (s->d_alignment < 16 ? terms->unaligned_start_us : 0) +
                            terms->full_start_us * smaller(grid * s->per_multiprocessor, 1) +
                            late_share(s, plan, grid) * terms->late_start_us;
    const double busy = busy_seconds(s, plan, grid), traffic = traffic_seconds(s, plan);
    return 1e-6 * start_us + closely_overlapped(busy, traffic) + all->exposure * smaller(busy, traffic);
}
