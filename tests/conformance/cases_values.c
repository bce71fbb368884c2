/* Cases about what the operands hold, and about the epilogue. */
#include "cases.h"

static test_case value_case(const char *name, const mode *how, data_kind a, data_kind b) {
    test_case test = plain_case(name, how, 72, 88, 136);
    set_data(&test, a, b);
    test.one_layout = test.every_value = true;
    return test;
}

/* The same data once more in few rows and in a tiny product, which have kernels of their own. */
static void add_in_three_sizes(case_list *list, effort needed, test_case test) {
    add_case(list, needed, test);
    const effort others = test.operands[C].type == TILEMM_ABSENT ? needed : EFFORT_FULL;
    set_layouts(&test, "rcrr CCRR rrrr crrr ccrr");
    test.m = 3;
    add_case(list, others, test);
    test.n = test.k = 4;
    test.batch = 9;
    add_case(list, others, test);
}

/* The contract lets a CPU flush bf16 subnormals unless the call is strict. */
static void keep_subnormals(const case_list *list, test_case *test) {
    if (test->operands[A].type == TILEMM_BF16 && strcmp(list->device.id, "cpu") == 0)
        test->accuracy = TILEMM_ACCURACY_STRICT;
}

static void add_special_values(case_list *list, const mode *how, effort needed) {
    static const struct {
        const char *name;
        data_kind a, b;
    } kinds[] = {{"non_finite", DATA_NON_FINITE, DATA_NON_FINITE},
                 {"non_finite", DATA_NORMAL, DATA_NON_FINITE},
                 {"subnormal", DATA_SUBNORMAL, DATA_HUGE},
                 {"subnormal", DATA_HUGE, DATA_SUBNORMAL},
                 {"largest", DATA_LARGEST, DATA_TINY},
                 {"largest", DATA_TINY, DATA_LARGEST}};
    for (int index = 0; index < COUNT(kinds); index++) {
        test_case test = value_case(kinds[index].name, how, kinds[index].a, kinds[index].b);
        if (kinds[index].a == DATA_SUBNORMAL || kinds[index].b == DATA_SUBNORMAL) keep_subnormals(list, &test);
        add_in_three_sizes(list, EFFORT_QUICK, test);
        add_epilogue(&test, index % 2 ? ROWS : 0);
        test.in_place = true;
        test.batch = 2;
        set_layouts(&test, index % 2 ? "ccrr crrr rcrr rrrr" : ODD_LAYOUTS " " ALIGNED_LAYOUTS);
        add_case(list, needed, test);
        if (types[how->a].is_complex) continue;
        test.in_place = false;
        test.activation = (tilemm_activation)(1 + index % 4);
        add_case(list, index < 2 ? needed : EFFORT_FULL, test);
    }
    test_case test = value_case("non_finite", how, DATA_NON_FINITE, DATA_NON_FINITE);
    test.m = test.n = 9;
    test.k = 20;
    test.pick = 1 + (int)(how - modes);
    add_case(list, EFFORT_SMALL, test);
    test = value_case("non_finite", how, DATA_NON_FINITE, DATA_NON_FINITE);
    test.m = 300;
    test.n = 520;
    test.every_value = false;
    add_case(list, EFFORT_FULL, test);
}

/* A product with a permutation shows each element by itself, however small it is beside its neighbours. */
static void add_permutations(case_list *list, const mode *how) {
    static const data_kind kinds[] = {DATA_NORMAL, DATA_OUTLIERS, DATA_WIDE, DATA_ANY_FINITE};
    const bool keeps_all_bits = how->accuracy == TILEMM_ACCURACY_DEFAULT || how->accuracy == TILEMM_ACCURACY_STRICT;
    for (int index = 0; index < 2 * COUNT(kinds); index++) {
        const data_kind data = kinds[index / 2];
        test_case test = index % 2 ? value_case("permutation", how, DATA_PERMUTATION, data)
                                   : value_case("permutation", how, data, DATA_PERMUTATION);
        test.k = index % 2 ? test.m : test.n;
        test.exact = keeps_all_bits && !types[how->a].is_complex;
        if (data == DATA_ANY_FINITE) keep_subnormals(list, &test);
        add_case(list, EFFORT_QUICK, test);
    }
}

void add_floating_values(case_list *list, const mode *how, effort needed) {
    static const struct {
        const char *name;
        data_kind data;
    } kinds[] = {{"normal", DATA_NORMAL},
                 {"positive", DATA_POSITIVE},
                 {"wide", DATA_WIDE},
                 {"scaled", DATA_SCALED},
                 {"outliers", DATA_OUTLIERS}};
    for (int index = 0; index < COUNT(kinds); index++) {
        test_case test = value_case(kinds[index].name, how, kinds[index].data, kinds[index].data);
        add_in_three_sizes(list, EFFORT_QUICK, test);
        test.k = 1 + index; /* where the bound is tightest */
        add_case(list, EFFORT_QUICK, test);
        test.k = 4104;
        test.m = test.n = 40;
        test.every_value = false;
        add_case(list, index == 1 ? needed : EFFORT_FULL, test);
    }
    add_permutations(list, how);
    add_special_values(list, how, needed);

    /* Sums that a 16-bit partial sum could not hold; and for f32, whole numbers whose sums come close to 2^23. */
    test_case test = value_case("whole_numbers", how, DATA_WHOLE, DATA_WHOLE);
    test.operands[A].value = test.operands[B].value = whole(15);
    add_case(list, needed, test);
    if (how->a != TILEMM_F32 || how->accuracy > TILEMM_ACCURACY_STRICT) return;
    static const int limits[][3] = {{1 << 20, 1, 7}, {1, 1 << 20, 7}, {2047, 2047, 2}, {500, 120, 136}};
    for (int index = 0; index < COUNT(limits); index++) {
        test.operands[A].value = whole(limits[index][0]);
        test.operands[B].value = whole(limits[index][1]);
        test.k = limits[index][2];
        add_case(list, needed, test);
    }
}

/* Values either side of where one more 8-bit digit is needed, whether digits are signed or not. */
static void add_digit_ends(case_list *list, const mode *how) {
    for (int digits = 1; digits <= types[how->a].bytes; digits++) {
        const uint64_t ones = 0x0101010101010101u >> (64 - 8 * digits), top = (uint64_t)1 << (8 * digits - 1);
        const uint64_t ends[] = {127 * ones, 127 * ones + 1, 0 - 128 * ones, 0 - 128 * ones - 1, top - 1,
                                 top,        0 - top,        0 - top - 1,    2 * top - 1,        2 * top};
        for (int index = 0; index < 2 * COUNT(ends); index++) {
            const bool in_a = (index + digits) % 2;
            test_case test =
                value_case("digit_ends", how, in_a ? DATA_ONE_VALUE : DATA_SMALL, in_a ? DATA_SMALL : DATA_ONE_VALUE);
            test.operands[A].value = test.operands[B].value = whole((int64_t)ends[index / 2]);
            test.m = 8;
            test.n = 40;
            add_case(list, index % 2 ? EFFORT_FULL : EFFORT_QUICK, test);
        }
        for (int b_digits = 1; b_digits <= types[how->a].bytes; b_digits++) {
            test_case test = value_case("digit_ends", how, DATA_CONSTANT, DATA_CONSTANT);
            test.operands[A].value = whole((int64_t)ends[(digits + b_digits) % 2 * 2]);
            test.operands[B].value = whole((int64_t)(0 - (0x8080808080808080u >> (64 - 8 * b_digits))));
            test.m = test.n = 8;
            add_case(list, EFFORT_QUICK, test);
        }
    }
}

/* Over 2^17 terms of the largest digit products, so that every 32-bit sum of digits wraps. */
static void add_long_sums(case_list *list, const mode *how) {
    static const uint64_t values[] = {0x7f7f7f7f7f7f7f80, 0xffffffffffffffff, 0x7f7f7f7f7f7f7f7f, 0x8080808080808080};
    for (int index = 0; index <= COUNT(values); index++) {
        const data_kind data = index < COUNT(values) ? DATA_CONSTANT : DATA_NORMAL;
        test_case test = value_case("long_sums", how, data, data);
        test.operands[A].value = test.operands[B].value = whole((int64_t)values[index % COUNT(values)]);
        test.m = 2;
        test.n = 3;
        test.k = index == 0 ? 270001 : 140001;
        set_layouts(&test, "rcrr rrrr crrr ccrr");
        add_case(list, index < 2 ? EFFORT_QUICK : EFFORT_FULL, test);
        if (strncmp(list->device.id, "cuda", 4) != 0 || index > 1) continue;
        test.suffix = "/split=1";
        test.forced_only = true;
        add_case(list, index == 0 ? EFFORT_QUICK : EFFORT_FULL, test);
    }
}

void add_integer_values(case_list *list, const mode *how) {
    add_in_three_sizes(list, EFFORT_QUICK, value_case("full_range", how, DATA_NORMAL, DATA_NORMAL));
    add_case(list, EFFORT_QUICK, value_case("small_integers", how, DATA_SMALL, DATA_SMALL));
    add_case(list, EFFORT_QUICK, value_case("small_integers", how, DATA_SMALL, DATA_NORMAL));
    add_case(list, EFFORT_QUICK, value_case("small_integers", how, DATA_CONSTANT, DATA_NORMAL));
    add_case(list, EFFORT_QUICK, value_case("permutation", how, DATA_NORMAL, DATA_PERMUTATION));
    for (int index = 0; index < 4 && types[how->a].bytes > 1; index++) {
        test_case test = value_case("one_large", how, DATA_ONE_VALUE, index % 2 ? DATA_SMALL : DATA_ONE_VALUE);
        test.operands[A].value = test.operands[B].value = whole(-0x7654321087654321);
        test.m = 270;
        test.batch = 1 + index / 2;
        add_case(list, EFFORT_QUICK, test);
    }
    add_digit_ends(list, how);
    add_long_sums(list, how);
}

static test_case epilogue_case(const char *name, const mode *how, data_kind data, unsigned bias_broadcast) {
    test_case test = plain_case(name, how, 137, 152, 40);
    set_data(&test, data, data);
    add_epilogue(&test, bias_broadcast);
    test.one_layout = true;
    return test;
}

/* Each of alpha, C and bias by itself, since a kernel may have a short way for each. */
static void add_epilogue_parts(case_list *list, const mode *how, effort needed) {
    static const unsigned biases[] = {BATCHES | ROWS, BATCHES | COLUMNS, 0, ROWS};
    test_case test;
    for (int index = 0; index < 2 * COUNT(biases); index++) {
        test = epilogue_case("bias", how, DATA_SMALL, biases[index / 2]);
        test.batch = 1 + index / 4;
        if (index % 2) {
            set_layouts(&test, ODD_LAYOUTS " rrcc rcRr");
        } else {
            test.alpha = whole(1);
            test.beta = whole(0);
            test.operands[C].type = TILEMM_ABSENT;
        }
        add_case(list, index < 6 ? needed : EFFORT_FULL, test);
    }
    for (int index = 0; index < 4; index++) {
        test = epilogue_case("scalars", how, index == 1 ? DATA_SMALL : DATA_NORMAL, 0);
        test.operands[BIAS].type = TILEMM_ABSENT;
        if (index == 0) test.beta = whole(0);
        if (index == 1) test.alpha = test.beta = whole(1);
        test.in_place = index % 2;
        test.one_layout = index != 3;
        if (index == 3) set_layouts(&test, "rcrr ccrc RRRR crrr");
        add_case(list, needed, test);
    }
}

void add_epilogues(case_list *list, const mode *how, effort needed) {
    add_epilogue_parts(list, how, needed);
    const int last = types[how->a].is_complex ? 0
                     : is_integer(how->a)     ? TILEMM_ACTIVATION_RELU
                                              : TILEMM_ACTIVATION_SILU;
    for (int activation = TILEMM_ACTIVATION_RELU; activation <= last; activation++) {
        test_case test = epilogue_case("activation", how, DATA_NORMAL, BATCHES | ROWS);
        test.activation = (tilemm_activation)activation;
        test.k = 8;
        test.alpha = whole(1);
        test.beta = whole(0);
        add_in_three_sizes(list, EFFORT_QUICK, test);
        test = epilogue_case("activation", how, DATA_NORMAL, 0);
        test.activation = (tilemm_activation)activation;
        test.operands[C].data = DATA_NON_FINITE;
        test.operands[BIAS].data = DATA_SCALED;
        add_case(list, needed, test);
    }
    for (int index = 1; index < 4 && types[how->a].bytes == 2; index++) {
        test_case test = epilogue_case("mixed_types", how, DATA_NORMAL, index == 2 ? ROWS : 0);
        const tilemm_type other = how->d == TILEMM_F32 ? how->a : TILEMM_F32;
        if (index & 1) test.operands[C].type = other;
        if (index & 2) test.operands[BIAS].type = other;
        add_case(list, needed, test);
    }
    for (int index = 1; index <= 4 && types[how->a].is_complex; index++) {
        test_case test = epilogue_case("conjugate", how, DATA_SMALL, 0);
        if (index & 1) test.operands[A].flags = TILEMM_CONJUGATE;
        if (index & 2) test.operands[B].flags = TILEMM_CONJUGATE;
        if (index & 4) test.operands[C].flags = test.operands[BIAS].flags = TILEMM_CONJUGATE;
        add_in_three_sizes(list, needed, test);
        set_layouts(&test, "rccc cccc");
        add_case(list, needed, test);
    }
}
