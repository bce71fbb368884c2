/* Products with a modulus. */
#include "cases.h"

/* Primes, composites and powers of two, on both sides of the widths at which a back end may change its method. */
// clang-format off
static const uint64_t moduli[] = {
    2, 3, 251, 255, 256, 257, 65521, 65537, 8380417, 94906249, 998244353, 1000000007, 0x7fffffff, 0x80000000,
    0x80000001, 0xfffffffb, 0x100000000, 0x10000000f, 0xffffffffa9, 0x3ffffffffffe5, 0x20000000000005,
    0x1fffffffffffffff, 0x7fffffffffffffe7, 0x7fffffffffffffff, 0x8000000000000000};
// clang-format on

static uint64_t largest_modulus(const mode *how) { return (uint64_t)1 << (8 * types[how->d].bytes - 1); }

bool takes_modulus(const case_list *list) { return strncmp(list->device.id, "opencl", 6) != 0; }

uint64_t random_modulus(const mode *how, uint64_t *random) {
    const uint64_t listed = moduli[random_between(random, 0, COUNT(moduli) - 1)];
    if (listed <= largest_modulus(how) && random_between(random, 0, 1)) return listed;
    return 2 + (random_bits(random) >> random_between(random, 0, 63)) % (largest_modulus(how) - 1);
}

static test_case modular_case(const char *name, const mode *how, uint64_t modulus, int64_t m, int64_t n, int64_t k) {
    test_case test = plain_case(name, how, m, n, k);
    set_data(&test, DATA_NORMAL, DATA_NORMAL);
    test.modulus = modulus;
    test.one_layout = true;
    return test;
}

static void add_values(case_list *list, const mode *how, uint64_t modulus, effort needed) {
    test_case test = modular_case("modulus", how, modulus, 72, 88, 136);
    add_case(list, needed, test);
    set_data(&test, DATA_RESIDUES, DATA_RESIDUES);
    set_layouts(&test, ODD_LAYOUTS);
    add_case(list, needed, test);
    set_data(&test, DATA_SMALL, DATA_RESIDUES);
    add_case(list, EFFORT_FULL, test);

    test = modular_case("modulus_epilogue", how, modulus, 37, 45, 50);
    add_epilogue(&test, (unsigned)(modulus % 7));
    test.in_place = modulus % 3 == 1;
    test.batch = 2;
    set_layouts(&test, modulus % 2 ? "ccrr crrr" : "nsun");
    add_case(list, needed, test);
}

/* Every term has one sign and the largest size, whether residues are taken from 0 or around it. */
static void add_extremes(case_list *list, const mode *how, uint64_t modulus, effort needed) {
    const int64_t half = (int64_t)(modulus / 2), lowest = -(int64_t)(largest_modulus(how) - 1) - 1;
    const int64_t pairs[][2] = {{half, half},
                                {half, half + 1},
                                {(int64_t)(modulus - 1), (int64_t)(modulus - 1)},
                                {lowest, lowest},
                                {lowest, -(lowest + 1)}};
    for (int index = 0; index < COUNT(pairs); index++) {
        test_case test = modular_case("modulus_extremes", how, modulus, 26, 28, index == 0 ? 4099 : 515);
        set_data(&test, DATA_CONSTANT, DATA_CONSTANT);
        test.operands[A].value = whole(pairs[index][0]);
        test.operands[B].value = whole(pairs[index][1]);
        add_case(list, index == 0 || index == 1 + (int)(modulus % 4) ? needed : EFFORT_FULL, test);
    }
}

static void add_sizes(case_list *list, const mode *how, uint64_t modulus, effort needed) {
    static const int sizes[][4] = {{1, 1, 1, 1},    {2, 2, 2, 300},   {1, 300, 200, 1},   {300, 1, 200, 1},
                                   {5, 130, 70, 3}, {131, 130, 1, 1}, {300, 270, 200, 1}, {2, 3, 140001, 1}};
    for (int index = 0; index < COUNT(sizes); index++) {
        test_case test = modular_case("modulus_sizes", how, modulus, sizes[index][0], sizes[index][1], sizes[index][2]);
        test.batch = sizes[index][3];
        if (index == 4) test.operands[B].broadcast = BATCHES;
        set_layouts(&test, index % 2 ? "dddd" : "rcrc");
        add_case(list, needed, test);
    }
}

/* C and the bias are reduced even where nothing is added to them. */
static void add_without_terms(case_list *list, const mode *how, uint64_t modulus, effort needed) {
    for (int index = 0; index < 3; index++) {
        test_case test = modular_case("modulus_no_terms", how, modulus, 9, 20, index == 2 ? 5 : 0);
        set_data(&test, DATA_POISON, DATA_POISON);
        add_epilogue(&test, ROWS);
        if (index == 2) test.alpha = whole(0);
        if (index == 1) {
            test.in_place = true;
            test.beta = whole(1);
            test.operands[BIAS].type = TILEMM_ABSENT;
        }
        add_case(list, needed, test);
    }
}

static void add_limits(case_list *list, const mode *how, uint64_t modulus, effort needed) {
    static const follow_up on_gpu[] = {THEN_STAGING_LIMIT, THEN_SCRATCH_LIMIT, THEN_WORKSPACE};
    const bool is_cpu = strcmp(list->device.id, "cpu") == 0;
    for (int index = 0; index < (is_cpu ? 1 : COUNT(on_gpu)); index++) {
        test_case test = modular_case("modulus_limits", how, modulus, is_cpu ? 150 : 520, is_cpu ? 170 : 392, 136);
        add_epilogue(&test, ROWS);
        test.in_place = true;
        test.then = is_cpu ? THEN_THREADS : on_gpu[index];
        for (int operand = 0; operand < OPERANDS && test.then == THEN_STAGING_LIMIT; operand++)
            test.operands[operand].flags = TILEMM_HOST;
        test.pick = 1 + (int)list->offered % 97;
        add_case(list, needed, test);
    }
}

void add_modular_cases(case_list *list, const mode *how) {
    if (!takes_modulus(list)) return;
    test_case test = modular_case("modulus", how, largest_modulus(how) - 25, 9, 10, 20);
    add_epilogue(&test, ROWS);
    test.pick = 1 + (int)(how - modes);
    add_case(list, EFFORT_SMALL, test);
    for (int index = 0; index < COUNT(moduli) && moduli[index] <= largest_modulus(how); index++) {
        const uint64_t modulus = moduli[index];
        const effort needed = how->a == TILEMM_I64 || index % 4 == (how - modes) % 4 ? EFFORT_QUICK : EFFORT_FULL;
        add_values(list, how, modulus, needed);
        add_extremes(list, how, modulus, needed);
        if (modulus != 251 && modulus != 1000000007 && modulus != 0x7fffffffffffffe7) continue;
        const effort others = how->a == how->d || (how->a == how->b && modulus == 251) ? EFFORT_QUICK : EFFORT_FULL;
        add_sizes(list, how, modulus, others);
        add_without_terms(list, how, modulus, others);
        add_limits(list, how, modulus, others);
    }
}
