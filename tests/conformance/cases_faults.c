/* Kinds of fault that other libraries have shipped. Offsets past 2^31 have a program of their own, and stale halves
 * of a double buffer are the k_tiles cases. */
#include <math.h>

#include "cases.h"

static test_case constant_case(const char *name, const mode *how, int64_t m, int64_t n, int64_t k, number a, number b) {
    test_case test = plain_case(name, how, m, n, k);
    set_data(&test, DATA_CONSTANT, DATA_CONSTANT);
    test.operands[A].value = a;
    test.operands[B].value = b;
    test.one_layout = true;
    return test;
}

static void add_unread_operands(case_list *list, const mode *how) {
    test_case test = constant_case("beta_zero", how, 129, 131, 3, whole(1), whole(1));
    test.operands[C] = (operand_case){.type = how->d, .data = DATA_POISON};
    add_case(list, EFFORT_QUICK, test);
    test.in_place = true;
    test.m = 3;
    add_case(list, EFFORT_QUICK, test);

    for (int index = 0; index < 4; index++) {
        const bool no_terms = index < 2;
        test = plain_case(no_terms ? "k_zero" : "alpha_zero", how, index % 2 ? 70 : 2, index % 2 ? 133 : 3,
                          no_terms ? 0 : 9);
        set_data(&test, DATA_POISON, DATA_POISON);
        add_epilogue(&test, ROWS);
        test.in_place = index % 2 == 0;
        if (test.in_place) test.operands[BIAS].type = TILEMM_ABSENT;
        if (!no_terms) test.alpha = whole(0);
        if (index == 0 && !is_integer(how->a)) test.beta = (number){.real = 0.5};
        if (index == 2) test.beta = whole(1);
        set_layouts(&test, "rrrr CCCR");
        add_case(list, EFFORT_QUICK, test);
    }
    test = plain_case("k_zero", how, 33, 17, 0);
    set_layouts(&test, "rrrr");
    add_case(list, EFFORT_QUICK, test);
}

static void add_lost_values(case_list *list, const mode *how) {
    if (types[how->a].bytes == 1)
        add_case(list, EFFORT_QUICK,
                 constant_case("saturation", how, 1, 1, 2, whole(how->a == TILEMM_U8 ? 255 : -128),
                               whole(how->b == TILEMM_U8 ? 255 : 127)));
    if (is_integer(how->a) || (types[how->a].precision >= 24 && how->accuracy != TILEMM_ACCURACY_TF32)) {
        const int size = is_integer(how->a) ? 2 : 256;
        test_case test = constant_case("lost_bits", how, size, size, size, (number){1024.5, 0, 16777217}, whole(0));
        test.operands[B].data = DATA_PERMUTATION;
        add_case(list, EFFORT_QUICK, test);
    }
    if (is_integer(how->a)) return;
    const number infinity = {.real = INFINITY};
    test_case infinite[] = {constant_case("zero_times_inf", how, 1, 1, 1, whole(0), infinity),
                            constant_case("zero_times_inf", how, 40, 40, 40, infinity, whole(0)),
                            constant_case("all_inf", how, 72, 72, 72, infinity, infinity)};
    for (int index = 0; index < COUNT(infinite); index++) add_case(list, EFFORT_QUICK, infinite[index]);
}

void add_known_faults(case_list *list, const mode *how) {
    add_unread_operands(list, how);
    add_lost_values(list, how);

    test_case test = plain_case("odd_strides", how, 2, 4, 3);
    set_data(&test, DATA_COUNTING, DATA_COUNTING);
    set_layouts(&test, "eeee");
    add_case(list, EFFORT_QUICK, test);

    for (int start = 0; start < 3; start++) { /* consecutive seeds start 1, 2 and 3 elements off */
        test = plain_case("misaligned", how, 32, 32, 32);
        set_layouts(&test, "Rrrr rRrr rrrR");
        add_case(list, start == 0 ? EFFORT_QUICK : EFFORT_FULL, test);
    }

    for (int index = 0; index < 3 && !list->device.is_gpu; index++) {
        test = plain_case("page_end", how, index == 1 ? 1 : 37, index == 2 ? 1 : 29, 19);
        add_epilogue(&test, index == 0 ? 0 : ROWS);
        test.tight = true;
        set_layouts(&test, "dddd dedd eddd eeee");
        add_case(list, EFFORT_QUICK, test);
    }

    test = list->device.is_gpu ? plain_case("grid_limit", how, 16, 16, 8) : plain_case("grid_limit", how, 2, 2, 2);
    if (types[how->d].bytes > 2) test.m = test.n = least(test.m, 4);
    test.batch = 65536 + 3;
    test.one_layout = true;
    set_layouts(&test, "dddd dedd eddd eedd");
    const bool is_first_of_type = how == modes || how[-1].a != how->a;
    if (is_first_of_type && (list->device.is_gpu || how->a == TILEMM_F32))
        add_case(list, how->a == TILEMM_BF16 || how->a == TILEMM_F32 ? EFFORT_QUICK : EFFORT_FULL, test);
}

static test_case second_call_case(const char *name, const mode *how, follow_up then, int64_t m, int64_t n, int64_t k) {
    test_case test = plain_case(name, how, m, n, k);
    set_data(&test, DATA_NORMAL, DATA_NORMAL);
    test.then = then;
    test.one_layout = true;
    return test;
}

static void add_host_operands(case_list *list, const mode *how, effort needed) {
    static const unsigned on_host[] = {31, 1 << A, 1 << B | 1 << BIAS, 1 << D, 31 & ~(1 << D), 31};
    for (int index = 0; index < COUNT(on_host); index++) {
        test_case test = second_call_case("host", how, THEN_STAGING_LIMIT, 520, 392, 136);
        add_epilogue(&test, index % 2 ? ROWS : 0);
        test.in_place = index == 3 || index == 5;
        test.batch = index == 4 ? 3 : 1;
        if (!test.in_place && index > 0) test.operands[C].broadcast = BATCHES;
        for (int operand = 0; operand < OPERANDS; operand++)
            if (on_host[index] >> operand & 1) test.operands[operand].flags = TILEMM_HOST;
        set_layouts(&test, index == 5 ? "nsun" : index % 2 ? "CRRR" : "dddd");
        test.pick = 1 + (int)list->offered % 97;
        add_case(list, index == 0 || index == 1 + (how - modes) % 5 ? needed : EFFORT_FULL, test);
    }
}

static void add_memory_limits(case_list *list, const mode *how, effort needed) {
    for (int index = 0; index < 4; index++) {
        test_case test = index < 2 ? second_call_case("scratch_limit", how, THEN_SCRATCH_LIMIT, 1100, 1030, 520)
                                   : second_call_case("workspace", how, THEN_WORKSPACE, 300, 264, 1100);
        if (!list->device.is_gpu) test.k = 40;
        if (index % 2) {
            set_data(&test, DATA_OUTLIERS, DATA_NON_FINITE);
            add_epilogue(&test, ROWS);
            test.in_place = true;
            test.batch = 2;
            test.m /= 2;
        }
        set_layouts(&test, index % 2 ? "CRRR rcrr" : "RCRR rrrr");
        if (index < 2) test.pick = 1 + (int)list->offered % 97;
        add_case(list, index == 3 ? EFFORT_FULL : needed, test);
    }
}

void add_second_calls(case_list *list, const mode *how, effort needed) {
    const bool is_cpu = strcmp(list->device.id, "cpu") == 0;
    test_case test = second_call_case("overlap", how, THEN_OVERLAP, 24, 24, 24);
    test.pick = 1;
    if (how->a == how->d) add_case(list, needed, test);

    add_case(list, needed, second_call_case("repeat", how, THEN_REPEAT, 40, 72, 3000));
    for (int index = 0; index < 3; index++) {
        test = second_call_case("invariant", how, THEN_FEWER_ROWS, index == 1 ? 140 : 300, index == 1 ? 24 : 136,
                                index == 1 ? 4200 : 264);
        if (index == 2) {
            set_data(&test, DATA_OUTLIERS, DATA_NORMAL);
            add_epilogue(&test, BATCHES | ROWS);
            test.activation = types[how->a].is_complex ? TILEMM_ACTIVATION_NONE
                              : is_integer(how->a)     ? TILEMM_ACTIVATION_RELU
                                                       : TILEMM_ACTIVATION_GELU;
            test.batch = 2;
            set_layouts(&test, "ccrc rcrr rrrr crrr");
        }
        if (index > 0 || is_cpu) test.pick = 1 + (int)list->offered % 97;
        add_case(list, needed, test);
    }
    if (how->a == TILEMM_F32 && !is_cpu) /* so large that a few of its rows are turned */
        add_case(list, EFFORT_QUICK, second_call_case("invariant", how, THEN_FEWER_ROWS, 140, 520, 1100));
    if (is_cpu) {
        add_case(list, needed, second_call_case("threads", how, THEN_THREADS, 150, 170, 300));
        add_case(list, needed, second_call_case("threads", how, THEN_THREADS, 5, 9, 40000));
        return;
    }
    add_host_operands(list, how, needed);
    add_memory_limits(list, how, needed);
}
