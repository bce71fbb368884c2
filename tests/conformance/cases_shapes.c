/* Cases about sizes and strides. Their results are exact, so that one lost or doubled term shows at any k. */
#include <math.h>

#include "cases.h"

/* Integers take full-range values, so that every digit is in use. */
static test_case shape_case(const char *name, const mode *how, int64_t m, int64_t n, int64_t k) {
    test_case test = plain_case(name, how, most(m, 1), most(n, 1), most(k, 1));
    if (is_integer(how->d)) set_data(&test, DATA_NORMAL, DATA_NORMAL);
    return test;
}

static test_case tile_case(const char *name, const mode *how, tile_shape tile, int64_t m, int64_t n, int64_t k) {
    test_case test = shape_case(name, how, m, n, k);
    test.tile = tile;
    return test;
}

/* A few tiny cases for the memory and race checkers, which are slow. */
static void add_checker_cases(case_list *list, const mode *how, tile_shape tile, effort needed) {
    const effort level = needed == EFFORT_FULL && how->accuracy == TILEMM_ACCURACY_DEFAULT ? EFFORT_FULL : EFFORT_SMALL;
    test_case over = tile_case("edges", how, tile, tile.m + 1, tile.n + 1, 2 * tile.k + 1);
    over.one_layout = true;
    add_case(list, needed == EFFORT_FULL ? EFFORT_FULL : level, over);
    test_case under = tile_case("edges", how, tile, tile.m - 1, tile.n - 1, tile.k - 1);
    add_epilogue(&under, BATCHES | ROWS);
    under.batch = 2;
    under.one_layout = true;
    set_layouts(&under, "CCRR CRRR RCRR RRRR ccrr crrr rcrr rrrr");
    add_case(list, level, under);
    /* Some kernels take only even sizes, and no epilogue. */
    add_case(list, needed, tile_case("edges", how, tile, tile.m - 1, tile.n - 2, tile.k - 2));
}

void add_tile_edges(case_list *list, const mode *how, tile_shape tile, effort needed) {
    const int64_t ms[] = {tile.m, tile.m - 1, tile.m + 1, 1, 2 * tile.m + 1};
    const int64_t ns[] = {tile.n, tile.n - 1, tile.n + 1, 1, 2 * tile.n + 1};
    const int64_t ks[] = {tile.k, tile.k - 1, tile.k + 1, 1, 2 * tile.k + 3};
    for (int row = 0; row < COUNT(ms); row++)
        for (int column = 0; column < COUNT(ns); column++) {
            test_case test = tile_case("edges", how, tile, ms[row], ns[column], ks[(2 * row + 4 * column) % COUNT(ks)]);
            set_layouts(&test, row == column        ? ALIGNED_LAYOUTS " " ODD_LAYOUTS " rrcc CRCC"
                               : (row + column) % 2 ? ALIGNED_LAYOUTS
                                                    : ODD_LAYOUTS);
            const bool is_quick =
                row == column ? needed != EFFORT_FULL || row == 2 : needed == EFFORT_SMALL && row < 3 && column < 3;
            add_case(list, is_quick ? EFFORT_QUICK : EFFORT_FULL, test);
        }
    static const int k_tiles[] = {1, 2, 3, 4, 5, 9, 255};
    for (int index = 0; index < COUNT(k_tiles); index++) {
        const bool deep = k_tiles[index] == 255;
        test_case test = tile_case("k_tiles", how, tile, deep ? least(tile.m, 24) : tile.m,
                                   deep ? least(tile.n, 40) : tile.n, (int64_t)k_tiles[index] * tile.k);
        test.one_layout = deep || needed != EFFORT_SMALL;
        add_case(list, needed == EFFORT_FULL && k_tiles[index] != 3 ? EFFORT_FULL : EFFORT_QUICK, test);
    }
    add_checker_cases(list, how, tile, needed);
}

/* More than two tiles for each compute unit, so that a persistent block takes several. Blocks with small tiles share
 * a unit. */
static int64_t many(const case_list *list, tile_shape tile) {
    const int64_t sharing = list->device.is_gpu ? least(most(8192 / most((int64_t)tile.m * tile.n, 1), 1), 16) : 1;
    return (2 * (int64_t)list->device.compute_units + 3) * sharing;
}

static test_case many_tiles_case(const case_list *list, const char *name, const mode *how, tile_shape tile, int64_t k) {
    const int64_t across = (int64_t)sqrt((double)many(list, tile)) | 1, down = (many(list, tile) / across + 1) | 1;
    test_case test = tile_case(name, how, tile, down * tile.m - 3, across * tile.n - 8, k);
    test.one_layout = test.forced_only = true;
    return test;
}

void add_many_tiles(case_list *list, const mode *how, tile_shape tile, effort needed) {
    const effort first_only = needed == EFFORT_SMALL ? EFFORT_QUICK : EFFORT_FULL;
    test_case test = many_tiles_case(list, "many_tiles", how, tile, 3 * tile.k - 1);
    set_layouts(&test, "rcrr rrrr crrr ccrr");
    add_case(list, (effort)most(needed, EFFORT_QUICK), test);
    if (needed == EFFORT_FULL) return;

    test = many_tiles_case(list, "many_tiles", how, tile, tile.k);
    add_case(list, first_only, test);
    test = many_tiles_case(list, "many_tiles", how, tile, 11 * (int64_t)tile.k);
    set_layouts(&test, "ccrr crrr rrrr rcrr");
    add_case(list, first_only, test);

    /* Kernels for few rows, few columns or small matrices refuse the above. */
    const int64_t count = many(list, tile);
    const int64_t shapes[3][3] = {
        {tile.m, count * tile.n - 8, 1}, {count * tile.m - 3, tile.n, 1}, {tile.m, tile.n, count}};
    for (int index = 0; index < 3; index++) {
        const int64_t area = (int64_t)tile.m * tile.n;
        if (needed != EFFORT_SMALL || (index < 2 && area > 8192)) continue;
        test = tile_case("many_tiles", how, tile, shapes[index][0], shapes[index][1], tile.k + 8);
        test.batch = shapes[index][2];
        test.one_layout = test.forced_only = true;
        if (index == 2) add_epilogue(&test, BATCHES | ROWS);
        add_case(list, area <= 4096 ? EFFORT_QUICK : EFFORT_FULL, test);
    }
}

static void add_plan(case_list *list, effort needed, test_case test, const char *suffix) {
    test.suffix = suffix;
    test.one_layout = test.forced_only = true;
    add_case(list, needed, test);
}

static void add_gathering_plans(case_list *list, const mode *how, tile_shape tile, effort needed) {
    static const char *const gathers[] = {"/cluster_k=2", "/cluster_k=3", "/cluster_k=8"};
    for (int index = 0; index < COUNT(gathers); index++) {
        test_case test = tile_case("cluster_k", how, tile, tile.m + 9, 2 * tile.n - 3, 16 * (int64_t)tile.k - 5);
        add_plan(list, index == 1 ? needed : (effort)most(needed, EFFORT_QUICK), test, gathers[index]);
        test = tile_case("cluster_k", how, tile, tile.m - 4, tile.n + 8, 8 * (int64_t)tile.k);
        set_data(&test, is_integer(how->d) ? DATA_NORMAL : DATA_NON_FINITE, DATA_NORMAL);
        add_epilogue(&test, BATCHES | ROWS);
        test.in_place = true;
        test.batch = 2;
        add_plan(list, EFFORT_QUICK, test, gathers[index]);
    }
}

/* Dense rows of these sizes are aligned to four bytes and no more, in 16-bit types too. */
static void add_word_plans(case_list *list, const mode *how, tile_shape tile, effort needed) {
    static const char *const plans[] = {"/cp_async=3",
                                        "/cp_async=0",
                                        "/cp_async=1/cluster=4x1",
                                        "/cp_async=2/cluster=1x2",
                                        "/cp_async=2/cluster=2x4",
                                        "/cp_async=3/split=2"};
    for (int index = 0; index < COUNT(plans); index++)
        for (int is_small = 0; is_small < 2; is_small++) {
            test_case test = is_small ? tile_case("cp_async", how, tile, 6, tile.n - 2, tile.k - 2)
                                      : tile_case("cp_async", how, tile, 2 * tile.m + 2, tile.n + 38, 14 * tile.k + 6);
            if (index % 2 == is_small && !is_integer(how->d)) set_data(&test, DATA_NON_FINITE, DATA_NORMAL);
            test.batch = is_small ? many(list, tile) : 1;
            test.suffix = plans[index];
            test.forced_only = true;
            set_layouts(&test, "dddd dedd eddd eedd drdd cedd RCRR");
            if (is_small == 0 || index == 0) add_case(list, index == 0 ? needed : EFFORT_FULL, test);
        }
}

/* The last tile ends just inside, or just past, the columns that it shares with the one before. */
static void add_overlapping_plans(case_list *list, const mode *how, tile_shape tile, effort needed) {
    static const char *const plans[] = {"/overlap=1/split=1", "/overlap=1/split=1/cluster=1x2",
                                        "/overlap=1/split=1/cluster=4x1", "/overlap=0/split=1"};
    static const int beyond[] = {-1, 1, 4, 7, 9, 17, 39, 66};
    const int parts = how->d == TILEMM_C64 ? 2 : 1, shared = 32 * parts / types[how->d].bytes;
    for (int index = 0; index < COUNT(beyond); index++) {
        const int64_t n = (3 * (tile.n - shared) + shared + beyond[index] + parts - 1) / parts;
        test_case test = tile_case("overlapping_tiles", how, tile, tile.m + 19, n, tile.k + 8);
        if (index % 2) {
            add_epilogue(&test, BATCHES | ROWS);
            test.operands[C].type = TILEMM_ABSENT;
            test.beta = whole(0);
        }
        test.batch = index == 1 ? 40 : 1;
        test.suffix = plans[index % COUNT(plans)];
        test.forced_only = true;
        set_layouts(&test, "rcdd rrRR crru");
        add_case(list, index < 2 ? needed : EFFORT_FULL, test);
    }
}

/* The transposed product, for few rows and for tf32. Few rows of a batch-invariant product are then turned, and many
 * not. */
static void add_swapped_plans(case_list *list, const mode *how, tile_shape tile, effort needed) {
    static const char *const plans[] = {"/swap=1/split=1", "/swap=1/cluster_k=3", "/swap=1/split=2",
                                        "/swap=1/cluster=2x1"};
    static const int rows[] = {1, 5, 64, 200};
    for (int index = 0; index < 8 && how->a == TILEMM_F32; index++) {
        test_case test = tile_case("swap", how, tile, rows[index % 4], 2 * tile.m + 12 + index / 6, 9 * tile.k + 4);
        if (index % 2) set_data(&test, DATA_NON_FINITE, DATA_NORMAL);
        if (index >= 3) add_epilogue(&test, BATCHES | ROWS);
        test.batch = index % 3 ? 1 : 2;
        add_plan(list, index == 1 ? needed : EFFORT_QUICK, test, plans[(index + index / 4) % 4]);
    }
    test_case test = tile_case("swap", how, tile, 200, 2 * tile.m + 12, 9 * tile.k + 4);
    set_data(&test, DATA_OUTLIERS, DATA_NORMAL);
    test.then = THEN_FEWER_ROWS;
    if (how->a == TILEMM_F32) add_plan(list, EFFORT_QUICK, test, plans[0]);
}

void add_forced_plans(case_list *list, const mode *how, tile_shape tile, effort needed) {
    static const char *const clusters[] = {"/cluster=2x1", "/cluster=1x2", "/cluster=1x1", "/cluster=2x2",
                                           "/cluster=4x1", "/cluster=1x4", "/cluster=4x2", "/cluster=2x4"};
    const effort quick = (effort)most(needed, EFFORT_QUICK);
    test_case test = tile_case("split", how, tile, tile.m - 1, tile.n - 1, 2 * tile.k + 1);
    add_plan(list, needed == EFFORT_SMALL ? EFFORT_SMALL : EFFORT_FULL, test, "/split=2");
    test = tile_case("split", how, tile, tile.m, 2 * tile.n + 1, 7 * tile.k + 5);
    add_epilogue(&test, BATCHES | ROWS);
    test.in_place = true;
    test.batch = 2;
    add_plan(list, EFFORT_QUICK, test, "/split=3");
    test = tile_case("split", how, tile, tile.m + 1, tile.n, 40 * (int64_t)tile.k);
    set_data(&test, is_integer(how->d) ? DATA_NORMAL : DATA_NON_FINITE, DATA_NORMAL);
    test.then = THEN_REPEAT;
    add_plan(list, quick, test, "/split=16");
    add_plan(list, EFFORT_FULL, tile_case("split", how, tile, tile.m, tile.n, 40 * (int64_t)tile.k), "/split=1");
    add_gathering_plans(list, how, tile, needed);
    add_word_plans(list, how, tile, needed);
    add_overlapping_plans(list, how, tile, needed);
    add_swapped_plans(list, how, tile, needed);

    for (int index = 0; index < COUNT(clusters); index++) {
        test = tile_case("cluster", how, tile, 2 * tile.m + 1, 2 * tile.n + 8, 5 * tile.k + 8);
        add_plan(list, needed == EFFORT_SMALL && index < 2 ? EFFORT_SMALL : EFFORT_QUICK, test, clusters[index]);
        test = tile_case("cluster", how, tile, tile.m - 8, tile.n - 8, tile.k);
        test.batch = 3;
        add_plan(list, quick, test, clusters[index]);
        if (needed == EFFORT_SMALL)
            add_plan(list, EFFORT_FULL, many_tiles_case(list, "cluster", how, tile, 2 * (int64_t)tile.k),
                     clusters[index]);
    }
}

static void add_shape(case_list *list, effort needed, test_case test, const char *layouts) {
    set_layouts(&test, layouts);
    add_case(list, needed, test);
}

static void add_batches(case_list *list, const mode *how, effort needed) {
    static const int shapes[][4] = {
        {3, 3, 3, 1001}, {8, 8, 8, 300}, {16, 16, 16, 70}, {33, 40, 72, 7}, {130, 136, 40, 3}};
    for (int index = 0; index < COUNT(shapes); index++) {
        test_case test = shape_case("batch", how, shapes[index][0], shapes[index][1], shapes[index][2]);
        test.batch = shapes[index][3];
        add_shape(list, index == 2 ? EFFORT_FULL : needed, test, "dddd deee edee rcrr ccrr CRRR uuuu");
        for (int shared = A; shared <= B; shared++) {
            test.operands[A].broadcast = shared == A ? BATCHES : 0;
            test.operands[B].broadcast = shared == B ? BATCHES : 0;
            add_shape(list, index == 3 ? needed : EFFORT_FULL, test, "dddd rcrr crrr ccrr");
        }
    }
}

static void add_strides(case_list *list, const mode *how, effort needed) {
    test_case test = shape_case("strides", how, 67, 45, 35);
    add_epilogue(&test, 0);
    add_shape(list, needed, test, "ssss nnnn uuuu srRn rnus ucsr rrrC rrRr RCrr");
    test = shape_case("strides", how, 3, 70, 130);
    add_shape(list, needed, test, "ssss nnnn urrr rurr rcrs");
    for (int operand = A; operand <= C; operand++)
        for (unsigned broadcast = ROWS; broadcast <= (ROWS | COLUMNS); broadcast += ROWS) {
            test = shape_case("strides", how, 40, 48, 32);
            add_epilogue(&test, ROWS | COLUMNS);
            test.operands[operand].broadcast = broadcast;
            add_shape(list, broadcast == (ROWS | COLUMNS) ? EFFORT_FULL : needed, test, "rrrr ccrr");
        }
}

/* Just over a wave of tiles, or a whole number of them: a GPU gives the last rows or columns a plan of their own. */
static void add_tails(case_list *list, const mode *how, effort needed) {
    const int64_t wave = 128 * (int64_t)list->device.compute_units;
    const int64_t shapes[][3] = {{wave + 8, 256, 1}, {256, wave + 1, 1}, {wave / 2 + 1, 256, 2}, {251, wave + 75, 1}};
    static const follow_up follow_ups[] = {THEN_WORKSPACE, THEN_REPEAT, THEN_SCRATCH_LIMIT, THEN_NOTHING};
    for (int index = 0; index < COUNT(shapes); index++) {
        test_case test = shape_case("tail", how, shapes[index][0], shapes[index][1], 2048);
        if (index == 0) set_data(&test, DATA_NORMAL, DATA_NORMAL);
        if (index > 0) add_epilogue(&test, index == 1 ? ROWS : COLUMNS);
        test.in_place = index == 2;
        test.batch = shapes[index][2];
        test.then = follow_ups[index];
        test.pick = 1;
        add_shape(list, index ? EFFORT_FULL : needed, test, index % 2 ? "rcrr cRRR" : "rrrr crcc");
    }
}

void add_shapes(case_list *list, const mode *how, effort needed) {
    /* These cross the cache blocks of a CPU, and reach a GPU's kernels for thin products. */
    static const int shapes[][3] = {{1, 1, 1},     {1, 1, 5000},   {1, 1030, 520}, {1030, 1, 520}, {7, 520, 1030},
                                    {520, 7, 264}, {4200, 24, 40}, {16, 8300, 24}, {48, 56, 4200}, {264, 328, 200}};
    for (int index = 0; index < COUNT(shapes); index++) {
        test_case test = shape_case("shapes", how, shapes[index][0], shapes[index][1], shapes[index][2]);
        if (index % 2 == 0) add_epilogue(&test, ROWS);
        test.one_layout = index >= 4 && list->level != EFFORT_FULL;
        add_shape(list, needed, test,
                  index % 3 == 0   ? "rcrr rrrr crrr ccrr"
                  : index % 3 == 1 ? "dddd eddd dedd eedd"
                                   : "RRRR RCRR ccrr");
    }
    if (list->device.is_gpu) {
        test_case large = shape_case("large", how, 2050, 2312, 1100);
        large.pick = 1 + (int)(list->offered % 97);
        add_shape(list, needed, large, "dddd");
        add_tails(list, how, needed);
    }
    add_batches(list, how, needed);
    add_strides(list, how, needed);
    for (int empty = 0; empty < 3; empty++) {
        test_case test = plain_case("empty", how, empty == 0 ? 0 : 5, empty == 1 ? 0 : 5, 5);
        test.batch = empty == 2 ? 0 : 1;
        test.pick = 1;
        add_shape(list, needed, test, "rrrr");
    }
}
