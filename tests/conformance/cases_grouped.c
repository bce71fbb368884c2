/* Groups of rows and along k, rows by index, and the gate. */
#include "cases.h"
#include "indices.h"
#include "scales.h"

/* A kernel that walks groups meets every grouped case. Rows by index and the gate may run on any kernel between passes,
 * so beside the kernels that fuse them, each such case picks one. */
static void add(case_list *list, effort needed, test_case test) {
    const bool is_fused_or_lowered = test.a_rows || test.gate || is_quantised(&test);
    if (!test.pick && (is_fused_or_lowered || !list->device.is_gpu)) test.pick = 1 + (int)(list->offered % 997);
    if (test.then == THEN_FEWER_ROWS && test.scalings[A].block_lines > 1 && !test.a_rows) test.then = THEN_REPEAT;
    if (test.along_k && test.scalings[B].is_packed) return;
    if (test.gate && (is_integer(test.operands[D].type) || types[test.operands[D].type].is_complex)) return;
    if ((test.ends == ENDS_BAD || test.has_bad_rows) && !list->device.is_gpu) return; /* the CPU refuses them */
    add_case(list, needed, test);
}

/* A GPU's sizes span several tiles. */
static test_case sized_case(const case_list *list, const char *name, const mode *how) {
    test_case test = list->device.is_gpu ? plain_case(name, how, 700, 272, 208) : plain_case(name, how, 90, 40, 136);
    set_layouts(&test, "rcrr rrrr");
    return test;
}

static test_case with_groups(test_case test, ends_kind ends, int64_t groups) {
    test.ends = ends;
    test.batch = groups;
    return test;
}

/* As in the gradient of the weights. */
static test_case along_k(test_case test) {
    const int64_t m = test.m;
    test.along_k = true;
    test.m = test.k;
    test.k = m;
    set_layouts(&test, "crrr rcrr");
    return test;
}

static test_case with_epilogue(test_case test, tilemm_activation activation) {
    const tilemm_type type = test.operands[D].type;
    if (activation > TILEMM_ACTIVATION_RELU) set_data(&test, DATA_NORMAL, DATA_NORMAL);
    add_epilogue(&test, ROWS);
    test.activation = types[type].is_complex ? TILEMM_ACTIVATION_NONE
                      : is_integer(type)     ? TILEMM_ACTIVATION_RELU
                                             : activation;
    return test;
}

static test_case without_c(test_case test) {
    test.operands[C].type = TILEMM_ABSENT;
    test.beta = whole(0);
    return test;
}

static test_case with_odd_sizes(test_case test) {
    test.m -= 3, test.n -= 5, test.k -= 7;
    set_layouts(&test, "RCRR nsun CRCC rcrr");
    return test;
}

static test_case with_poison(test_case test) {
    test.poisons_neighbours = test.every_value = true;
    test.n = 40;
    return test;
}

static void add_groups(case_list *list, const mode *how, effort needed, bool cuts_k) {
    static const char *const names[2][6] = {
        {"grouped", "grouped_epilogue", "grouped_odd", "grouped_ends", "grouped_poison", "grouped_bad_ends"},
        {"grouped_k", "grouped_k_epilogue", "grouped_k_odd", "grouped_k_ends", "grouped_k_poison",
         "grouped_k_bad_ends"}};
    test_case cases[6];
    for (int index = 0; index < COUNT(cases); index++) {
        cases[index] = with_groups(sized_case(list, names[cuts_k][index], how), index ? ENDS_SHORT : ENDS_UNEVEN, 9);
        if (cuts_k) cases[index] = along_k(cases[index]);
    }
    if (!is_quantised(cases)) set_layouts(&cases[0], ALIGNED_LAYOUTS);
    add(list, needed, cases[0]);

    add(list, needed, without_c(with_epilogue(cases[1], TILEMM_ACTIVATION_SILU)));
    cases[1].in_place = true;
    add(list, needed, with_epilogue(cases[1], TILEMM_ACTIVATION_RELU));
    cases[1] = with_epilogue(cases[1], TILEMM_ACTIVATION_NONE);
    cases[1].alpha = whole(0);
    cases[1].pick = 1;
    add(list, needed, cases[1]);

    cases[2] = with_epilogue(with_odd_sizes(cases[2]), TILEMM_ACTIVATION_NONE);
    cases[2].operands[BIAS].broadcast = 0;
    add(list, needed, cases[2]);

    cases[3].one_layout = true;
    add(list, needed, with_groups(cases[3], ENDS_ALL_EMPTY, 3));
    add(list, needed, with_groups(cases[3], ENDS_ALL_IN_ONE, 4));
    add(list, EFFORT_FULL, with_groups(cases[3], ENDS_SHORT, 1));
    cases[3].n = 24;
    add(list, needed, with_groups(cases[3], ENDS_ONE_EACH, 70));

    if (!is_integer(how->b) && how->b != TILEMM_E2M1) add(list, needed, with_poison(cases[4])); /* which have no NaN */
    for (int index = 0; index < 3; index++) { /* consecutive seeds spoil the ends in other ways */
        const test_case bad = with_groups(cases[5], ENDS_BAD, 9);
        add(list, index ? EFFORT_FULL : needed, index == 1 ? with_epilogue(bad, TILEMM_ACTIVATION_NONE) : bad);
    }
}

static void add_picked_rows(case_list *list, const mode *how, effort needed) {
    test_case test = sized_case(list, "picked", how);
    test.a_rows = test.m / 3;
    add(list, needed, test);
    add(list, needed, without_c(with_epilogue(with_groups(test, ENDS_SHORT, 9), TILEMM_ACTIVATION_GELU)));
    test.name = "picked_poison";
    if (!is_integer(how->a)) add(list, needed, with_poison(test));
    test.name = "picked_odd";
    test.a_rows = 2 * test.m;
    test.batch = 2;
    test.operands[A].flags = TILEMM_CONJUGATE;
    add(list, needed, with_epilogue(with_odd_sizes(test), TILEMM_ACTIVATION_NONE));
    test.name = "picked_one";
    for (int index = 0; index < 3; index++) {
        test_case one = test;
        *(index == 0 ? &one.m : index == 1 ? &one.a_rows : &one.k) = 1;
        add(list, index == (int)how->a % 3 ? needed : EFFORT_FULL, one);
    }
    test.name = "picked_bad_rows";
    test.has_bad_rows = true;
    add(list, needed, with_groups(test, ENDS_BAD, 9));
}

static void add_gate(case_list *list, const mode *how, effort needed, tilemm_gate gate) {
    test_case test = sized_case(list, "gate", how);
    test.gate = gate;
    test.m /= 2;
    if (!is_quantised(&test)) set_layouts(&test, ALIGNED_LAYOUTS);
    add(list, needed, test);
    test.name = "gate_epilogue";
    set_layouts(&test, "rcrr rrrr");
    test.batch = 3;
    test.n -= 8;
    add(list, needed, without_c(with_epilogue(test, TILEMM_ACTIVATION_SILU)));
    test.operands[B].broadcast = test.scalings[B].broadcast = BATCHES;
    set_layouts(&test, "dedd");
    add(list, EFFORT_FULL, without_c(with_epilogue(test, TILEMM_ACTIVATION_GELU_TANH)));
    add(list, needed, with_epilogue(test, TILEMM_ACTIVATION_RELU));
    test = sized_case(list, "gate_odd", how);
    test.gate = gate;
    add(list, needed, without_c(with_epilogue(with_odd_sizes(test), TILEMM_ACTIVATION_GELU)));
    for (int index = 0; index < 4; index++) {
        test_case small = with_epilogue(test, TILEMM_ACTIVATION_RELU);
        *(index == 0 ? &small.m : index == 1 ? &small.n : &small.k) = index < 3;
        add(list, index == (int)(list->offered / 4 % 4) ? needed : EFFORT_FULL, index % 2 ? small : without_c(small));
    }
    test.name = "gate_grouped";
    test = with_epilogue(with_groups(test, ENDS_SHORT, 9), TILEMM_ACTIVATION_SILU);
    add(list, EFFORT_FULL, test);
    add(list, needed, without_c(along_k(test)));
    test.a_rows = test.m / 4;
    add(list, needed, without_c(test));
}

static void add_second_calls_of(case_list *list, effort needed, test_case test) {
    static const follow_up on_gpu[] = {THEN_FEWER_ROWS, THEN_SCRATCH_LIMIT, THEN_WORKSPACE};
    static const follow_up on_cpu[] = {THEN_FEWER_ROWS, THEN_THREADS};
    test = without_c(with_epilogue(test, TILEMM_ACTIVATION_SILU));
    test.pick = 1 + (int)(list->offered % 997);
    for (int index = 0; index < (list->device.is_gpu ? COUNT(on_gpu) : COUNT(on_cpu)); index++) {
        test.then = (list->device.is_gpu ? on_gpu : on_cpu)[index];
        test.one_layout = true;
        if (test.then == THEN_SCRATCH_LIMIT) set_layouts(&test, "RCRR rcrr");
        add(list, needed, test);
    }
}

static void add_same_bits(case_list *list, const mode *how, effort needed) {
    test_case test = with_groups(sized_case(list, "grouped_same_bits", how), ENDS_SHORT, 23);
    test.m *= 3;
    add_second_calls_of(list, needed, test);
    add_second_calls_of(list, EFFORT_FULL, along_k(with_groups(test, ENDS_SHORT, 5)));
    test.name = "picked_same_bits";
    test.a_rows = 100;
    add_second_calls_of(list, EFFORT_FULL, test);
    test.name = "gate_same_bits";
    test.gate = TILEMM_GATE_HALVES;
    add_second_calls_of(list, needed, test);
    test.gate = TILEMM_GATE_INTERLEAVED;
    test.a_rows = 0;
    add_second_calls_of(list, EFFORT_FULL, with_groups(test, NO_GROUPS, 2));
}

/* More tiles than a GPU runs at once, and more groups than a block has threads. */
static void add_many_groups(case_list *list, const mode *how, effort needed) {
    test_case test = with_groups(plain_case("grouped_many", how, 9000, 528, 144), ENDS_UNEVEN, 30);
    set_layouts(&test, "rcrr");
    test.pick = 1 + (int)(list->offered % 997);
    add(list, needed, without_c(with_epilogue(test, TILEMM_ACTIVATION_NONE)));
    if (how->scalings[B].block_lines <= 1) add(list, needed, along_k(test)); /* else its reference takes long */
    test.name = "gate_many";
    test.a_rows = 1000;
    test.gate = list->offered % 2 ? TILEMM_GATE_HALVES : TILEMM_GATE_INTERLEAVED;
    add(list, needed, test);
    test = with_groups(plain_case("grouped_many", how, 3000, 48, 32), ENDS_SHORT, 600);
    set_layouts(&test, "rcrr");
    add(list, needed, test);
}

/* All of it at once, for memory checkers. */
static void add_smallest(case_list *list, const mode *how) {
    test_case test = with_groups(plain_case("grouped_small", how, 21, 16, 48), ENDS_SHORT, 5);
    set_layouts(&test, "rcrr RCRR");
    test.pick = 1 + (int)(list->offered % 997);
    test = without_c(with_epilogue(test, TILEMM_ACTIVATION_RELU));
    add(list, EFFORT_SMALL, along_k(test));
    test.a_rows = 7;
    test.gate = is_integer(how->d) || types[how->d].is_complex ? TILEMM_GATE_NONE : TILEMM_GATE_HALVES;
    add(list, EFFORT_SMALL, test);
}

void add_grouped_cases(case_list *list, const mode *how, effort needed) {
    if (strncmp(list->device.id, "opencl", 6) == 0) return;
    /* On the CPU all of it is plain products between passes, which have few ways that depend on the type. */
    const bool is_minor = how->accuracy || how->a == TILEMM_F16 || how->a == TILEMM_I32 || how->a == TILEMM_C128 ||
                          (how->a == TILEMM_BF16 && how->d == TILEMM_F32);
    if (is_minor && !list->device.is_gpu) needed = EFFORT_FULL;
    add_smallest(list, how);
    add_groups(list, how, needed, false);
    add_groups(list, how, needed, true);
    add_picked_rows(list, how, needed);
    add_gate(list, how, needed, TILEMM_GATE_HALVES);
    add_gate(list, how, needed, TILEMM_GATE_INTERLEAVED);
    add_same_bits(list, how, needed);
    if (needed != EFFORT_FULL && list->device.is_gpu) add_many_groups(list, how, needed);
}
