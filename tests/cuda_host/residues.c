/* Products by residues over the double, which has their arithmetic: the bound on any data, and what reaches the native
 * kernel. */
#include "scenarios.h"
#include "trial.h"

static tilemm_status multiply(fixture *setup, const tilemm_problem *problem) {
    return tilemm_gemm(setup->queue, problem);
}

/* Gives the share of D that the native kernel made. */
static double run_by_residues(fixture *setup, const test_case *test) {
    char name[64];
    snprintf(name, sizeof name, "hopper_residues_128x256%s", test->suffix ? test->suffix : "");
    tilemm_plan_info plan = {.size = sizeof plan};
    set_up(setup, test);
    setup->problem.kernel = name;
    double_driver.native_elements = 0;
    CHECK_FIXTURE(setup, succeeded(setup, tilemm_describe(setup->queue, &setup->problem, &plan), "tilemm_describe") &&
                             run_trial(setup, &plan, multiply) == TRIAL_PASSED);
    return (double)double_driver.native_elements / (double)(test->batch * test->m * test->n);
}

/* The conformance cases, in fewer rows and columns. */
void residues_keep_the_bound(int unused) {
    (void)unused;
    fixture setup;
    start_with(&setup, "cuda");
    case_list list = {.level = EFFORT_FULL, .device = {.id = "cuda:0", .types = ~0u}};
    for (const mode *how = modes; how < modes + mode_count; how++) add_residue_cases(&list, how);
    for (test_case *test = list.cases; test < list.cases + list.count; test += brief ? 11 : 1) {
        if (!test->forced_only) continue;
        test->m = least(test->m, test->k > 10000 ? 1 : 20);
        test->n = least(test->n, test->k > 10000 ? 1 : 18);
        test->tight = true;
        run_by_residues(&setup, test);
    }
    free(list.cases);
    finish_with(&setup);
}

/* Ordinary data stays off the native kernel, and a NaN takes only its own tiles there. */
void residues_spare_the_native_kernel(int type) {
    static const struct {
        data_kind a, b;
        double value, native_share;
    } kinds[] = {{DATA_NORMAL, DATA_NORMAL, 0, 0},         {DATA_POSITIVE, DATA_SCALED, 0, 0},
                 {DATA_HILBERT, DATA_HILBERT, 0, 0},       {DATA_GAUSSIAN, DATA_NORMAL, 0, 0},
                 {DATA_ONE_VALUE, DATA_NORMAL, NAN, 0.25}, {DATA_STRIPED, DATA_HOLED, 1e9, 1}};
    const mode how = {(tilemm_type)type, (tilemm_type)type, (tilemm_type)type, .accuracy = TILEMM_ACCURACY_FAST};
    fixture setup;
    start_with(&setup, "cuda");
    for (int index = 0; index < COUNT(kinds); index++) {
        test_case test = plain_case("native_share", &how, kinds[index].value ? 512 : 16, 3, 256);
        set_data(&test, kinds[index].a, kinds[index].b);
        test.operands[A].value = test.operands[B].value = (number){.real = kinds[index].value};
        test.exact = false;
        test.every_value = test.tight = true;
        const double share = run_by_residues(&setup, &test);
        CHECK_THAT(share == kinds[index].native_share, "kind %d has %g of D made natively", index, share);
    }
    finish_with(&setup);
}
