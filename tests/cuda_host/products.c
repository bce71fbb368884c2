/* Products on several chips: small ones for their results, and huge ones for the driver's limits. */
#include "indices.h"
#include "scenarios.h"
#include "trial.h"

static void become_chip(int capability) {
    char generation[16];
    snprintf(generation, sizeof generation, " %d", capability / 10);
    if (capability <= 90 && !strstr(" " ARCHITECTURES, generation)) {
        printf("skipped: this build has no code for sm_%d\n", capability);
        exit(0);
    }
    double_driver.capability = capability;
    if (capability == 90) return;
    double_driver.multiprocessors = capability == 75 ? 40 : 108;
    double_driver.shared_bytes = capability == 75 ? 65536 : capability == 80 ? 166912 : 101376;
}

static tilemm_status multiply(fixture *setup, const tilemm_problem *problem) {
    return tilemm_gemm(setup->queue, problem);
}

static void run_and_check(fixture *setup) {
    tilemm_plan_info plan = {.size = sizeof plan};
    CHECK_FIXTURE(setup, succeeded(setup, tilemm_describe(setup->queue, &setup->problem, &plan), "tilemm_describe") &&
                             run_trial(setup, &plan, multiply) == TRIAL_PASSED);
    CHECK_EQUAL(double_driver.unread_flags, 0);
}

/* Keeps a case to what the double's kernels can do. */
static void simplify(test_case *test) {
    for (int operand = A; operand <= B && !is_integer(test->operands[A].type); operand++)
        test->operands[operand].data = DATA_SMALL;
    if (test->activation > TILEMM_ACTIVATION_RELU) test->activation = TILEMM_ACTIVATION_RELU;
    test->tight = true;
}

/* Every kernel loads and launches, in the first mode that it serves at least. */
static void run_every_kernel(fixture *setup) {
    for (const mode *how = modes; how < modes + mode_count; how++) {
        test_case test = plain_case("every_kernel", how, 5, 7, 24);
        set_data(&test, DATA_NORMAL, DATA_NORMAL);
        simplify(&test);
        set_layouts(&test, (how - modes) % 2 ? "dddd" : "rcrr");
        set_up(setup, &test);
        tilemm_kernel_info kernel;
        for (int index = 0; force_next_kernel(setup, &index, &kernel);) run_and_check(setup);
    }
}

/* Small products seldom take the tensor cores or split k unless forced to. */
static void force_some_plan(fixture *setup, uint64_t *random, char *name, size_t size) {
    static const char *const suffixes[] = {"",
                                           "",
                                           "/split=2",
                                           "/split=7",
                                           "/cluster_k=3",
                                           "/cluster=2x1",
                                           "/cluster=1x2/split=3",
                                           "/cluster=2x2",
                                           "/overlap=1",
                                           "/cp_async=3",
                                           "/cp_async=1/cluster=4x1"};
    tilemm_kernel_info kernel = {.size = sizeof kernel};
    tilemm_plan_info plan = {.size = sizeof plan};
    setup->problem.kernel = name;
    for (int attempt = 0; attempt < 200; attempt++) {
        if (tilemm_get_kernel(setup->queue, (int)random_between(random, 0, 255), &kernel) != TILEMM_OK) continue;
        snprintf(name, size, "%s%s", kernel.name, suffixes[random_between(random, 0, COUNT(suffixes) - 1)]);
        if (tilemm_describe(setup->queue, &setup->problem, &plan) != TILEMM_ERROR_UNSUPPORTED) return;
    }
    setup->problem.kernel = NULL;
}

void products_on_chip(int capability) {
    become_chip(capability);
    fixture setup;
    start_with(&setup, "cuda");
    run_every_kernel(&setup);
    case_list list = {.level = EFFORT_FULL, .device = {.id = "cuda:0", .types = ~0u}};
    uint64_t random = (uint64_t)capability;
    add_random_cases(&list, (capability == 90 ? 3000 : 400) / (brief ? 4 : 1), random);
    for (test_case *test = list.cases; test < list.cases + list.count; test++) {
        if (test->batch * test->m * test->n * test->k > (is_integer(test->operands[A].type) ? 50000 : 400000)) continue;
        simplify(test);
        if (test->then == THEN_NOTHING && test->seed % 2) test->then = THEN_WORKSPACE;
        set_up(&setup, test);
        run_and_check(&setup);
        char name[96];
        force_some_plan(&setup, &random, name, sizeof name);
        run_and_check(&setup);
    }
    free(list.cases);
    finish_with(&setup);
}

/* With two multiprocessors, small products have thin last waves. */
void products_with_tails(int capability) {
    static const int shapes[][3] = {{257, 128, 1}, {128, 257, 1}, {128, 132, 2}};
    static const char *const layouts[] = {"rcrr", "dddd", "crcc", "RCRR"};
    become_chip(capability);
    double_driver.context_multiprocessors = 2;
    double_driver.most_cluster_blocks = 2;
    fixture setup;
    start_with(&setup, "cuda");
    int rows = 0, columns = 0, turn = 0;
    for (const mode *how = modes; how < modes + mode_count; how++) {
        if ((how->a != TILEMM_F64 && how->a != TILEMM_F32) || (brief && least(rows, columns) >= 2)) continue;
        for (int index = 0; index < COUNT(shapes); index++, turn++) {
            test_case test = plain_case("tail", how, shapes[index][0], shapes[index][1], 384);
            add_epilogue(&test, turn % 2 ? ROWS : COLUMNS);
            test.batch = shapes[index][2];
            test.in_place = turn % 5 == 0;
            test.then = turn % 2 ? THEN_WORKSPACE : THEN_SCRATCH_LIMIT;
            set_layouts(&test, layouts[turn % COUNT(layouts)]);
            simplify(&test);
            set_up(&setup, &test);
            tilemm_plan_info plan = {.size = sizeof plan};
            CHECK_OK(tilemm_describe(setup.queue, &setup.problem, &plan));
            const char *tail = strstr(plan.description, "a tail of");
            if (!tail) continue;
            CHECK_THAT(strstr(tail, test.m > test.n ? " rows by " : " columns by "), "%s", plan.description);
            ++*(test.m > test.n ? &rows : &columns);
            run_and_check(&setup);
        }
    }
    CHECK_THAT(rows >= 2 && columns >= 2, "only %d had a tail of rows, and %d one of columns", rows, columns);
    finish_with(&setup);
}

/* With exact sums: as the library chooses, and by some plan. */
static void run_exactly(fixture *setup, test_case *test, uint64_t *random) {
    set_data(test, DATA_SMALL, DATA_SMALL);
    test->operands[C].data = test->operands[BIAS].data = DATA_SMALL;
    test->alpha = whole(test->alpha.real != 0);
    test->beta = whole(test->beta.real != 0);
    simplify(test);
    set_up(setup, test);
    run_and_check(setup);
    char name[96];
    force_some_plan(setup, random, name, sizeof name);
    run_and_check(setup);
}

/* The conformance cases, in fewer rows. */
void quantised_products_on_chip(int capability) {
    become_chip(capability);
    fixture setup;
    start_with(&setup, "cuda");
    case_list list = {.level = EFFORT_QUICK, .device = {.id = "cuda:0", .is_gpu = true, .types = ~0u}};
    uint64_t random = (uint64_t)capability;
    add_quantised_cases(&list);
    for (test_case *test = list.cases; test < list.cases + list.count; test += brief ? 7 : capability == 90 ? 1 : 3) {
        if (is_extended(test)) continue;
        test->m = least(test->m, 3);
        test->n = least(test->n, 300);
        if (test->batch * test->n * test->k > 400000) continue;
        run_exactly(&setup, test, &random);
    }
    free(list.cases);
    finish_with(&setup);
}

/* Every kernel that reads planes must take the packed ones, unless the product is complex and turned. */
static void force_planes(fixture *setup) {
    const bool is_turned = setup->test->layouts[3] == 'c' && setup->test->then != THEN_FEWER_ROWS;
    const bool keeps_planes = setup->test->n > 1 && setup->test->k >= 64 && double_driver.capability >= 80;
    tilemm_kernel_info kernel;
    tilemm_plan_info plan = {.size = sizeof plan};
    for (int index = 0; force_next_kernel(setup, &index, &kernel);) {
        if (!strstr(kernel.name, "_bf16x3_64x64") && !strstr(kernel.name, "mma_int8_64x64") &&
            !strstr(kernel.name, "hopper_int8_128x64"))
            continue;
        run_and_check(setup);
        CHECK_OK(tilemm_describe(setup->queue, &setup->problem, &plan));
        CHECK_EQUAL(strstr(plan.description, "B as its packed planes") != NULL,
                    keeps_planes && !(is_turned && setup->problem.b.type == TILEMM_C64));
    }
}

static void refuse_other_sizes(fixture *setup) {
    tilemm_problem narrower = setup->problem;
    narrower.n--;
    CHECK_STATUS(tilemm_gemm(setup->queue, &narrower), TILEMM_ERROR_ARGUMENT, "not as tilemm_pack made it");
}

void packed_products_on_chip(int capability) {
    become_chip(capability);
    fixture setup;
    start_with(&setup, "cuda");
    case_list list = {.level = EFFORT_QUICK, .device = {.id = "cuda:0", .is_gpu = true, .types = ~0u}};
    for (const mode *how = modes; how < modes + mode_count; how++)
        if (how->accuracy == TILEMM_ACCURACY_DEFAULT && types[how->a].bytes >= 4 && types[how->a].precision != 53)
            add_packed_cases(&list, how);
    for (test_case *test = list.cases; test < list.cases + list.count; test += brief ? 3 : 1) {
        test->m = least(test->m, 5);
        test->n = least(test->n, 40);
        test->k = least(test->k, 65);
        simplify(test);
        set_up(&setup, test);
        run_and_check(&setup);
        if (setup.problem.b.offset) refuse_other_sizes(&setup);
        force_planes(&setup);
    }
    free(list.cases);
    finish_with(&setup);
}

/* A pass in place of any of these would be right too, but slow. */
static void check_that_weights_fuse(fixture *setup, tilemm_type type) {
    const scaling_case scales = {
        .has_scale = true, .block_lines = 1, .block_k = 32, .has_four_bits = type == TILEMM_I8, .is_packed = true};
    const mode how = {TILEMM_BF16, type, TILEMM_BF16, TILEMM_ACCURACY_DEFAULT, {{0}, scales}};
    static test_case test; /* the fixture keeps its address */
    test = plain_case("fused_weights", &how, 20, 16, 256);
    tilemm_plan_info plan = {.size = sizeof plan};
    test.ends = ENDS_UNEVEN, test.batch = 3, test.a_rows = 7, test.gate = TILEMM_GATE_HALVES;
    set_data(&test, DATA_SMALL, DATA_SMALL);
    set_layouts(&test, "rcrr");
    simplify(&test);
    set_up(setup, &test);
    run_and_check(setup);
    CHECK_OK(tilemm_describe(setup->queue, &setup->problem, &plan));
    CHECK_THAT(strstr(plan.kernel, "weights_") && !strchr(plan.description, ';'), "%s", plan.description);
}

void grouped_products_on_chip(int capability) {
    become_chip(capability);
    fixture setup;
    start_with(&setup, "cuda");
    case_list list = {.level = EFFORT_QUICK, .device = {.id = "cuda:0", .is_gpu = true, .types = ~0u}};
    uint64_t random = (uint64_t)capability;
    if (capability == 90) {
        check_that_weights_fuse(&setup, TILEMM_I8);
        check_that_weights_fuse(&setup, TILEMM_E2M1);
    }
    for (const mode *how = modes; how < modes + mode_count; how++) add_grouped_cases(&list, how, EFFORT_QUICK);
    add_quantised_cases(&list);
    for (test_case *test = list.cases; test < list.cases + list.count; test += brief ? 13 : capability == 90 ? 1 : 5) {
        if (!is_extended(test)) continue;
        test->m = least(test->m, test->along_k ? 8 : test->then ? 70 : 20);
        test->n = test->n > 16 ? 16 + test->n % 8 : test->n;
        test->k = least(test->k, test->scalings[B].block_k ? 144 : 32);
        test->a_rows = least(test->a_rows, 11);
        test->batch = least(test->batch, 9);
        test->poisons_neighbours = false;
        if (test->then == THEN_NOTHING && test->seed % 2) test->then = THEN_WORKSPACE;
        run_exactly(&setup, test, &random);
    }
    free(list.cases);
    finish_with(&setup);
}

static int64_t log_uniform(uint64_t *random, double bits) {
    const int64_t size = (int64_t)exp2(bits * random_fraction(random));
    return random_between(random, 0, 1) ? size : round_up(size, 16);
}

static void launch_on_addresses(fixture *setup, const test_case *test, uint64_t *random) {
    char name[96];
    begin_case(setup, test);
    if (!CHECK_FIXTURE(setup, choose_layout(setup, test->layouts))) return;
    if (random_between(random, 0, 3) == 0 && test->k < 1 << 16) force_some_plan(setup, random, name, sizeof name);
    CHECK_FIXTURE(setup, multiply_on(setup->queue, setup));
}

/* Any one size may pass 2^32, as long as the operands fit 2^35 elements. */
void huge_products_on_chip(int capability) {
    static const char letters[] = "rrccddeeRCu";
    become_chip(capability);
    double_driver.addresses_only = true;
    double_driver.memory_bytes = (size_t)1 << 46;
    fixture setup;
    start_with(&setup, "cuda");
    uint64_t random = 1;
    for (int count = 0; count < (brief ? 500 : 2000);) {
        test_case test = plain_case("huge", &modes[random_between(&random, 0, mode_count - 1)], 1, 1, 1);
        int64_t *const sizes[] = {&test.m, &test.n, &test.k, &test.batch};
        for (int index = 0; index < COUNT(sizes); index++)
            *sizes[index] = index == 3 && random_between(&random, 0, 2)
                                ? 1
                                : log_uniform(&random, random_between(&random, 0, 2) ? 17 : 33);
        const double m = (double)test.m, n = (double)test.n, k = (double)test.k;
        if ((double)test.batch * (m * k + k * n + m * n) > 0x1p35) continue;
        for (int letter = 0; letter < 4; letter++)
            test.layouts[letter] = letters[random_between(&random, 0, sizeof letters - 2)];
        if (count++ % 3 == 0) add_epilogue(&test, ROWS);
        if (count % 4 == 0 && is_integer(test.operands[A].type)) test.modulus = count % 8 ? 251 : 1000000007;
        test.tight = true;
        launch_on_addresses(&setup, &test, &random);
    }
    finish_with(&setup);
}

/* Large enough for several panels. */
void huge_grouped_products_on_chip(int capability) {
    static const char *const layouts[] = {"rcrr", "rrrr", "crrr", "dedd", "RCRR", "ccuc"};
    become_chip(capability);
    double_driver.addresses_only = true;
    double_driver.memory_bytes = (size_t)1 << 46;
    fixture setup;
    start_with(&setup, "cuda");
    uint64_t random = 2;
    for (int count = 0; count < (brief ? 100 : 400); count++) {
        const mode *how = &modes[random_between(&random, 0, mode_count - 1)];
        test_case test = plain_case("huge_grouped", how, log_uniform(&random, 17), log_uniform(&random, 15),
                                    log_uniform(&random, 15));
        test.batch = log_uniform(&random, count % 4 ? 9 : 2);
        test.ends = count % 4 ? ENDS_UNEVEN : NO_GROUPS;
        test.along_k = count % 4 == 3;
        if (!test.along_k && random_between(&random, 0, 1)) test.a_rows = log_uniform(&random, 20);
        if (!is_integer(how->a) && !types[how->a].is_complex) test.gate = (tilemm_gate)random_between(&random, 0, 2);
        if (count % 3 == 0) add_epilogue(&test, ROWS);
        set_layouts(&test, layouts[random_between(&random, 0, COUNT(layouts) - 1)]);
        test.tight = true;
        launch_on_addresses(&setup, &test, &random);
    }
    finish_with(&setup);
}

/* The double refuses a larger cluster. */
void part_of_a_device(int most_cluster_blocks) {
    double_driver.context_multiprocessors = 32;
    double_driver.most_cluster_blocks = most_cluster_blocks;
    huge_products_on_chip(90);
}

/* No later product of the type loads anything. */
void preloading(int capability) {
    become_chip(capability);
    double_driver.addresses_only = true;
    fixture setup;
    start_with(&setup, "cuda");
    CHECK_STATUS(tilemm_preload(setup.queue, 99), TILEMM_ERROR_ARGUMENT, "type is 99");
    uint64_t random = 1;
    for (const mode *how = modes; how < modes + mode_count; how++) {
        CHECK_OK(tilemm_preload(setup.queue, how->a));
        const long loads = double_driver.loads;
        for (int count = 0; count < 30; count++) {
            test_case test = plain_case("preloaded", how, log_uniform(&random, 12), log_uniform(&random, 12),
                                        log_uniform(&random, 13));
            set_layouts(&test, count % 2 ? "CRRR" : "rrrr");
            test.tight = true;
            begin_case(&setup, &test);
            CHECK_FIXTURE(&setup, choose_layout(&setup, test.layouts) && multiply_on(setup.queue, &setup));
        }
        CHECK_EQUAL(double_driver.loads, loads);
    }
    finish_with(&setup);
}

/* With the flag, neither a full device nor a small workspace makes for many panels or a failure. */
void any_bits_without_memory(int unused) {
    (void)unused;
    double_driver.addresses_only = true;
    fixture setup;
    start_with(&setup, "cuda");
    test_case test = plain_case("any_bits", &modes[4], 8192, 8192, 8192);
    set_layouts(&test, "dddd");
    test.tight = true;
    begin_case(&setup, &test);
    CHECK_FIXTURE(&setup, choose_layout(&setup, test.layouts));
    for (size_t room = 40000000; room > 1; room /= 8) {
        double_driver.memory_bytes = double_driver.used_bytes + room;
        setup.problem.flags = 0;
        if (room < 1000000) CHECK_STATUS(tilemm_gemm(setup.queue, &setup.problem), TILEMM_ERROR_MEMORY, "ANY_BITS");
        const long before = double_driver.launches;
        setup.problem.flags = TILEMM_ANY_BITS;
        CHECK_OK(tilemm_gemm(setup.queue, &setup.problem));
        CHECK_THAT(double_driver.launches - before <= 48, "%ld launches in %zu bytes", double_driver.launches - before,
                   room);
    }
    setup.problem.flags |= TILEMM_BATCH_INVARIANT;
    CHECK_STATUS(tilemm_gemm(setup.queue, &setup.problem), TILEMM_ERROR_ARGUMENT, "contradict");
    finish_with(&setup);
}

/* Less and less room for scratch: right, in more launches, until the call is refused with D untouched. */
void little_memory(int unused) {
    (void)unused;
    fixture setup;
    start_with(&setup, "cuda");
    test_case test = plain_case("little_memory", &modes[4], 150, 140, 64);
    add_epilogue(&test, ROWS);
    test.in_place = true;
    set_up(&setup, &test);
    tilemm_kernel_info kernel;
    tilemm_plan_info plan = {.size = sizeof plan};
    for (int index = 0; plan.workspace_bytes < 100000 && force_next_kernel(&setup, &index, &kernel);)
        CHECK_OK(tilemm_describe(setup.queue, &setup.problem, &plan));
    long launches = 0;
    size_t room = plan.workspace_bytes;
    for (; prepare_operands(&setup); room /= 2) {
        double_driver.memory_bytes = double_driver.used_bytes + room;
        const long before = double_driver.launches;
        if (!multiply_on(setup.queue, &setup)) break;
        CHECK_FIXTURE(&setup, result_is_right(&setup));
        CHECK(double_driver.launches - before >= launches);
        launches = double_driver.launches - before;
        REQUIRE(room > 0);
    }
    CHECK_THAT(room < plan.workspace_bytes / 2, "refused with %zu bytes of %zu", room, (size_t)plan.workspace_bytes);
    CHECK_FIXTURE(&setup, setup.status == TILEMM_ERROR_MEMORY && operand_is_unchanged(&setup, D));
    finish_with(&setup);
}
