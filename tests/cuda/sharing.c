/* Products on a device that is shared with the caller's kernels, partitioned or reset. */
#include <unistd.h>

#include "scenarios.h"

enum { NOT_READY = 600 };

/* Spins until *flag is set, or for 5 seconds. */
static const char spin_ptx[] = ".version 7.0\n.target sm_75\n.address_size 64\n"
                               ".visible .entry spin(.param .u64 flag) {\n"
                               "  .reg .u64 address, deadline, now;\n  .reg .u32 value;\n  .reg .pred waiting;\n"
                               "  ld.param.u64 address, [flag];\n"
                               "  mov.u64 deadline, %globaltimer;\n"
                               "  add.u64 deadline, deadline, 5000000000;\n"
                               "again:\n"
                               "  nanosleep.u32 100000;\n"
                               "  ld.volatile.global.u32 value, [address];\n"
                               "  mov.u64 now, %globaltimer;\n"
                               "  setp.eq.u32 waiting, value, 0;\n"
                               "  setp.lt.and.u64 waiting, now, deadline, waiting;\n"
                               "  @waiting bra again;\n"
                               "  ret;\n}\n";

/* Takes all the shared memory of a third of the multiprocessors. Gives the flag that ends it. */
static volatile int *start_long_kernel(void *stream) {
    enum { MULTIPROCESSORS = 16, SHARED_BYTES_OPT_IN = 97, DYNAMIC_SHARED_BYTES = 8, MAPPED = 2 };
    void *module = NULL, *spin = NULL;
    int *flag = NULL, multiprocessors = 0, shared_bytes = 0;
    DRIVER(cuDeviceGetAttribute(&multiprocessors, MULTIPROCESSORS, 0));
    DRIVER(cuDeviceGetAttribute(&shared_bytes, SHARED_BYTES_OPT_IN, 0));
    DRIVER(cuModuleLoadData(&module, spin_ptx));
    DRIVER(cuModuleGetFunction(&spin, module, "spin"));
    DRIVER(cuFuncSetAttribute(spin, DYNAMIC_SHARED_BYTES, shared_bytes));
    DRIVER(cuMemHostAlloc((void **)&flag, sizeof *flag, MAPPED));
    *flag = 0;
    void *arguments[] = {&flag};
    DRIVER(cuLaunchKernel(spin, (unsigned)multiprocessors / 3, 1, 1, 32, 1, 1, (unsigned)shared_bytes, stream,
                          arguments, NULL));
    usleep(20000);
    return flag;
}

static void multiply_many_shapes(fixture *setup) {
    static const int shapes[][3] = {{2304, 2304, 256}, {256, 256, 8192}, {8, 4096, 1024}, {128, 128, 8192}};
    static const tilemm_type inputs[] = {TILEMM_BF16, TILEMM_F32, TILEMM_I32, TILEMM_F64};
    for (int index = 0; index < COUNT(inputs) * COUNT(shapes); index++) {
        const int *shape = shapes[index % COUNT(shapes)];
        const test_case test =
            plain_case("shared_gpu", mode_of(inputs[index / COUNT(shapes)]), shape[0], shape[1], shape[2]);
        set_up(setup, &test);
        CHECK_FIXTURE(setup, multiply_on(setup->queue, setup) && result_is_right(setup));
    }
}

/* No block may wait for one that is not resident. A first round loads the kernels and grows the memory, for which the
 * driver itself may wait for the whole device. */
void beside_a_long_kernel(void) {
    fixture *setup = new_fixture();
    multiply_many_shapes(setup);
    void *stream = new_stream();
    volatile int *finish = start_long_kernel(stream);
    multiply_many_shapes(setup);
    CHECK_THAT(driver.cuStreamQuery(stream) == NOT_READY, "the products finished only after the other kernel");
    *finish = 1;
    DRIVER(cuStreamSynchronize(stream));
}

/* The operands and the pool are there already, so only loading could wait. */
void first_use_after_preload(void) {
    fixture *setup = new_fixture();
    const test_case warm = normal_case("warm", mode_of(TILEMM_I64), 2304, 2304, 8192);
    set_up(setup, &warm);
    CHECK_FIXTURE(setup, multiply_on(setup->queue, setup) && result_is_right(setup));
    for (const mode *how = modes; how < modes + mode_count; how++) CHECK_OK(tilemm_preload(setup->queue, how->a));
    void *stream = new_stream();
    volatile int *finish = start_long_kernel(stream);
    multiply_many_shapes(setup);
    CHECK_THAT(driver.cuStreamQuery(stream) == NOT_READY, "a first product waited for the other kernel");
    *finish = 1;
    DRIVER(cuStreamSynchronize(stream));
}

/* Multiprocessors that are not scheduled together take only small clusters. */
void green_context(void) {
    enum { MULTIPROCESSORS = 1, IGNORE_COSCHEDULING = 1, DEFAULT_STREAM = 1, NON_BLOCKING = 1 };
    static const unsigned parts[][2] = {{32, IGNORE_COSCHEDULING}, {32, 0}, {2, IGNORE_COSCHEDULING}};
    for (int index = 0; index < COUNT(parts); index++) {
        device_resource all, part;
        unsigned count = 1;
        void *description = NULL, *context = NULL, *stream = NULL;
        DRIVER(cuDeviceGetDevResource(0, &all, MULTIPROCESSORS));
        DRIVER(cuDevSmResourceSplitByCount(&part, &count, &all, NULL, parts[index][1], parts[index][0]));
        DRIVER(cuDevResourceGenerateDesc(&description, &part, 1));
        DRIVER(cuGreenCtxCreate(&context, description, 0, DEFAULT_STREAM));
        DRIVER(cuGreenCtxStreamCreate(&stream, context, NON_BLOCKING, 0));
        fixture setup;
        open_fixture(&setup, wrap_stream(stream));
        multiply_many_shapes(&setup);
        CHECK_OK(tilemm_trim(setup.queue));
        close_fixture(&setup);
        tilemm_close(setup.queue);
    }
}

void reset_device(void) {
    for (int life = 0; life < 3; life++) {
        fixture *setup = new_fixture();
        multiply_many_shapes(setup);
        if (life == 1) CHECK_OK(tilemm_trim(setup->queue));
        close_fixture(setup);
        tilemm_close(setup->queue);
        free(setup);
        DRIVER(cuDevicePrimaryCtxReset(0));
    }
}

/* Copies a word before it waits for the kernel ahead of it, as a caller may with what was finished earlier. */
static const char early_ptx[] = ".version 7.8\n.target sm_90\n.address_size 64\n"
                                ".visible .entry early(.param .u64 from, .param .u64 to) {\n"
                                "  .reg .u64 address;\n  .reg .u32 value;\n"
                                "  ld.param.u64 address, [from];\n"
                                "  ld.volatile.global.u32 value, [address];\n"
                                "  griddepcontrol.wait;\n"
                                "  ld.param.u64 address, [to];\n"
                                "  st.global.u32 [address], value;\n"
                                "  ret;\n}\n";

/* A long product, a short one by each kernel in turn, and the caller's early kernel, which reads the first result. */
void dependent_launch(void) {
    enum { CAPABILITY_MAJOR = 75, EARLY_LAUNCH = 6, DEPTH = 100000, ONE = 0x3F800000 };
    int major = 0;
    DRIVER(cuDeviceGetAttribute(&major, CAPABILITY_MAJOR, 0));
    if (major < 9) return (void)printf("no kernel starts early before sm_90\n");
    void *stream = new_stream(), *module = NULL, *early = NULL;
    float *ones = NULL, *results = NULL;
    DRIVER(cuModuleLoadData(&module, early_ptx));
    DRIVER(cuModuleGetFunction(&early, module, "early"));
    DRIVER(cuMemAlloc((void **)&ones, DEPTH * sizeof *ones));
    DRIVER(cuMemAlloc((void **)&results, 2 * sizeof *results));
    DRIVER(cuMemsetD32Async(ones, ONE, DEPTH, stream));
    tilemm_problem slow = tilemm_product(1, 1, DEPTH, tilemm_by_rows(ones, TILEMM_F32, DEPTH),
                                         tilemm_by_rows(ones, TILEMM_F32, 1), tilemm_by_rows(results, TILEMM_F32, 1));
    slow.kernel = "fma_f32_32x32x8/split=1";
    launch_attribute attribute = {EARLY_LAUNCH, {1}};
    const launch_config config = {{1, 1, 1}, {1, 1, 1}, 0, stream, &attribute, 1};
    void *copy = results + 1, *arguments[] = {&results, &copy}, *workspace = NULL;
    DRIVER(cuMemAlloc(&workspace, 1 << 20));
    fixture setup;
    open_fixture(&setup, wrap_stream(stream));
    for (const mode *how = modes; how < modes + mode_count; how++) {
        const test_case test = plain_case("dependent_launch", how, 8, 8, 32);
        set_up(&setup, &test);
        setup.problem.workspace = workspace;
        setup.problem.workspace_bytes = 1 << 20;
        tilemm_kernel_info kernel;
        for (int next = 0; force_next_kernel(&setup, &next, &kernel);) {
            float seen = 0;
            CHECK_OK(tilemm_gemm(setup.queue, &setup.problem)); /* loads it */
            DRIVER(cuMemsetD32Async(results, 0, 2, stream));
            CHECK_OK(tilemm_gemm(setup.queue, &slow));
            CHECK_OK(tilemm_gemm(setup.queue, &setup.problem));
            DRIVER(cuLaunchKernelEx(&config, early, arguments, NULL));
            CHECK_OK(tilemm_copy(setup.queue, TILEMM_TO_HOST, &seen, 0, copy, 0, sizeof seen));
            CHECK_THAT(seen == DEPTH, "behind %s, the caller read %g", kernel.name, seen);
        }
    }
}
