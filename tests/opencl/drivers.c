/* A real driver that is made to look and behave like ones with known faults. */
#include "base/arithmetic.h"
#include "check.h"
#include "opencl/device.h"

static tm_cl_functions real;
static cl_device_id device;

/* ---- Devices that are refused ---- */

typedef struct {
    cl_uint what;
    const void *value;
    size_t bytes;
    const char *reason;
} disguise;

static disguise worn;

static cl_int answer(const void *value, size_t bytes, size_t capacity, void *to, size_t *written) {
    REQUIRE(!to || capacity >= bytes);
    if (to) memcpy(to, value, bytes);
    if (written) *written = bytes;
    return CL_SUCCESS;
}

static cl_int describe_in_disguise(cl_device_id id, cl_uint what, size_t capacity, void *to, size_t *written) {
    return what == worn.what ? answer(worn.value, worn.bytes, capacity, to, written)
                             : real.GetDeviceInfo(id, what, capacity, to, written);
}

static const char llvmpipe[] = "llvmpipe (LLVM 15.0.6, 256 bits)", old_version[] = "OpenCL 1.1 Mesa";
static const cl_bitfield without_nan = CL_FP_ROUND_TO_NEAREST, truncating = CL_FP_INF_NAN;
static const disguise disguises[] = {
    {CL_DEVICE_NAME, llvmpipe, sizeof llvmpipe, "256 bits)\" cannot be used: llvmpipe ends a kernel's loops"},
    {CL_DEVICE_VERSION, old_version, sizeof old_version, "older than OpenCL 1.2"},
    {CL_DEVICE_SINGLE_FP_CONFIG, &without_nan, sizeof without_nan, "Inf and NaN"},
    {CL_DEVICE_SINGLE_FP_CONFIG, &truncating, sizeof truncating, "rounding to nearest"},
};

/* Devices are listed once in a process, so this comes first. */
static void test_refused_device_is_not_listed(void) {
    tilemm_queue *queue;
    worn = disguises[0];
    tm_cl.GetDeviceInfo = describe_in_disguise;
    CHECK_STATUS(tilemm_open("opencl", &queue), TILEMM_ERROR_NO_DEVICE, worn.reason);
    CHECK_EQUAL(tm_cl_device_index(device), -1);
    tm_cl = real;
}

static void test_refused_device_is_not_wrapped(cl_command_queue commands) {
    tilemm_queue *queue;
    tm_cl.GetDeviceInfo = describe_in_disguise;
    for (int i = 0; i < TM_COUNT(disguises); i++) {
        worn = disguises[i];
        CHECK_STATUS(tilemm_wrap("opencl", commands, &queue), TILEMM_ERROR_NO_DEVICE, worn.reason);
    }
    tm_cl = real;
}

/* ---- Rusticl 22.3, whose clFinish waits only if a command has come since the last clFlush ---- */

static bool has_unflushed_marker;
static int missed_waits;

static cl_int name_rusticl(cl_platform_id platform, cl_uint what, size_t capacity, void *to, size_t *written) {
    return what == CL_PLATFORM_NAME ? answer("rusticl", sizeof "rusticl", capacity, to, written)
                                    : real.GetPlatformInfo(platform, what, capacity, to, written);
}

static cl_int mark(cl_command_queue commands, cl_uint count, const void *events, void *event) {
    has_unflushed_marker = true;
    return real.EnqueueMarkerWithWaitList(commands, count, events, event);
}

static cl_int flush(cl_command_queue commands) {
    has_unflushed_marker = false;
    return real.Flush(commands);
}

static cl_int finish(cl_command_queue commands) {
    missed_waits += !has_unflushed_marker;
    has_unflushed_marker = false;
    return real.Finish(commands);
}

static void test_flushed_work_is_waited_for(cl_command_queue commands) {
    tilemm_queue *queue;
    float a = 3, d = 0;
    void *memory;
    tm_cl.GetPlatformInfo = name_rusticl;
    tm_cl.EnqueueMarkerWithWaitList = mark;
    tm_cl.Flush = flush;
    tm_cl.Finish = finish;
    REQUIRE(tilemm_wrap("opencl", commands, &queue) == TILEMM_OK && tilemm_alloc(queue, 8, &memory) == TILEMM_OK);
    CHECK_OK(tilemm_copy(queue, TILEMM_TO_DEVICE, memory, 0, &a, 0, sizeof a));
    const tilemm_matrix matrix = tilemm_by_rows(memory, TILEMM_F32, 1);
    tilemm_problem problem = tilemm_product(1, 1, 1, matrix, matrix, matrix);
    problem.d.offset = 1;

    CHECK_OK(tilemm_gemm(queue, &problem));
    finish(commands); /* the caller waits for the library's work */
    CHECK_OK(tilemm_gemm(queue, &problem));
    flush(commands); /* and the library for work that the caller has flushed */
    CHECK_OK(tilemm_wait(queue));
    CHECK_OK(tilemm_copy(queue, TILEMM_TO_HOST, &d, 0, memory, sizeof a, sizeof d));
    CHECK(d == 9);
    CHECK_EQUAL(missed_waits, 0);
    CHECK_OK(tilemm_free(queue, memory));
    tilemm_close(queue);
    tm_cl = real;
}

/* Without listing the devices. */
static bool find_any_device(void) {
    const cl_bitfield any_type = CL_DEVICE_TYPE_CPU | CL_DEVICE_TYPE_GPU;
    cl_platform_id platforms[16];
    cl_uint count = 0;
    if (tm_cl_load() != TILEMM_OK || tm_cl.GetPlatformIDs(TM_COUNT(platforms), platforms, &count) != CL_SUCCESS)
        return false;
    for (int i = 0; i < tm_min(count, TM_COUNT(platforms)); i++)
        if (tm_cl.GetDeviceIDs(platforms[i], any_type, 1, &device, NULL) == CL_SUCCESS) return true;
    return false;
}

int main(void) {
    if (!find_any_device()) return check_skip("there is no OpenCL device");
    real = tm_cl;
    test_refused_device_is_not_listed();
    tm_cl_device properties;
    if (tm_cl_read_device(device, &properties) != TILEMM_OK)
        return checks_failed ? check_summary() : check_skip(tilemm_last_error());
    cl_context context = tm_cl.CreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue commands = tm_cl.CreateCommandQueue(context, device, 0, NULL);
    REQUIRE(commands);
    test_refused_device_is_not_wrapped(commands);
    test_flushed_work_is_waited_for(commands);
    tm_cl.ReleaseCommandQueue(commands);
    tm_cl.ReleaseContext(context);
    return check_summary();
}
