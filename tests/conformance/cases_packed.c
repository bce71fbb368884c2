/* A plain B from tilemm_pack, of which CUDA keeps the planes in f32, c64, i32 and i64. add_ranges has the extreme
 * values. */
#include "cases.h"

static test_case packed_case(const mode *how, int64_t m, int64_t n, int64_t k, const char *layouts) {
    test_case test = plain_case("packed", how, m, n, k);
    set_data(&test, DATA_NORMAL, DATA_NORMAL);
    set_layouts(&test, layouts);
    test.scalings[B].is_packed = true;
    return test;
}

/* Each operand's own highest digit decides which are skipped. */
static void add_digits(case_list *list, const mode *how) {
    for (int narrow = A; narrow <= B; narrow++) {
        test_case test = packed_case(how, 70, 90, 140, "rrrr rcrc");
        test.operands[narrow].data = DATA_SMALL;
        add_case(list, EFFORT_QUICK, test);
    }
}

/* The parts of a complex number are copied apart. */
static void add_complex(case_list *list, const mode *how) {
    test_case test = packed_case(how, 40, 50, 70, "rrrr rCrr");
    test.operands[B].flags = TILEMM_CONJUGATE;
    add_case(list, EFFORT_QUICK, test);
    set_data(&test, DATA_NORMAL, DATA_NON_FINITE);
    test.pick = 1;
    add_case(list, EFFORT_QUICK, test);
}

void add_packed_cases(case_list *list, const mode *how) {
    const bool is_cuda = strncmp(list->device.id, "cuda", 4) == 0;
    const bool has_planes =
        is_cuda && (types[how->a].precision == 24 || (is_integer(how->a) && types[how->a].bytes > 1));
    if (how->accuracy != TILEMM_ACCURACY_DEFAULT && !(has_planes && how->accuracy == TILEMM_ACCURACY_FAST)) return;
    test_case test = packed_case(how, 37, 45, 67, "rrrr RCRR rnrc");
    test.pick = !has_planes;
    add_case(list, EFFORT_QUICK, test);
    if (!has_planes) return;

    static const follow_up second_calls[] = {THEN_WORKSPACE, THEN_FEWER_ROWS, THEN_SCRATCH_LIMIT};
    for (int index = 0; index < 2 * COUNT(second_calls); index++) {
        test = packed_case(how, index % 2 ? 150 : 40, index % 2 ? 100 : 300, 130 + index, index % 2 ? "rrrr" : "ccrc");
        test.batch = 1 + index / 4;
        test.then = second_calls[index / 2];
        if (index % 3 == 0) add_epilogue(&test, ROWS);
        add_case(list, index < 2 ? EFFORT_SMALL : EFFORT_QUICK, test);
    }
    test = packed_case(how, 90, 70, 600, "rcrr");
    test.suffix = "/split=3";
    add_case(list, EFFORT_QUICK, test);
    add_case(list, EFFORT_QUICK, packed_case(how, 9, 1, 70, "rcrr"));
    add_case(list, EFFORT_QUICK, packed_case(how, 9, 20, 1, "rcrr"));
    if (is_integer(how->a)) add_digits(list, how);
    if (types[how->a].is_complex) add_complex(list, how);
}
