/* Products at the ends of memory: unmapped pages, huge operands, a full device. */
#include "scenarios.h"

static size_t free_bytes(void) {
    size_t available = 0, total = 0;
    DRIVER(cuMemGetInfo(&available, &total));
    return available;
}

/* With unmapped addresses on both sides. */
static arena fenced_arena(void) {
    enum { PINNED = 1, ON_DEVICE = 1, READ_WRITE = 3 };
    const allocation_properties properties = {.type = PINNED, .location_type = ON_DEVICE};
    const access_description access = {.location_type = ON_DEVICE, .flags = READ_WRITE};
    size_t page = 0;
    char *range = NULL;
    void *memory = NULL;
    DRIVER(cuMemGetAllocationGranularity(&page, &properties, 0));
    DRIVER(cuMemAddressReserve((void **)&range, 3 * page, 0, NULL, 0));
    DRIVER(cuMemCreate(&memory, page, &properties, 0));
    DRIVER(cuMemMap(range + page, page, 0, memory, 0));
    DRIVER(cuMemSetAccess(range + page, page, &access, 1));
    return (arena){range + page, page};
}

/* Dense operands that end at the fence: some start aligned, some do not, and none fills its last tile. */
void unmapped_pages(void) {
    static const int shapes[][3] = {{48, 80, 112}, {37, 29, 19}, {3, 77, 50}, {3, 3, 3}};
    static const char *const layouts[] = {"dddd", "dedd", "eddd", "eedd"};
    fixture *setup = new_fixture();
    setup->arenas_are_given = true;
    for (int operand = 0; operand < OPERANDS; operand++) setup->operands[operand].device = fenced_arena();
    for (int index = 0; index < mode_count * COUNT(shapes) * COUNT(layouts); index++) {
        const int *shape = shapes[index / COUNT(layouts) % COUNT(shapes)];
        test_case test =
            plain_case("unmapped", &modes[index / COUNT(layouts) / COUNT(shapes)], shape[0], shape[1], shape[2]);
        if (index % 3) add_epilogue(&test, index % 3 == 1 ? ROWS : COLUMNS);
        test.tight = true;
        set_layouts(&test, layouts[index % COUNT(layouts)]);
        set_up(setup, &test);
        tilemm_kernel_info kernel;
        for (int next = 0; force_next_kernel(setup, &next, &kernel);) {
            const bool right = prepare_operands(setup) && multiply_on(setup->queue, setup) && result_is_right(setup);
            if (!CHECK_FIXTURE(setup, right) && setup->status == TILEMM_ERROR_DEVICE) exit(1);
        }
    }
}

/* `type` has 2 or 4 bytes. */
static void fill(char *memory, tilemm_type type, int64_t first, int64_t count, double value) {
    union {
        unsigned word;
        unsigned short half;
    } bits;
    store_number(type, &bits, (number){.real = value, .integer = isfinite(value) ? (int64_t)value : -1});
    if (types[type].bytes == 2)
        DRIVER(cuMemsetD16(memory + 2 * first, bits.half, (size_t)count));
    else
        DRIVER(cuMemsetD32(memory + 4 * first, bits.word, (size_t)count));
    DRIVER(cuCtxSynchronize());
}

static char *filled(tilemm_type type, int64_t count, double value) {
    char *memory = NULL;
    DRIVER(cuMemAlloc((void **)&memory, (size_t)(count * types[type].bytes)));
    fill(memory, type, 0, count, value);
    return memory;
}

/* Multiplies the matrix by `width` columns of ones. Each row must sum to `sum`, and the last to twice that. */
static void check_row_sums(tilemm_queue *queue, tilemm_type type, char *matrix, int64_t rows, int64_t columns,
                           int width, double sum) {
    const tilemm_type sum_type = is_integer(type) ? TILEMM_I32 : TILEMM_F32;
    char *ones = filled(type, columns * width, 1), *sums = filled(sum_type, rows * width, NAN);
    const tilemm_problem problem =
        tilemm_product(rows, width, columns, tilemm_by_rows(matrix, type, columns), tilemm_by_rows(ones, type, width),
                       tilemm_by_rows(sums, sum_type, width));
    CHECK_OK(tilemm_gemm(queue, &problem));
    char *got = allocate((size_t)(rows * width * 4));
    CHECK_OK(tilemm_copy(queue, TILEMM_TO_HOST, got, 0, sums, 0, (size_t)(rows * width * 4)));
    int64_t wrong = 0;
    for (int64_t index = 0; index < rows * width; index++) {
        const number value = load_number(sum_type, got + 4 * index);
        wrong += value.real + (double)value.integer != (index / width == rows - 1 ? 2 * sum : sum);
    }
    CHECK_THAT(wrong == 0, "%s %lldx%dx%lld: %lld sums are wrong", types[type].name, (long long)rows, width,
               (long long)columns, (long long)wrong);
    free(got);
    DRIVER(cuMemFree(ones));
    DRIVER(cuMemFree(sums));
}

/* A matrix of more than 2^31 elements is first an input, and then an output. */
static void use_huge_matrix(tilemm_queue *queue, tilemm_type type, int64_t rows, int64_t columns) {
    enum { DEPTH = 64 };
    char *huge = filled(type, rows * columns, 1);
    fill(huge, type, (rows - 1) * columns, columns, 2);
    check_row_sums(queue, type, huge, rows, columns, 1, (double)columns);
    check_row_sums(queue, type, huge, rows, columns, 136, (double)columns);

    char *a = filled(type, rows * DEPTH, 1), *b = filled(type, DEPTH * columns, 1);
    fill(a, type, (rows - 1) * DEPTH, DEPTH, 2);
    const tilemm_problem problem =
        tilemm_product(rows, columns, DEPTH, tilemm_by_rows(a, type, DEPTH), tilemm_by_rows(b, type, columns),
                       tilemm_by_rows(huge, type, columns));
    CHECK_OK(tilemm_gemm(queue, &problem));
    check_row_sums(queue, type, huge, rows, columns, 1, (double)(DEPTH * columns));
    DRIVER(cuMemFree(a));
    DRIVER(cuMemFree(b));
    DRIVER(cuMemFree(huge));
}

void huge_operands(void) {
    tilemm_queue *queue = new_fixture()->queue;
    use_huge_matrix(queue, TILEMM_BF16, 35783, 65136);
    use_huge_matrix(queue, TILEMM_BF16, 35783, 65133);
    if (free_bytes() < (size_t)13 << 30) {
        printf("no room for 2^31 elements of 4 bytes\n");
        return;
    }
    use_huge_matrix(queue, TILEMM_F32, 35783, 65133);
    use_huge_matrix(queue, TILEMM_I32, 35783, 65133);
}

/* Gives the last of the allocations. */
static void *take_memory_down_to(size_t bytes_left) {
    void *taken = NULL;
    for (size_t bytes = (size_t)64 << 30; bytes >= 2 << 20; bytes /= 2)
        while (free_bytes() >= bytes_left + bytes && driver.cuMemAlloc(&taken, bytes) == 0) continue;
    return taken;
}

static bool has_saved_bits(fixture *setup) {
    return fetch_result(setup) &&
           (memcmp(reserve_host(&setup->saved, setup->result_bytes), setup->result, setup->result_bytes) == 0 ||
            fixture_fails(setup, "other bits with %zu bytes free", free_bytes()));
}

/* With less memory than the plan wants, the same bits. With none, those or a refusal. */
void nearly_full_memory(void) {
    fixture *setup = new_fixture();
    const test_case test = normal_case("nearly_full", mode_of(TILEMM_F32), 3072, 3072, 8192);
    set_up(setup, &test);
    tilemm_plan_info plan = {.size = sizeof plan};
    CHECK_OK(tilemm_describe(setup->queue, &setup->problem, &plan));
    if (!CHECK_FIXTURE(setup, multiply_on(setup->queue, setup) && result_is_right(setup))) return;
    memcpy(reserve_host(&setup->saved, setup->result_bytes), setup->result, setup->result_bytes);
    CHECK_OK(tilemm_trim(setup->queue));

    void *reserve = NULL;
    DRIVER(cuMemAlloc(&reserve, (size_t)1 << 30));
    take_memory_down_to(plan.workspace_bytes * 2 / 3);
    CHECK_FIXTURE(setup, prepare_operands(setup) && multiply_on(setup->queue, setup) && has_saved_bits(setup));

    CHECK_OK(tilemm_trim(setup->queue));
    take_memory_down_to(0);
    CHECK_FIXTURE(setup, prepare_operands(setup));
    if (multiply_on(setup->queue, setup))
        CHECK_FIXTURE(setup, has_saved_bits(setup));
    else
        CHECK_FIXTURE(setup, setup->status == TILEMM_ERROR_MEMORY && operand_is_unchanged(setup, D));

    DRIVER(cuMemFree(reserve));
    CHECK_FIXTURE(setup, prepare_operands(setup) && multiply_on(setup->queue, setup) && has_saved_bits(setup));
}

void any_bits_when_full(void) {
    fixture *setup = new_fixture();
    const test_case test = normal_case("any_bits", mode_of(TILEMM_F32), 3072, 3072, 8192);
    set_up(setup, &test);
    setup->problem.flags = TILEMM_ANY_BITS;
    static const size_t bytes_left[] = {100000000, 40000000, 10000000};
    for (int index = 0; index < COUNT(bytes_left); index++) {
        CHECK_OK(tilemm_trim(setup->queue));
        take_memory_down_to(bytes_left[index]);
        CHECK_FIXTURE(setup, prepare_operands(setup) && multiply_on(setup->queue, setup) && result_is_right(setup));
    }
}

/* The scratch is that of work on another stream which nobody waited for, and then that of a graph which is gone. */
void trim_pending_work(void) {
    enum { SLACK_BYTES = 32 << 20, RELAXED = 2 };
    fixture *setup = new_fixture();
    const test_case test = normal_case("trim", mode_of(TILEMM_F32), 4096, 4096, 8192);
    set_up(setup, &test);
    CHECK_FIXTURE(setup, multiply_on(setup->queue, setup) && result_is_right(setup));
    CHECK_OK(tilemm_trim(setup->queue));
    void *stream = new_stream(), *graph = NULL, *executable = NULL;
    const size_t free_before = free_bytes();
    tilemm_queue *side = wrap_stream(stream);
    for (int call = 0; call < 20; call++) CHECK_OK(tilemm_gemm(side, &setup->problem));
    CHECK(free_bytes() + SLACK_BYTES < free_before);
    CHECK_OK(tilemm_trim(setup->queue));
    CHECK_THAT(free_bytes() + SLACK_BYTES >= free_before, "%zu bytes stay", free_before - free_bytes());

    DRIVER(cuStreamBeginCapture(stream, RELAXED));
    CHECK_OK(tilemm_gemm(side, &setup->problem));
    DRIVER(cuStreamEndCapture(stream, &graph));
    DRIVER(cuGraphInstantiateWithFlags(&executable, graph, 0));
    DRIVER(cuGraphLaunch(executable, stream));
    DRIVER(cuStreamSynchronize(stream));
    DRIVER(cuGraphExecDestroy(executable));
    DRIVER(cuGraphDestroy(graph));
    CHECK_OK(tilemm_trim(setup->queue));
    CHECK_THAT(free_bytes() + SLACK_BYTES >= free_before, "%zu bytes of the graph stay", free_before - free_bytes());
}

/* Each call has a queue of its own, as a framework's binding makes them. */
void flat_device_memory(void) {
    fixture *setup = new_fixture();
    const test_case test = normal_case("flat_memory", mode_of(TILEMM_F32), 777, 777, 777);
    set_up(setup, &test);
    void *stream = new_stream();
    size_t free_when_warm = 0;
    for (int call = 0; call < 5000; call++) {
        tilemm_queue *queue = wrap_stream(stream);
        if (!CHECK_OK(tilemm_gemm(queue, &setup->problem))) return;
        tilemm_close(queue);
        if (call != 100) continue;
        DRIVER(cuStreamSynchronize(stream));
        free_when_warm = free_bytes();
    }
    DRIVER(cuStreamSynchronize(stream));
    CHECK_THAT(free_bytes() >= free_when_warm, "%zu bytes fewer are free", free_when_warm - free_bytes());
    CHECK_FIXTURE(setup, result_is_right(setup));
}
