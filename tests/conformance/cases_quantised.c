/* Products of FP8, of 8-bit integers with scales, and of quantised weights. */
#include "cases.h"

#define SCALES(lines, k)                                                                                               \
    { .has_scale = true, .block_lines = (lines), .block_k = (k) }
#define ZEROS(lines, k)                                                                                                \
    { .has_scale = true, .has_zero = true, .block_lines = (lines), .block_k = (k) }
#define NIBBLES(zeros, k)                                                                                              \
    {                                                                                                                  \
        .has_scale = true, .has_zero = (zeros), .block_lines = 1, .block_k = (k), .has_four_bits = true,               \
        .is_packed = true                                                                                              \
    }
#define MXFP4(k)                                                                                                       \
    { .has_scale = true, .block_lines = 1, .block_k = (k), .is_packed = true }
#define MODE(a, b, d, accuracy, ...)                                                                                   \
    {                                                                                                                  \
        TILEMM_##a, TILEMM_##b, TILEMM_##d, TILEMM_ACCURACY_##accuracy, { __VA_ARGS__ }                                \
    }

/* The first ones reach each main loop of the kernels that take scales, and meet all their tiles and plans. */
enum { TILED_MODES = 9 };
static const mode quantised_modes[] = {
    MODE(E4M3, E4M3, BF16, DEFAULT, SCALES(1, 0), SCALES(1, 0)),
    MODE(I8, I8, BF16, DEFAULT, SCALES(1, 0), SCALES(1, 0)),
    MODE(E4M3, E4M3, BF16, DEFAULT, SCALES(1, 128), SCALES(128, 128)),
    MODE(E5M2, E4M3, F32, DEFAULT, SCALES(1, 128), SCALES(1, 128)),
    MODE(I8, I8, BF16, DEFAULT, SCALES(1, 128), SCALES(1, 128)),
    MODE(E4M3, E5M2, F16, FAST, SCALES(0, 0), SCALES(1, 0)),
    MODE(BF16, I8, BF16, DEFAULT, {0}, NIBBLES(false, 128)),
    MODE(F16, U8, F32, DEFAULT, {0}, ZEROS(1, 64)),
    MODE(BF16, E2M1, BF16, DEFAULT, {0}, MXFP4(32)),

    MODE(E4M3, E4M3, F32, DEFAULT, {0}, {0}),
    MODE(E5M2, E5M2, F16, DEFAULT, SCALES(0, 0), SCALES(0, 0)),
    MODE(E4M3, E4M3, F32, STRICT, SCALES(1, 0), SCALES(3, 0)),
    MODE(E4M3, E5M2, BF16, DEFAULT, SCALES(5, 256), SCALES(1, 0)),
    MODE(E4M3, E4M3, F16, DEFAULT, {0}, SCALES(256, 384)),
    MODE(E5M2, E5M2, F32, DEFAULT, SCALES(128, 128), SCALES(48, 128)),
    MODE(E4M3, E4M3, BF16, DEFAULT, SCALES(1, 32), SCALES(7, 20)),
    MODE(U8, I8, F32, DEFAULT, SCALES(0, 0), {0}),
    MODE(U8, U8, F16, DEFAULT, SCALES(16, 0), SCALES(1, 0)),
    MODE(U8, U8, F32, DEFAULT, SCALES(1, 128), SCALES(128, 128)),
    MODE(U8, I8, F32, DEFAULT, ZEROS(0, 0), SCALES(1, 0)),
    MODE(I8, U8, BF16, DEFAULT, ZEROS(1, 0), ZEROS(1, 0)),
    MODE(I8, I8, F32, DEFAULT, SCALES(1, 128), ZEROS(1, 64)),
    MODE(I8, I8, F32, DEFAULT, SCALES(1, 0), NIBBLES(false, 0)),
    MODE(BF16, I8, F32, DEFAULT, {0}, NIBBLES(true, 32)),
    MODE(F16, I8, F16, DEFAULT, {0}, NIBBLES(true, 0)),
    MODE(F32, I8, F32, DEFAULT, {0}, NIBBLES(true, 20)),
    MODE(BF16, I8, BF16, DEFAULT, {0}, ZEROS(1, 0)),
    MODE(BF16, E4M3, F16, DEFAULT, {0}, SCALES(128, 128)),
    MODE(F16, E4M3, BF16, DEFAULT, {0}, {.is_packed = true}),
    MODE(BF16, E5M2, F32, DEFAULT, {0}, SCALES(1, 32)),
    MODE(F16, E2M1, F32, DEFAULT, {0}, MXFP4(0)),
    MODE(F32, E2M1, F32, DEFAULT, {0}, SCALES(1, 32)),
};

static int family_of(const mode *how) { return (int)(how - quantised_modes); }

static void add_values(case_list *list, const mode *how, effort needed) {
    static const data_kind kinds[] = {DATA_NORMAL, DATA_POSITIVE, DATA_NON_FINITE, DATA_ANY_BITS};
    for (int index = 0; index < (is_fp8(how->b) ? COUNT(kinds) : 1); index++) {
        test_case test = plain_case("quantised_values", how, 70, 264, 700);
        set_data(&test, kinds[index], kinds[index] == DATA_POSITIVE ? DATA_POSITIVE : DATA_NORMAL);
        if (kinds[index] == DATA_ANY_BITS) { /* one term each, so that every code is seen as it is */
            test = plain_case("quantised_values", how, 256, 256, 1);
            set_data(&test, is_fp8(how->a) ? DATA_ANY_BITS : DATA_SMALL, DATA_ANY_BITS);
            test.operands[D].type = TILEMM_F32;
            test.exact = test.every_value = true;
        }
        set_layouts(&test, "rcrr CRRR");
        add_case(list, needed, test);
    }
}

/* Tensor cores truncate, so a long sum of positive FP8 drifts by several per cent unless it is promoted. Integers must
 * not wrap. */
static void add_long_sums(case_list *list, const mode *how, effort needed) {
    test_case test = plain_case("quantised_long_sums", how, 40, 72, is_integer(how->a) ? 140000 : 16384);
    test.operands[D].type = TILEMM_F32;
    set_data(&test, DATA_POSITIVE, DATA_POSITIVE);
    if (is_fp8(how->a) && how->accuracy == TILEMM_ACCURACY_DEFAULT) test.error_factor = 1e-3;
    if (is_integer(how->a) && !how->scalings[B].has_four_bits) {
        test.operands[A].data = test.operands[B].data = DATA_CONSTANT;
        test.operands[A].value = whole(how->a == TILEMM_U8 ? 255 : -128);
        test.operands[B].value = whole(how->b == TILEMM_U8 ? 255 : -128);
    }
    set_layouts(&test, "rcrr");
    test.then =
        how->accuracy == TILEMM_ACCURACY_DEFAULT && how->scalings[A].block_lines <= 1 ? THEN_FEWER_ROWS : THEN_NOTHING;
    test.pick = 1 + family_of(how);
    add_case(list, needed, test);
}

static void add_mixed_epilogues(case_list *list, const mode *how, effort needed) {
    static const tilemm_type floats[] = {TILEMM_F32, TILEMM_F16, TILEMM_BF16};
    for (int index = 0; index < 6; index++) {
        const int choice = index + family_of(how);
        test_case test = plain_case("quantised_epilogue", how, 131, index % 2 ? 256 : 267, index == 5 ? 0 : 300);
        if (index) set_data(&test, DATA_NORMAL, DATA_NORMAL);
        add_epilogue(&test, index % 3 ? BATCHES | ROWS : (unsigned)choice % 8);
        test.in_place = index == 2;
        if (!test.in_place) test.operands[C].type = floats[choice % 3];
        test.operands[BIAS].type = floats[choice / 2 % 3];
        test.activation = (tilemm_activation)(index % 5);
        if (index == 4 && family_of(how) % 2) test.alpha = whole(0);
        test.batch = 1 + index % 2;
        test.pick = list->level == EFFORT_FULL ? 0 : 1 + choice;
        set_layouts(&test, index % 2 ? "rcrr" : "rcRC");
        add_case(list, needed, test);
    }
}

/* Batches fold into m only if their scales go on as the rows do. */
static void add_shared_scales(case_list *list, const mode *how, effort needed) {
    for (unsigned shared = 0; shared < 4; shared++) {
        test_case test = plain_case("quantised_batch", how, shared % 2 ? 1 : 10, 136, 264);
        test.batch = 7;
        test.operands[B].broadcast = BATCHES;
        test.scalings[A].broadcast = shared & 1 ? BATCHES : 0;
        test.scalings[B].broadcast = shared < 3 ? BATCHES : 0;
        test.pick = 1 + (int)shared;
        set_layouts(&test, "dedd");
        add_case(list, needed, test);
    }
}

static void add_second_quantised_calls(case_list *list, const mode *how, effort needed) {
    static const follow_up on_gpu[] = {THEN_FEWER_ROWS, THEN_SCRATCH_LIMIT, THEN_WORKSPACE};
    static const follow_up on_cpu[] = {THEN_FEWER_ROWS, THEN_THREADS};
    for (int index = 0; index < (list->device.is_gpu ? COUNT(on_gpu) : COUNT(on_cpu)); index++) {
        test_case test = plain_case("quantised_same_bits", how, 200, 1000, 520);
        set_data(&test, DATA_NORMAL, DATA_NORMAL);
        add_epilogue(&test, ROWS);
        test.then = (list->device.is_gpu ? on_gpu : on_cpu)[index];
        if (test.then == THEN_FEWER_ROWS && how->scalings[A].block_lines > 1) continue;
        test.pick = 1 + (int)list->offered % 97;
        set_layouts(&test, index ? "rrrr" : "rcrr");
        add_case(list, needed, test);
    }
}

static bool takes_scales(const tilemm_kernel_info *kernel) {
    return strstr(kernel->name, "_fp8_") || strstr(kernel->name, "_scaled_") || strstr(kernel->name, "weights_");
}

static void add_tiles(case_list *list, const mode *how) {
    tile_shape last = {0};
    for (const tilemm_kernel_info *kernel = list->kernels; kernel < list->kernels + list->kernel_count; kernel++) {
        const tile_shape tile = {kernel->tile_m, kernel->tile_n, kernel->tile_k};
        const bool is_own = (how->accuracy == TILEMM_ACCURACY_FAST) == (strstr(kernel->name, "_fast_") != NULL);
        if (!takes_scales(kernel) || !is_own || !(kernel->types >> how->a & 1) || !memcmp(&tile, &last, sizeof tile))
            continue;
        add_tile_edges(list, how, tile, EFFORT_SMALL);
        add_many_tiles(list, how, tile, EFFORT_QUICK);
        add_forced_plans(list, how, tile, EFFORT_QUICK);
        last = tile;
    }
}

/* tilemm_pack takes every type, in every layout. */
static void add_packed_plain_types(case_list *list) {
    for (const mode *how = modes; how < modes + mode_count && list->device.types >> TILEMM_E4M3 & 1; how++) {
        test_case test = plain_case("packed", how, 5, 70, 300);
        test.scalings[B].is_packed = true;
        test.operands[B].flags = TILEMM_CONJUGATE;
        test.pick = 1 + (int)(how - modes);
        set_layouts(&test, "rRrr rnrr");
        add_case(list, EFFORT_QUICK, test);
    }
}

void add_quantised_cases(case_list *list) {
    add_packed_plain_types(list);
    for (const mode *how = quantised_modes; how < quantised_modes + COUNT(quantised_modes); how++) {
        test_case test = plain_case("quantised", how, 9, 19, 131);
        add_epilogue(&test, ROWS);
        test.pick = 1 + family_of(how);
        set_layouts(&test, "RCRR");
        add_case(list, EFFORT_SMALL, test);
        add_values(list, how, EFFORT_QUICK);
        add_mixed_epilogues(list, how, EFFORT_QUICK);
        add_shared_scales(list, how, EFFORT_QUICK);
        add_long_sums(list, how, family_of(how) < 2 || how->scalings[B].has_zero ? EFFORT_QUICK : EFFORT_FULL);
        add_second_quantised_calls(list, how, EFFORT_QUICK);
        add_shapes(list, how,
                   family_of(how) == 2 || (how->scalings[B].has_zero && how->a == TILEMM_I8) ? EFFORT_QUICK
                                                                                             : EFFORT_FULL);
        add_grouped_cases(list, how,
                          family_of(how) < TILED_MODES || how->scalings[A].has_zero ? EFFORT_QUICK : EFFORT_FULL);
        if (family_of(how) < TILED_MODES) add_tiles(list, how);
    }
}
