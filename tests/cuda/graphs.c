/* Products under graph capture. */
#include "scenarios.h"

enum { CAPTURE_GLOBAL = 0 }; /* the strictest mode */

static void *end_capture(void *stream) {
    void *graph = NULL, *executable = NULL;
    DRIVER(cuStreamEndCapture(stream, &graph));
    DRIVER(cuGraphInstantiateWithFlags(&executable, graph, 0));
    DRIVER(cuGraphDestroy(graph));
    return executable;
}

/* `queue` wraps `stream`. */
static void *capture(tilemm_queue *queue, void *stream, const tilemm_problem *problem) {
    DRIVER(cuStreamBeginCapture(stream, CAPTURE_GLOBAL));
    CHECK_OK(tilemm_gemm(queue, problem));
    return end_capture(stream);
}

static void replay_and_check(void *graph, void *stream, fixture *setup) {
    DRIVER(cuGraphLaunch(graph, stream));
    DRIVER(cuStreamSynchronize(stream));
    CHECK_FIXTURE(setup, result_is_right(setup));
}

/* The operands get their memory from the driver, so that the library is first called inside the capture. */
void first_call_captured(void) {
    static fixture setup = {.arenas_are_given = true};
    for (int operand = 0; operand < OPERANDS; operand++) {
        arena *memory = &setup.operands[operand].device;
        memory->capacity = 16 << 20;
        DRIVER(cuMemAlloc((void **)&memory->memory, memory->capacity));
    }
    const test_case test = normal_case("first_call", mode_of(TILEMM_F32), 1500, 1300, 1100);
    begin_case(&setup, &test);
    REQUIRE(choose_layout(&setup, "rrrr"));
    void *stream = new_stream();
    DRIVER(cuStreamBeginCapture(stream, CAPTURE_GLOBAL));
    tilemm_queue *queue = wrap_stream(stream);
    CHECK_OK(tilemm_gemm(queue, &setup.problem));
    tilemm_close(queue);
    void *graph = end_capture(stream);

    setup.queue = wrap_stream(stream);
    for (int replay = 0; replay < 2; replay++) {
        CHECK_FIXTURE(&setup, prepare_operands(&setup));
        replay_and_check(graph, stream, &setup);
    }
}

/* Whatever the library learns from the data, it must learn again at each replay. */
void replay_on_other_data(void) {
    static const data_kind kinds[][2] = {
        {DATA_SMALL, DATA_SMALL},   {DATA_WIDE, DATA_PERMUTATION},       {DATA_NON_FINITE, DATA_NON_FINITE},
        {DATA_SCALED, DATA_SCALED}, {DATA_ANY_FINITE, DATA_PERMUTATION}, {DATA_LARGEST, DATA_TINY},
        {DATA_SMALL, DATA_SMALL}};
    static const int shapes[][3] = {{1000, 904, 776}, {130, 72, 6000}, {2048, 2048, 1032}};
    fixture *setup = new_fixture();
    void *stream = new_stream();
    tilemm_queue *queue = wrap_stream(stream);
    for (int index = 0; index < mode_count * COUNT(shapes); index++) {
        const int *shape = shapes[index / mode_count];
        test_case test = plain_case("replay", &modes[index % mode_count], shape[0], shape[1], shape[2]);
        set_up(setup, &test);
        void *graph = capture(queue, stream, &setup->problem);
        for (int kind = 0; kind < COUNT(kinds); kind++) {
            set_data(&test, kinds[kind][0], kinds[kind][1]);
            test.seed++;
            set_up(setup, &test);
            replay_and_check(graph, stream, setup);
        }
        DRIVER(cuGraphExecDestroy(graph));
    }
}

/* The ends and the rows change in place between replays. */
void replay_on_other_groups(void) {
    static const mode scaled = {
        TILEMM_E4M3, TILEMM_E4M3, TILEMM_BF16,
        .scalings = {{.has_scale = true, .block_lines = 1}, {.has_scale = true, .block_lines = 1}}};
    static const mode weights = {TILEMM_BF16, TILEMM_I8, TILEMM_BF16,
                                 .scalings[B] = {.has_scale = true, .block_lines = 1, .block_k = 128}};
    static const ends_kind kinds[] = {ENDS_UNEVEN, ENDS_ALL_EMPTY, ENDS_SHORT, ENDS_BAD, ENDS_ALL_IN_ONE, ENDS_UNEVEN};
    enum { OF_ROWS, PICKED_AND_GATED, ALONG_K, FORMS };
    const mode *const tried[] = {mode_of(TILEMM_BF16), mode_of(TILEMM_F32), mode_of(TILEMM_F64), &scaled, &weights};
    fixture *setup = new_fixture();
    void *stream = new_stream();
    tilemm_queue *queue = wrap_stream(stream);
    for (int index = 0; index < COUNT(tried) * FORMS; index++) {
        test_case test = plain_case("replay_groups", tried[index / FORMS], 1200, 264, 384);
        test.batch = 12;
        test.ends = ENDS_ONE_EACH;
        test.along_k = index % FORMS == ALONG_K;
        if (index % FORMS == PICKED_AND_GATED) test.a_rows = 300, test.gate = TILEMM_GATE_HALVES;
        set_layouts(&test, test.along_k ? "crrr" : "rcrr");
        set_up(setup, &test);
        void *graph = capture(queue, stream, &setup->problem);
        for (int kind = 0; kind < COUNT(kinds); kind++) {
            test.ends = kinds[kind];
            test.has_bad_rows = test.ends == ENDS_BAD;
            test.seed++;
            set_up(setup, &test);
            replay_and_check(graph, stream, setup);
        }
        DRIVER(cuGraphExecDestroy(graph));
    }
}

/* After the capture the queue runs a larger product, is trimmed and is closed; other data then takes the memory. */
void graph_outlives_scratch(void) {
    static const tilemm_type inputs[] = {TILEMM_F32, TILEMM_I32, TILEMM_BF16};
    fixture *setup = new_fixture(), *other = new_fixture();
    void *stream = new_stream();
    for (int index = 0; index < COUNT(inputs); index++) {
        test_case test = normal_case("captured", mode_of(inputs[index]), 1001, 903, 777);
        set_layouts(&test, "RRRR");
        const test_case larger = normal_case("larger", mode_of(TILEMM_F32), 2048, 2048, 2048);
        set_up(setup, &test);
        tilemm_queue *queue = wrap_stream(stream);
        void *graph = capture(queue, stream, &setup->problem);
        set_up(other, &larger);
        CHECK_FIXTURE(other, multiply_on(queue, other));
        CHECK_OK(tilemm_trim(queue));
        tilemm_close(queue);

        test.seed += 3; /* other data in the same place: an odd layout starts by the seed modulo 3 */
        set_up(setup, &test);
        CHECK_OK(tilemm_gemm(other->queue, &other->problem));
        replay_and_check(graph, stream, setup);
        CHECK_FIXTURE(other, result_is_right(other));
        DRIVER(cuGraphExecDestroy(graph));
    }
}

/* Both were captured from one queue, so they would share any scratch that belongs to it. */
void two_graphs_at_once(void) {
    static const int shapes[][3] = {{640, 640, 1024}, {100, 100, 20000}};
    static const tilemm_type inputs[] = {TILEMM_F32, TILEMM_I32, TILEMM_BF16, TILEMM_F64};
    fixture *setups[2] = {new_fixture(), new_fixture()};
    void *streams[2] = {new_stream(), new_stream()}, *graphs[2];
    tilemm_queue *queue = wrap_stream(streams[0]);
    test_case tests[2];
    for (int index = 0; index < COUNT(inputs) * COUNT(shapes); index++) {
        const int *shape = shapes[index % COUNT(shapes)];
        for (int side = 0; side < 2; side++) {
            tests[side] =
                plain_case("two_graphs", mode_of(inputs[index / COUNT(shapes)]), shape[0], shape[1], shape[2]);
            tests[side].seed = (uint64_t)side;
            set_up(setups[side], &tests[side]);
            graphs[side] = capture(queue, streams[0], &setups[side]->problem);
        }
        for (int launch = 0; launch < 40; launch++) DRIVER(cuGraphLaunch(graphs[launch % 2], streams[launch % 2]));
        DRIVER(cuCtxSynchronize());
        for (int side = 0; side < 2; side++) {
            CHECK_FIXTURE(setups[side], result_is_right(setups[side]));
            DRIVER(cuGraphExecDestroy(graphs[side]));
        }
    }
}

/* The refusal leaves the capture usable. */
void host_operands_under_capture(void) {
    fixture *setup = new_fixture(), *on_host = new_fixture();
    const test_case test = normal_case("device", mode_of(TILEMM_F32), 100, 100, 100);
    test_case host_test = test;
    host_test.operands[A].flags = host_test.operands[D].flags = TILEMM_HOST;
    set_up(setup, &test);
    set_up(on_host, &host_test);
    void *stream = new_stream();
    tilemm_queue *queue = wrap_stream(stream);
    DRIVER(cuStreamBeginCapture(stream, CAPTURE_GLOBAL));
    CHECK_STATUS(tilemm_gemm(queue, &on_host->problem), TILEMM_ERROR_UNSUPPORTED, "capture");
    CHECK_STATUS(tilemm_wait(queue), TILEMM_ERROR_UNSUPPORTED, "capture");
    CHECK_OK(tilemm_gemm(queue, &setup->problem));
    replay_and_check(end_capture(stream), stream, setup);
    CHECK_FIXTURE(on_host, operand_is_unchanged(on_host, D));
    CHECK_FIXTURE(on_host, multiply_on(queue, on_host) && result_is_right(on_host));
}

/* Loading kernels, taking scratch, waiting and trimming on one stream leave another's capture whole. */
void calls_beside_a_capture(void) {
    fixture *captured = new_fixture(), *beside = new_fixture();
    const test_case small = normal_case("captured", mode_of(TILEMM_F64), 100, 100, 100);
    const test_case with_scratch = normal_case("beside", mode_of(TILEMM_F32), 1500, 1300, 1100);
    set_up(captured, &small);
    set_up(beside, &with_scratch);
    void *stream = new_stream();
    tilemm_queue *queue = wrap_stream(stream), *other = wrap_stream(new_stream());
    DRIVER(cuStreamBeginCapture(stream, CAPTURE_GLOBAL));
    CHECK_OK(tilemm_gemm(other, &beside->problem));
    CHECK_OK(tilemm_wait(other));
    CHECK_OK(tilemm_trim(other));
    CHECK_OK(tilemm_gemm(queue, &captured->problem));
    replay_and_check(end_capture(stream), stream, captured);
    CHECK_FIXTURE(beside, result_is_right(beside));
}
