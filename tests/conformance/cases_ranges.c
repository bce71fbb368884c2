/* f32 and c64 of every range, which the CUDA kernels shift, widen, fix up or leave to multiply-adds. */
#include <math.h>

#include "cases.h"

typedef struct {
    data_kind data;
    double value;
} contents;

/* Each pair also runs the other way round. No sum overflows. */
static const contents pairs[][2] = {
    {{DATA_DECAYING, 1}, {DATA_NORMAL, 0}},      {{DATA_TIMES, 1e20}, {DATA_NORMAL, 0}},
    {{DATA_SPANNING, 29}, {DATA_NORMAL, 0}},     {{DATA_SPANNING, 1}, {DATA_NORMAL, 0}},
    {{DATA_STRIPED, INFINITY}, {DATA_SMALL, 0}}, {{DATA_DECAYING, 1e26}, {DATA_OUTLIERS, 0}},
    {{DATA_TIMES, 1e35}, {DATA_TIMES, 1e-40}},   {{DATA_TIMES, 1e17}, {DATA_TIMES, 1e17}},
    {{DATA_STRIPED, 1e36}, {DATA_HOLED, 1e-30}}, {{DATA_STRIPED, NAN}, {DATA_NORMAL, 0}},
    {{DATA_SPANNING, 3}, {DATA_TIMES, 1e-25}},   {{DATA_STRIPED, 1e-12}, {DATA_TIMES, 1e30}},
    {{DATA_TIMES, 1e30}, {DATA_NON_FINITE, 0}},  {{DATA_SPANNING, 17}, {DATA_DECAYING, 1}},
    {{DATA_STRIPED, 1e20}, {DATA_DECAYING, 1}},
};

static test_case range_case(const mode *how, int index, int64_t m, int64_t n, int64_t k) {
    const contents *a = &pairs[index / 2][index % 2], *b = &pairs[index / 2][1 - index % 2];
    test_case test = plain_case("ranges", how, m, n, k);
    set_data(&test, a->data, b->data);
    test.operands[A].value = (number){.real = a->value, .integer = a->data == DATA_SPANNING ? (int64_t)a->value : 0};
    test.operands[B].value = (number){.real = b->value, .integer = b->data == DATA_SPANNING ? (int64_t)b->value : 0};
    test.one_layout = true;
    return test;
}

static void update_in_place(test_case *test) {
    add_epilogue(test, ROWS);
    test->in_place = true;
}

/* Adds it again with a packed B, whose ranges were found before A was known. */
static void add_packed_too(case_list *list, effort needed, test_case test) {
    add_case(list, needed, test);
    if (test.accuracy != TILEMM_ACCURACY_DEFAULT || strncmp(list->device.id, "cuda", 4) != 0) return;
    test.name = "packed_ranges";
    test.scalings[B].is_packed = true;
    add_case(list, needed, test);
}

void add_ranges(case_list *list, const mode *how) {
    static const char *const layouts[] = {"rcrr", "rrrr", "CRRR", "ccrr", "RCRR"};
    if (types[how->a].precision != 24 || how->accuracy == TILEMM_ACCURACY_TF32) return;
    const bool may_split = strncmp(list->device.id, "cuda", 4) == 0 && how->accuracy != TILEMM_ACCURACY_STRICT;
    for (int index = 0; index < 2 * COUNT(pairs); index++) {
        test_case test = range_case(how, index, 70, 150, 200);
        test.every_value = true;
        if (index % 3 == 0) update_in_place(&test);
        if (!may_split) test.pick = 1 + index;
        add_packed_too(list, may_split && index >= 2 && index < 10 ? EFFORT_SMALL : EFFORT_QUICK, test);
        if (!may_split) continue;

        test = range_case(how, index, 200, 140, 300);
        test.batch = 1 + index % 3;
        if (index % 4 == 1) test.operands[index / 4 % 2 ? A : B].broadcast = BATCHES;
        if (index % 3 == 1) update_in_place(&test);
        test.then = index % 4 < 2 ? THEN_WORKSPACE : THEN_FEWER_ROWS;
        test.suffix = index % 5 == 0 && test.then == THEN_WORKSPACE ? "/cluster_k=2" : NULL;
        set_layouts(&test, layouts[index % COUNT(layouts)]);
        add_packed_too(list, EFFORT_FULL, test);

        /* Large enough for the data to decide the method, and in one direction past a segment of the fix-up kernel. */
        test = range_case(how, index, index % 4 < 2 ? 4200 : 2040, index % 4 < 2 ? 2040 : 4200, 520);
        if (index % 3 == 2) update_in_place(&test);
        test.then = THEN_SCRATCH_LIMIT;
        test.pick = 1 + index;
        set_layouts(&test, layouts[index / 2 % COUNT(layouts)]);
        add_packed_too(list, index < 8 ? EFFORT_QUICK : EFFORT_FULL, test);
    }
}
