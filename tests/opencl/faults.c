/* A real driver with one function at a time replaced by a stingier or a failing one. */
#include "check.h"
#include "opencl/loader.h"

enum { N = 96, BYTES = N * N * 4 };

static tm_cl_functions real;
static tilemm_queue *queue;
static tilemm_problem problem;
static float want[N * N];
static size_t most_bytes;
static int refusals;

static cl_mem create_small_buffers_only(cl_context context, cl_bitfield flags, size_t bytes, void *host, cl_int *code) {
    if (bytes <= most_bytes) return real.CreateBuffer(context, flags, bytes, host, code);
    refusals++;
    *code = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return NULL;
}

static cl_int allow_small_groups(cl_kernel kernel, cl_device_id device, cl_uint what, size_t bytes, void *value,
                                 size_t *written) {
    const cl_int code = real.GetKernelWorkGroupInfo(kernel, device, what, bytes, value, written);
    if (what == CL_KERNEL_WORK_GROUP_SIZE) *(size_t *)value = 32;
    return code;
}

static cl_int build_wrongly(cl_program program, cl_uint count, const cl_device_id *devices, const char *options,
                            void *callback, void *data) {
    char spoilt[512];
    snprintf(spoilt, sizeof spoilt, "%s -Dplacement=,", options);
    return real.BuildProgram(program, count, devices, spoilt, callback, data);
}

static cl_int lose_the_device(cl_command_queue commands) {
    real.Finish(commands);
    return CL_OUT_OF_RESOURCES;
}

static void check_same_bits(void) {
    static float got[N * N];
    memset(got, 0xff, BYTES);
    CHECK_OK(tilemm_copy(queue, TILEMM_TO_DEVICE, problem.d.data, 0, got, 0, BYTES));
    CHECK_OK(tilemm_gemm(queue, &problem));
    CHECK_OK(tilemm_copy(queue, TILEMM_TO_HOST, got, 0, problem.d.data, 0, BYTES));
    CHECK(memcmp(got, want, BYTES) == 0);
}

static void test_little_memory(const char *kernel, size_t bytes) {
    CHECK_OK(tilemm_trim(queue));
    tm_cl.CreateBuffer = create_small_buffers_only;
    problem.kernel = kernel;
    most_bytes = bytes;
    refusals = 0;
    check_same_bits();
    tm_cl = real;
}

static void test_failures(void) {
    CHECK_OK(tilemm_trim(queue));
    tm_cl.CreateBuffer = create_small_buffers_only;
    problem.kernel = "vector";
    most_bytes = 0;
    CHECK_STATUS(tilemm_gemm(queue, &problem), TILEMM_ERROR_MEMORY, "out of device memory");
    tm_cl = real;

    tm_cl.BuildProgram = build_wrongly;
    problem.kernel = "direct_medium/tile=16x32x8/item=4x4";
    CHECK_STATUS(tilemm_gemm(queue, &problem), TILEMM_ERROR_DEVICE, "CL_BUILD_PROGRAM_FAILURE (-11): error");
    tm_cl = real;

    tm_cl.Finish = lose_the_device;
    CHECK_STATUS(tilemm_wait(queue), TILEMM_ERROR_DEVICE, "CL_OUT_OF_RESOURCES");
    tm_cl = real;
    problem.kernel = NULL;
    check_same_bits();
}

static void test_kernel_that_allows_fewer_items(void) {
    tilemm_plan_info plan = {.size = sizeof plan};
    tm_cl.GetKernelWorkGroupInfo = allow_small_groups;
    problem.kernel = "direct_small";
    check_same_bits();
    CHECK_OK(tilemm_describe(queue, &problem, &plan));
    CHECK_THAT(strstr(plan.description, "of 32 work-items"), "%s", plan.description);
    tm_cl = real;
}

int main(void) {
    void *input, *output;
    if (tilemm_open("opencl", &queue) != TILEMM_OK) return check_skip(tilemm_last_error());
    real = tm_cl;
    REQUIRE(tilemm_alloc(queue, BYTES, &input) == TILEMM_OK && tilemm_alloc(queue, BYTES, &output) == TILEMM_OK);
    for (int i = 0; i < N * N; i++) want[i] = sinf((float)i);
    CHECK_OK(tilemm_copy(queue, TILEMM_TO_DEVICE, input, 0, want, 0, BYTES));
    const tilemm_matrix a = tilemm_by_rows(input, TILEMM_F32, N);
    problem = tilemm_product(N, N, N, a, tilemm_transposed(a), tilemm_by_rows(output, TILEMM_F32, N));
    CHECK_OK(tilemm_gemm(queue, &problem));
    CHECK_OK(tilemm_copy(queue, TILEMM_TO_HOST, want, 0, output, 0, BYTES));
    CHECK_NEAR(want[0], N / 2.0, 1);

    test_little_memory("vector", BYTES / 2);
    CHECK(refusals > 0);
    test_little_memory(NULL, 0);
    test_failures();
    test_kernel_that_allows_fewer_items();
    CHECK_OK(tilemm_free(queue, input));
    CHECK_OK(tilemm_free(queue, output));
    tilemm_close(queue);
    return check_summary();
}
