/* Properties of the CUDA planner on random problems: a plan within the device's limits, the same arithmetic under any
 * memory limit, and a schedule that covers each tile and each k once. */
#include "cuda/plan/arguments.h"
#include "cuda/plan/cache.h"
#include "cuda/plan/model.h"
#include "cuda/plan/names.h"
#include "cuda/plan/residue_arguments.h"
#include "cuda/plan/tail.h"
#include "job/canonical.h"
#include "job/validate.h"

#include "cases.h"
#include "check.h"
#include "layout.h"

static const tm_device_properties chips[] = {
    {.capability = 90, .multiprocessors = 132, .shared_bytes = 232448, .has_wgmma = true},
    {.capability = 90, .multiprocessors = 7, .shared_bytes = 232448, .has_wgmma = true},
    {.capability = 75, .multiprocessors = 40, .shared_bytes = 65536},
    {.capability = 80, .multiprocessors = 108, .shared_bytes = 166912},
    {.capability = 86, .multiprocessors = 1, .shared_bytes = 101376},
    {.capability = 120, .multiprocessors = 170, .shared_bytes = 101376},
};

static char subject[256];
#define HOLDS(condition) (CHECK_THAT(condition, "%s: %s", subject, #condition) ? (void)0 : exit(1))

static int64_t tiles_in(int64_t size, int64_t tile) { return (size + tile - 1) / tile; }

static int64_t random_size(uint64_t *random, double bits) {
    const int64_t size = (int64_t)exp2(bits * random_fraction(random));
    return random_between(random, 0, 1) ? size : round_up(size, 16);
}

static test_case random_case(uint64_t *random) {
    static const char letters[] = "rrccddeeRCuns";
    const mode *how = &modes[random_between(random, 0, mode_count - 1)];
    test_case test = plain_case("", how, 1, 1, 1);
    do {
        test.m = random_size(random, 17);
        test.n = random_size(random, 17);
        test.k = random_size(random, 19);
        test.batch = random_between(random, 0, 3) ? 1 : random_size(random, 18);
    } while (test.batch * (test.m * test.k + test.k * test.n + test.m * test.n) > (int64_t)1 << 33);
    for (int letter = 0; letter < 4; letter++)
        test.layouts[letter] = letters[random_between(random, 0, sizeof letters - 2)];
    if (random_between(random, 0, 2) == 0) add_epilogue(&test, ROWS);
    if (random_between(random, 0, 3) == 0) test.operands[random_between(random, A, B)].broadcast = BATCHES;
    if (is_integer(test.operands[A].type) && random_between(random, 0, 3) == 0)
        test.modulus = random_modulus(how, random);
    return test;
}

/* The operands get addresses that nothing follows. */
static tm_job job_of(const test_case *test, uint32_t flags) {
    tilemm_matrix matrices[OPERANDS];
    for (int operand = 0; operand < OPERANDS; operand++) {
        matrices[operand] = make_layout(test, operand, test->layouts[operand <= C ? operand : operand - 1]).matrix;
        if (matrices[operand].type) matrices[operand].data = (void *)((uintptr_t)(operand + 1) << 42);
    }
    tilemm_problem problem = tilemm_product(test->m, test->n, test->k, matrices[A], matrices[B], matrices[D]);
    problem.batch = test->batch;
    problem.flags = flags;
    problem.modulus = test->modulus;
    problem.accuracy = test->accuracy;
    problem.c = matrices[C];
    problem.bias = matrices[BIAS];
    problem.beta = tilemm_integer(matrices[C].type != TILEMM_ABSENT);
    tm_job job;
    HOLDS(tm_read_problem(&problem, &job) == TILEMM_OK);
    job.scratch_limit_bytes = 2000000000;
    job.threads = 1;
    tm_canonicalise(&job, true);
    return job;
}

static tilemm_status make_plan(const tm_job *job, const tm_device_properties *properties, tm_plan *plan) {
    const tm_query query = tm_query_of(job);
    return job->kernel ? tm_force_plan(job, &query, properties, plan) : tm_choose_plan(&query, properties, plan);
}

static bool are_alike(const tm_plan *x, const tm_plan *y) {
    return memcmp(&x->head, &y->head, sizeof x->head) == 0 && x->kernel == y->kernel && x->slice_k == y->slice_k &&
           x->reduces_in_cluster == y->reduces_in_cluster && x->cluster_m == y->cluster_m &&
           x->cluster_n == y->cluster_n && x->overlap_cols == y->overlap_cols && x->scratch_bytes == y->scratch_bytes &&
           memcmp(&x->panel, &y->panel, sizeof x->panel) == 0;
}

static void check_name(tm_job job, const tm_device_properties *properties, const tm_plan *plan) {
    char name[128];
    tm_plan forced;
    tm_name_plan(plan, name, sizeof name);
    job.kernel = name;
    HOLDS(make_plan(&job, properties, &forced) == TILEMM_OK && are_alike(&forced, plan));
}

/* Each limit makes another entry, so that the cache fills up more than once. */
static void check_cache(tm_plan_cache *cache, tm_job job, const tm_device_properties *properties, const tm_plan *plan) {
    for (int turn = 0; turn < 8; turn++) {
        tm_plan cached;
        job.scratch_limit_bytes = TM_DEFAULT_SCRATCH_BYTES + (size_t)turn % 4;
        const tm_query query = tm_query_of(&job);
        HOLDS(tm_cached_plan(cache, &query, properties, &cached) == TILEMM_OK && are_alike(&cached, plan));
    }
}

static void check_limits(const tm_job *job, const tm_device_properties *properties, const tm_plan *plan) {
    const tm_kernel *kernel = plan->kernel;
    HOLDS(kernel->shared_bytes <= properties->shared_bytes && kernel->least_capability <= properties->capability);
    HOLDS(kernel->pipe != TM_PIPE_WGMMA || properties->has_wgmma);
    HOLDS(kernel->pipe == TM_PIPE_WGMMA || plan->cluster_m * plan->cluster_n == 1);
    HOLDS(!plan->residue_planes || is_integer(job->a.type) ||
          (job->accuracy == TILEMM_ACCURACY_FAST && !job->batch_invariant));
    HOLDS(plan->splits == 1 || (kernel->flags & TM_SPLITS_K && plan->writes_partials != plan->reduces_in_cluster));
    HOLDS((plan->reduces_in_cluster ? plan->splits : 1) * plan->cluster_m * plan->cluster_n <=
          properties->most_cluster_blocks);
    HOLDS(!plan->b.k_major || plan->cluster_m == 1 || kernel->tile_n / plan->cluster_m % 8 == 0); /* whole swizzles */
    HOLDS(!plan->reduces_in_cluster || !(plan->a.by_cp_async || plan->b.by_cp_async));
    HOLDS((!plan->a.by_cp_async || plan->cluster_n == 1) && (!plan->b.by_cp_async || plan->cluster_m == 1));
    HOLDS(plan->seconds > 0 && isfinite(plan->seconds));
    HOLDS(plan->scratch_bytes <= (int64_t)job->scratch_limit_bytes);
    HOLDS(plan->panel.m >= 1 && plan->panel.m <= job->m && plan->panel.n >= 1 && plan->panel.n <= job->n);
    HOLDS(plan->panel.batch >= 1 && plan->panel.batch <= job->batch);
    if (types[job->a.type].precision != 24) return;
    HOLDS(kernel->scheme != TM_SCHEME_tf32 || job->accuracy == TILEMM_ACCURACY_TF32);
    HOLDS(kernel->scheme != TM_SCHEME_f16x2 || job->accuracy >= TILEMM_ACCURACY_FAST);
    HOLDS(job->accuracy != TILEMM_ACCURACY_STRICT || kernel->pipe == TM_PIPE_FMA);
}

static void check_fair_scratch(const test_case *test, const tm_plan *plan) {
    int64_t operand_bytes = 0;
    for (int operand = 0; operand < OPERANDS; operand++)
        operand_bytes += element_count(operand_extent(test, operand)) * types[test->operands[operand].type].bytes;
    HOLDS(plan->scratch_bytes <= most(2 * operand_bytes, 32 << 20));
}

static long prefetches;

/* It takes whole vectors that hold only the operand's elements, and the blocks have a share of all of them. */
static void check_prefetch(const tm_product *product, int64_t batch, bool is_b) {
    const tm_operand *x = is_b ? &product->b : &product->a;
    const tm_prefetch how = is_b ? product->b_prefetch : product->a_prefetch;
    if (!how.bytes) return;
    prefetches++;
    HOLDS(how.bytes % 16 == 0 && how.block_bytes % 16 == 0 && how.bytes <= 4 << 20);
    HOLDS((int64_t)how.block_bytes * TM_PREFETCHING_BLOCKS >= how.bytes);
    const int64_t sizes[] = {is_b ? product->n : product->m, product->k, batch};
    const int64_t strides[] = {x->mn_stride, x->k_stride, x->batch_stride};
    const int64_t elements = tiles_in(tm_bytes_to_vector(x->data) + how.bytes, types[x->type].bytes);
    int64_t reached = 1;
    for (int round = 0; round < 3; round++)
        for (int axis = 0; axis < 3; axis++)
            if (strides[axis] == reached) reached *= sizes[axis];
    HOLDS(elements <= reached);
}

/* Walks all work tiles of the first panel if there are few, and otherwise checks that the last ones are in range. */
static void check_schedule(const tm_job *whole, const tm_device_properties *properties, const tm_plan *plan) {
    enum { MOST_WALKED = 20000 };
    tm_job job = *whole;
    job.m = plan->panel.m;
    job.n = plan->panel.n;
    job.batch = plan->panel.batch;
    const tm_query query = tm_query_of(whole);
    tm_panel panel = {whole,
                      &job,
                      &query,
                      plan,
                      properties,
                      (char *)((uintptr_t)1 << 46),
                      tm_lay_out_scratch(&query, plan, plan->panel)};
    tm_residue_product planes;
    if (tm_is_by_residues(plan)) {
        HOLDS(tiles_in(job.k, plan->slice_k) == plan->splits && plan->slice_k <= TM_RESIDUE_MOST_K);
        job = tm_slice_of(&job, plan, 0);
        panel = tm_planes_of_panel(&panel, plan->residue_planes, &planes);
        plan = panel.plan;
    }
    tm_planes_product arguments;
    tm_multiply_arguments(&panel, &arguments);
    const tm_product *product = &arguments.product;
    const tm_schedule *schedule = &product->schedule;
    check_prefetch(product, job.batch, false);
    check_prefetch(product, job.batch, true);
    HOLDS(schedule->slice_k % plan->kernel->tile_k == 0 && tiles_in(product->k, schedule->slice_k) == plan->splits);
    HOLDS(!plan->recipe->longest_slice_k || schedule->slice_k <= plan->recipe->longest_slice_k);

    const int64_t rows = tiles_in(product->m, (int64_t)plan->kernel->tile_m * plan->cluster_m);
    const int64_t columns = tiles_in(most(product->n - plan->overlap_cols, 1),
                                     (int64_t)(plan->kernel->tile_n - plan->overlap_cols) * plan->cluster_n);
    HOLDS(!plan->overlap_cols || (!job.c.type && plan->splits == 1 && job.d.col_stride == 1));
    const int64_t work_tiles = rows * columns * job.batch * plan->splits * plan->recipe->groups;
    HOLDS(schedule->work_tiles == work_tiles && work_tiles * plan->cluster_m * plan->cluster_n < (int64_t)1 << 32);
    bool *seen = allocate(MOST_WALKED);
    for (int64_t index = work_tiles > MOST_WALKED ? work_tiles - 500 : 0; index < work_tiles; index++) {
        const tm_work_tile tile = tm_locate(schedule, (uint32_t)index);
        const int64_t slice = ((int64_t)tile.group * plan->splits + tile.split) * job.batch + tile.batch;
        const int64_t row = plan->rasters_along_n ? tile.tile_col : tile.tile_row;
        const int64_t column = plan->rasters_along_n ? tile.tile_row : tile.tile_col;
        const int64_t place = (slice * rows + row) * columns + column;
        if (row >= rows || column >= columns || tile.batch >= job.batch || tile.split >= (uint32_t)plan->splits ||
            tile.out_batch != slice || place >= work_tiles || (work_tiles <= MOST_WALKED && seen[place]))
            HOLDS(!"a work tile is out of range, or comes twice");
        if (work_tiles <= MOST_WALKED) seen[place] = true;
    }
    free(seen);
}

/* Returns whether the plan walks only a triangle of tiles. Those must be the ones that touch the triangle of D. */
static bool check_triangle(tm_job job, const tm_device_properties *properties, tm_triangle triangle) {
    tm_plan plan;
    job.triangle = triangle;
    HOLDS(make_plan(&job, properties, &plan) == TILEMM_OK);
    const tm_query query = tm_query_of(&job);
    const tm_fold fold = tm_fold_of(&query, &plan, plan.panel);
    if (!fold.rows) return false;
    const int64_t down = (int64_t)plan.kernel->tile_m * plan.cluster_m;
    const int64_t across = (int64_t)plan.kernel->tile_n * plan.cluster_n / plan.recipe->parts;
    const int64_t height = plan.rasters_along_n ? across : down, width = plan.rasters_along_n ? down : across;
    const int64_t rows = tiles_in(job.m, height), columns = tiles_in(job.m, width);
    HOLDS(plan.rasters_along_n == (triangle == TM_UPPER_TRIANGLE));
    bool *seen = allocate((size_t)(rows * columns));
    for (uint32_t row = 0; row < tm_folded_rows(fold); row++)
        for (uint32_t column = 0; column < tm_folded_cols(fold); column++) {
            const tm_work_tile tile = tm_unfold(fold, (tm_work_tile){.tile_row = row, .tile_col = column});
            const bool is_inside = tile.tile_row < rows && tile.tile_col < columns;
            HOLDS(is_inside);
            if (is_inside) seen[tile.tile_row * columns + tile.tile_col] = true;
        }
    for (int64_t at = 0; at < rows * columns; at++)
        HOLDS(seen[at] == (at % columns * width < (at / columns + 1) * height));
    free(seen);
    return true;
}

static void check_triangles(const tm_device_properties *properties) {
    int walked = 0;
    for (int round = 0; round < 200; round++) {
        const tilemm_type type = round % 3 ? TILEMM_F32 : TILEMM_C64;
        const int64_t n = 1024 + 24 * (round / 2);
        const tilemm_matrix a = tilemm_by_rows((void *)256, type, 2048);
        const tilemm_problem problem =
            tilemm_product(n, n, 2048, a, tilemm_transposed(a), tilemm_by_rows(a.data, type, n));
        tm_job job;
        HOLDS(tm_read_problem(&problem, &job) == TILEMM_OK);
        job.scratch_limit_bytes = TM_DEFAULT_SCRATCH_BYTES;
        tm_canonicalise(&job, true);
        walked += check_triangle(job, properties, round % 2 ? TM_LOWER_TRIANGLE : TM_UPPER_TRIANGLE);
    }
    HOLDS(walked == 200);
}

static void check_smaller_limit(tm_job job, const tm_device_properties *properties, const tm_plan *plan) {
    tm_plan smaller;
    job.scratch_limit_bytes = (size_t)plan->scratch_bytes / 3;
    const tilemm_status status = make_plan(&job, properties, &smaller);
    if (status == TILEMM_ERROR_MEMORY) return;
    HOLDS(status == TILEMM_OK);
    HOLDS(!smaller.head.m || (is_integer(job.a.type) && tm_is_by_residues(plan)));
    if (smaller.head.m) return;
    if (!is_integer(job.a.type) ||
        !(tm_is_by_residues(plan) || tm_is_by_residues(&smaller))) { /* else both are exact */
        HOLDS(smaller.recipe == plan->recipe && smaller.slice_k == plan->slice_k);
        HOLDS(smaller.kernel->pipe == plan->kernel->pipe && smaller.reduces_in_cluster == plan->reduces_in_cluster);
        HOLDS(smaller.kernel == plan->kernel || plan->kernel->scheme != TM_SCHEME_direct);
        HOLDS(smaller.most_native_share == plan->most_native_share);
    }
    check_limits(&job, properties, &smaller);
    check_schedule(&job, properties, &smaller);

    job.any_bits = true;
    job.scratch_limit_bytes = 0;
    HOLDS(make_plan(&job, properties, &smaller) == TILEMM_OK);
    const tm_extent head = smaller.head;
    for (int piece = 0; piece < (head.m ? 2 : 1); piece++) {
        const tm_job part = head.m ? tm_piece_of(&job, head, piece) : job;
        HOLDS(make_plan(&part, properties, &smaller) == TILEMM_OK);
        check_limits(&part, properties, &smaller);
    }
}

static void check_invariance(test_case test, const tm_device_properties *properties, uint64_t *random) {
    tm_plan plans[2];
    for (int index = 0; index < 2; index++) {
        const tm_job job = job_of(&test, TILEMM_BATCH_INVARIANT);
        HOLDS(make_plan(&job, properties, &plans[index]) == TILEMM_OK);
        HOLDS(!(plans[index].kernel->flags & TM_REORDERS_K) && !plans[index].head.m);
        test.m = random_between(random, 1, least(test.m, 200));
        test.batch = 1;
    }
    HOLDS(plans[0].kernel->scheme == plans[1].kernel->scheme && plans[0].kernel->pipe == plans[1].kernel->pipe);
    HOLDS(plans[0].splits == plans[1].splits && (plans[0].splits == 1 || plans[0].slice_k == plans[1].slice_k));
}

static void check_plan(const test_case *test, const tm_job *job, const tm_device_properties *properties,
                       const tm_plan *plan) {
    check_limits(job, properties, plan);
    check_name(*job, properties, plan);
    check_fair_scratch(test, plan);
    check_schedule(job, properties, plan);
    if (plan->scratch_bytes > 0) check_smaller_limit(*job, properties, plan);
}

/* The pieces make up D, and are not cut again. No limit moves the cut, and a job that may come in parts has none. */
static void check_pieces(const test_case *test, tm_job job, const tm_device_properties *properties, tm_extent head) {
    const tm_job pieces[] = {tm_piece_of(&job, head, false), tm_piece_of(&job, head, true)};
    const bool cuts_rows = head.m < job.m;
    const int64_t skipped = cuts_rows ? head.m * job.d.row_stride : head.n * job.d.col_stride;
    HOLDS(pieces[0].m + pieces[1].m == job.m * (cuts_rows ? 1 : 2) &&
          pieces[0].n + pieces[1].n == job.n * (cuts_rows ? 2 : 1));
    HOLDS(pieces[0].d.data == job.d.data && pieces[1].d.data == (char *)job.d.data + skipped * types[job.d.type].bytes);
    tm_plan plan;
    for (const tm_job *piece = pieces; piece < pieces + COUNT(pieces); piece++) {
        HOLDS(make_plan(piece, properties, &plan) == TILEMM_OK && !plan.head.m && !plan.residue_planes);
        check_plan(test, piece, properties, &plan);
    }
    job.scratch_limit_bytes = 1000;
    HOLDS(make_plan(&job, properties, &plan) == TILEMM_OK && memcmp(&plan.head, &head, sizeof head) == 0);
    job.scratch_limit_bytes = TM_DEFAULT_SCRATCH_BYTES;
    job.is_staged = true;
    HOLDS(make_plan(&job, properties, &plan) == TILEMM_OK && !plan.head.m);
}

int main(void) {
    uint64_t random = 1;
    int cut = 0;
    tm_plan_cache *cache = tm_new_plan_cache();
    for (int round = 0; round < 20000; round++) {
        const test_case test = random_case(&random);
        tm_device_properties properties = chips[round % 2 ? 0 : round / 2 % COUNT(chips)];
        properties.model = &tm_fitted_model;
        properties.most_cluster_blocks = !properties.has_wgmma ? 1 : properties.multiprocessors < 8 ? 2 : 8;
        properties.clock_hz = 1.98e9;
        properties.memory_bytes_per_second = 25e9 * properties.multiprocessors;
        properties.l2_bytes = 400000 * (int64_t)properties.multiprocessors;
        snprintf(subject, sizeof subject,
                 "%s %lldx%lldx%lld, batch %lld, accuracy %d, layout %.4s, on sm_%d with %d multiprocessors",
                 types[test.operands[A].type].name, (long long)test.m, (long long)test.n, (long long)test.k,
                 (long long)test.batch, test.accuracy, test.layouts, properties.capability, properties.multiprocessors);
        const tm_job job = job_of(&test, 0);
        tm_plan plan;
        HOLDS(make_plan(&job, &properties, &plan) == TILEMM_OK);
        cut += plan.head.m > 0;
        if (plan.head.m)
            check_pieces(&test, job, &properties, plan.head);
        else
            check_plan(&test, &job, &properties, &plan);
        if (properties.multiprocessors == 132) check_cache(cache, job, &properties, &plan);
        if (round == 1) check_triangles(&properties);
        if (!is_integer(test.operands[A].type)) check_invariance(test, &properties, &random);
    }
    CHECK_THAT(prefetches > 10000, "only %ld operands were prefetched", prefetches);
    CHECK_THAT(cut > 200, "only %d products were cut", cut);
    free(cache);
    return check_summary();
}
