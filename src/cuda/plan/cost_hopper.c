/* The modelled time of the Hopper kernel, in clocks unless named otherwise. model.h explains the terms. */
#include "cuda/plan/cost.h"

/* How a plan fills the chip. */
typedef struct {
    double waves;
    double resident;     /* the blocks that share a multiprocessor */
    double load;         /* the part of the chip that is busy */
    double most_readers; /* the clusters that ask L2 for the same rows at once, and are served in turn */
} occupancy;

/* The rows of 128 bytes that one operand's tile has in a step, and the part of them that touch a second cache line. */
typedef struct {
    double rows, straddling;
} fetch;

/* TMA is as slow at filling up short rows. */
static double straddling_of(const tm_sizes *s, tm_route route, int64_t bytes, int tile_mn) {
    const tm_hopper_terms *terms = &s->model->hopper;
    if (bytes < 128 && !route.by_cp_async) return bytes % 32 ? terms->short_ragged_row : terms->short_row;
    if (bytes % 128 && !((route.packed || route.prepacked) && bytes >= 1024))
        return bytes % 32 ? 1 : bytes % 64 ? terms->sector_straddling : terms->half_line_straddling;
    if (route.k_major || tile_mn % 64 == 0) return 0;
    return tile_mn % 32 ? terms->tile_sector_straddling : terms->tile_half_line_straddling;
}

static fetch fetch_of(const tm_sizes *s, const tm_plan *plan, bool is_b) {
    const tm_route route = is_b ? plan->b : plan->a;
    const double box = plan->kernel->tile_k, mn_size = is_b ? s->cols : s->rows;
    return (fetch){route.k_major ? mn_size : whole(mn_size / box) * smaller(box, s->k),
                   straddling_of(s, route, tm_row_bytes(s, is_b), is_b ? plan->kernel->tile_n : plan->kernel->tile_m)};
}

/* The planes of each operand that pass through the ring for one step of k. */
static double loads_of(const tm_recipe *recipe) { return recipe->has_digits ? recipe->products : recipe->planes; }

static bool shares_loads(const tm_plan *plan) { return plan->cluster_m * plan->cluster_n > 1; }

/* What L2 is asked for. Multicasts save requests, and so do the blocks of a wave whose requests for a row merge. */
static double requests_of(const tm_sizes *s, const tm_plan *plan, const occupancy *fill, fetch rows, bool is_b) {
    const tm_hopper_terms *terms = &s->model->hopper;
    const double own = is_b ? s->across : s->down, other = is_b ? s->down : s->across;
    const double readers =
        smaller(other, larger(terms->least_readers, s->properties->multiprocessors * fill->load / own)) *
        (plan->reduces_in_cluster ? terms->split_cluster_readers : 1);
    const int width = is_b ? plan->cluster_m : plan->cluster_n;
    const double merging =
        terms->lone_merging + (fill->waves <= 1 && rows.straddling == 0 ? terms->in_step_merging : 0);
    const double saving = width == 1   ? terms->lone_saving + merging * readers
                          : width == 2 ? terms->pair_saving + terms->pair_merging * readers
                                       : terms->quad_saving + terms->quad_merging * readers;
    const double further = terms->straddling_requests + (width == 1 ? terms->lone_straddling_requests : 0);
    return rows.rows * (1 + further * rows.straddling) / saving;
}

static double step_clocks(const tm_sizes *s, const tm_plan *plan, const occupancy *fill, fetch a, fetch b) {
    const tm_hopper_terms *terms = &s->model->hopper;
    const tm_kernel *kernel = plan->kernel;
    const tm_recipe *recipe = plan->recipe;
    const double resident = fill->resident, load = fill->load;
    const double loads = loads_of(recipe);
    const double stages = 1 + terms->further_plane * (loads - 1);
    const double a_rows = a.rows * (1 + terms->straddling_delivery * a.straddling);
    const double b_rows = b.rows * (1 + terms->straddling_delivery * b.straddling);
    const double a_copied = plan->a.by_cp_async ? a_rows : 0, b_copied = plan->b.by_cp_async ? b_rows : 0;
    const double boxes_copied =
        whole(larger(plan->a.by_cp_async * s->rows, plan->b.by_cp_async * s->cols) / kernel->tile_k);
    const double copying =
        resident *
        ((terms->copy_warp_clocks * larger(a_copied, b_copied) +
          terms->copy_box_clocks * boxes_copied * kernel->tile_k) *
             (kernel->tile_m > 64 ? 0.5 : 1) +
         terms->copy_row_clocks * (larger(a_copied, b_copied) + terms->second_copy * smaller(a_copied, b_copied)));
    const double arithmetic = s->factors->arithmetic * resident * recipe->products *
                              (1 + terms->throttle * load * load) *
                              (kernel->tile_m * kernel->tile_n / 32.0 + terms->wgmma_gap_clocks);
    const double delivery = resident * stages *
                                (terms->tile_row_clocks * (kernel->tile_m + kernel->tile_n) +
                                 terms->fetched_row_clocks * (a_rows + b_rows)) +
                            copying;
    const fetch shared = s->down > s->across ? b : a;
    const double requests = requests_of(s, plan, fill, a, false) + requests_of(s, plan, fill, b, true);
    const double from_l2 =
        loads * (resident * requests * (terms->request_clocks + terms->busy_request_clocks * load) +
                 (terms->reader_clocks + terms->straddling_reader_clocks * shared.rows * shared.straddling) *
                     fill->most_readers);
    if (recipe->method == TM_METHOD_SPLIT_IN_KERNEL) {
        const double boxes = whole(s->cols / 32);
        const double width = kernel->tile_n > 64 || s->n > 32 ? kernel->tile_n : rounded_up(s->n, 16);
        const double multiplying =
            terms->splitter_arithmetic * arithmetic * width / kernel->tile_n + terms->splitter_conflict_clocks * boxes;
        const double splitting = terms->splitter_step_clocks + terms->splitter_row_clocks * kernel->tile_m +
                                 terms->splitter_column_clocks * width + terms->splitter_box_clocks * boxes +
                                 terms->splitter_copying * copying;
        return sqrt(
            sqrt(fourth(multiplying) + fourth(s->factors->waiting * splitting) + fourth(delivery) + fourth(from_l2)));
    }
    const int in_flight = kernel->shared_bytes / TM_HOPPER_STAGE_BYTES(kernel->tile_m, kernel->tile_n) - 1;
    const double latency =
        s->factors->waiting * stages / in_flight *
        (terms->latency_clocks + terms->cold_latency_clocks * s->cold + terms->busy_latency_clocks * load);
    const double transposing = tm_transposes_a(plan) ? terms->transposing_step_clocks : 0;
    const double fourth_powers =
        overlapped(fourth(arithmetic), fourth(from_l2)) + fourth(delivery) + fourth(latency) + fourth(transposing);
    const double coupling = shares_loads(plan) ? terms->cluster_step_clocks +
                                                     terms->cluster_block_clocks * plan->cluster_m * plan->cluster_n
                                               : 0;
    return sqrt(sqrt(fourth_powers)) + loads * coupling + terms->copy_exposure * copying + terms->l2_exposure * from_l2;
}

static double store_clocks(const tm_sizes *s, const tm_plan *plan, double resident) {
    const tm_hopper_terms *terms = &s->model->hopper;
    if (plan->reduces_in_cluster)
        return terms->reduction_clocks + terms->reduction_block_clocks * plan->splits +
               s->rows *
                   (terms->reduction_send_clocks * plan->kernel->tile_n + terms->reduction_store_clocks * s->cols);
    const double chunks = plan->recipe->groups * whole(s->cols * s->out_bytes / 128), warp_rows = smaller(s->rows, 16);
    if (plan->overlap_cols)
        return chunks * resident * (1 + terms->sector_edge_cols / s->n) *
               (terms->sector_warp_row_clocks * warp_rows + terms->sector_row_clocks * s->rows);
    if (s->d_alignment < 16)
        return chunks * resident * (terms->hand_warp_row_clocks * warp_rows + terms->hand_row_clocks * s->rows);
    return chunks * (terms->chunk_clocks + terms->chunk_row_clocks * s->rows);
}

/* Operands that outgrow L2 come from memory again: for later waves, and for each pass over a plane of digits. */
static double rereading_seconds(const tm_sizes *s, const tm_plan *plan, double waves) {
    const tm_hopper_terms *terms = &s->model->hopper;
    const tm_recipe *recipe = plan->recipe;
    const double row_bytes = s->k * s->plane_bytes * recipe->planes, l2_bytes = (double)s->properties->l2_bytes;
    const double bytes = (s->m + s->n) * s->batch * row_bytes;
    double times =
        smaller(s->m, s->n) * row_bytes > l2_bytes / 2 ? terms->wave_rereading * larger(waves - 1, 0) / waves : 0;
    if (recipe->has_digits && bytes > l2_bytes * whole(waves / plan->splits))
        times += terms->digit_rereading * ((double)recipe->products / recipe->planes - 1);
    return times * bytes * s->seconds_per_byte;
}

/* The blocks of a wave share rows through L2 only while they keep in step. Long tiles drift apart, wave by wave, and
 * the faster the more they load for their arithmetic. */
static double drift_seconds(const tm_sizes *s, const tm_plan *plan, double waves) {
    if (waves <= 1 || s->down <= plan->cluster_m || s->across <= plan->cluster_n) return 0;
    const tm_hopper_terms *terms = &s->model->hopper;
    const double l2_bytes = (double)s->properties->l2_bytes, bytes = s->in_place_bytes + s->packed_bytes;
    const double rows = loads_of(plan->recipe) * (s->rows / plan->cluster_n + s->cols / plan->cluster_m);
    const double requested = s->work_tiles * (double)plan->slice_k * s->plane_bytes * rows;
    const double hunger = 64 * rows / (plan->recipe->products * plan->kernel->tile_m * plan->kernel->tile_n);
    const double drift = hunger * hunger * requested / (waves * terms->drift_share_of_l2 * l2_bytes);
    const double misses =
        terms->drift_misses * drift / (1 + drift) * (waves - 1) / waves * smaller(bytes / l2_bytes, 1);
    return misses * requested * s->seconds_per_byte;
}

/* Few blocks, or blocks out of step, read memory less well. So do short, unaligned pieces of the larger operand. */
static double traffic_waste(const tm_sizes *s, const tm_plan *plan, double load, double straddling) {
    const tm_hopper_terms *terms = &s->model->hopper;
    const bool k_major = (s->m > s->n ? plan->a : plan->b).k_major;
    const int tile_mn = s->m > s->n ? plan->kernel->tile_m : plan->kernel->tile_n;
    const int blocks = plan->cluster_m * plan->cluster_n;
    const double out_of_step = blocks == 1 ? 1 : blocks == 2 ? terms->pair_streaming : 0;
    const double pieces = k_major ? 0 : (terms->piece_rows + terms->straddling_piece_rows * straddling) / tile_mn;
    const double read = s->in_place_bytes + s->packed_bytes,
                 reads = read / (read + s->m * s->n * s->batch * s->out_bytes);
    return s->factors->traffic * terms->streaming +
           reads * (pieces + out_of_step * (terms->unshared_streaming + terms->unshared_straddling * straddling)) +
           terms->sparse_streaming * larger(1 - load, 0);
}

/* A sector that leaves L2 half written is read from memory again, and the warp that stores its other half waits. */
static double partial_sector_seconds(const tm_sizes *s) {
    if (s->d_alignment >= 16 || s->across <= 1) return 0;
    const double bytes = s->m * s->n * s->batch * s->out_bytes - (double)s->properties->l2_bytes;
    return s->model->hopper.partial_sector_exposure * larger(bytes, 0) * s->seconds_per_byte;
}

static double start_us(const tm_sizes *s, const tm_plan *plan, const occupancy *fill) {
    const tm_hopper_terms *terms = &s->model->hopper;
    const double load = fill->load, directions = (plan->cluster_m > 1) + (plan->cluster_n > 1);
    const double clusters = plan->reduces_in_cluster
                                ? load * (terms->split_cluster_wave_us * (fill->waves - 1) +
                                          terms->split_cluster_block_us * load * load * plan->splits)
                                : directions * (terms->cluster_start_us + terms->busy_cluster_start_us * load) +
                                      terms->cluster_block_us * load * (plan->cluster_m * plan->cluster_n - 1);
    const double crowding = late_share(s, plan, s->work_tiles) * terms->late_start_us +
                            (plan->kernel->resident_blocks > 1 ? terms->crowded_start_us * load : 0);
    return s->factors->start * terms->start_us + clusters + crowding +
           s->cold * (terms->cold_start_us + terms->cold_reader_us * fill->most_readers);
}

static occupancy occupancy_of(const tm_sizes *s, const tm_plan *plan) {
    const tm_hopper_terms *terms = &s->model->hopper;
    const int blocks = plan->reduces_in_cluster ? plan->splits : plan->cluster_m * plan->cluster_n;
    const double chips = s->work_tiles / (larger(tm_clusters_held(s->properties, blocks, 1), 1) * blocks);
    const double turns = plan->recipe->groups > 1 ? smaller(whole(chips), chips + terms->longest_group) : whole(chips);
    const double tiles = smaller(s->down * s->across * s->batch * plan->splits, s->work_tiles);
    const double busy = (tiles + terms->filler_load * (s->work_tiles - tiles)) / turns;
    occupancy fill = {.waves = turns, .resident = 1, .load = busy * s->per_multiprocessor};
    if (plan->kernel->resident_blocks > 1) {
        fill.waves = whole(turns / plan->kernel->resident_blocks);
        fill.resident = larger(turns / fill.waves, terms->second_block_crowding);
    }
    fill.most_readers = larger(smaller(s->across, busy) / plan->cluster_n, smaller(s->down, busy) / plan->cluster_m);
    return fill;
}

/* A last step costs less if k ends inside it. */
static double steps_of(const tm_sizes *s, const tm_plan *plan) {
    const double slice_k = (double)plan->slice_k, lacking = larger(slice_k - s->k / plan->splits, 0);
    const double saving = tm_skips_k_steps(plan) ? smaller(s->model->hopper.skipped_k_saving, 1) : 0;
    return (slice_k - saving * lacking) / plan->kernel->tile_k;
}

double tm_hopper_seconds(const tm_sizes *s, const tm_plan *plan) {
    const tm_hopper_terms *terms = &s->model->hopper;
    const occupancy fill = occupancy_of(s, plan);
    const fetch a = fetch_of(s, plan, false), b = fetch_of(s, plan, true);
    const double loop = steps_of(s, plan) * step_clocks(s, plan, &fill, a, b);
    const double store = s->factors->moving * store_clocks(s, plan, fill.resident);
    const double unshifting =
        plan->recipe->method == TM_METHOD_ROUNDED_SPLIT ? terms->unshift_column_clocks * plan->kernel->tile_n : 0;
    const double restart = fill.waves > 1 ? terms->second_tile_clocks / steps_of(s, plan) : 0;
    const double work = fill.waves * (terms->tile_clocks + loop + unshifting + store) + restart;
    const double traffic =
        traffic_waste(s, plan, fill.load, (s->m > s->n ? a : b).straddling) *
        (s->traffic_seconds + rereading_seconds(s, plan, fill.waves) + drift_seconds(s, plan, fill.waves));
    return 1e-6 * start_us(s, plan, &fill) + closely_overlapped(work * s->seconds_per_clock, traffic) +
           terms->last_store_exposure * store * s->seconds_per_clock + partial_sector_seconds(s);
}
