/* Products by residues on CUDA: data on both sides of the guard, several tiles, slices of k, and panels. */
#include <math.h>

#include "cases.h"

typedef struct {
    data_kind data;
    double value;
} contents;

static const contents float_pairs[][2] = {
    {{DATA_NORMAL, 0}, {DATA_NORMAL, 0}},
    {{DATA_POSITIVE, 0}, {DATA_SCALED, 0}},
    {{DATA_HILBERT, 0}, {DATA_HILBERT, 0}},
    {{DATA_GAUSSIAN, 0}, {DATA_NORMAL, 0}},
    {{DATA_GAUSSIAN, 0}, {DATA_GAUSSIAN, 0}},
    {{DATA_GRADED, 0x1p-12}, {DATA_GRADED, 0x1p12}},
    {{DATA_GRADED, 1e-30}, {DATA_GRADED, 1e30}},
    {{DATA_GRADED, 1e-30}, {DATA_GRADED, 1e-30}},
    {{DATA_ONE_VALUE, NAN}, {DATA_NORMAL, 0}},
    {{DATA_NORMAL, 0}, {DATA_ONE_VALUE, INFINITY}},
    {{DATA_ONE_VALUE, 1e200}, {DATA_SMALL, 0}},
    {{DATA_ONE_VALUE, 1e15}, {DATA_SMALL, 0}},
    {{DATA_STRIPED, 1e9}, {DATA_HOLED, 1}},
    {{DATA_TIMES, 1e100}, {DATA_TIMES, 1e-110}},
    {{DATA_TIMES, 1e160}, {DATA_TIMES, 1e-170}},
    {{DATA_CONSTANT, 0}, {DATA_NORMAL, 0}},
    {{DATA_WIDE, 0}, {DATA_WIDE, 0}},
    {{DATA_DECAYING, 1}, {DATA_OUTLIERS, 0}},
};

/* The variations differ from one index to the next. */
static void add_variations(case_list *list, test_case test, int index) {
    static const char *const layouts[] = {"rrrr", "CRRR", "ccrr", "RCRc", "nsun"};
    set_layouts(&test, layouts[index % COUNT(layouts)]);
    test.one_layout = test.forced_only = true;
    test.then = THEN_SCRATCH_LIMIT;
    add_case(list, EFFORT_QUICK, test);

    add_epilogue(&test, ROWS);
    test.in_place = index % 2;
    test.batch = 1 + index % 3;
    if (index % 4 == 1) test.operands[index / 4 % 2 ? A : B].broadcast = BATCHES;
    if (index % 4 == 2 && !types[test.operands[A].type].is_complex) test.activation = TILEMM_ACTIVATION_RELU;
    test.suffix = "/split=3";
    test.then = THEN_WORKSPACE;
    add_case(list, EFFORT_FULL, test);
}

static void add_floats(case_list *list, const mode *how) {
    for (int index = 0; index < COUNT(float_pairs); index++) {
        test_case test = plain_case("residues", how, 270, 300, 330);
        set_data(&test, float_pairs[index][0].data, float_pairs[index][1].data);
        test.exact = false;
        test.every_value = true;
        for (int operand = A; operand <= B; operand++)
            test.operands[operand].value = (number){.real = float_pairs[index][operand].value};
        add_variations(list, test, index);
    }

    /* Parallel rows make the largest sums, and these norms lie on both sides of each step in the scale. */
    for (int step = 0; step < 24; step++) {
        test_case test = plain_case("residues_range", how, 5, 6, step % 8 ? 200 : 65536);
        set_data(&test, DATA_CONSTANT, DATA_CONSTANT);
        const double size = exp2(step / 24.0), imag = types[how->a].is_complex ? size * (step % 3) : 0;
        test.operands[A].value = (number){.real = size, .imag = imag};
        test.operands[B].value = (number){.real = step % 2 ? size : -size, .imag = step % 2 ? -imag : imag};
        test.exact = false;
        test.one_layout = test.forced_only = true;
        add_case(list, EFFORT_QUICK, test);
    }

    /* Large enough for the planner's own choice. */
    test_case test = plain_case("residues_unforced", how, 3000, 3100, 3200);
    set_data(&test, DATA_NORMAL, DATA_NORMAL);
    test.one_layout = true;
    test.pick = 1;
    test.then = THEN_SCRATCH_LIMIT;
    add_case(list, EFFORT_FULL, test);
}

/* Each count of planes, with the largest sums of either sign that it may have to hold. */
static void add_integers(case_list *list, const mode *how) {
    for (int bits = 7; bits < 64; bits++) {
        test_case test = plain_case("residues_range", how, 5, 6, bits % 8 == 7 ? 65536 : 100 + 37 * bits);
        set_data(&test, DATA_CONSTANT, DATA_CONSTANT);
        const int64_t largest = (int64_t)(((uint64_t)1 << bits) - 1);
        test.operands[A].value = whole(-1 - largest);
        test.operands[B].value = whole(bits % 2 ? -1 - largest : largest);
        test.tile = (tile_shape){128, bits % 3 ? 256 : 128, bits % 3 ? 128 : 64};
        test.one_layout = test.forced_only = true;
        add_case(list, EFFORT_QUICK, test);
    }
    for (int index = 0; index < 6; index++) {
        test_case test = plain_case("residues", how, 270, 300, 330);
        set_data(&test, index % 2 ? DATA_NORMAL : DATA_SMALL, index < 3 ? DATA_SMALL : DATA_NORMAL);
        test.tile = (tile_shape){128, index % 3 ? 256 : 128, index % 3 ? 128 : 64};
        add_variations(list, test, index);
    }
}

void add_residue_cases(case_list *list, const mode *how) {
    if (how->a == TILEMM_I64) add_integers(list, how);
    if (is_fast_f64(how->a, how->accuracy)) add_floats(list, how);
}
